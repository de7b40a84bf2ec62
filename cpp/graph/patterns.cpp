#include "graph/patterns.h"

#include <memory>

namespace nnshim {

std::optional<Tensor> reshaped(Tensor tensor, const Shape& shape) {
  const Shape from = std::exchange(tensor.type.shape, shape);
  if (!tensor.type.channels || from == shape) return tensor;
  if (tensor.type.block_size() > 0 && shape.innermost() != from.innermost()) return std::nullopt;
  ChannelScales scales = *tensor.type.channels;
  const int axis = scales.axis;
  for (scales.axis = 0; scales.axis < shape.rank(); ++scales.axis) {
    if (shape[scales.axis] != from[axis] || shape.elements(0, scales.axis) != from.elements(0, axis)) continue;
    tensor.type.channels = std::make_shared<const ChannelScales>(std::move(scales));
    return tensor;
  }
  return std::nullopt;
}

namespace {

bool widens_a_constant(NodeView node) {
  if (!node.layer().is_in(Family<Dequantize, Cast>{}) || !node.constant(0)) return false;
  const DType from = node.input(0).dtype;
  const DType to = node.output().dtype;
  const bool keeps_reals = is_float(from) || (is_quantized(from) && node.layer().as<Dequantize>() != nullptr);
  return keeps_reals && to == DType::kFloat32 && bits_of(from) < bits_of(to);
}

}  // namespace

std::optional<Clamp> as_clamp(NodeView node) {
  const auto* activation = node.layer().as<Activation>();
  if (activation == nullptr || !same_encoding(node.input(0), node.output())) return std::nullopt;
  if (activation->function == ActivationFunction::kRelu) return Clamp{.low = 0};
  if (activation->function == ActivationFunction::kBoundedRelu && activation->b <= activation->a) {
    return Clamp{.low = activation->b, .high = activation->a};
  }
  return std::nullopt;
}

bool is_binary(NodeView node, BinaryOperation operation) {
  const auto* binary = node.layer().as<ElementwiseBinary>();
  return binary != nullptr && binary->operation == operation;
}

std::optional<int> output_channel_axis(NodeView node) {
  std::optional<int> axis;
  node.layer().visit(LinearLayers{}, [&](const auto& layer) { axis = output_axis(layer, node.input(1).shape); });
  return axis;
}

bool is_widening(NodeView node) {
  if (node.layer().as<Reshape>() == nullptr) return widens_a_constant(node);
  const Node* before = node.graph().producer(node.node().inputs[0]);
  return before != nullptr && node.output().dtype == DType::kFloat32 && widens_a_constant({node.graph(), *before});
}

std::optional<Tensor> stored_form(const Graph& graph, ValueId value) {
  const Node* node = graph.producer(value);
  if (node == nullptr || !is_widening({graph, *node})) return std::nullopt;
  if (node->layer.as<Reshape>() != nullptr) node = graph.producer(node->inputs[0]);
  const Value& stored = graph.value(node->inputs[0]);
  return reshaped({stored.type, stored.constant.value()}, graph.type(value).shape);
}

}  // namespace nnshim
