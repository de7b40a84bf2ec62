#include "graph/graph.h"

#include <utility>

#include "base/interrupt.h"

namespace nnshim {

ValueId Graph::add_value(Value value) {
  value.type.validate();
  require(value.constant || !value.type.is_packed(), value.type, " must be a constant");
  if (values_.size() == kMaxOperands) fail(ErrorKind::kLimit, "a graph may have at most ", kMaxOperands, " tensors");
  values_.push_back(std::move(value));
  return static_cast<ValueId>(values_.size() - 1);
}

ValueId Graph::add_input(const TensorType& type, std::string name, std::optional<int32_t> binding_id) {
  const ValueId value = add_value({.type = type});
  inputs_.push_back({value, binding_id.value_or(inputs_.size()), std::move(name)});
  return value;
}

void Graph::add_output(ValueId value, std::string name, std::optional<int32_t> binding_id) {
  require(value >= 0 && value < std::ssize(values_), "there is no value ", value);
  outputs_.push_back({value, binding_id.value_or(outputs_.size()), std::move(name)});
}

ValueId Graph::add_constant(Tensor tensor, std::string name) {
  tensor.type.validate();
  require(tensor.data.size() == tensor.type.bytes(), "a constant of ", tensor.type, " has ", tensor.data.size(),
          " bytes, expected ", tensor.type.bytes());
  Bytes data = tensor.data.aligned_to(size_of(tensor.type.dtype));
  return add_value({.type = std::move(tensor.type), .constant = std::move(data), .name = std::move(name)});
}

NodeId Graph::add_node(Layer layer, std::vector<ValueId> inputs, std::span<const ElementType> outputs, Origin origin) {
  poll_interrupt();
  std::vector<const TensorType*> input_types;
  input_types.reserve(inputs.size());
  for (const ValueId input : inputs) {
    require(input >= kNone && input < std::ssize(values_), "there is no value ", input);
    input_types.push_back(input == kNone ? nullptr : &type(input));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool takes_packed =
        layer.as<Dequantize>() != nullptr ||
        (i == 1 && layer.is_in(LinearLayers{}) && input_types[0] != nullptr && is_float(input_types[0]->dtype));
    require(takes_packed || input_types[i] == nullptr || !input_types[i]->is_packed(), "input ", i,
            " has 4 bits or blocks, which only the weights of a float layer may");
  }
  const Shapes shapes = infer(layer, Inputs(input_types));
  require(shapes.size() == outputs.size(), "has ", outputs.size(), " outputs, expected ", shapes.size());

  // `outputs` may point into values_, which is about to grow; and a refusal must leave the graph as it was.
  std::vector<TensorType> output_types;
  output_types.reserve(shapes.size());
  for (size_t i = 0; i < shapes.size(); ++i) output_types.emplace_back(TensorType{outputs[i], shapes[i]}).validate();

  const auto id = static_cast<NodeId>(nodes_.size());
  std::vector<ValueId> results;
  results.reserve(shapes.size());
  for (TensorType& output : output_types) results.push_back(add_value({.type = std::move(output), .producer = id}));
  nodes_.push_back({std::move(layer), std::move(inputs), std::move(results), std::move(origin)});
  return id;
}

ValueId Graph::add(Layer layer, std::vector<ValueId> inputs, const ElementType& output, Origin origin) {
  const NodeId node = add_node(std::move(layer), std::move(inputs), {&output, 1}, std::move(origin));
  return nodes_[node].outputs[0];
}

void Graph::freeze(ValueId value, Bytes data) {
  values_[value].constant = std::move(data);
  values_[value].producer = kNone;
}

std::string describe(const Node& node) {
  return node.origin.name.empty() ? str(node.layer.name()) : str(node.layer.name(), " '", node.origin.name, "'");
}

}  // namespace nnshim
