#include "kernels/simd/dense.h"

namespace nnshim::kernels {
namespace {

constexpr Format kInput = ByteArithmetic::kInput;
using Step =
    std::conditional_t<kInput == Format::kUInt8, uint8_t, std::conditional_t<kInput == Format::kInt8, int8_t, int16_t>>;
constexpr float kLowestStep = kInput == Format::kUInt8 ? 0 : -128;

// Zero stays exact, since padding and rectified values are full of it. A row that is not finite gets a scale of NaN.
RowScale round_row(const float* row, int depth, std::byte* prepared) {
  const int whole = depth / kLanes * kLanes;
  const Floats zero = splat(0);
  const Floats tail = whole < depth ? load_part(kF32, row + whole, static_cast<size_t>(depth) % kLanes) : zero;
  Floats lows[2] = {zero, tail};
  Floats highs[2] = {zero, tail};
  Floats poisons[2] = {zero, tail * zero};
  const auto note = [&](int at, int side) NNSHIM_INLINE {
    const Floats x = hn::LoadU(kF32, row + at);
    lows[side] = hn::Min(lows[side], x);
    highs[side] = hn::Max(highs[side], x);
    poisons[side] = hn::MulAdd(x, zero, poisons[side]);
  };
  int at = 0;
  for (; at + 2 * kLanes <= whole; at += 2 * kLanes) {
    note(at, 0);
    note(at + kLanes, 1);
  }
  if (at < whole) note(at, 0);

  const Floats low = hn::MinOfLanes(kF32, hn::Min(lows[0], lows[1]));
  const Floats high = hn::MaxOfLanes(kF32, hn::Max(highs[0], highs[1]));
  const Floats scale = hn::Max(hn::MulSub(high, splat(1.0F / 255), low * splat(1.0F / 255)), splat(0x1p-120F));
  const Floats gain = splat(1) / scale;
  const Floats origin = hn::Round(splat(kLowestStep) - low * gain);
  const auto put = [&](Floats x, int where) NNSHIM_INLINE {
    const auto steps = hn::DemoteTo(Narrow<Step>(), hn::NearestInt(hn::MulAdd(x, gain, origin)));
    hn::StoreU(steps, Narrow<Step>(), reinterpret_cast<Step*>(prepared) + where);
  };
  for (at = 0; at < whole; at += kLanes) put(hn::LoadU(kF32, row + at), at);
  if (whole < depth) put(tail, whole);

  const bool is_finite = hn::AllFalse(kF32, hn::IsNaN(poisons[0] + poisons[1]));
  return {is_finite ? hn::GetLane(scale) : __builtin_nanf(""), -hn::GetLane(origin * scale)};
}

}  // namespace

NNSHIM_EXPORT_KERNELS(DenseKernels, .rounding = dense_kernel<ByteArithmetic>(round_row))

}  // namespace nnshim::kernels
