#include "kernels/simd/strips.h"

namespace nnshim::kernels {
namespace {

constexpr int kAnySize = 0;

// Packed: a vector of biases, one of scales, and one for each tap.
size_t packed_bytes(const DepthwiseFilters& filters) {
  return (2 + static_cast<size_t>(filters.across.size) * filters.down.size) * sizeof(Vec<float>);
}

void pack(const DepthwiseFilters& filters, int first_channel, std::byte* packed) {
  auto* vectors = reinterpret_cast<float*>(packed);
  const Vec<float> bias = filters.scales != nullptr
                              ? hn::ConvertTo(kF32, load_channels<int32_t>(filters, filters.bias, first_channel))
                              : load_channels<float>(filters, filters.bias, first_channel);
  hn::Store(bias, kF32, vectors);
  hn::Store(load_channels<float>(filters, filters.scales, first_channel), kF32, vectors + kLanes);
  for (ptrdiff_t tap = 0; tap < ptrdiff_t{filters.across.size} * filters.down.size; ++tap) {
    hn::Store(load_tap(filters, tap, first_channel), kF32, vectors + (2 + tap) * kLanes);
  }
}

// Adds one row of taps to a row of pixels. With a known size, each input is loaded once for all the windows over it.
template <int kPixels, int kSize, int kStride>
HWY_INLINE void add_taps(Vec<float> (&sums)[kPixels][1], const std::byte* input, ptrdiff_t tap_step,
                         ptrdiff_t pixel_step, const float* weights, int size) {
  if constexpr (kSize == kAnySize) {
    for (int tap = 0; tap < size; ++tap, input += tap_step, weights += kLanes) {
      const Vec<float> weight = hn::Load(kF32, weights);
      NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
        sums[pixel][0] = hn::MulAdd(load_floats(input + pixel * pixel_step), weight, sums[pixel][0]);
      }
    }
  } else {
    Vec<float> taps[kSize];
    NNSHIM_UNROLL for (int tap = 0; tap < kSize; ++tap) taps[tap] = hn::Load(kF32, weights + tap * kLanes);
    NNSHIM_UNROLL for (int column = 0; column < (kPixels - 1) * kStride + kSize; ++column) {
      const Vec<float> x = in_register(load_floats(input));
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

template <int kPixels, int kSize, int kStride>
[[gnu::flatten]] void convolve_strip(const DepthwiseBand& shared, int x, int spacing) {
  const DepthwiseBand band = shared;  // a copy, which no store can alias
  const ptrdiff_t tap_step = band.input_strides.pixel * band.across.dilation;
  const ptrdiff_t pixel_step = band.input_strides.pixel * band.across.stride * spacing;
  const ptrdiff_t tap_row_step = band.input_strides.row * band.down.dilation;
  const int size = kSize == kAnySize ? band.across.size : kSize;

  walk_strip(band, x, spacing,
             [&](const std::byte* input, int y, const std::byte* packed, RowPlaces places, TileChannels channels) {
               Vec<float> sums[kPixels][1];
               NNSHIM_UNROLL for (auto& sum : sums) sum[0] = load_floats(packed);
               const float* weights = reinterpret_cast<const float*>(packed) + 2 * kLanes;
               for (int tap = 0; tap < band.down.size;
                    ++tap, y += band.down.dilation, input += tap_row_step, weights += size * kLanes) {
                 if (is_inside(y, band.input_height))
                   add_taps<kPixels, kSize, kStride>(sums, input, tap_step, pixel_step, weights, size);
               }
               if (band.epilogue->quantized) {
                 finish_quantized(*band.epilogue, sums, packed + sizeof(Vec<float>), places, channels);
               } else {
                 finish_floats(*band.epilogue, sums, places, channels);
               }
             });
}

// Narrow strips are rare, and not worth the code of every size.
template <int kSize, int kStride>
constexpr Strip kStrips[kWidestStrip] = {convolve_strip<1, kAnySize, 1>,    convolve_strip<2, kAnySize, 1>,
                                         convolve_strip<3, kAnySize, 1>,    convolve_strip<4, kSize, kStride>,
                                         convolve_strip<5, kSize, kStride>, convolve_strip<6, kSize, kStride>,
                                         convolve_strip<7, kSize, kStride>, convolve_strip<8, kSize, kStride>};

void convolve(const DepthwiseBand& band) {
  const auto [size, stride, dilation, padding] = band.across;
  if (size == 3 && stride == 1) return convolve_strips(band, kStrips<3, 1>, dilation);
  if (size == 5 && stride == 1) return convolve_strips(band, kStrips<5, 1>, dilation);
  if (size == 3 && stride == 2 && dilation == 1) return convolve_strips(band, kStrips<3, 2>, 1);
  if (size == 5 && stride == 2 && dilation == 1) return convolve_strips(band, kStrips<5, 2>, 1);
  convolve_strips(band, kStrips<kAnySize, 1>, 1);
}

}  // namespace

NNSHIM_EXPORT_KERNELS(FloatDepthwiseKernels, Depthwise{packed_bytes, pack, convolve})

}  // namespace nnshim::kernels
