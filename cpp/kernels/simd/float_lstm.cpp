#include "kernels/float_lstm.h"

#include "kernels/simd/functions.h"

namespace nnshim::kernels {
namespace {

HWY_INLINE Floats apply(const Squash& squash, Floats x) {
  if (squash.function == Squash::Function::kSigmoid) return sigmoid(x);
  if (squash.function == Squash::Function::kTanh) return tanh(x);
  return clamp(x, splat(squash.range.low), splat(squash.range.high));
}

// Stores `compute(read)` all along `to`, where `read(array)` loads the same place of another array.
HWY_INLINE void fill(float* to, size_t count, auto compute) {
  for_each_vector(count, [&](size_t at, auto extent) NNSHIM_INLINE {
    store(compute([=](const float* from) NNSHIM_INLINE { return load(kF32, from + at, extent); }), kF32, to + at,
          extent);
  });
}

HWY_INLINE float mean_of(const float* values, size_t count, auto term) {
  Floats sum = splat(0);
  size_t at = 0;
  for (; at + kLanes <= count; at += kLanes) sum += term(hn::LoadU(kF32, values + at));
  sum += hn::IfThenElseZero(hn::FirstN(kF32, count - at), term(load_first(kF32, values + at, count - at)));
  return hn::GetLane(hn::SumOfLanes(kF32, sum)) / static_cast<float>(count);
}

void add_terms(FloatGateTerms terms, Squash squash, float* gate, size_t count) {
  fill(gate, count, [&](auto read) NNSHIM_INLINE {
    const Floats sum = read(terms.from_input) + read(terms.from_state);
    return apply(squash, terms.peephole != nullptr ? hn::MulAdd(read(terms.peephole), read(terms.cell), sum) : sum);
  });
}

void normalize(const float* sums, const float* weights, const float* bias, float epsilon, Squash squash, float* gate,
               size_t count) {
  const Floats mean = splat(mean_of(sums, count, [](Floats x) NNSHIM_INLINE { return x; }));
  const float variance = mean_of(sums, count, [&](Floats x) NNSHIM_INLINE { return (x - mean) * (x - mean); });
  const Floats gain = splat(1) / hn::Sqrt(splat(variance + epsilon));
  fill(gate, count, [&](auto read) NNSHIM_INLINE {
    return apply(squash, hn::MulAdd((read(sums) - mean) * gain, read(weights), read(bias)));
  });
}

void update_cell(const float* admit, const float* forget, const float* update, const float* cell, Range range,
                 float* next_cell, size_t count) {
  fill(next_cell, count, [&](auto read) NNSHIM_INLINE {
    const Floats kept = read(forget);
    const Floats admitted = admit != nullptr ? read(admit) : splat(1) - kept;
    return clamp(hn::MulAdd(kept, read(cell), admitted * read(update)), splat(range.low), splat(range.high));
  });
}

void reveal(const float* gate, const float* cell, Squash squash, float* hidden, size_t count) {
  fill(hidden, count, [&](auto read) NNSHIM_INLINE { return read(gate) * apply(squash, read(cell)); });
}

}  // namespace

NNSHIM_EXPORT_KERNELS(FloatLstmKernels, .add_terms = add_terms, .normalize = normalize, .update_cell = update_cell,
                      .reveal = reveal)

}  // namespace nnshim::kernels
