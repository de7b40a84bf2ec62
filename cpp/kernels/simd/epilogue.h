// Takes a tile of sums, pixels by vectors of channels, through an Epilogue and into memory.
#pragma once

#include "kernels/epilogue.h"
#include "kernels/simd/packed_bytes.h"
#include "kernels/simd/reals.h"

namespace nnshim::kernels {

// Where a tile goes. `Places` has output(pixel) and residual(pixel), the addresses of the tile's first channel.
struct TileChannels {
  int first;
  int count;  // how many may be written
};

// A tile that has been put in memory, with the addresses of its pixels.
struct SpilledTile {
  const float* sums;  // or halves, if the output is
  int pixels;
  int vectors;
  std::byte* const* outputs;
  const std::byte* const* residuals;
  TileChannels channels;
};

// The quantized stages after the first, and a store that may be partial. Keeping these out of line keeps the many
// unrolled tiles small.
template <Isa>
void finish_spilled(const Epilogue& epilogue, const SpilledTile& tile);
template <>
void finish_spilled<without_permutations(Isa::NNSHIM_ISA)>(const Epilogue& epilogue, const SpilledTile& tile);

namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

HWY_INLINE Vec<float> load_floats(const std::byte* from) { return load_reals<Vec<float>>(from); }

template <class V>
HWY_INLINE V clamp(V x, const Range& range) {
  return clamp(x, all_lanes<V>(range.low), all_lanes<V>(range.high));
}

// The numbers as they are in memory, with no zero taken off.
HWY_INLINE Vec<float> load_as_floats(Format format, const std::byte* from) {
  const auto widen = [from]<class T>(T /*type*/) {
    return hn::ConvertTo(kF32, hn::PromoteTo(kI32, hn::LoadU(Narrow<T>(), reinterpret_cast<const T*>(from))));
  };
  switch (format) {
    case Format::kUInt8: return widen(uint8_t{});
    case Format::kInt8: return widen(int8_t{});
    case Format::kInt16: return widen(int16_t{});
    default: break;
  }
  return load_floats(from);
}

// `x` has the origin added, so its low bits are the integer to store.
template <class T>
HWY_INLINE auto encode(Vec<float> x, Vec<float> origin) {
  if constexpr (sizeof(T) == sizeof(float)) {
    return hn::Sub(x, origin);
  } else {
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 1) {
      return hn::Vec<Narrow<T>>{_mm512_maskz_cvtepi32_epi8(0xFFFF, _mm512_castps_si512(x.raw))};
    } else
#endif
      return hn::TruncateTo(Narrow<T>(), hn::BitCast(Tag<uint32_t>(), x));
  }
}

// Calls `visit` with a zero of a type as wide as `format`.
HWY_INLINE void with_width(Format format, auto visit) {
  if (format == Format::kFloat32) {
    visit(float{});
  } else if (format == Format::kInt16) {
    visit(uint16_t{});
  } else {
    visit(uint8_t{});
  }
}

template <class V>
HWY_INLINE V hard_swish(const Epilogue& epilogue, V x) {
  const V gate = mul_add(x, all_lanes<V>(epilogue.slope), all_lanes<V>(epilogue.gain / 2));
  return x * clamp(gate, Range{0, epilogue.gain});
}

template <class V>
HWY_INLINE V prelu(const Epilogue& epilogue, V x, int channel) {
  return x * if_negative(x, from_floats<V>(epilogue.slopes + channel), all_lanes<V>(epilogue.gain));
}

// Near the origin, floats order as their bits do; and more pipes can compare integers. Negated ones are compared as
// unsigned, so that what has crossed zero still counts as lowest.
template <class Bits = int32_t>
HWY_INLINE Vec<float> clamp_near_origin(Vec<float> x, Vec<float> low, Vec<float> high) {
  const auto bits = [](Vec<float> each) NNSHIM_INLINE { return hn::BitCast(Tag<Bits>(), each); };
  return hn::BitCast(kF32, hn::Min(bits(high), hn::Max(bits(low), bits(x))));
}

// The first quantized stage's result, from its value with the origin added.
HWY_INLINE Vec<float> first_result(const Epilogue& epilogue, Vec<float> with_origin) {
  return clamp_near_origin(with_origin, hn::Set(kF32, epilogue.range.low), hn::Set(kF32, epilogue.range.high)) -
         hn::Set(kF32, epilogue.origin);
}

