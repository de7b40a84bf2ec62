#include "kernels/winograd.h"

#include "kernels/simd/epilogue.h"

namespace nnshim::kernels {
namespace {

// One of the four points along an axis, from three taps that `tap(i)` gives.
HWY_INLINE Vec<float> filter_point(int point, auto tap) {
  if (point == 0) return tap(0);
  if (point == 3) return tap(2);
  const Vec<float> ends = hn::Add(tap(0), tap(2));
  return hn::Mul(point == 1 ? hn::Add(ends, tap(1)) : hn::Sub(ends, tap(1)), hn::Set(kF32, 0.5F));
}

void transform_filter(const float* filter, int channels, int point, float* to) {
  for (int next = 0; next < channels; next += kLanes) {
    const ptrdiff_t channel = HWY_MIN(next, channels - kLanes);
    const auto row = [&](ptrdiff_t y) {
      return filter_point(point % 4, [&](int x) { return hn::LoadU(kF32, filter + (y * 3 + x) * channels + channel); });
    };
    hn::StoreU(filter_point(point / 4, row), kF32, to + channel);
  }
}

HWY_INLINE void mix_inputs(Vec<float>& a, Vec<float>& b, Vec<float>& c, Vec<float>& d) {
  a = hn::Sub(a, c);
  d = hn::Sub(b, d);
  const Vec<float> sum = hn::Add(b, c);
  c = hn::Sub(c, b);
  b = sum;
}

void transform_input(const WinogradLayer& layer, const WinogradTile& tile, float* to) {
  // The fourth column or row matters only to a second output, and may not be there without one.
  const auto [pixel, row] = layer.input;
  const ptrdiff_t columns[] = {0, pixel, 2 * pixel, tile.has_second_column ? 3 * pixel : 0};
  const ptrdiff_t rows[] = {0, row, 2 * row, tile.has_second_row ? 3 * row : 0};
  const ptrdiff_t channels = layer.input_channels;
  const std::byte* input = tile.input;
  for (ptrdiff_t next = 0; next < channels; next += kLanes) {
    const ptrdiff_t channel = HWY_MIN(next, channels - kLanes);
    Vec<float> d[4][4];
    NNSHIM_UNROLL for (int y = 0; y < 4; ++y) {
      const std::byte* start = in_register(input + rows[y] + channel * sizeof(float));
      NNSHIM_UNROLL for (int x = 0; x < 4; ++x) d[y][x] = load_floats(start + columns[x]);
      mix_inputs(d[y][0], d[y][1], d[y][2], d[y][3]);
    }
    NNSHIM_UNROLL for (int x = 0; x < 4; ++x) {
      mix_inputs(d[0][x], d[1][x], d[2][x], d[3][x]);
      NNSHIM_UNROLL for (int y = 0; y < 4; ++y) hn::StoreU(d[y][x], kF32, to + (y * 4 + x) * channels + channel);
    }
  }
}

struct SquarePlaces {
  std::byte* first_output;
  Strides output_strides;
  const std::byte* first_residual;
  Strides residual_strides;

  static ptrdiff_t offset(int pixel, Strides strides) { return pixel / 2 * strides.row + pixel % 2 * strides.pixel; }
  std::byte* output(int pixel) const { return first_output + offset(pixel, output_strides); }
  const std::byte* residual(int pixel) const { return first_residual + offset(pixel, residual_strides); }
};

void transform_output(const WinogradLayer& layer, const WinogradTile& shared, const float* from) {
  // An output that is not there repeats its neighbour, at the neighbour's address.
  const WinogradTile tile = shared;
  const auto within = [&](Strides strides) {
    return Strides{tile.has_second_column ? strides.pixel : 0, tile.has_second_row ? strides.row : 0};
  };
  SquarePlaces places{tile.output, within(layer.output), tile.residual, within(layer.residual)};
  const int channels = layer.output_channels;
  for (int channel = 0; channel < channels; channel += kLanes) {
    Vec<float> halves[4][2];
    NNSHIM_UNROLL for (int y = 0; y < 4; ++y) {
      const auto m = [&](ptrdiff_t x) { return hn::Load(kF32, from + (y * 4 + x) * channels + channel); };
      halves[y][0] = hn::Add(hn::Add(m(1), m(2)), m(0));
      halves[y][1] = tile.has_second_column ? hn::Sub(hn::Sub(m(1), m(2)), m(3)) : halves[y][0];
    }
    Vec<float> sums[4][1];
    NNSHIM_UNROLL for (int x = 0; x < 2; ++x) {
      const Vec<float> second = hn::Add(halves[1][x], hn::Load(kF32, layer.bias + channel));
      sums[x][0] = hn::Add(hn::Add(second, halves[2][x]), halves[0][x]);
      sums[2 + x][0] = tile.has_second_row ? hn::Sub(hn::Sub(second, halves[2][x]), halves[3][x]) : sums[x][0];
    }
    finish_floats(*layer.epilogue, sums, places, {channel, layer.writable_channels - channel});
    places.first_output += sizeof(Vec<float>);
    places.first_residual += sizeof(Vec<float>);
  }
}

}  // namespace

NNSHIM_EXPORT_KERNELS(WinogradKernels, .transform_filter = transform_filter, .transform_input = transform_input,
                      .transform_output = transform_output)

}  // namespace nnshim::kernels
