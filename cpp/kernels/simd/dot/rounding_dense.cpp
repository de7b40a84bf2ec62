#include "kernels/simd/dense.h"

namespace nnshim::kernels {
namespace {

constexpr Format kInput = ByteArithmetic::kInput;
using Step = std::conditional_t<kInput == Format::kInt16, uint16_t, uint8_t>;
// A float with this added holds the step in its low bits.
constexpr float kLowest = kRounder + (kInput == Format::kUInt8 ? 0 : -128);

struct Extremes {
  Floats low = splat(0);
  Floats high = splat(0);
  Floats poison = splat(0);  // NaN, once any element is not finite

  HWY_INLINE void add(Floats x) {
    low = hn::Min(low, x);
    high = hn::Max(high, x);
    poison = hn::MulAdd(x, splat(0), poison);
  }
};

// Zero stays exact, since padding and rectified values are full of it.
struct Rounder {
  Floats gain;
  Floats origin;

  // What is not finite gets a scale of NaN.
  HWY_INLINE RowScale fit(const Extremes& extremes) {
    const Floats low = hn::MinOfLanes(kF32, extremes.low);
    const Floats high = hn::MaxOfLanes(kF32, extremes.high);
    const Floats scale = hn::Max(hn::MulSub(high, splat(1.0F / 255), low * splat(1.0F / 255)), splat(0x1p-120F));
    gain = splat(1) / scale;
    origin = hn::NegMulAdd(low, gain, splat(kLowest));
    const bool is_finite = hn::AllFalse(kF32, hn::IsNaN(extremes.poison));
    return {is_finite ? hn::GetLane(scale) : __builtin_nanf(""), hn::GetLane((splat(kRounder) - origin) * scale)};
  }

  HWY_INLINE void put(Floats x, std::byte* row, ptrdiff_t at) const {
    const Floats rounded = hn::Max(hn::Min(hn::MulAdd(x, gain, origin), splat(kLowest + 255)), splat(kLowest));
    hn::StoreU(hn::TruncateTo(Narrow<Step>(), hn::BitCast(Tag<uint32_t>(), rounded)), Narrow<Step>(),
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
  for (int at = 0; at < whole; at += kLanes) {
    NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) extremes[row].add(hn::LoadU(kF32, from[row] + at));
  }

  Rounder rounders[kRows];
  NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) {
    if (whole < depth) extremes[row].add(tail_of(from[row], depth));
    scales[row] = rounders[row].fit(extremes[row]);
    if (whole < depth) rounders[row].put(tail_of(from[row], depth), prepared + row * row_bytes, whole);
  }
  for (int at = 0; at < whole; at += kLanes) {
    NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) {
      rounders[row].put(hn::LoadU(kF32, from[row] + at), prepared + row * row_bytes, at);
    }
  }
}

RowScale round_image(const ImageRows& image, std::byte* prepared) {
  constexpr ptrdiff_t kTogether = 4;
  const ptrdiff_t count = image.rows * image.row_length;
  Extremes extremes[kTogether];
  ptrdiff_t at = 0;
  for (; at + kTogether * kLanes <= count; at += kTogether * kLanes) {
    NNSHIM_UNROLL for (ptrdiff_t i = 0; i < kTogether; ++i) extremes[i].add(
        hn::LoadU(kF32, image.data + at + i * kLanes));
  }
  for (; at + kLanes <= count; at += kLanes) extremes[0].add(hn::LoadU(kF32, image.data + at));
  if (at < count) extremes[0].add(tail_of(image.data, count));
  NNSHIM_UNROLL for (ptrdiff_t i = 1; i < kTogether; ++i) {
    extremes[0].add(extremes[i].low);
    extremes[0].add(extremes[i].high + extremes[i].poison);
  }

  // Each run of elements may spill into the next, which is written after it.
  Rounder rounder;
  const RowScale scale = rounder.fit(extremes[0]);
  const auto put_zeros = [&](ptrdiff_t zeros) NNSHIM_INLINE {
    for (ptrdiff_t i = 0; i < zeros; i += kLanes) rounder.put(splat(0), prepared, i);
    prepared += zeros * sizeof(Step);
  };
  put_zeros(image.zeros_before);
  for (ptrdiff_t row = 0, length = image.row_length; row < image.rows; ++row) {
    const float* from = image.data + row * length;
    for (at = 0; at + kLanes <= length; at += kLanes) rounder.put(hn::LoadU(kF32, from + at), prepared, at);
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

NNSHIM_EXPORT_KERNELS(DenseKernels, .rounding = dense_kernel<ByteArithmetic>(round_rows), .round_image = round_image)

}  // namespace nnshim::kernels
