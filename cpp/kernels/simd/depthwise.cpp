#include "kernels/depthwise.h"

#include <utility>

#include "kernels/simd/epilogue.h"

namespace nnshim::kernels {
namespace {

constexpr int kWidestStrip = 8;
constexpr int kAnySize = 0;

struct RowPlaces {
  std::byte* first_output;
  ptrdiff_t output_step;
  const std::byte* first_residual;
  ptrdiff_t residual_step;

  std::byte* output(int pixel) const { return first_output + pixel * output_step; }
  const std::byte* residual(int pixel) const { return first_residual + pixel * residual_step; }
};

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
          sums[pixel][0] = hn::MulAdd(x, taps[tap], sums[pixel][0]);
        }
      }
    }
  }
}

// Computes kPixels columns, `spacing` apart from `x` on. It goes down a vector of channels before moving to the next,
// so that the rows which windows share are still in the nearest cache.
template <int kPixels, int kSize, int kStride>
void convolve_strip(const DepthwiseBand& shared, int x, int spacing) {
  const DepthwiseBand band = shared;  // a copy, which no store can alias
  const Epilogue& epilogue = *band.epilogue;
  const ptrdiff_t tap_step = band.input_strides.pixel * band.across.dilation;
  const ptrdiff_t pixel_step = band.input_strides.pixel * band.across.stride;
  const ptrdiff_t tap_row_step = band.input_strides.row * band.down.dilation;
  const ptrdiff_t row_weights = ptrdiff_t{kSize == kAnySize ? band.across.size : kSize} * kLanes;

  const float* weights = band.weights;
  for (int channel = 0; channel < band.channels; channel += kLanes) {
    const TileChannels channels{band.first_channel + channel, band.channels - channel};
    const std::byte* input = band.input + x * pixel_step + channel * ptrdiff_t{sizeof(float)};
    RowPlaces places{band.output + x * band.output_strides.pixel + channel * size_of(epilogue.output.storage),
                     band.output_strides.pixel * spacing,
                     band.residual + x * band.residual_strides.pixel + channel * size_of(epilogue.residual.storage),
                     band.residual_strides.pixel * spacing};
    for (int row = 0; row < band.rows; ++row) {
      Vec<float> sums[kPixels][1];
      NNSHIM_UNROLL for (auto& sum : sums) sum[0] = hn::Load(kF32, weights);
      int y = band.first_input_row + row * band.down.stride;
      for (int tap = 0; tap < band.down.size; ++tap, y += band.down.dilation) {
        if (static_cast<unsigned>(y) >= static_cast<unsigned>(band.input_height)) continue;
        add_taps<kPixels, kSize, kStride>(sums, input + tap * tap_row_step, tap_step, pixel_step * spacing,
                                          weights + 2 * kLanes + tap * row_weights, band.across.size);
      }
      if (epilogue.quantized) {
        finish_quantized(epilogue, sums, reinterpret_cast<const std::byte*>(weights + kLanes), places, channels);
      } else {
        finish_floats(epilogue, sums, places, channels);
      }
      input += band.input_strides.row * band.down.stride;
      places.first_output += band.output_strides.row;
      places.first_residual += band.residual_strides.row;
    }
    weights += 2 * kLanes + band.down.size * row_weights;
  }
}

// Under dilation, the columns that lie a dilation apart share inputs, so they go in one strip.
template <int kSize, int kStride>
void convolve_strips(const DepthwiseBand& band, int spacing) {
  // Narrow strips are rare, and not worth the code of every width.
  static constexpr void (*kStrips[])(const DepthwiseBand&, int, int) = {
      convolve_strip<1, kAnySize, 1>,    convolve_strip<2, kAnySize, 1>,    convolve_strip<3, kAnySize, 1>,
      convolve_strip<4, kSize, kStride>, convolve_strip<5, kSize, kStride>, convolve_strip<6, kSize, kStride>,
      convolve_strip<7, kSize, kStride>, convolve_strip<8, kSize, kStride>};
  for (int phase = 0; phase < spacing && phase < band.width; ++phase) {
    int left = (band.width - phase + spacing - 1) / spacing;
    for (int x = phase, strips = (left + kWidestStrip - 1) / kWidestStrip; strips > 0; --strips) {
      const int pixels = (left + strips - 1) / strips;
      kStrips[pixels - 1](band, x, spacing);
      x += pixels * spacing;
      left -= pixels;
    }
  }
}

void convolve(const DepthwiseBand& band) {
  const auto [size, stride, dilation, padding] = band.across;
  if (size == 3 && stride == 1) return convolve_strips<3, 1>(band, dilation);
  if (size == 5 && stride == 1) return convolve_strips<5, 1>(band, dilation);
  if (size == 3 && stride == 2 && dilation == 1) return convolve_strips<3, 2>(band, 1);
  if (size == 5 && stride == 2 && dilation == 1) return convolve_strips<5, 2>(band, 1);
  convolve_strips<kAnySize, 1>(band, 1);
}

}  // namespace

NNSHIM_EXPORT_KERNELS(DepthwiseKernels, .lanes = kLanes, .convolve = convolve)

}  // namespace nnshim::kernels
