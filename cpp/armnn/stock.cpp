#include "armnn/stock.h"

#include <algorithm>
#include <cmath>

#include "armnn/descriptor.h"
#include "armnn/narrow_weights.h"
#include "armnn/schema.h"
#include "graph/rewrite.h"

namespace nnshim::armnn {
namespace {

using Values = std::vector<ValueId>;

// Puts each layer through the rules as it is added.
class StockBuilder final : public Rewriter {
 public:
  using Rewriter::Rewriter;

  Values add_node(Layer layer, Values inputs, std::span<const ElementType> outputs) override;
};

// A node that is about to be added. A rule adds others in its place.
struct Draft {
  Builder& builder;
  Layer layer;
  Values inputs;
  std::vector<ElementType> outputs;

  TensorType input(size_t index) const { return builder.type(inputs[index]); }
  Tensor constant(size_t index) const { return {input(index), builder.graph().value(inputs[index]).constant.value()}; }
  void replace(size_t index, const TensorType& type) {
    inputs[index] =
        builder.graph().add_constant({type, constant(index).data}, builder.graph().value(inputs[index]).name);
  }
  Values add() const { return builder.add_node(layer, inputs, outputs); }
};

using Rule = Values (*)(Draft&);

// Arm NN infers shape [1] where we infer a scalar, and compares ranks before it broadcasts in some layers.
Values raise_ranks(Draft& draft) {
  int rank = 1;
  if (draft.layer.is_in(ElementwiseLayers{})) {
    for (size_t i = 0; i < draft.inputs.size(); ++i) rank = std::max(rank, draft.input(i).shape.rank());
  }
  for (ValueId& input : draft.inputs) input = draft.builder.raise_rank(input, rank);
  return draft.add();
}

// These layers copy bytes in Arm NN, whatever their output's quantization.
Values requantize_after(Draft& draft) {
  const ElementType output = std::exchange(draft.outputs[0], draft.input(0));
  return {draft.builder.add(Quantize{}, draft.add(), output)};
}

// Arm NN's reader takes the inputs of Reshape and Stack to be like their producers' first outputs.
bool is_misread(const Graph& graph, const Layer& layer, ValueId input) {
  const Value& value = graph.value(input);
  if (value.producer == kNone) return false;
  const TensorType& first = graph.type(graph.nodes()[value.producer].outputs[0]);
  return layer.as<Stack>() ? first.shape != value.type.shape : !same_encoding(first, value.type);
}

Values copy_inputs(Draft& draft) {
  for (ValueId& input : draft.inputs) {
    if (is_misread(draft.builder.graph(), draft.layer, input))
      input = draft.builder.add(Concat{}, {input}, draft.builder.type(input));
  }
  return draft.add();
}

// Arm NN's reference backend slices integers, but does not split them.
Values split_by_slices(Draft& draft) {
  const Splitter& splitter = *draft.layer.as<Splitter>();
  Values parts;
  for (size_t i = 0; i < draft.outputs.size(); ++i) {
    parts.push_back(draft.builder.add(Slice{splitter.origins[i], splitter.sizes[i]}, draft.inputs, draft.outputs[i]));
  }
  return parts;
}

int64_t input_size(const FullyConnected& layer, const Shape& weights) {
  return weights[layer.transpose_weights ? 1 : 0];
}

Values flatten_rows(Draft& draft) {
  const int64_t size = input_size(*draft.layer.as<FullyConnected>(), draft.input(1).shape);
  draft.inputs[0] = draft.builder.reshape(draft.inputs[0], {draft.input(0).elements() / size, size});
  return draft.add();
}

// Only Arm NN's convolutions take a scale for each channel.
Values connect_by_convolution(Draft& draft) {
  TensorType weights = draft.input(1);
  const int64_t size = weights.shape[1];
  weights.shape = {weights.shape[0], 1, 1, size};
  draft.replace(1, weights);
  draft.inputs[0] = draft.builder.reshape(draft.inputs[0], {draft.input(0).elements() / size, 1, 1, size});
  draft.layer = Convolution2d{.stride = {1, 1}, .has_bias = draft.inputs.size() > 2, .layout = Layout::kNhwc};
  return draft.add();
}

Values match_weights_type(Draft& draft) {
  TensorType weights = draft.input(1);
  weights.dtype = DType::kQInt8;
  draft.replace(1, weights);
  return draft.add();
}

Values spell_out_weights(Draft& draft) { return {spell_out(draft.builder, draft.constant(0))}; }

Values flag_weights(Draft& draft) {
  FullyConnected layer = *draft.layer.as<FullyConnected>();
  layer.constant_weights = false;
  draft.layer = layer;
  return draft.add();
}

Values scale_bias(Draft& draft) {
  const TensorType weights = draft.input(1);
  TensorType bias{{DType::kInt32, draft.input(0).scale * weights.scale}, {draft.input(2).elements()}};
  if (weights.channels) {
    ChannelScales products{0, weights.channels->scales};
    for (float& scale : products.scales) scale *= draft.builder.type(draft.inputs[0]).scale;
    bias.channels = std::make_shared<ChannelScales>(std::move(products));
  }
  draft.replace(2, bias);
  return draft.add();
}

// Equal parts along an axis. Constants, which are only cut along axis 0, stay constants.
Values split_evenly(const Draft& draft, size_t index, int axis, uint32_t count) {
  TensorType part = draft.input(index);
  const int64_t length = part.shape[axis] /= count;
  if (axis != 0 || !draft.builder.is_constant(draft.inputs[index])) {
    Splitter splitter{Views(count, std::vector<uint32_t>(part.shape.rank())), Views(count, axes_of(part.shape))};
    for (uint32_t i = 0; i < count; ++i) splitter.origins[i][axis] = i * length;
    return draft.builder.add_node(splitter, {draft.inputs[index]}, std::vector<ElementType>(count, part));
  }
  const Tensor whole = draft.constant(index);
  Values parts;
  for (uint32_t i = 0; i < count; ++i) {
    if (whole.type.channels) {
      const auto first = whole.type.channels->scales.begin() + i * length;
      part.channels = std::make_shared<ChannelScales>(ChannelScales{0, {first, first + length}});
    }
    parts.push_back(draft.builder.constant({part, whole.data.slice(i * part.bytes(), part.bytes())}));
  }
  return parts;
}

Values convolve_each_group(Draft& draft) {
  const GroupedConvolution2d& layer = *draft.layer.as<GroupedConvolution2d>();
  const int channel_axis = layer.convolution.layout == Layout::kNhwc ? 3 : 1;
  std::vector<Values> groups(layer.groups);
  for (size_t index = 0; index < draft.inputs.size(); ++index) {
    const Values parts = split_evenly(draft, index, index == 0 ? channel_axis : 0, layer.groups);
    for (size_t group = 0; group < groups.size(); ++group) groups[group].push_back(parts[group]);
  }
  Values results;
  for (const Values& inputs : groups) results.push_back(draft.builder.add(layer.convolution, inputs, draft.outputs[0]));
  return {draft.builder.add(Concat{static_cast<uint32_t>(channel_axis)}, results, draft.outputs[0])};
}

Values floor_after_dividing(Draft& draft) {
  using enum BinaryOperation;
  const ElementType& type = draft.outputs[0];
  const auto apply = [&](BinaryOperation operation, ValueId a, ValueId b) {
    return draft.builder.add(ElementwiseBinary{operation}, {a, b}, type);
  };
  const ValueId x = draft.inputs[0];
  const ValueId y = draft.inputs[1];
  const ValueId quotient = apply(kDiv, x, y);
  if (is_float(type.dtype)) return {draft.builder.add(Floor{}, {quotient}, type)};

  // Div truncates, which is one too many where the remainder and the divisor differ in sign.
  const auto clamp = [&](ValueId value, double low, double high) {
    const ValueId raised = apply(kMaximum, value, draft.builder.filled({type, {1}}, low));
    return apply(kMinimum, raised, draft.builder.filled({type, {1}}, high));
  };
  const ValueId remainder = apply(kSub, x, apply(kMul, quotient, y));
  return {apply(kAdd, quotient, clamp(apply(kMul, remainder, clamp(y, -1, 1)), -1, 0))};
}

// Arm NN's reader demands a bias with every projection.
Values add_projection_bias(Draft& draft) {
  const TensorType type{{draft.input(lstm::kForgetGateBias).dtype}, {draft.input(lstm::kProjectionWeights).shape[0]}};
  draft.inputs.resize(lstm::kInputCount, kNone);
  draft.inputs[lstm::kProjectionBias] = draft.builder.filled(type, 0);
  return draft.add();
}

Values scale_projection_bias(Draft& draft) {
  const float scale = draft.layer.as<QLstm>()->hidden_scale * draft.input(lstm::kProjectionWeights).scale;
  draft.replace(lstm::kProjectionBias, {{DType::kInt32, scale}, draft.input(lstm::kProjectionBias).shape});
  return draft.add();
}

Rule rule_for_fully_connected(const FullyConnected& layer, NodeView node) {
  const TensorType& input = node.input(0);
  const TensorType& weights = node.input(1);
  const int64_t size = input_size(layer, weights.shape);
  if (size == 0) return nullptr;
  if (node.constant(1) && weights.channels && layer.transpose_weights) return connect_by_convolution;
  const int rank = input.shape.rank();
  if ((rank != 2 && rank != 4) || input.shape.elements(1, rank) != size) return flatten_rows;
  if (!node.constant(1)) return layer.constant_weights ? flag_weights : nullptr;
  return weights.dtype == DType::kQSymm8 && input.dtype == DType::kQInt8 ? match_weights_type : nullptr;
}

// Looks at the node's inputs only: its outputs may not exist yet.
Rule rule_for(const Graph& graph, const Node& node, const ElementType& output) {
  const NodeView view(graph, node);
  const Layer& layer = node.layer;
  const auto any_input = [&](auto&& test) { return std::any_of(node.inputs.begin(), node.inputs.end(), test); };

  if (layer.as<Dequantize>() && view.constant(0) && needs_spelling_out(view.input(0)) &&
      output.dtype == DType::kFloat32) {
    return spell_out_weights;
  }
  // Scales that run along an axis would have to follow it through each new layer. Only weights are worth that.
  if (!layer.is_in(BiasedLayers{} + Family<GroupedConvolution2d>{}) &&
      any_input([&](ValueId input) { return input != kNone && graph.type(input).channels; })) {
    return nullptr;
  }
  if (layer.is_in(ElementwiseLayers{} + Family<Gather, Stack>{}) && !layer.is_extension()) {
    const int least = layer.is_in(Family<Comparison, LogicalBinary>{})
                          ? std::max({1, view.input(0).shape.rank(), view.input(1).shape.rank()})
                          : 1;
    if (any_input([&](ValueId input) { return graph.type(input).shape.rank() < least; })) return raise_ranks;
  }
  if (layer.is_in(Family<Reshape, Transpose, Permute, Slice, StridedSlice, DepthToSpace>{}) &&
      is_quantized(output.dtype) && !output.channels && !same_encoding(view.input(0), output)) {
    return requantize_after;
  }
  if (layer.is_in(Family<Reshape, Stack>{}) && view.input(0).shape.rank() > 0 &&
      any_input([&](ValueId input) { return is_misread(graph, layer, input); })) {
    return copy_inputs;
  }
  if (layer.as<Splitter>() && output.dtype == DType::kInt32) return split_by_slices;
  if (const auto* connected = layer.as<FullyConnected>()) {
    if (const Rule rule = rule_for_fully_connected(*connected, view)) return rule;
  }
  if (layer.is_in(BiasedLayers{}) && view.has_input(2) && view.constant(2) &&
      !is_scaled_bias(view.input(2), view.input(0), view.input(1))) {
    return scale_bias;
  }
  if (layer.as<GroupedConvolution2d>() && view.input(1).elements() > 0 &&
      !any_input([&](ValueId input) { return graph.type(input).channels && !graph.value(input).constant; })) {
    return convolve_each_group;
  }
  // A FloorDiv that came from a file was written for a later Arm NN, which has it.
  if (const auto* binary = layer.as<ElementwiseBinary>(); binary && binary->operation == BinaryOperation::kFloorDiv) {
    const bool exact = output.dtype == DType::kFloat32 || output.dtype == DType::kInt32;
    if (exact && node.origin.operation != kNone) return floor_after_dividing;
  }
  if (layer.is_in(Family<Lstm, UnidirectionalSequenceLstm, QLstm>{}) && view.has_input(lstm::kProjectionWeights) &&
      !view.has_input(lstm::kProjectionBias)) {
    return add_projection_bias;
  }
  if (const auto* cell = layer.as<QLstm>(); cell && cell->features.projection && view.constant(lstm::kProjectionBias)) {
    const TensorType hidden{{DType::kQInt8, cell->hidden_scale}, {}};
    const bool scaled = is_scaled_bias(view.input(lstm::kProjectionBias), hidden, view.input(lstm::kProjectionWeights));
    if (!scaled) return scale_projection_bias;
  }
  return nullptr;
}

Values StockBuilder::add_node(Layer layer, Values inputs, std::span<const ElementType> outputs) {
  Draft draft{*this, std::move(layer), std::move(inputs), {outputs.begin(), outputs.end()}};
  const Rule rule =
      outputs.empty() ? nullptr : rule_for(graph(), {draft.layer, draft.inputs, {}, origin()}, outputs[0]);
  return rule != nullptr ? rule(draft) : Builder::add_node(draft.layer, draft.inputs, draft.outputs);
}

}  // namespace

std::optional<Graph> to_stock(const Graph& graph) {
  const auto has_rule = [&](const Node& node) {
    return !node.outputs.empty() && rule_for(graph, node, graph.type(node.outputs[0])) != nullptr;
  };
  if (std::none_of(graph.nodes().begin(), graph.nodes().end(), has_rule)) return std::nullopt;

  StockBuilder stock(graph);
  stock.copy_inputs();
  for (const Node& node : graph.nodes()) {
    stock.begin(node);
    const Values results = stock.add_node(node.layer, stock.inputs_of(node), stock.output_types(node));
    for (size_t i = 0; i < results.size(); ++i) {
      stock.map(node.outputs[i], stock.reshape(results[i], graph.type(node.outputs[i]).shape));
    }
  }
  return stock.finish();
}

bool needs_stand_in(NodeView node) {
  if (node.layer().is_extension()) return true;
  const std::optional<HeldInputs> held = held_inputs(node.layer());
  return held && std::any_of(held->tensors.begin(), held->tensors.end(), [&](const HeldInputs::Held& tensor) {
           return !node.has_input(tensor.input) || !node.constant(tensor.input);
         });
}

bool is_scaled_bias(const TensorType& bias, const TensorType& input, const TensorType& weights) {
  if (bias.dtype != DType::kInt32 || !is_quantized(input.dtype) || !is_quantized(weights.dtype)) return true;
  const auto scales = [](const TensorType& type) { return type.channels ? std::ssize(type.channels->scales) : -1; };
  if (bias.zero_point != 0 || scales(bias) != scales(weights)) return false;
  for (int64_t channel = 0; channel < std::abs(scales(bias)); ++channel) {
    const float product = input.scale * weights.scale_of(channel);
    // Writers round the product in different ways.
    const bool close = bias.scale_of(channel) == product || std::abs(bias.scale_of(channel) / product - 1) < 1e-6F;
    if (!close) return false;
  }
  return true;
}

}  // namespace nnshim::armnn
