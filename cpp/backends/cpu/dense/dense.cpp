#include "backends/cpu/dense/dense.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "backends/cpu/dense/dense_step.h"
#include "backends/cpu/dense/window_step.h"
#include "backends/cpu/linear/row_kernel.h"
#include "graph/patterns.h"
#include "passes/gates.h"

namespace nnshim::cpu {
namespace {

using kernels::Curve;

// Rounding an input and scaling an output each cost about as much as this many multiplies save.
constexpr int64_t kRoundingCost = 22;
// And so does gathering one tap of a window.
constexpr int64_t kTapCost = 400;
// A convolution with more weights than this, and few pixels to each, is bound by fetching them.
constexpr int64_t kManyWeights = 1 << 18;
constexpr int64_t kFewPixels = 256;
// The results of products that share their rows are all in memory at once.
constexpr size_t kMostSharers = 4;

// A linear layer and what its step absorbs after it, in this order.
struct Dense {
  std::vector<NodeId> nodes;
  ValueId output = kNone;
  Affine affine = {};
  kernels::DenseEnding ending = {};
  ValueId residual = kNone;
  Linear linear = {};
  const kernels::DenseKernel* kernel = nullptr;
};

class DenseFuser {
 public:
  DenseFuser(const Lowering& lowering, NodeId id, int64_t channels)
      : lowering_(lowering), channels_(channels), dense_{{id}, lowering.node(id).outputs[0]} {
    const NodeView node(lowering.graph(), lowering.node(id));
    dense_.affine = {std::vector(channels, 1.0F), std::vector(channels, 0.0F)};
    if (node.has_input(2))
      std::copy_n(node.constant(2).value().as<float>().begin(), channels, dense_.affine.biases.begin());
  }

  Dense fuse() && {
    while (take(&DenseFuser::scales_channels)) continue;
    if (!take(&DenseFuser::activates)) take_gate();
    if (take(&DenseFuser::takes_residual)) take(&DenseFuser::clamps_last);
    return std::move(dense_);
  }

 private:
  // Offers `absorbs` the result's only reader, past any reshapes, and which of its inputs the result is not.
  bool take(bool (DenseFuser::*absorbs)(NodeView, size_t)) {
    std::vector<NodeId> path;
    for (ValueId value = dense_.output; lowering_.sole_reader(value) != kNone;) {
      const Node& node = lowering_.node(path.emplace_back(lowering_.sole_reader(value)));
      const NodeView view(lowering_.graph(), node);
      if (view.output_count() != 1 || view.output().dtype != DType::kFloat32 ||
          view.output().elements() != lowering_.graph().type(value).elements()) {
        break;
      }
      if (node.layer.as<Reshape>() == nullptr) {
        if (!(this->*absorbs)(view, node.inputs[0] == value ? 1 : 0)) break;
        dense_.nodes.insert(dense_.nodes.end(), path.begin(), path.end());
        dense_.output = node.outputs[0];
        return true;
      }
      value = node.outputs[0];
    }
    return false;
  }

  void take_gate() {
    const std::optional<passes::Gate> gate = passes::find_gate(lowering_.graph(), lowering_.uses(), dense_.output);
    const auto is_fused = [&](NodeId node) { return lowering_.is_fused(node); };
    if (!gate || std::any_of(gate->nodes.begin(), gate->nodes.end(), is_fused)) return;
    dense_.nodes.insert(dense_.nodes.end(), gate->nodes.begin(), gate->nodes.end());
    dense_.output = lowering_.node(gate->nodes.back()).outputs[0];
    dense_.ending.curve = gate->kind == passes::Gate::Kind::kSwish ? Curve::kSwish : Curve::kTanhGelu;
  }

