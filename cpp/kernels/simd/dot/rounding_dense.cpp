#include "kernels/simd/dense.h"
#include "kernels/simd/packed_bytes.h"

namespace nnshim::kernels {
namespace {

constexpr Format kInput = ByteArithmetic::kInput;
using Step = std::conditional_t<kInput == Format::kInt16, uint16_t, uint8_t>;

struct Extremes {
  Floats low;
  Floats high;
  Floats squares;  // NaN, once any element is

  // With a constructor in place of this, GCC 12 keeps an array of them in memory.
  static HWY_INLINE Extremes of_nothing() { return {splat(0), splat(0), splat(0)}; }

  HWY_INLINE void add(Floats x) {
    low = hn::Min(low, x);
    high = hn::Max(high, x);
    squares = hn::MulAdd(x, x, squares);
  }
};

// Zero stays exact, since padding and rectified values are full of it.
struct Rounder {
  float steps = 255;  // an odd number
  Floats gain;
  Floats origin;  // a float with this added holds the step in its low bits

  HWY_INLINE float lowest() const { return kRounder - (kInput == Format::kUInt8 ? 0 : (steps + 1) / 2); }

  // What is not finite gets a scale of NaN.
  HWY_INLINE RowScale fit(const Extremes& extremes) {
    const Floats low = hn::MinOfLanes(kF32, extremes.low);
    const Floats high = hn::MaxOfLanes(kF32, extremes.high);
    const Floats share = splat(1 / steps);
    const Floats scale = hn::Max(hn::MulSub(high, share, low * share), splat(0x1p-120F));
    gain = splat(1) / scale;
    origin = hn::NegMulAdd(low, gain, splat(lowest()));
    const float step = hn::GetLane(scale);
    const float squares = hn::GetLane(hn::SumOfLanes(kF32, extremes.squares));
    const bool is_finite = step < kInfinity && !__builtin_isnan(squares);
    return {is_finite ? step : __builtin_nanf(""), hn::GetLane((splat(kRounder) - origin) * scale),
            step * steps * step * steps / (squares + 0x1p-120F)};
  }

  HWY_INLINE Floats round(Floats x) const {
    return hn::Max(hn::Min(hn::MulAdd(x, gain, origin), splat(lowest() + steps)), splat(lowest()));
  }

  HWY_INLINE void put(Floats x, std::byte* row, ptrdiff_t at) const { put_steps(round(x), row, at); }

  // Four vectors, which the saturating packs both clamp and narrow.
  HWY_INLINE void put_four(const float* from, std::byte* row, ptrdiff_t at) const {
    const auto nth = [&](ptrdiff_t i) NNSHIM_INLINE { return hn::LoadU(kF32, from + at + i * kLanes); };
    if constexpr (kInput == kPackedBytes) {
      store_packed<1, kQuarters, kQuarters>(
          0, [&](int /*row*/, int i) NNSHIM_INLINE { return packable(nth(i), gain, origin); },
          [&](int /*row*/, int /*i*/) NNSHIM_INLINE { return row + at; });
    } else {
      NNSHIM_UNROLL for (ptrdiff_t i = 0; i < kQuarters; ++i) put(nth(i), row, at + i * kLanes);
    }
  }

  static HWY_INLINE void put_steps(Floats rounded, std::byte* row, ptrdiff_t at) {
    hn::StoreU(narrowed<Step>(hn::BitCast(Tag<uint32_t>(), rounded)), Narrow<Step>(),
               reinterpret_cast<Step*>(row) + at);
  }
};

HWY_INLINE Floats tail_of(const float* row, size_t length) {
  return load_part(kF32, row + length / kLanes * kLanes, length % kLanes);
}

template <int kRows>
HWY_INLINE void round_together(const float* const* rows, int depth, std::byte* prepared, ptrdiff_t row_bytes,
                               RowScale* scales) {
  const int whole = depth / kLanes * kLanes;
  const float* from[kRows];
  NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) from[row] = rows[row];
  Extremes extremes[kRows];
  NNSHIM_UNROLL for (Extremes& each : extremes) each = Extremes::of_nothing();
  for (int at = 0; at < whole; at += kLanes) {
    NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) extremes[row].add(in_register(hn::LoadU(kF32, from[row] + at)));
  }

  Rounder rounders[kRows];
  NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) {
    if (whole < depth) extremes[row].add(tail_of(from[row], depth));
    scales[row] = rounders[row].fit(extremes[row]);
    if (whole < depth) rounders[row].put(tail_of(from[row], depth), prepared + row * row_bytes, whole);
  }
  int at = 0;
  for (; at + 4 * kLanes <= whole; at += 4 * kLanes) {
    NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) {
      // As a rule the next rows follow these.
      NNSHIM_UNROLL for (int i = 0; i < 4 * kLanes; i += 16) __builtin_prefetch(from[row] + at + i + kRows * depth);
      rounders[row].put_four(from[row], prepared + row * row_bytes, at);
    }
  }
  for (; at < whole; at += kLanes) {
    NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) {
      rounders[row].put(hn::LoadU(kF32, from[row] + at), prepared + row * row_bytes, at);
    }
  }
}

