#include "armnn/narrow_weights.h"

#include <algorithm>
#include <memory>
#include <numeric>

#include "graph/patterns.h"
#include "graph/rewrite.h"

namespace nnshim::armnn {
namespace {

// The name of the constant that holds the steps marks the group.
constexpr std::string_view kWeights = "nnshim.Weights";
constexpr std::string_view kDynamicRangeWeights = "nnshim.DynamicRangeWeights";

// The two 4-bit numbers in each byte.
Tensor nibble_table() {
  std::vector<uint8_t> bytes(256);
  std::iota(bytes.begin(), bytes.end(), 0);
  const Shape shape{256, 2};
  return make_tensor({{DType::kFloat32}, shape}, read_stored({{DType::kQSymm4, 1}, shape}, bytes.data()));
}

// The input of the node behind `value`, if that has this layer.
template <class L>
std::optional<ValueId> behind(const Graph& graph, ValueId value, size_t input = 0) {
  const Node* node = graph.producer(value);
  return node != nullptr && node->layer.as<L>() != nullptr ? std::optional(node->inputs[input]) : std::nullopt;
}

// The constant behind what spell_out() multiplies by the scales, as a tensor of that shape with a scale of 1.
std::optional<Tensor> find_steps(const Graph& graph, ValueId steps) {
  const ValueId flat = behind<Reshape>(graph, steps).value_or(steps);
  const std::optional<ValueId> indices = behind<Gather>(graph, flat, 1);
  const std::optional<ValueId> source = indices ? behind<Cast>(graph, *indices) : behind<Dequantize>(graph, flat);
  if (!source) return std::nullopt;
  const Value& stored = graph.value(*source);
  if (!stored.constant || (stored.name != kWeights && stored.name != kDynamicRangeWeights)) return std::nullopt;
  TensorType type{stored.type, graph.type(steps).shape};
  if (indices) type.dtype = DType::kQSymm4;
  type.dynamic_range = stored.name == kDynamicRangeWeights;
  return is_quantized(type.dtype) && type.bytes() == stored.constant->size()
             ? std::optional(Tensor{type, *stored.constant})
             : std::nullopt;
}

// If the node is the last that spell_out() adds.
std::optional<Tensor> find_weights(NodeView node) {
  const Graph& graph = node.graph();
  const bool has_blocks = node.layer().as<Reshape>() != nullptr;
  const Node* product = has_blocks ? graph.producer(node.node().inputs[0]) : &node.node();
  if (product == nullptr || !is_binary({graph, *product}, BinaryOperation::kMul)) return std::nullopt;
  std::optional<Tensor> weights = find_steps(graph, product->inputs[0]);
  const Value& factors = graph.value(product->inputs[1]);
  if (!weights || !factors.constant || factors.type.dtype != DType::kFloat32 ||
      node.output().dtype != DType::kFloat32 || weights->type.elements() != node.output().elements()) {
    return std::nullopt;
  }

  TensorType& type = weights->type;
  const std::span<const float> scales = factors.constant->as<float>();
  const bool is_in_blocks = type.shape.rank() == 3 && factors.type.shape == Shape{type.shape[0], type.shape[1], 1} &&
                            factors.name == kWeights;
  if (has_blocks != is_in_blocks || scales.empty()) return std::nullopt;
  const Shape& along = factors.type.shape;
  const auto axis = static_cast<int>(std::max_element(along.begin(), along.end()) - along.begin());
  if (has_blocks || scales.size() > 1) {
    type.channels = std::make_shared<const ChannelScales>(
        ChannelScales{has_blocks ? 0 : axis, {scales.begin(), scales.end()}, has_blocks ? type.shape[2] : 0});
  } else {
    type.scale = scales[0];
  }
  type.shape = node.output().shape;
  return weights;
}

}  // namespace

bool needs_spelling_out(const TensorType& weights) {
  return weights.channels || weights.is_packed() || weights.dynamic_range;
}

ValueId spell_out(Builder& builder, const Tensor& weights) {
  const TensorType& type = weights.type;
  const std::string name(type.dynamic_range ? kDynamicRangeWeights : kWeights);
  const int64_t block = type.block_size();
  const Shape shape = block > 0 ? Shape{type.shape[0], type.elements() / type.shape[0] / block, block} : type.shape;

  ValueId steps = kNone;
  if (type.dtype == DType::kQSymm4) {
    const ValueId pairs =
        builder.graph().add_constant({{{DType::kQUInt8, 1}, {type.elements() / 2}}, weights.data}, name);
    steps =
        builder.add(Gather{0}, {builder.constant(nibble_table()), builder.add(Cast{}, {pairs}, {DType::kInt32})}, {});
  } else {
    const TensorType unscaled{{type.dtype, 1, type.zero_point}, shape};
    steps = builder.add(Dequantize{}, {builder.graph().add_constant({unscaled, weights.data}, name)}, {});
  }

  Shape along = Shape::of(std::vector(shape.rank(), 1));
  if (type.channels) along[type.channels->axis] = shape[type.channels->axis];
  if (block > 0) along = {shape[0], shape[1], 1};
  const Bytes scales = Bytes::copy_of(type.channels ? type.channels->scales : std::vector{type.scale});
  const ValueId factors =
      builder.graph().add_constant({{{DType::kFloat32}, along}, scales}, std::string(block > 0 ? kWeights : ""));
  const ValueId reals =
      builder.add(ElementwiseBinary{BinaryOperation::kMul}, {builder.reshape(steps, shape), factors}, {});
  return block > 0 ? builder.add(Reshape{axes_of(type.shape)}, {reals}, {}) : reals;
}

std::optional<Graph> restore_narrow_weights(const Graph& graph) {
  const auto is_marked = [](const Value& value) {
    return value.name == kWeights || value.name == kDynamicRangeWeights;
  };
  if (std::none_of(graph.values().begin(), graph.values().end(), is_marked)) return std::nullopt;
  return prune(replace_nodes(graph, [](Rewriter& builder, NodeView node) {
    std::optional<Tensor> weights = find_weights(node);
    return weights ? builder.add(Dequantize{}, {builder.constant(std::move(*weights))}, {}) : kNone;
  }));
}

}  // namespace nnshim::armnn