  bool scales_channels(NodeView node, size_t other) {
    const bool multiplies = is_binary(node, BinaryOperation::kMul);
    if (!(multiplies || is_binary(node, BinaryOperation::kAdd)) || !node.constant(other)) return false;
    const TensorType& type = node.input(other);
    const bool per_channel = type.elements() == channels_ && type.shape.innermost() == channels_;
    if (type.dtype != DType::kFloat32 || !(per_channel || type.elements() == 1)) return false;
    const std::span<const float> terms = node.constant(other)->as<float>();
    if (!std::all_of(terms.begin(), terms.end(), [](float term) { return std::isfinite(term); })) return false;
    for (int64_t channel = 0; channel < channels_; ++channel) {
      const float term = terms[per_channel ? channel : 0];
      float& bias = dense_.affine.biases[channel];
      bias = multiplies ? bias * term : bias + term;
      if (multiplies) dense_.affine.gains[channel] *= term;
    }
    return true;
  }

  static bool clamps(NodeView node, kernels::Range& range) {
    const std::optional<Clamp> clamp = as_clamp(node);
    if (clamp) range = {clamp->low, clamp->high};
    return clamp.has_value();
  }

  bool activates(NodeView node, size_t /*other*/) {
    const auto* activation = node.layer().as<Activation>();
    if (activation == nullptr) return false;
    if (activation->function == ActivationFunction::kGelu) dense_.ending.curve = Curve::kGelu;
    if (activation->function == ActivationFunction::kHardSwish) dense_.ending.curve = Curve::kHardSwish;
    return dense_.ending.curve != Curve::kClamp || clamps(node, dense_.ending.range);
  }

  bool clamps_last(NodeView node, size_t /*other*/) { return clamps(node, dense_.ending.last_range); }

  bool takes_residual(NodeView node, size_t other) {
    dense_.ending.gates = is_binary(node, BinaryOperation::kMul);
    const bool fits = (dense_.ending.gates || is_binary(node, BinaryOperation::kAdd)) &&
                      node.input(other).dtype == DType::kFloat32 &&
                      node.input(other).elements() == node.output().elements();
    if (fits) dense_.residual = node.node().inputs[other];
    return fits;
  }