// The second stage's, not yet rounded. `stored` is the residual as it is in memory.
HWY_INLINE Vec<float> add_residual(const Epilogue& epilogue, Vec<float> x, Vec<float> stored) {
  const Vec<float> steps = stored - hn::Set(kF32, static_cast<float>(epilogue.residual.zero));
  const Vec<float> scaled = steps * hn::Set(kF32, epilogue.residual_scale);
  return clamp(hn::MulAdd(x, hn::Set(kF32, epilogue.own_scale), scaled), epilogue.sum_range);
}

#define NNSHIM_EACH_OF_TILE                                   \
  NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) \
      NNSHIM_UNROLL for (int vector = 0; vector < kVectors; ++vector)

template <class V, int kPixels, int kVectors>
HWY_INLINE void clamp(V (&tile)[kPixels][kVectors], const Range& range) {
  const V low = all_lanes<V>(range.low);
  if (range.high == __builtin_inff()) {
    NNSHIM_EACH_OF_TILE tile[pixel][vector] = at_least(tile[pixel][vector], low);
  } else {
    const V high = all_lanes<V>(range.high);
    NNSHIM_EACH_OF_TILE tile[pixel][vector] = clamp(tile[pixel][vector], low, high);
  }
}

template <class V, int kPixels, int kVectors, class Places>
HWY_INLINE void spill(const Epilogue& epilogue, V (&tile)[kPixels][kVectors], const Places& places,
                      TileChannels channels) {
  HWY_ALIGN float spilled[kPixels][kVectors][kLanes];
  NNSHIM_EACH_OF_TILE store_reals(tile[pixel][vector], reinterpret_cast<std::byte*>(spilled[pixel][vector]));
  std::byte* outputs[kPixels];
  const std::byte* residuals[kPixels];
  for (int pixel = 0; pixel < kPixels; ++pixel) {
    outputs[pixel] = places.output(pixel);
    residuals[pixel] = places.residual(pixel);
  }
  finish_spilled<without_permutations(Isa::NNSHIM_ISA)>(
      epilogue, {&spilled[0][0][0], kPixels, kVectors, outputs, residuals, channels});
}

template <class T, int kPixels, int kVectors, class Places>
HWY_INLINE void store(const Places& places, ptrdiff_t vector_stride, auto result) {
  NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
    std::byte* to = places.output(pixel);
    NNSHIM_UNROLL for (int vector = 0; vector < kVectors; ++vector) {
      hn::StoreU(result(pixel, vector), Narrow<T>(), reinterpret_cast<T*>(to + vector * vector_stride));
    }
  }
}

template <class V, int kPixels, int kVectors, class Places>
HWY_INLINE void finish_floats(const Epilogue& epilogue, V (&tile)[kPixels][kVectors], const Places& places,
                              TileChannels channels) {
  constexpr int kWidth = kLanesOf<V>;
  if (epilogue.clamps) clamp(tile, epilogue.range);
  if (epilogue.residual_channels > 0) {
    const auto residual = [&](int pixel, int vector)
                              NNSHIM_INLINE { return load_reals<V>(places.residual(pixel) + vector * sizeof(V)); };
    const int left = epilogue.residual_channels - channels.first;
    if (left >= kVectors * kWidth) {
      NNSHIM_EACH_OF_TILE tile[pixel][vector] = tile[pixel][vector] + residual(pixel, vector);
    } else {
      NNSHIM_UNROLL for (int vector = 0; vector < kVectors; ++vector) {
        if (left <= vector * kWidth) break;
        NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
          tile[pixel][vector] = tile[pixel][vector] + keep_first(left - vector * kWidth, residual(pixel, vector));
        }
      }
    }
    if (epilogue.clamps_sum) clamp(tile, epilogue.sum_range);
  }
  if (epilogue.activation == FusedActivation::kHardSwish) {
    NNSHIM_EACH_OF_TILE tile[pixel][vector] = hard_swish(epilogue, tile[pixel][vector]);
  } else if (epilogue.activation == FusedActivation::kPrelu) {
    NNSHIM_EACH_OF_TILE tile[pixel][vector] = prelu(epilogue, tile[pixel][vector], channels.first + vector * kWidth);
  }
  if (channels.count < kVectors * kWidth) [[unlikely]] {
    return spill(epilogue, tile, places, channels);
  }
  NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
    std::byte* to = places.output(pixel);
    NNSHIM_UNROLL for (int vector = 0; vector < kVectors; ++vector) {
      store_reals(tile[pixel][vector], to + vector * sizeof(V));
    }
  }
}

// Whether the first stage is the only one, and every lane has a place.
HWY_INLINE bool is_plain(const Epilogue& epilogue, TileChannels channels, int vectors) {
  return epilogue.residual_channels == 0 && epilogue.activation == FusedActivation::kNone &&
         channels.count >= vectors * kLanes;
}

