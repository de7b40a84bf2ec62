// The ways in which most 8-bit tiles end. Each has a loop of its own in the GEMM, with no branch from the last multiply
// to the last store, so that a shallow layer does not spend more on its epilogue than on its products.
#pragma once

#include "kernels/gemm.h"
#include "kernels/simd/dot/arithmetic.h"
#include "kernels/simd/epilogue.h"

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

// All but kAny write kPackedBytes. Every ending gives the results that finish_quantized would.
enum class Ending : uint8_t { kAny, kByPixel, kByPlane, kWithResidual };

HWY_INLINE Ending ending_of(const PanelProduct& product) {
  const Epilogue& epilogue = *product.epilogue;
  const TileChannels channels{product.first_channel, product.channels};
  const auto& header = *reinterpret_cast<const PanelHeader*>(product.panel);
  if (epilogue.output.format != kPackedBytes || header.extra_steps > 0) return Ending::kAny;
  if (epilogue.saturates && is_plain(epilogue, channels, product.vectors)) {
    return has_planes(epilogue, product.vectors) ? Ending::kByPlane : Ending::kByPixel;
  }
  const bool is_usual = epilogue.residual.format == kPackedBytes && epilogue.plane_stride == 0;
  return is_usual && only_adds(epilogue, channels, product.vectors) ? Ending::kWithResidual : Ending::kAny;
}

// `scales` has one float for each of the tile's channels.
template <Ending kEnding, int kPixels, int kVectors, class Places>
HWY_INLINE void finish_as(const Epilogue& epilogue, Vec<int32_t> (&sums)[kPixels][kVectors], const std::byte* scales,
                          const Places& places) {
  const Vec<float> origin = hn::Set(kF32, epilogue.origin);
  Vec<float> tile[kPixels][kVectors];
  NNSHIM_EACH_OF_TILE {
    const Vec<float> sum = hn::ConvertTo(kF32, sums[pixel][vector]);
    const Vec<float> scale = load_floats(scales + vector * sizeof(Vec<float>));
    Vec<float>& x = tile[pixel][vector];
    x = kEnding == Ending::kWithResidual ? first_result(epilogue, hn::MulAdd(sum, scale, origin))
                                         : packable(sum, scale, origin);
  }
  // One stage at a time, as the constants of both would not fit in the registers that the tile leaves.
  NNSHIM_EACH_OF_TILE finish_here(tile[pixel][vector]);
  if constexpr (kEnding == Ending::kWithResidual) {
    NNSHIM_EACH_OF_TILE {
      const Vec<float> other = load_as_floats(kPackedBytes, places.residual(pixel) + ptrdiff_t{vector} * kLanes);
      tile[pixel][vector] = packable(add_residual(epilogue, tile[pixel][vector], other), hn::Set(kF32, 1), origin);
    }
  }
  const auto result = [&](int pixel, int vector) NNSHIM_INLINE { return tile[pixel][vector]; };
  if constexpr (kEnding == Ending::kByPlane) {
    store_by_plane<kPixels, kVectors>(0, epilogue.plane_stride, places, result);
  } else {
    store_by_pixel<kPixels, kVectors>(0, places, result);
  }
}

}  // namespace
}  // namespace nnshim::kernels
