#include "kernels/simd/epilogue.h"

namespace nnshim::kernels {
namespace {

// `kOnlyAdds` promises whole vectors, a residual for every channel, and no activation, as a residual network's tiles
// have.
template <class T, Format kResidual, bool kOnlyAdds>
HWY_INLINE void finish_spilled_as(const Epilogue epilogue, const SpilledTile tile) {
  const Vec<float> origin = hn::Set(kF32, epilogue.origin);
  const bool adds = kOnlyAdds || epilogue.residual_channels > 0;
  const bool bends = !kOnlyAdds && epilogue.activation != FusedActivation::kNone;
  const Vec<float> residual_zero = hn::Set(kF32, static_cast<float>(epilogue.residual.zero));

  // With the origin added.
  const auto result = [&](int pixel, int lane) NNSHIM_INLINE {
    const int channel = tile.channels.first + lane;
    Vec<float> x = first_result(epilogue, hn::Load(kF32, tile.sums + ptrdiff_t{pixel} * tile.vectors * kLanes + lane));
    if (adds) {
      const int lanes = kOnlyAdds ? kLanes : HWY_MAX(epilogue.residual_channels - channel, 0);
      Vec<float> other =
          lanes > 0 ? load_as_floats(kResidual, tile.residuals[pixel] + lane * size_of(kResidual)) : residual_zero;
      if constexpr (!kOnlyAdds) other = hn::IfThenElse(hn::FirstN(kF32, HWY_MIN(lanes, kLanes)), other, residual_zero);
      x = add_residual(epilogue, x, other);
      if (bends) x = x + origin - origin;
    }
    if (bends) {
      x = epilogue.activation == FusedActivation::kPrelu ? prelu(epilogue, x, channel) : hard_swish(epilogue, x);
      x = clamp(x, epilogue.activation_range);
    }
    return x + origin;
  };

  if constexpr (sizeof(T) == 1) {
    if (tile.vectors == kQuarters && epilogue.plane_stride == 0 && tile.channels.count >= kQuarters * kLanes) {
      for (int pixel = 0; pixel < tile.pixels; ++pixel) {
        store_packed<1, kQuarters, kQuarters>(
            epilogue.flip,
            [&](int /*row*/, int vector) NNSHIM_INLINE { return packable(result(pixel, vector * kLanes)); },
            [&](int /*row*/, int /*vector*/) NNSHIM_INLINE { return tile.outputs[pixel]; });
      }
      return;
    }
  }
  for (int lane = 0; lane < tile.vectors * kLanes; lane += kLanes) {
    const auto count = static_cast<unsigned>(kOnlyAdds ? kLanes : tile.channels.count - lane);
    const ptrdiff_t output_offset = epilogue.output_offset(lane, kLanes);
    for (int pixel = 0; pixel < tile.pixels; ++pixel) {
      auto encoded = encode<T>(result(pixel, lane), origin);
      if constexpr (sizeof(T) == 1) encoded = encoded ^ hn::Set(Narrow<T>(), epilogue.flip);
      T* to = reinterpret_cast<T*>(tile.outputs[pixel] + output_offset);
      count >= kLanes ? hn::StoreU(encoded, Narrow<T>(), to) : store_first(encoded, Narrow<T>(), to, count);
    }
  }
}

// Floats and halves come here finished, for want of room for their last vector.
HWY_INLINE void copy_channels(const SpilledTile tile, size_t bytes) {
  constexpr size_t kVectorBytes = sizeof(Vec<float>);
  const auto* from = reinterpret_cast<const std::byte*>(tile.sums);
  for (int pixel = 0; pixel < tile.pixels; ++pixel, from += tile.vectors * kVectorBytes) {
    size_t at = 0;
    for (; at + kVectorBytes <= bytes; at += kVectorBytes)
      store_reals(load_floats(from + at), tile.outputs[pixel] + at);
    store_first(hn::BitCast(Tag<uint16_t>(), load_floats(from + at)), Tag<uint16_t>(),
                reinterpret_cast<uint16_t*>(tile.outputs[pixel] + at), (bytes - at) / sizeof(uint16_t));
  }
}

}  // namespace

template <>
[[gnu::flatten]] void finish_spilled<Isa::NNSHIM_ISA>(const Epilogue& epilogue, const SpilledTile& tile) {
  if (!epilogue.quantized) return copy_channels(tile, tile.channels.count * size_of(epilogue.output.format));
  const bool adds = only_adds(epilogue, tile.channels, tile.vectors);
  with_width(epilogue.output.format, [&]<class T>(T /*type*/) {
    const auto finish = [&]<Format kResidual>() {
      adds ? finish_spilled_as<T, kResidual, true>(epilogue, tile)
           : finish_spilled_as<T, kResidual, false>(epilogue, tile);
    };
    switch (epilogue.residual.format) {
      case Format::kUInt8: return finish.template operator()<Format::kUInt8>();
      case Format::kInt8: return finish.template operator()<Format::kInt8>();
      case Format::kInt16: return finish.template operator()<Format::kInt16>();
      default: return finish.template operator()<Format::kFloat32>();
    }
  });
}

}  // namespace nnshim::kernels
