#include "kernels/winograd.h"

#include "kernels/simd/epilogue.h"

namespace nnshim::kernels {
namespace {

// The transforms along one axis, for kSide outputs.
template <int kSide>
struct Axis;

template <>
struct Axis<2> {
  // One of the points, from three taps that `tap(i)` gives.
  static HWY_INLINE Vec<float> filter_point(int point, auto tap) {
    if (point == 0) return tap(0);
    if (point == 3) return tap(2);
    const Vec<float> ends = tap(0) + tap(2);
    return (point == 1 ? ends + tap(1) : ends - tap(1)) * hn::Set(kF32, 0.5F);
  }

  // In place, on the inputs that `at(i)` refers to.
  static HWY_INLINE void mix_inputs(auto at) {
    at(0) = at(0) - at(2);
    at(3) = at(1) - at(3);
    const auto sum = at(1) + at(2);
    at(2) = at(2) - at(1);
    at(1) = sum;
  }

  static HWY_INLINE auto output(int i, auto point) {
    return i == 0 ? point(1) + point(2) + point(0) : point(1) - point(2) - point(3);
  }
};

// The polynomials are taken at 0, 1, -1, 2, -2 and infinity.
template <>
struct Axis<4> {
  static HWY_INLINE Vec<float> add_times(Vec<float> sum, float factor, Vec<float> x) {
    return hn::MulAdd(hn::Set(kF32, factor), x, sum);
  }

  static HWY_INLINE Vec<float> filter_point(int point, auto tap) {
    if (point == 0) return tap(0) * hn::Set(kF32, 0.25F);
    if (point == 5) return tap(2);
    const float at = (point < 3 ? 1.0F : 2.0F) * (point % 2 == 1 ? 1.0F : -1.0F);
    return add_times(tap(0), at, add_times(tap(1), at, tap(2))) * hn::Set(kF32, point < 3 ? -1.0F / 6 : 1.0F / 24);
  }

  static HWY_INLINE void mix_inputs(auto at) {
    const Vec<float> even_at_1 = add_times(at(4), -4, at(2));
    const Vec<float> odd_at_1 = add_times(at(3), -4, at(1));
    const Vec<float> even_at_2 = at(4) - at(2);
    const Vec<float> odd_at_2 = at(3) - at(1);
    at(0) = add_times(even_at_2, -4, at(2) - at(0));
    at(5) = add_times(at(5) - at(3), -4, odd_at_2);
    at(1) = even_at_1 + odd_at_1;
    at(2) = even_at_1 - odd_at_1;
    at(3) = add_times(even_at_2, 2, odd_at_2);
    at(4) = add_times(even_at_2, -2, odd_at_2);
  }

  static HWY_INLINE Vec<float> output(int i, auto point) {
    if (i == 0) return point(0) + (point(1) + point(2)) + (point(3) + point(4));
    if (i == 1) return add_times(point(1) - point(2), 2, point(3) - point(4));
    if (i == 2) return add_times(point(1) + point(2), 4, point(3) + point(4));
    return add_times(point(1) - point(2) + point(5), 8, point(3) - point(4));
  }
};

template <int kSide, class Operand>
void transform_filter(const std::byte* filter, Encoding encoding, int channels, int point, std::byte* to) {
  constexpr bool kIsFloat = hwy::IsFloat<Operand>();
  const Format format = kIsFloat ? Format::kFloat32 : encoding.format;
  const Vec<float> zero = hn::Set(kF32, static_cast<float>(encoding.zero));
  for (int next = 0; next < channels; next += kLanes) {
    const ptrdiff_t channel = HWY_MIN(next, channels - kLanes);
    const auto tap = [&](ptrdiff_t y, ptrdiff_t x) {
      return hn::Sub(load_as_floats(format, filter + ((y * 3 + x) * channels + channel) * size_of(format)), zero);
    };
    const Vec<float> result = Axis<kSide>::filter_point(point / (kSide + 2), [&](int y) {
      return Axis<kSide>::filter_point(point % (kSide + 2), [&](int x) { return tap(y, x); });
    });
    Operand* place = reinterpret_cast<Operand*>(to) + channel;
    if constexpr (kIsFloat) {
      hn::StoreU(result, kF32, place);
    } else {
      const Vec<int32_t> whole = hn::NearestInt(hn::Mul(result, hn::Set(kF32, WinogradKernels::kIntegerGain)));
      hn::StoreU(hn::DemoteTo(Narrow<Operand>(), whole), Narrow<Operand>(), place);
    }
  }
}

template <int kSide, class Operand>
void transform_input(const WinogradLayer& layer, const WinogradTile& tile, std::byte* to) {
  constexpr Tag<Operand> kTag;
  constexpr ptrdiff_t kStep = hn::MaxLanes(kTag);
  constexpr int kInputs = kSide + 2;
  // An input that only a missing output needs may not be there, and the first stands in for it.
  ptrdiff_t columns[kInputs];
  ptrdiff_t rows[kInputs];
  NNSHIM_UNROLL for (int i = 0; i < kInputs; ++i) {
    columns[i] = i < 3 || i < tile.columns + 2 ? i * layer.input.pixel : 0;
    rows[i] = i < 3 || i < tile.rows + 2 ? i * layer.input.row : 0;
  }
  const ptrdiff_t channels = layer.input_channels;
  const std::byte* input = tile.input;
  for (ptrdiff_t next = 0; next < channels; next += kStep) {
    const ptrdiff_t channel = HWY_MIN(next, channels - kStep);
    Vec<Operand> d[kInputs][kInputs];
    NNSHIM_UNROLL for (int y = 0; y < kInputs; ++y) {
      const std::byte* start = in_register(input + rows[y] + channel * sizeof(Operand));
      NNSHIM_UNROLL for (int x = 0; x < kInputs; ++x) {
        d[y][x] = hn::LoadU(kTag, reinterpret_cast<const Operand*>(start + columns[x]));
      }
      Axis<kSide>::mix_inputs([&](int x) NNSHIM_INLINE -> auto& { return d[y][x]; });
    }
    NNSHIM_UNROLL for (int x = 0; x < kInputs; ++x) {
      Axis<kSide>::mix_inputs([&](int y) NNSHIM_INLINE -> auto& { return d[y][x]; });
      Operand* column = in_register(reinterpret_cast<Operand*>(to) + x * channels + channel);
      NNSHIM_UNROLL for (int y = 0; y < kInputs; ++y) hn::StoreU(d[y][x], kTag, column + y * kInputs * channels);
    }
  }
}

// An output that is not there repeats the first of its row or column, at that one's address.
template <int kSide>
struct SquarePlaces {
  struct Offsets {
    ptrdiff_t output;
    ptrdiff_t residual;
  };

