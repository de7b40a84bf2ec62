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

template <class Operand>
void transform_filter(const std::byte* filter, Encoding encoding, int channels, int point, std::byte* to) {
  constexpr bool kIsFloat = hwy::IsFloat<Operand>();
  const Format format = kIsFloat ? Format::kFloat32 : encoding.format;
  const Vec<float> zero = hn::Set(kF32, static_cast<float>(encoding.zero));
  for (int next = 0; next < channels; next += kLanes) {
    const ptrdiff_t channel = HWY_MIN(next, channels - kLanes);
    const auto tap = [&](ptrdiff_t y, ptrdiff_t x) {
      return hn::Sub(load_as_floats(format, filter + ((y * 3 + x) * channels + channel) * size_of(format)), zero);
    };
    const Vec<float> result =
        filter_point(point / 4, [&](int y) { return filter_point(point % 4, [&](int x) { return tap(y, x); }); });
    Operand* place = reinterpret_cast<Operand*>(to) + channel;
    if constexpr (kIsFloat) {
      hn::StoreU(result, kF32, place);
    } else {
      const Vec<int32_t> whole = hn::NearestInt(hn::Mul(result, hn::Set(kF32, WinogradKernels::kIntegerGain)));
      hn::StoreU(hn::DemoteTo(Narrow<Operand>(), whole), Narrow<Operand>(), place);
    }
  }
}

template <class V>
HWY_INLINE void mix_inputs(V& a, V& b, V& c, V& d) {
  a = hn::Sub(a, c);
  d = hn::Sub(b, d);
  const V sum = hn::Add(b, c);
  c = hn::Sub(c, b);
  b = sum;
}

template <class Operand>
void transform_input(const WinogradLayer& layer, const WinogradTile& tile, std::byte* to) {
  constexpr Tag<Operand> kTag;
  constexpr ptrdiff_t kStep = hn::MaxLanes(kTag);
  // The fourth column or row matters only to a second output, and may not be there without one.
  const auto [pixel, row] = layer.input;
  const ptrdiff_t columns[] = {0, pixel, 2 * pixel, tile.has_second_column ? 3 * pixel : 0};
  const ptrdiff_t rows[] = {0, row, 2 * row, tile.has_second_row ? 3 * row : 0};
  const ptrdiff_t channels = layer.input_channels;
  const std::byte* input = tile.input;
  auto* points = reinterpret_cast<Operand*>(to);
  for (ptrdiff_t next = 0; next < channels; next += kStep) {
    const ptrdiff_t channel = HWY_MIN(next, channels - kStep);
    Vec<Operand> d[4][4];
    NNSHIM_UNROLL for (int y = 0; y < 4; ++y) {
      const std::byte* start = in_register(input + rows[y] + channel * sizeof(Operand));
      NNSHIM_UNROLL for (int x = 0; x < 4; ++x) {
        d[y][x] = hn::LoadU(kTag, reinterpret_cast<const Operand*>(start + columns[x]));
      }
      mix_inputs(d[y][0], d[y][1], d[y][2], d[y][3]);
    }
    NNSHIM_UNROLL for (int x = 0; x < 4; ++x) {
      mix_inputs(d[0][x], d[1][x], d[2][x], d[3][x]);
      NNSHIM_UNROLL for (int y = 0; y < 4; ++y) hn::StoreU(d[y][x], kTag, points + (y * 4 + x) * channels + channel);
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

template <class Sum>
bool transform_output(const WinogradLayer& layer, const WinogradTile& shared, const std::byte* from) {
  // An output that is not there repeats its neighbour, at the neighbour's address.
  const WinogradTile tile = shared;
  const auto within = [&](Strides strides) {
    return Strides{tile.has_second_column ? strides.pixel : 0, tile.has_second_row ? strides.row : 0};
  };
  SquarePlaces places{tile.output, within(layer.output), tile.residual, within(layer.residual)};
  const Epilogue& epilogue = *layer.epilogue;
  const ptrdiff_t output_step = kLanes * size_of(epilogue.output.format);
  const ptrdiff_t residual_step = kLanes * size_of(epilogue.residual.format);
  const int channels = layer.output_channels;
  Vec<float> zero_if_finite = hn::Zero(kF32);
  for (int channel = 0; channel < channels; channel += kLanes) {
    const auto load = [&](const std::byte* rows, ptrdiff_t row) {
      return hn::Load(Tag<Sum>(), reinterpret_cast<const Sum*>(rows) + row * channels + channel);
    };
    Vec<Sum> halves[4][2];
    NNSHIM_UNROLL for (int y = 0; y < 4; ++y) {
      const auto m = [&](int x) { return load(from, y * 4 + x); };
      halves[y][0] = hn::Add(hn::Add(m(1), m(2)), m(0));
      halves[y][1] = tile.has_second_column ? hn::Sub(hn::Sub(m(1), m(2)), m(3)) : halves[y][0];
    }
    const auto with_bias = [bias = load(layer.bias, 0)](Vec<Sum> sum) {
      if constexpr (hwy::IsFloat<Sum>()) {
        return hn::Add(sum, bias);
      } else {
        return hn::ConvertTo(kF32, hn::Add(hn::ShiftRight<__builtin_ctz(WinogradKernels::kIntegerGain)>(sum), bias));
      }
    };
    Vec<float> sums[4][1];
    NNSHIM_UNROLL for (int x = 0; x < 2; ++x) {
      sums[x][0] = with_bias(hn::Add(hn::Add(halves[1][x], halves[2][x]), halves[0][x]));
      sums[2 + x][0] =
          tile.has_second_row ? with_bias(hn::Sub(hn::Sub(halves[1][x], halves[2][x]), halves[3][x])) : sums[x][0];
    }
    const TileChannels written{channel, layer.writable_channels - channel};
    if constexpr (hwy::IsFloat<Sum>()) {
      // Whatever input the tile has, one of its outputs has too.
      const Vec<float> total = hn::Add(hn::Add(sums[0][0], sums[1][0]), hn::Add(sums[2][0], sums[3][0]));
      zero_if_finite = hn::MulAdd(total, hn::Zero(kF32), zero_if_finite);
      finish_floats(epilogue, sums, places, written);
    } else {
      finish_quantized(epilogue, sums, layer.scales + channel * sizeof(float), places, written);
    }
    places.first_output += output_step;
    places.first_residual += residual_step;
  }
  return hn::AllFalse(kF32, hn::IsNaN(zero_if_finite));
}

template <class Operand, class Sum>
constexpr Winograd kWinograd{transform_filter<Operand>, transform_input<Operand>, transform_output<Sum>};

}  // namespace

NNSHIM_EXPORT_KERNELS(WinogradKernels, .floats = kWinograd<float, float>, .integers = kWinograd<int16_t, int32_t>)

}  // namespace nnshim::kernels