  const Lowering& lowering_;
  int64_t channels_;
  Dense dense_;
};

std::optional<Linear> as_float_matrix(NodeView node) {
  std::optional<Linear> linear = as_linear(node);
  const bool fits = linear && !linear->depthwise && linear->groups == 1 && !linear->weights_per_image &&
                    linear->input_type.dtype == DType::kFloat32 && node.constant(1) &&
                    (!node.has_input(2) || node.constant(2)) && !why_unsupported(*linear, node);
  return fits ? linear : std::nullopt;
}

// Null where the convolution kernels, with their chains and Winograd, do better on widened weights.
const kernels::DenseKernel* kernel_for(NodeView node, const Linear& linear, Curve curve, kernels::Isa isa) {
  const TensorType& weights = node.input(1);
  const int64_t depth = linear.depth();
  const bool is_product = node.layer().as<FullyConnected>() != nullptr;
  const kernels::DenseKernel& rounding = kernels::family<kernels::DenseKernels>(isa).rounding;
  const bool rounding_pays =
      is_product || WindowStep::suits(linear, weights, rounding) ||
      weights.elements() >= kRoundingCost * (depth + linear.output.channels) + kTapCost * (linear.taps() - 1);
  if (weights.dynamic_range && rounding_pays && DenseMatrix::can_hold(rounding, weights, depth)) return &rounding;

  const kernels::DenseKernel& exact = kernels::family<kernels::ExactDenseKernels>(isa).exact;
  const bool waits_for_weights = weights.elements() >= kManyWeights && winograd_side(linear, isa, false) == 0 &&
                                 linear.output.height * linear.output.width <= kFewPixels;
  const bool saves_a_pass = curve != Curve::kClamp && curve != Curve::kHardSwish && linear.taps() == 1;
  const bool gains = saves_a_pass || (weights.dtype != DType::kFloat32 && (is_product || waits_for_weights));
  return gains && DenseMatrix::can_hold(exact, weights, depth) ? &exact : nullptr;
}

bool rounds(const Dense& dense) { return dense.kernel->most_bits == 8; }

// The layers all read the same rows.
void emit(Lowering& lowering, std::span<const Dense> layers) {
  const auto view = [&](const Dense& dense) { return NodeView(lowering.graph(), lowering.node(dense.nodes.front())); };
  const Dense& first = layers.front();
  const bool slides = rounds(first) && WindowStep::suits(first.linear, view(first).input(1), *first.kernel);
  std::vector<DenseMatrix> matrices;
  std::vector<NodeId> nodes;
  std::vector inputs{view(first).node().inputs[0]};
  std::vector<ValueId> outputs;
  for (const Dense& dense : layers) {
    const Tensor weights{view(dense).input(1), view(dense).constant(1).value()};
    matrices.emplace_back(*dense.kernel, slides ? WindowStep::in_whole_runs(weights, *dense.kernel) : weights,
                          dense.linear.depth_major, dense.affine, dense.ending, lowering.schedule());
    nodes.insert(nodes.end(), dense.nodes.begin(), dense.nodes.end());
    inputs.push_back(dense.residual);
    outputs.push_back(dense.output);
  }
  const auto step_of = [&](auto product) {
    const size_t scratch_bytes = product.scratch_bytes();
    Step step = lowering.step_for(nodes, std::move(product));
    step.scratch_bytes = scratch_bytes;
    return step;
  };
  Step step = slides ? step_of(WindowStep(first.linear, std::move(matrices.front()), lowering.isa()))
                     : step_of(DenseStep(first.linear, std::move(matrices), lowering.target().threads));
  if (rounds(first)) step.label += " (8-bit)";
  step.inputs = lowering.buffers().of(inputs);
  step.outputs = lowering.buffers().of(outputs);
  lowering.schedule().add_step(std::move(step));
}

// Dynamic-range products with equal keys, such as those of queries, keys and values, round their rows once. A product
// with a residual may have to wait for it, and so stays alone.
using RowsKey = std::tuple<ValueId, int64_t, bool>;

std::optional<RowsKey> rows_key(const Graph& graph, const Dense& dense) {
  const NodeView node(graph, graph.nodes()[dense.nodes.front()]);
  if (!rounds(dense) || dense.residual != kNone || node.layer().as<FullyConnected>() == nullptr) return std::nullopt;
  ValueId rows = node.node().inputs[0];
  const Node* before = graph.producer(rows);
  if (before != nullptr && before->layer.as<Reshape>() != nullptr) rows = before->inputs[0];
  return RowsKey{rows, dense.linear.depth(), node.input(1).block_size() > 0};
}

}  // namespace

void fuse_dense_layers(Lowering& lowering) {
  // They run where the first of them ends.
  const auto fuse = [&](std::vector<Dense> layers) {
    std::sort(layers.begin(), layers.end(),
              [](const Dense& a, const Dense& b) { return a.nodes.back() < b.nodes.back(); });
    const std::vector<NodeId> nodes = layers.front().nodes;
    lowering.fuse(nodes, [&lowering, layers = std::move(layers)] { emit(lowering, layers); });
  };
  std::map<RowsKey, std::vector<Dense>> sharers;
  for (NodeId id = 0; id < std::ssize(lowering.graph().nodes()); ++id) {
    const NodeView node(lowering.graph(), lowering.node(id));
    const std::optional<Linear> linear = as_float_matrix(node);
    if (!linear) continue;
    Dense dense = DenseFuser(lowering, id, linear->output.channels).fuse();
    dense.linear = *linear;
    dense.kernel = kernel_for(node, *linear, dense.ending.curve, lowering.isa());
    if (dense.kernel == nullptr) continue;
    lowering.claim(dense.nodes);
    const std::optional<RowsKey> key = rows_key(lowering.graph(), dense);
    if (key && sharers[*key].size() < kMostSharers) {
      sharers[*key].push_back(std::move(dense));
    } else {
      fuse({std::move(dense)});
    }
  }
  for (auto& [key, layers] : sharers) fuse(std::move(layers));
}

}  // namespace nnshim::cpu
