#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "backends/kernel.h"
#include "base/tensor.h"

namespace nnshim::reference {

// A tensor's numbers, in row-major order.
using Reals = std::vector<double>;
using Integers = std::vector<int64_t>;

// The types around a node, which outlive its graph. An input that is left out has none.
struct OperandTypes {
  std::vector<std::optional<TensorType>> inputs;
  std::vector<TensorType> outputs;
};

// The tensors of one node in one run.
class Operands {
 public:
  Operands(const OperandTypes& types, const KernelContext& context) : types_(types), context_(context) {}

  size_t input_count() const { return types_.inputs.size(); }
  size_t output_count() const { return types_.outputs.size(); }
  bool has_input(size_t index) const { return index < input_count() && types_.inputs[index].has_value(); }
  const TensorType& input(size_t index) const { return *types_.inputs[index]; }
  const TensorType& output(size_t index = 0) const { return types_.outputs[index]; }
  const std::byte* input_data(size_t index) const { return context_.input(index); }
  std::byte* output_data(size_t index = 0) const { return context_.output(index); }

  Reals reals(size_t index) const { return read_reals(input(index), input_data(index)); }
  Reals stored(size_t index) const { return read_stored(input(index), input_data(index)); }
  Integers integers(size_t index) const { return read_integers(input(index), input_data(index)); }

  void write(const Reals& reals, size_t index = 0) const { write_reals(reals, output(index), output_data(index)); }
  // Exact for an int64 output; an int32 one takes the low 32 bits.
  void write(const Integers& integers, size_t index = 0) const;

  // Whether the inputs and the output are all int32 or int64. Arithmetic is then done in Integers, to be exact.
  bool computes_integers() const;

 private:
  const OperandTypes& types_;
  const KernelContext& context_;
};

}  // namespace nnshim::reference