  std::byte* first_output;
  const std::byte* first_residual;
  Offsets columns[kSide];
  Offsets rows[kSide];

  std::byte* output(int pixel) const {
    return first_output + rows[pixel / kSide].output + columns[pixel % kSide].output;
  }
  const std::byte* residual(int pixel) const {
    return first_residual + rows[pixel / kSide].residual + columns[pixel % kSide].residual;
  }
};

template <int kSide, class Sum, bool kTransforms>
bool transform_output(const WinogradLayer& layer, const WinogradTile& shared, const std::byte* from) {
  constexpr int kPoints = kTransforms ? kSide + 2 : kSide;
  const WinogradTile tile = shared;
  SquarePlaces<kSide> places{tile.output, tile.residual, {}, {}};
  NNSHIM_UNROLL for (int i = 1; i < kSide; ++i) {
    if (i < tile.columns) places.columns[i] = {i * layer.output.pixel, i * layer.residual.pixel};
    if (i < tile.rows) places.rows[i] = {i * layer.output.row, i * layer.residual.row};
  }
  const auto output = [](int i, auto point)
                          NNSHIM_INLINE { return kTransforms ? Axis<kSide>::output(i, point) : point(i); };
  const Epilogue& epilogue = *layer.epilogue;
  const ptrdiff_t output_step = kLanes * size_of(epilogue.output.format);
  const ptrdiff_t residual_step = kLanes * size_of(epilogue.residual.format);
  const int channels = layer.output_channels;
  Vec<float> zero_if_finite = hn::Zero(kF32);
  for (int channel = 0; channel < channels; channel += kLanes) {
    const auto load = [&](const std::byte* rows, ptrdiff_t row) NNSHIM_INLINE {
      return hn::Load(Tag<Sum>(), reinterpret_cast<const Sum*>(rows) + row * channels + channel);
    };
    Vec<Sum> across[kPoints][kSide];
    NNSHIM_UNROLL for (int y = 0; y < kPoints; ++y) {
      NNSHIM_UNROLL for (int x = 0; x < kSide; ++x) {
        across[y][x] = output(x, [&](int i) NNSHIM_INLINE { return load(from, y * kPoints + i); });
      }
    }
    const auto with_bias = [bias = load(layer.bias, 0)](Vec<Sum> sum) NNSHIM_INLINE {
      if constexpr (hwy::IsFloat<Sum>()) {
        return sum + bias;
      } else {
        return hn::ConvertTo(kF32, hn::ShiftRight<__builtin_ctz(WinogradKernels::kIntegerGain)>(sum) + bias);
      }
    };
    Vec<float> sums[kSide * kSide][1];
    NNSHIM_UNROLL for (int x = 0; x < kSide; ++x) {
      NNSHIM_UNROLL for (int y = 0; y < kSide; ++y) {
        sums[y * kSide + x][0] = with_bias(output(y, [&](int i) NNSHIM_INLINE { return across[i][x]; }));
      }
    }
    if (tile.columns < kSide || tile.rows < kSide) [[unlikely]] {
      NNSHIM_UNROLL for (int i = 1; i < kSide * kSide; ++i) {
        if (i % kSide >= tile.columns) sums[i][0] = sums[i - i % kSide][0];
        if (i / kSide >= tile.rows) sums[i][0] = sums[i % kSide][0];
      }
    }
    const TileChannels written{channel, layer.writable_channels - channel};
    if constexpr (hwy::IsFloat<Sum>()) {
      // Whatever input the tile has, one of its outputs has too.
      Vec<float> total = sums[0][0];
      NNSHIM_UNROLL for (int i = 1; i < kSide * kSide; ++i) total = total + sums[i][0];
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

template <int kSide>
constexpr Winograd kOfFloats{transform_filter<kSide, float>, transform_input<kSide, float>,
                             transform_output<kSide, float, true>, transform_output<kSide, float, false>};

}  // namespace

NNSHIM_EXPORT_KERNELS(WinogradKernels, .floats = kOfFloats<2>, .large_floats = kOfFloats<4>,
                      .integers = {transform_filter<2, int16_t>, transform_input<2, int16_t>,
                                   transform_output<2, int32_t, true>, nullptr})

}  // namespace nnshim::kernels