// Whether a residual is added to every lane, each of which has a place, and nothing follows.
HWY_INLINE bool only_adds(const Epilogue& epilogue, TileChannels channels, int vectors) {
  return epilogue.activation == FusedActivation::kNone && channels.count >= vectors * kLanes &&
         epilogue.residual_channels >= channels.first + vectors * kLanes;
}

// The next two store bytes. `result(pixel, vector)` is packable, and is asked for just before it is packed.
template <int kPixels, int kVectors, class Places>
HWY_INLINE void store_by_pixel(uint8_t flip, const Places& places, auto result) {
  std::byte* outputs[kPixels];
  NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) outputs[pixel] = places.output(pixel);
  store_packed<kPixels, kVectors, kVectors>(
      flip, result, [&](int pixel, int vector) NNSHIM_INLINE { return outputs[pixel] + vector * kLanes; });
}

template <int kPixels, int kVectors, class Places>
HWY_INLINE void store_by_plane(uint8_t flip, ptrdiff_t plane, const Places& places, auto result) {
  const auto turned = [&](int vector, int pixel) NNSHIM_INLINE { return result(pixel, vector); };
  // Pixels are neighbours unless a row ends between them.
  std::byte* first = places.output(0);
  if (places.output(kPixels - 1) - first == (kPixels - 1) * kLanes) {
    return store_packed<kVectors, kPixels, kPixels>(
        flip, turned, [&](int vector, int pixel) NNSHIM_INLINE { return first + vector * plane + pixel * kLanes; });
  }
  std::byte* outputs[kPixels];
  NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) outputs[pixel] = places.output(pixel);
  store_packed<kVectors, kPixels, 1>(
      flip, turned, [&](int vector, int pixel) NNSHIM_INLINE { return outputs[pixel] + vector * plane; });
}

// Whether a tile is better stored by planes. With one vector either order serves, and joining neighbours spares x86
// from extracting each; Arm stores a lane from where it is.
HWY_INLINE bool has_planes(const Epilogue& epilogue, int vectors) {
  return vectors == 1 ? HWY_ARCH_X86 : epilogue.plane_stride != 0;
}

template <int kPixels, int kVectors, class Places>
HWY_INLINE void store_bytes(const Epilogue& epilogue, Vec<float> (&packables)[kPixels][kVectors],
                            const Places& places) {
  if (!epilogue.saturates) {
    const Vec<float> low = packable(hn::Set(kF32, epilogue.range.low));
    const Vec<float> high = packable(hn::Set(kF32, epilogue.range.high));
    NNSHIM_EACH_OF_TILE packables[pixel][vector] = clamp_near_origin<PackableBits>(packables[pixel][vector], low, high);
  }
  const auto result = [&](int pixel, int vector) NNSHIM_INLINE { return packables[pixel][vector]; };
  if (!has_planes(epilogue, kVectors)) return store_by_pixel<kPixels, kVectors>(epilogue.flip, places, result);
  store_by_plane<kPixels, kVectors>(epilogue.flip, epilogue.plane_stride, places, result);
}

// `scales` has one float for each of the tile's channels.
template <int kPixels, int kVectors, class Places>
HWY_INLINE void finish_quantized(const Epilogue& epilogue, Vec<float> (&tile)[kPixels][kVectors],
                                 const std::byte* scales, const Places& places, TileChannels channels) {
  const Vec<float> origin = hn::Set(kF32, epilogue.origin);
  const auto scale = [&](int vector) NNSHIM_INLINE { return load_floats(scales + vector * sizeof(Vec<float>)); };
  const bool plain = is_plain(epilogue, channels, kVectors);
  if (plain && is_byte(epilogue.output.format)) {
    NNSHIM_EACH_OF_TILE tile[pixel][vector] = packable(tile[pixel][vector], scale(vector), origin);
    return store_bytes(epilogue, tile, places);
  }
  NNSHIM_EACH_OF_TILE tile[pixel][vector] = hn::MulAdd(tile[pixel][vector], scale(vector), origin);
  if (!plain) return spill(epilogue, tile, places, channels);
  const Vec<float> low = hn::Set(kF32, epilogue.range.low);
  const Vec<float> high = hn::Set(kF32, epilogue.range.high);
  const auto store_as = [&]<class T>(T /*type*/) NNSHIM_INLINE {
    store<T, kPixels, kVectors>(places, kLanes * sizeof(T), [&](int pixel, int vector) NNSHIM_INLINE {
      return encode<T>(clamp_near_origin(tile[pixel][vector], low, high), origin);
    });
  };
  epilogue.output.format == Format::kInt16 ? store_as(uint16_t{}) : store_as(float{});
}

}  // namespace
}  // namespace nnshim::kernels
