#include "convert/operation_reader.h"

#include <algorithm>
#include <utility>

namespace nnshim {

OperationReader::OperationReader(Converter& converter, uint32_t operation)
    : Builder(converter.stage_.graph, {converter.model_.operations()[operation].name, static_cast<int32_t>(operation)}),
      converter_(converter),
      operation_(converter.model_.operations()[operation]),
      outputs_(operation_.outputs.size()) {}

const nnapi::OperandType& OperationReader::declared_input(size_t index) const {
  require(index < input_count(), "input ", index, " is missing");
  return converter_.model_.operands()[operation_.inputs[index]].type;
}

const nnapi::OperandType& OperationReader::declared_output(size_t index) const {
  require(index < output_count(), "output ", index, " is missing");
  return converter_.model_.operands()[operation_.outputs[index]].type;
}

std::vector<ElementType> OperationReader::output_elements() const {
  std::vector<ElementType> types(output_count());
  for (size_t i = 0; i < types.size(); ++i) types[i] = output_element(i);
  return types;
}

bool OperationReader::skip_if_absent() {
  if (!at_end() && !converter_.is_omitted(operation_.inputs[next_])) return false;
  ++next_;
  return true;
}

uint32_t OperationReader::next_operand() {
  require(!at_end(), "input ", next_, " is missing");
  const uint32_t operand = operation_.inputs[next_];
  require(converter_.model_.operands()[operand].lifetime != nnapi::Lifetime::kOmitted &&
              converter_.slots_[operand].state != Slot::State::kOmitted,
          "input ", next_, " (operand ", operand, ") is omitted, but is not optional");
  ++next_;
  return operand;
}

ValueId OperationReader::tensor() { return converter_.value_of(next_operand()); }

Tensor OperationReader::contents() { return converter_.contents_of(next_operand()); }

Tensor OperationReader::scalar() {
  Tensor tensor = contents();
  require(tensor.type.elements() == 1, "input ", next_ - 1, " is ", tensor.type, ", expected one element");
  return tensor;
}

std::vector<int64_t> OperationReader::integers() {
  const Tensor tensor = contents();
  return read_integers(tensor.type, tensor.data.data());
}

int64_t OperationReader::integer() {
  const Tensor tensor = scalar();
  return read_integers(tensor.type, tensor.data.data())[0];
}

float OperationReader::real() {
  const Tensor tensor = scalar();
  return static_cast<float>(read_reals(tensor.type, tensor.data.data())[0]);
}

std::vector<ValueId> OperationReader::add_node(Layer layer, std::vector<ValueId> inputs,
                                               std::span<const ElementType> outputs) {
  std::vector<ValueId> results = Builder::add_node(std::move(layer), std::move(inputs), outputs);
  converter_.folder_.fold(graph(), static_cast<NodeId>(graph().nodes().size() - 1));
  return results;
}

ValueId OperationReader::add(Layer layer, std::vector<ValueId> inputs) {
  return add(std::move(layer), std::move(inputs), output_element());
}

void OperationReader::set_output(size_t index, ValueId value) {
  const nnapi::OperandType& declared = declared_output(index);
  const Shape actual = shape(value);
  if (!is_imported() && declared.shape && actual.elements() == 1 &&
      std::min(declared.shape->rank(), actual.rank()) == 0) {
    value = reshape(value, Shape::of(std::vector(declared.shape->rank(), 1)));
  }
  require(model().admits(operation_.outputs[index], shape(value)) && same_encoding(type(value), declared.element()),
          "output ", index, " is declared as ", declared, ", but comes out as ", type(value));
  outputs_[index] = {value};
}

void OperationReader::set_output_rows(size_t index, ValueId value, ValueId row_count) {
  outputs_.at(index) = {value, row_count};
}

}  // namespace nnshim
