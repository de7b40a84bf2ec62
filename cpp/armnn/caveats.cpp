// What Arm NN 23.08 makes of a saved layer. Its reference backend, CpuRef, is the measure: the others run less.
#include <algorithm>
#include <unordered_map>

#include "armnn/armnn.h"
#include "armnn/stock.h"
#include "graph/rewrite.h"
#include "graph/uses.h"

namespace nnshim::armnn {
namespace {

constexpr int kArmnnMaxRank = 5;

using DTypes = uint32_t;
constexpr DTypes bit(DType dtype) { return 1U << static_cast<int>(dtype); }

constexpr DTypes kF32 = bit(DType::kFloat32), kFloats = kF32 | bit(DType::kFloat16), kI32 = bit(DType::kInt32),
                 kI64 = bit(DType::kInt64), kBool = bit(DType::kBool), kSymm8 = bit(DType::kQSymm8),
                 kQuantized = bit(DType::kQUInt8) | bit(DType::kQInt8) | bit(DType::kQSymm16),
                 kReals = kFloats | kQuantized, kAny = ~0U;

// What CpuRef accepts as a layer's first input.
struct Accepts {
  DTypes types = kReals;
  int max_rank = kArmnnMaxRank;
};

Accepts accepts(std::string_view layer) {
  static const auto& exceptions =
      *new std::unordered_map<std::string_view, Accepts>{{"ArgMinMax", {kReals | kI32}},
                                                         {"Cast", {kReals | kSymm8 | kI32}},
                                                         {"ChannelShuffle", {kReals | kSymm8}},
                                                         {"Comparison", {kReals | kI32 | kBool}},
                                                         {"Concat", {kReals | kI32}},
                                                         {"Dequantize", {kQuantized | kSymm8 | bit(DType::kFloat16)}},
                                                         {"ElementwiseBinary", {kReals | kI32}},
                                                         {"ElementwiseUnary", {kReals | kI32 | kBool}},
                                                         {"Fill", {kI32}},
                                                         {"Floor", {kFloats}},
                                                         {"Gather", {kReals | kI32}},
                                                         {"GatherNd", {kReals | kI32}},
                                                         {"InstanceNormalization", {kFloats, 4}},
                                                         {"L2Normalization", {kReals, 4}},
                                                         {"LogSoftmax", {kFloats}},
                                                         {"LogicalBinary", {kBool}},
                                                         {"Lstm", {kFloats}},
                                                         {"Quantize", {kReals | kSymm8}},
                                                         {"Rank", {kAny}},
                                                         {"Reduce", {kReals | kI32, 4}},
                                                         {"Reshape", {kReals | kI32 | kBool}},
                                                         {"ReverseV2", {kReals | kSymm8 | kI32, 4}},
                                                         {"Shape", {kReals | kSymm8 | kI32}},
                                                         {"Slice", {kF32 | kQuantized | kI32, 4}},
                                                         {"Softmax", {kReals | kSymm8}},
                                                         {"Stack", {kReals | kI32, 4}},
                                                         {"StridedSlice", {kF32 | kQuantized, 4}},
                                                         {"Tile", {kReals | kSymm8 | kI32}},
                                                         {"UnidirectionalSequenceLstm", {kF32}}};
  const auto found = exceptions.find(layer);
  return found == exceptions.end() ? Accepts{} : found->second;
}

// Pairs are compared, so only so many views are looked at.
bool has_overlap(const Splitter& layer) {
  const size_t count = std::min<size_t>(layer.sizes.size(), 256);
  for (size_t a = 0; a < count; ++a) {
    for (size_t b = 0; b < a; ++b) {
      bool overlap = true;
      for (size_t axis = 0; axis < layer.sizes[a].size(); ++axis) {
        overlap &= layer.origins[a][axis] < layer.origins[b][axis] + layer.sizes[b][axis] &&
                   layer.origins[b][axis] < layer.origins[a][axis] + layer.sizes[a][axis];
      }
      if (overlap) return true;
    }
  }
  return false;
}

// Each of these gives a reason, or nothing.

std::string judge_tensor(const Value& value) {
  const TensorType& type = value.type;
  if (type.shape.rank() > kArmnnMaxRank) return str("Arm NN loads no tensor of rank ", type.shape.rank());
  if (type.elements() == 0) return "Arm NN runs nothing on empty tensors";
  if (value.constant && (bit(type.dtype) & (kBool | kI64)) != 0) return str("CpuRef has no ", type.dtype, " constants");
  return {};
}

std::string judge_kind(NodeView node) {
  const Layer& layer = node.layer();
  if (layer.is_extension()) return "Arm NN has no such layer; it is stored as a StandIn";
  if (needs_stand_in(node)) return "Arm NN needs constant weights here; the layer is stored as a StandIn";
  if (layer.is_in(OpaqueLayers{} + Family<QuantizedLstm>{})) return "CpuRef does not run this layer";
  if (layer.as<ScatterNd>()) return "Arm NN has this layer only after release 23.08";
  if (const auto* binary = layer.as<ElementwiseBinary>(); binary && binary->operation == BinaryOperation::kFloorDiv) {
    return "Arm NN has FloorDiv only after release 23.08";
  }
  if (const auto* activation = layer.as<Activation>()) {
    const ActivationFunction function = activation->function;
    if (function == ActivationFunction::kSoftRelu || function == ActivationFunction::kGelu) {
      return str("Arm NN 23.08 reads ", function, " as Sigmoid, without an error");
    }
  }
  if (const auto* splitter = layer.as<Splitter>(); splitter && has_overlap(*splitter)) {
    return "CpuRef gives an element to only one of the views that overlap on it";
  }
  if (layer.as<UnidirectionalSequenceLstm>() && is_quantized(node.input(0).dtype)) {
    return "on quantized tensors, CpuRef's results for this layer are far from right";
  }
  if (const auto* boxes = layer.as<DetectionPostProcess>();
      boxes && !boxes->regular_nms && boxes->max_classes_per_detection > 1) {
    return "with several classes for each detection, CpuRef pairs boxes with the wrong scores";
  }
  if (const auto* cell = layer.as<QLstm>(); cell && !cell->features.layer_norm) {
    return "without layer norm, CpuRef leaves out the gates' biases";
  }
  return {};
}

std::string judge_types(NodeView node) {
  const Layer& layer = node.layer();
  const TensorType& input = node.input(0);
  const Accepts limits = accepts(layer.name());
  if ((limits.types & bit(input.dtype)) == 0) return str("CpuRef does not run this layer on ", input.dtype);
  if (input.shape.rank() > limits.max_rank) return str("CpuRef does not run this layer on rank ", input.shape.rank());
  if (input.channels) return "CpuRef does not run this layer on an input with a scale for each channel";
  if (layer.is_in(Family<Cast, Fill>{}) && (bit(node.output().dtype) & (kBool | kI64)) != 0) {
    return str("CpuRef does not make ", node.output().dtype, " in this layer");
  }
  if (layer.is_in(Family<Gather, GatherNd>{}) && node.input(1).dtype != DType::kInt32)
    return "CpuRef needs int32 indices";
  if (node.output().shape.rank() == 0 && !layer.is_in(Family<Reshape, Rank>{})) return "Arm NN infers no scalar here";
  if (layer.is_in(BiasedLayers{}) && node.has_input(2) && !is_scaled_bias(node.input(2), input, node.input(1))) {
    return "CpuRef goes by the bias's own scale, which is not the input's times the weights'";
  }
  return {};
}

std::string judge(const Graph& graph, const Node& node, const Uses& uses) {
  const NodeView view(graph, node);
  if (std::string reason = judge_kind(view); !reason.empty()) return reason;
  if (const auto* sequence = node.layer.as<UnidirectionalSequenceLstm>(); sequence && !sequence->time_major) {
    const Shape& shape = view.input(0).shape;
    if (uses.count(node.inputs[0]) > 1 && shape[0] > 1 && shape[1] > 1)
      return "CpuRef transposes a batch-major input in place, which spoils it for its other readers";
  }
  for (const std::vector<ValueId>* values : {&node.inputs, &node.outputs}) {
    for (const ValueId value : *values) {
      if (value == kNone) continue;
      if (std::string reason = judge_tensor(graph.value(value)); !reason.empty()) return reason;
    }
  }
  return judge_types(view);
}

}  // namespace

std::vector<Caveat> caveats(const Graph& graph) {
  const std::optional<Graph> stock = to_stock(graph);
  const Graph saved = prune(stock ? *stock : graph);  // as Arm NN does
  std::vector<Caveat> found;
  const Uses uses(saved);
  for (const Port& port : saved.inputs()) {
    if (uses.count(port.value) > 0) continue;
    found.push_back({str("input ", port.binding_id), kNone, "nothing reads it, so Arm NN refuses to be given it"});
  }
  for (const Node& node : saved.nodes()) {
    std::string reason = judge(saved, node, uses);
    if (!reason.empty()) found.push_back({describe(node), node.origin.operation, std::move(reason)});
  }
  for (const Port& port : saved.outputs()) {
    const Value& value = saved.value(port.value);
    std::string reason = value.producer == kNone ? judge_tensor(value) : "";
    if (!reason.empty()) found.push_back({str("output ", port.binding_id), kNone, std::move(reason)});
  }
  return found;
}

}  // namespace nnshim::armnn
