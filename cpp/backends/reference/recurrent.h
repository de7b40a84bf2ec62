// What the float and the integer recurrent kernels share.
#pragma once

#include <numeric>
#include <span>
#include <vector>

#include "backends/reference/operands.h"
#include "graph/layers/recurrent.h"

namespace nnshim::reference {

void run(const QLstm& layer, const Operands& operands);
void run(const SequenceQLstm& layer, const Operands& operands);
void run(const QuantizedLstm& layer, const Operands& operands);

template <class Values>
auto row_of(Values& values, int64_t row, int64_t width) {
  return std::span(values.data() + row * width, width);
}

// The product of one row of `matrix` with `vector`.
template <class Number>
Number dot(const std::vector<Number>& matrix, int64_t row, const auto& vector) {
  return std::inner_product(vector.begin(), vector.end(), matrix.data() + row * std::ssize(vector), Number{0});
}

// Takes each batch through its steps, and returns every step's output. `step(x, batch)` gives one.
template <class Number>
std::vector<Number> unroll(const Shape& shape, bool time_major, const std::vector<Number>& input, int64_t output_size,
                           const auto& step) {
  const Sequence sequence(shape, time_major);
  std::vector<Number> output(sequence.steps * sequence.batches * output_size);
  for (int64_t batch = 0; batch < sequence.batches; ++batch) {
    for (int64_t time = 0; time < sequence.steps; ++time) {
      const int64_t row = sequence.row(time, batch);
      const auto result = step(row_of(input, row, shape.innermost()), batch);
      std::copy(result.begin(), result.end(), row_of(output, row, output_size).begin());
    }
  }
  return output;
}

}  // namespace nnshim::reference
