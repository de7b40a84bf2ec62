#include "backends/cpu/linear/block.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/choice.h"

namespace nnshim::cpu {
namespace {

using kernels::FusedActivation;
using kernels::Range;

constexpr size_t kWidestVector = 16;

// What a type can hold within a clamp: real numbers, or steps from zero if it is quantized.
Range range_of(const ElementType& type, Clamp clamp = {}) {
  if (!is_quantized(type.dtype)) return {clamp.low, clamp.high};
  const auto steps = [&](float real) { return static_cast<float>(type.encode(real) - type.zero_point); };
  return {steps(clamp.low), steps(clamp.high)};
}

// Whether an epilogue's later stages can work in both types. Their arithmetic needs scales of a like size.
bool is_akin(const ElementType& a, const ElementType& b) {
  if (!is_quantized(a.dtype)) return a.dtype == b.dtype;
  return is_quantized(b.dtype) && size_of(b.dtype) == 1 && !b.channels && std::abs(std::log2(a.scale / b.scale)) < 12;
}

// The layer behind `value`, if it pads an image with real zeros for this reader alone.
const Pad* zero_padding(const Lowering& lowering, ValueId value) {
  const NodeId producer = lowering.graph().value(value).producer;
  if (producer == kNone || lowering.uses(value) != 1 || lowering.is_fused(producer)) return nullptr;
  const NodeView node(lowering.graph(), lowering.node(producer));
  const auto* pad = node.layer().as<Pad>();
  const bool fits = pad != nullptr && pad->mode == PadMode::kConstant && node.input(0).shape.rank() == 4 &&
                    node.input(0).elements() > 0 && same_encoding(node.input(0), node.output()) &&
                    pad->value == static_cast<float>(node.output().zero_point) && pad->pads[0] == 0 &&
                    pad->pads[1] == 0;
  return fits ? pad : nullptr;
}

class EpilogueFuser {
 public:
  EpilogueFuser(Block& block, Lowering& lowering)
      : block_(block), epilogue_(block.epilogue), lowering_(lowering), graph_(lowering.graph()) {}

  void fuse_neighbours() {
    take_padding();
    take_clamp(epilogue_.clamps, epilogue_.range);
    if (take_addition()) take_clamp(epilogue_.clamps_sum, epilogue_.sum_range);
    take_activation();
  }

 private:
  // The output's only reader, past any reshape that leaves the channels alone.
  std::optional<NodeView> next() {
    path_.clear();
    for (ValueId value = block_.output; lowering_.sole_reader(value) != kNone;) {
      path_.push_back(lowering_.sole_reader(value));
      const NodeView node(graph_, lowering_.node(path_.back()));
      operand_ = node.node().inputs[0] == value ? 0 : 1;
      if (node.layer().as<Reshape>() == nullptr) return node;
      const TensorType& reshaped = node.output();
      if (reshaped.shape.innermost() != block_.linear.output.channels || !same_encoding(node.input(0), reshaped)) break;
      value = node.node().outputs[0];
    }
    return std::nullopt;
  }

  void take_next() {
    block_.nodes.insert(block_.nodes.end(), path_.begin(), path_.end());
    block_.output = lowering_.node(path_.back()).outputs[0];
  }

  // Takes the layer that makes `value`, and returns that layer's input.
  ValueId take_producer(ValueId value) {
    block_.nodes.insert(block_.nodes.begin(), graph_.value(value).producer);
    return lowering_.node(block_.nodes.front()).inputs[0];
  }

  void take_padding() {
    const NodeView node(graph_, lowering_.node(block_.nodes.front()));
    const Pad* pad = zero_padding(lowering_, block_.input);
    const bool is_product = node.layer().as<FullyConnected>() != nullptr || block_.linear.weights_per_image;
    if (pad == nullptr || is_product || pad->pads[6] != 0 || pad->pads[7] != 0) return;
    if (*std::max_element(pad->pads.begin(), pad->pads.end()) > INT16_MAX) return;
    Linear wider = block_.linear;
    wider.input.height -= pad->pads[2] + pad->pads[3];
    wider.input.width -= pad->pads[4] + pad->pads[5];
    wider.down.padding += static_cast<int>(pad->pads[2]);
    wider.across.padding += static_cast<int>(pad->pads[4]);
    if (why_unsupported(wider, node)) return;
    block_.linear = wider;
    block_.input = take_producer(block_.input);
  }

