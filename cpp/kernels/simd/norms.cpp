#include "kernels/simd/streams.h"
#include "kernels/transformer.h"

namespace nnshim::kernels {
namespace {

// Each row's sum of `term(row, elements)`, in every lane. It is added up in pieces, so that a long one loses few
// digits.
template <int kRows>
HWY_INLINE void sum_rows(const float* rows, size_t length, Floats (&totals)[kRows], auto term) {
  constexpr size_t kPiece = size_t{32} * kLanes;
  const size_t whole = length / kLanes * kLanes;
  NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) {
    const auto tail = [&]() NNSHIM_INLINE {
      return term(row, load_part(kF32, rows + row * length + whole, length % kLanes));
    };
    totals[row] = whole < length ? hn::IfThenElseZero(hn::FirstN(kF32, length - whole), tail()) : splat(0);
  }
  for (size_t at = 0; at < whole;) {
    Floats sums[kRows];
    NNSHIM_UNROLL for (Floats& sum : sums) sum = splat(0);
    for (const size_t end = HWY_MIN(whole, at + kPiece); at < end; at += kLanes) {
      NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) sums[row] =
          sums[row] + term(row, hn::LoadU(kF32, rows + row * length + at));
    }
    NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) totals[row] = totals[row] + sums[row];
  }
  NNSHIM_UNROLL for (Floats& total : totals) total = hn::SumOfLanes(kF32, total);
}

// A row's three passes each wait for the one before, so a few rows go through each together.
template <int kRows>
HWY_INLINE void normalize_together(const NormParams params, const float* input, float* output) {
  const size_t length = params.length;
  const Floats share = splat(1 / static_cast<float>(length));
  Floats means[kRows];
  NNSHIM_UNROLL for (Floats& mean : means) mean = splat(0);
  if (params.centres) sum_rows(input, length, means, [](int /*row*/, Floats x) NNSHIM_INLINE { return x; });
  NNSHIM_UNROLL for (Floats& mean : means) mean = mean * share;

  Floats inverses[kRows];
  sum_rows(input, length, inverses,
           [&](int row, Floats x) NNSHIM_INLINE { return (x - means[row]) * (x - means[row]); });
  NNSHIM_UNROLL for (Floats& inverse : inverses) {
    inverse = splat(1 / __builtin_sqrtf(hn::GetLane(hn::MulAdd(inverse, share, splat(params.epsilon)))));
  }

  for_each_vector(length, [&](size_t at, auto extent) NNSHIM_INLINE {
    const Floats gain = load(kF32, params.gains + at, extent);
    const Floats bias = load(kF32, params.biases + at, extent);
    NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) {
      __builtin_prefetch(input + (row + kRows) * length + at);
      const Floats standard = (load(kF32, input + row * length + at, extent) - means[row]) * inverses[row];
      store(hn::MulAdd(standard, gain, bias), kF32, output + row * length + at, extent);
    }
  });
}

void normalize(const NormParams& params, const float* input, float* output, size_t rows) {
  constexpr int kTogether = 4;
  const size_t length = params.length;
  size_t row = 0;
  for (; row + kTogether <= rows; row += kTogether)
    normalize_together<kTogether>(params, input + row * length, output + row * length);
  for (; row < rows; ++row) normalize_together<1>(params, input + row * length, output + row * length);
}

}  // namespace

NNSHIM_EXPORT_KERNELS(NormKernels, .normalize = normalize)

}  // namespace nnshim::kernels
