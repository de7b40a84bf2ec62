#include "kernels/simd/streams.h"
#include "kernels/transformer.h"

namespace nnshim::kernels {
namespace {

// In every lane. The row is added up in pieces, so that a long one loses few digits.
HWY_INLINE Floats sum_of(const float* row, size_t length, auto term) {
  constexpr size_t kPiece = size_t{64} * kLanes;
  Floats total = splat(0);
  size_t at = 0;
  while (at + kLanes <= length) {
    Floats sums[2] = {splat(0), splat(0)};
    const size_t end = HWY_MIN(length, at + kPiece);
    for (; at + size_t{2} * kLanes <= end; at += size_t{2} * kLanes) {
      sums[0] = sums[0] + term(hn::LoadU(kF32, row + at));
      sums[1] = sums[1] + term(hn::LoadU(kF32, row + at + kLanes));
    }
    if (at + kLanes <= end) {
      sums[0] = sums[0] + term(hn::LoadU(kF32, row + at));
      at += kLanes;
    }
    total = total + (sums[0] + sums[1]);
  }
  if (at < length) {
    total = total + hn::IfThenElseZero(hn::FirstN(kF32, length - at), term(load_part(kF32, row + at, length % kLanes)));
  }
  return hn::SumOfLanes(kF32, total);
}

// A row's three passes each wait for the one before, so a few rows go through each together.
void normalize(const NormParams& params, const float* input, float* output, size_t rows) {
  constexpr size_t kTogether = 4;
  const size_t length = params.length;
  const Floats share = splat(1 / static_cast<float>(length));
  for (size_t first = 0; first < rows; first += kTogether) {
    const size_t count = HWY_MIN(kTogether, rows - first);
    const float* x = input + first * length;
    Floats means[kTogether];
    Floats inverses[kTogether];
    for (size_t row = 0; row < count; ++row) {
      const auto itself = [](Floats term) NNSHIM_INLINE { return term; };
      means[row] = params.centres ? sum_of(x + row * length, length, itself) * share : splat(0);
    }
    for (size_t row = 0; row < count; ++row) {
      const Floats mean = means[row];
      const auto square = [&](Floats term) NNSHIM_INLINE { return (term - mean) * (term - mean); };
      const Floats variance = hn::MulAdd(sum_of(x + row * length, length, square), share, splat(params.epsilon));
      inverses[row] = splat(1 / __builtin_sqrtf(hn::GetLane(variance)));
    }
    for (size_t row = 0; row < count; ++row) {
      const Floats mean = means[row];
      const Floats inverse = inverses[row];
      const float* from = x + row * length;
      float* to = output + (first + row) * length;
      const auto result = [&, gains = params.gains, biases = params.biases](size_t at, auto extent) NNSHIM_INLINE {
        const Floats standard = (load(kF32, from + at, extent) - mean) * inverse;
        return hn::MulAdd(standard, load(kF32, gains + at, extent), load(kF32, biases + at, extent));
      };
      const size_t done = store_in_fours(to, length, [&](size_t at) NNSHIM_INLINE { return result(at, Whole{}); });
      if (done == length) continue;
      for_each_vector(length - done, [&](size_t at, auto extent) NNSHIM_INLINE {
        store(result(done + at, extent), kF32, to + done + at, extent);
      });
    }
  }
}

}  // namespace

NNSHIM_EXPORT_KERNELS(NormKernels, .normalize = normalize)

}  // namespace nnshim::kernels