HWY_INLINE Extremes extremes_of(const float* data, ptrdiff_t count) {
  constexpr ptrdiff_t kTogether = 4;
  Extremes extremes[kTogether];
  NNSHIM_UNROLL for (Extremes& each : extremes) each = Extremes::of_nothing();
  ptrdiff_t at = 0;
  for (; at + kTogether * kLanes <= count; at += kTogether * kLanes) {
    NNSHIM_UNROLL for (ptrdiff_t i = 0; i < kTogether; ++i) extremes[i].add(hn::LoadU(kF32, data + at + i * kLanes));
  }
  for (; at + kLanes <= count; at += kLanes) extremes[0].add(hn::LoadU(kF32, data + at));
  if (at < count) extremes[0].add(tail_of(data, count));
  NNSHIM_UNROLL for (ptrdiff_t i = 1; i < kTogether; ++i) {
    extremes[0] = {hn::Min(extremes[0].low, extremes[i].low), hn::Max(extremes[0].high, extremes[i].high),
                   extremes[0].squares + extremes[i].squares};
  }
  return extremes[0];
}

// Where the multiply takes 16 bits, the row gets as many steps as a sum has room for. Elsewhere it gets a remainder.
float round_finely(const float* row, int depth, std::byte* prepared, ptrdiff_t row_bytes, RowScale* scale) {
  constexpr bool kHasRemainder = sizeof(Step) == 1;
  constexpr float kRemainderSteps = 254;
  constexpr float kMiddle = kInput == Format::kUInt8 ? 128 : 0;
  Rounder rounder;
  if (!kHasRemainder) rounder.steps = static_cast<float>(HWY_MIN(UINT16_MAX, INT32_MAX / 64 / depth - 2) | 1);
  *scale = rounder.fit(extremes_of(row, depth));
  for (int at = 0; at < depth; at += kLanes) {
    const Floats x = at + kLanes <= depth ? hn::LoadU(kF32, row + at) : tail_of(row, depth);
    const Floats rounded = rounder.round(x);
    Rounder::put_steps(rounded, prepared, at);
    if (!kHasRemainder) continue;
    const Floats left = clamp(hn::MulAdd(x, rounder.gain, rounder.origin - rounded), splat(-0.5F), splat(0.5F));
    Rounder::put_steps(hn::MulAdd(left, splat(kRemainderSteps), splat(kRounder + kMiddle)), prepared + row_bytes, at);
  }
  scale->offset -= scale->scale * kMiddle / kRemainderSteps;
  return kHasRemainder ? 1 / kRemainderSteps : 0;
}

RowScale round_image(const ImageRows& image, std::byte* prepared) {
  // Each run of elements may spill into the next, which is written after it.
  Rounder rounder;
  const RowScale scale = rounder.fit(extremes_of(image.data, image.rows * image.row_length));
  const auto put_zeros = [&](ptrdiff_t zeros) NNSHIM_INLINE {
    for (ptrdiff_t i = 0; i < zeros; i += kLanes) rounder.put(splat(0), prepared, i);
    prepared += zeros * sizeof(Step);
  };
  put_zeros(image.zeros_before);
  for (ptrdiff_t row = 0, length = image.row_length; row < image.rows; ++row) {
    const float* from = image.data + row * length;
    ptrdiff_t at = 0;
    for (; at + 4 * kLanes <= length; at += 4 * kLanes) rounder.put_four(from, prepared, at);
    for (; at + kLanes <= length; at += kLanes) rounder.put(hn::LoadU(kF32, from + at), prepared, at);
    if (at < length) rounder.put(tail_of(from, length), prepared, at);
    prepared += length * sizeof(Step);
    put_zeros(row + 1 < image.rows ? image.zeros_between : 0);
  }
  put_zeros(image.zeros_after);
  return scale;
}

void round_rows(const float* const* rows, int count, int depth, std::byte* prepared, ptrdiff_t row_bytes,
                RowScale* scales) {
  if (count == kRowsAtOnce) return round_together<kRowsAtOnce>(rows, depth, prepared, row_bytes, scales);
  for (int row = 0; row < count; ++row)
    round_together<1>(rows + row, depth, prepared + row * row_bytes, 0, scales + row);
}

}  // namespace

NNSHIM_EXPORT_KERNELS(DenseKernels, .rounding = dense_kernel<ByteArithmetic>(round_rows, round_finely),
                      .round_image = round_image)

}  // namespace nnshim::kernels
