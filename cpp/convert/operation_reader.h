// One operation, as the function that converts it sees it: operands are read in order, and layers are added.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "convert/converter.h"
#include "graph/builder.h"

namespace nnshim {

class OperationReader final : public Builder {
 public:
  OperationReader(Converter& converter, uint32_t operation);

  const nnapi::Model& model() const { return converter_.model_; }
  const nnapi::Operation& operation() const { return operation_; }
  bool is_nnapi() const { return model().dialect() == nnapi::Dialect::kNnapi; }
  bool is_imported() const { return model().dialect() == nnapi::Dialect::kImported; }
  nnapi::OperationCode code() const { return operation_.code; }
  size_t input_count() const { return operation_.inputs.size(); }
  size_t output_count() const { return operation_.outputs.size(); }
  const nnapi::OperandType& declared_input(size_t index) const;
  const nnapi::OperandType& declared_output(size_t index = 0) const;
  ElementType output_element(size_t index = 0) const { return declared_output(index).element(); }
  std::vector<ElementType> output_elements() const;

  size_t position() const { return next_; }
  bool at_end() const { return next_ >= input_count(); }
  void seek(size_t index) { next_ = index; }
  // If the next input is omitted or past the end, passes over it and returns true.
  bool skip_if_absent();

  // The next input, as something that layers can take.
  ValueId tensor();
  ValueId optional_tensor() { return skip_if_absent() ? kNone : tensor(); }

  // The next input's contents. If they exist only at run time, the stage ends before this operation, so these read
  // parameters that are constants, model inputs and computed values alike.
  Tensor contents();
  std::vector<int64_t> integers();
  int64_t integer();
  float real();
  bool flag() { return real() != 0; }

  // Layers on constants are folded at once.
  std::vector<ValueId> add_node(Layer layer, std::vector<ValueId> inputs,
                                std::span<const ElementType> outputs) override;
  using Builder::add;
  // With the element type of the operation's first output.
  ValueId add(Layer layer, std::vector<ValueId> inputs);

  // Checks the shape against the declared one. A single element is reshaped to or from rank 0 as declared,
  // unless the model is imported.
  void set_output(size_t index, ValueId value);
  // For a data-dependent shape: only the first `row_count` (an int32 value) rows of `value` are the output.
  void set_output_rows(size_t index, ValueId value, ValueId row_count);

 private:
  friend class Converter;

  uint32_t next_operand();
  Tensor scalar();

  Converter& converter_;
  const nnapi::Operation& operation_;
  size_t next_ = 0;
  std::vector<Converter::Converted> outputs_;
};

// The one switch. IF and WHILE never reach it: they belong to the runtime.
void convert_operation(OperationReader& op);

}  // namespace nnshim