  void take_clamp(bool& clamps, Range& range) {
    const std::optional<NodeView> node = next();
    const std::optional<Clamp> clamp = node ? as_clamp(*node) : std::nullopt;
    if (!clamp) return;
    clamps = true;
    range = range_of(node->output(), *clamp);
    take_next();
  }

  bool take_addition() {
    const std::optional<NodeView> node = next();
    const auto* binary = node ? node->layer().as<ElementwiseBinary>() : nullptr;
    if (binary == nullptr || binary->operation != BinaryOperation::kAdd) return false;
    const TensorType& own = node->input(operand_);
    const TensorType& other = node->input(1 - operand_);
    const TensorType& sum = node->output();
    if (own.shape != other.shape || !is_akin(own, sum) || !is_akin(sum, other)) return false;

    block_.residual = node->node().inputs[1 - operand_];
    const Pad* pad = zero_padding(lowering_, block_.residual);
    if (pad != nullptr && std::count(pad->pads.begin(), pad->pads.end() - 1, 0) == 7) {
      block_.residual = take_producer(block_.residual);
    }
    epilogue_.residual_channels = static_cast<int32_t>(graph_.type(block_.residual).shape.innermost());
    epilogue_.sum_range = range_of(sum);
    if (epilogue_.quantized) {
      epilogue_.own_scale = breaking_ties_outward(double{own.scale} / sum.scale);
      epilogue_.residual_scale = breaking_ties_outward(double{other.scale} / sum.scale);
    }
    take_next();
    return true;
  }

  void take_activation() {
    const std::optional<NodeView> node = next();
    if (!node || operand_ != 0 || node->output_count() != 1 || !is_akin(node->input(0), node->output())) return;
    const auto* activation = node->layer().as<Activation>();
    const auto is = [&](ActivationFunction function) {
      return activation != nullptr && activation->function == function;
    };
    const int64_t channels = block_.linear.output.channels;

    std::vector<double> slopes;
    if (is(ActivationFunction::kLeakyRelu)) {
      slopes = {activation->a};
    } else if (node->layer().as<Prelu>() != nullptr && node->constant(1)) {
      const Shape& alpha = node->input(1).shape;
      if (alpha.elements() != alpha.innermost() || node->output().elements() != node->input(0).elements()) return;
      slopes = read_reals(node->input(1), node->constant(1)->data());
    } else if (!is(ActivationFunction::kHardSwish)) {
      return;
    }

    const float step = epilogue_.quantized ? node->input(0).scale : 1;
    epilogue_.gain = epilogue_.quantized ? breaking_ties_outward(double{step} / node->output().scale) : 1;
    epilogue_.slope = epilogue_.gain * step / 6;
    epilogue_.activation = slopes.empty() ? FusedActivation::kHardSwish : FusedActivation::kPrelu;
    epilogue_.activation_range = range_of(node->output());
    if (!slopes.empty()) {
      block_.slopes.resize(channels + kWidestVector);
      for (int64_t i = 0; i < channels; ++i)
        block_.slopes[i] = static_cast<float>(slopes[i % slopes.size()] * epilogue_.gain);
    }
    take_next();
  }

  Block& block_;
  kernels::Epilogue& epilogue_;
  Lowering& lowering_;
  const Graph& graph_;
  std::vector<NodeId> path_;  // to the node that next() gave
  size_t operand_ = 0;        // which of that node's inputs the output is
};

}  // namespace

Block make_block(const Graph& graph, NodeId node, const Linear& linear) {
  const std::vector<ValueId>& inputs = graph.nodes()[node].inputs;
  return {.linear = linear,
          .nodes = {node},
          .input = inputs[0],
          .weights = inputs[1],
          .bias = inputs.size() > 2 ? inputs[2] : kNone,
          .output = graph.nodes()[node].outputs[0],
          .epilogue = {.quantized = linear.quantized(), .range = range_of(linear.output_type)}};
}

void fuse_neighbours(Block& block, Lowering& lowering) {
  EpilogueFuser(block, lowering).fuse_neighbours();
  lowering.claim(block.nodes);
}

}  // namespace nnshim::cpu
