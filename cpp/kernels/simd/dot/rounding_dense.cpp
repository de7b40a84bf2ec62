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

// Zero stays exact, since padding and rectified values are full of it. A row that is not finite gets a scale of NaN.
template <int kRows>
HWY_INLINE void round_together(const float* const* rows, int depth, std::byte* prepared, ptrdiff_t row_bytes,
                               RowScale* scales) {
  const int whole = depth / kLanes * kLanes;
  const auto tail = [&](int row) NNSHIM_INLINE {
    return load_part(kF32, rows[row] + whole, static_cast<size_t>(depth) % kLanes);
  };
  Extremes extremes[kRows];
  for (int at = 0; at < whole; at += kLanes) {
    NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) extremes[row].add(hn::LoadU(kF32, rows[row] + at));
  }

  Floats gains[kRows];
  Floats origins[kRows];
  NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) {
    if (whole < depth) extremes[row].add(tail(row));
    const Floats low = hn::MinOfLanes(kF32, extremes[row].low);
    const Floats high = hn::MaxOfLanes(kF32, extremes[row].high);
    const Floats scale = hn::Max(hn::MulSub(high, splat(1.0F / 255), low * splat(1.0F / 255)), splat(0x1p-120F));
    gains[row] = splat(1) / scale;
    origins[row] = hn::NegMulAdd(low, gains[row], splat(kLowest));
    const bool is_finite = hn::AllFalse(kF32, hn::IsNaN(extremes[row].poison));
    scales[row] = {is_finite ? hn::GetLane(scale) : __builtin_nanf(""),
                   hn::GetLane((splat(kRounder) - origins[row]) * scale)};
  }

  const auto put = [&](Floats x, int row, int at) NNSHIM_INLINE {
    const Floats rounded =
        hn::Max(hn::Min(hn::MulAdd(x, gains[row], origins[row]), splat(kLowest + 255)), splat(kLowest));
    hn::StoreU(hn::TruncateTo(Narrow<Step>(), hn::BitCast(Tag<uint32_t>(), rounded)), Narrow<Step>(),
               reinterpret_cast<Step*>(prepared + row * row_bytes) + at);
  };
  const float* from[kRows];
  NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) from[row] = rows[row];
  for (int at = 0; at < whole; at += kLanes) {
    NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) put(hn::LoadU(kF32, from[row] + at), row, at);
  }
  if (whole == depth) return;
  NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) put(tail(row), row, whole);
}

void round_rows(const float* const* rows, int count, int depth, std::byte* prepared, ptrdiff_t row_bytes,
                RowScale* scales) {
  if (count == kRowsAtOnce) return round_together<kRowsAtOnce>(rows, depth, prepared, row_bytes, scales);
  for (int row = 0; row < count; ++row)
    round_together<1>(rows + row, depth, prepared + row * row_bytes, 0, scales + row);
}

}  // namespace

NNSHIM_EXPORT_KERNELS(DenseKernels, .rounding = dense_kernel<ByteArithmetic>(round_rows))

}  // namespace nnshim::kernels
