// Depthwise convolution on vectors of floats or of halves.
#pragma once

#include "kernels/simd/strips.h"

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

constexpr int kAnySize = 0;

// Packed: a vector of biases, one of scales, and one for each tap.
[[maybe_unused]] size_t packed_bytes(const DepthwiseFilters& filters) {
  return (2 + static_cast<size_t>(filters.across.size) * filters.down.size) * sizeof(Vec<float>);
}

// Adds one row of taps to a row of pixels. With a known size, each input is loaded once for all the windows over it.
template <int kSize, int kStride, class V, int kPixels>
HWY_INLINE void add_taps(V (&sums)[kPixels][1], const std::byte* input, ptrdiff_t tap_step, ptrdiff_t pixel_step,
                         const std::byte* weights, int size) {
  if constexpr (kSize == kAnySize) {
    for (int tap = 0; tap < size; ++tap, input += tap_step, weights += sizeof(V)) {
      const V weight = load_reals<V>(weights);
      NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
        sums[pixel][0] = mul_add(load_reals<V>(input + pixel * pixel_step), weight, sums[pixel][0]);
      }
    }
  } else {
    V taps[kSize];
    NNSHIM_UNROLL for (int tap = 0; tap < kSize; ++tap) taps[tap] = load_reals<V>(weights + tap * sizeof(V));
    NNSHIM_UNROLL for (int column = 0; column < (kPixels - 1) * kStride + kSize; ++column) {
      const V x = in_register(load_reals<V>(input));
      input = in_register(input + tap_step);
      NNSHIM_UNROLL for (int tap = 0; tap < kSize; ++tap) {
        const int pixel = (column - tap) / kStride;
        if (column >= tap && (column - tap) % kStride == 0 && pixel < kPixels) {
          sums[pixel][0] = accumulate(x, taps[tap], sums[pixel][0]);
        }
      }
    }
  }
}

template <class V, int kPixels, int kSize, int kStride>
[[gnu::flatten]] void convolve_strip(const DepthwiseBand& shared, int x, int spacing) {
  const DepthwiseBand band = shared;  // a copy, which no store can alias
  const ptrdiff_t tap_step = band.input_strides.pixel * band.across.dilation;
  const ptrdiff_t pixel_step = band.input_strides.pixel * band.across.stride * spacing;
  const ptrdiff_t tap_row_step = band.input_strides.row * band.down.dilation;
  const int size = kSize == kAnySize ? band.across.size : kSize;

  const auto compute = [&](Cursor at) {
    V sums[kPixels][1];
    NNSHIM_UNROLL for (auto& sum : sums) sum[0] = load_reals<V>(at.packed);
    const std::byte* weights = at.packed + 2 * sizeof(V);
    for (int tap = 0; tap < band.down.size;
         ++tap, at.y += band.down.dilation, at.input += tap_row_step, weights += size * sizeof(V)) {
      if (is_inside(at.y, band.input_height))
        add_taps<kSize, kStride>(sums, at.input, tap_step, pixel_step, weights, size);
    }
    if constexpr (kFormatOf<V> == Format::kFloat32) {
      if (band.epilogue->quantized) {
        return finish_quantized(*band.epilogue, sums, at.packed + sizeof(V), at.places, at.channels);
      }
    }
    finish_floats(*band.epilogue, sums, at.places, at.channels);
  };
  each_vector<kLanesOf<V>>(band, x, spacing, [&](const Cursor& top) { each_row(band, top, compute); });
}

// Narrow strips are rare, and not worth the code of every size.
template <class V, int kSize, int kStride>
constexpr Strip kStrips[kWidestStrip] = {convolve_strip<V, 1, kAnySize, 1>,    convolve_strip<V, 2, kAnySize, 1>,
                                         convolve_strip<V, 3, kAnySize, 1>,    convolve_strip<V, 4, kSize, kStride>,
                                         convolve_strip<V, 5, kSize, kStride>, convolve_strip<V, 6, kSize, kStride>,
                                         convolve_strip<V, 7, kSize, kStride>, convolve_strip<V, 8, kSize, kStride>};

template <class V>
void convolve(const DepthwiseBand& band) {
  const auto [size, stride, dilation, padding] = band.across;
  if (size == 3 && stride == 1) return convolve_strips(band, kStrips<V, 3, 1>, dilation);
  if (size == 5 && stride == 1) return convolve_strips(band, kStrips<V, 5, 1>, dilation);
  if (size == 3 && stride == 2 && dilation == 1) return convolve_strips(band, kStrips<V, 3, 2>, 1);
  if (size == 5 && stride == 2 && dilation == 1) return convolve_strips(band, kStrips<V, 5, 2>, 1);
  convolve_strips(band, kStrips<V, kAnySize, 1>, 1);
}

}  // namespace
}  // namespace nnshim::kernels
