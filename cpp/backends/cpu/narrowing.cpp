#include "backends/cpu/narrowing.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "backends/cpu/image/pooling.h"
#include "backends/cpu/linear/row_kernel.h"
#include "graph/rewrite.h"
#include "graph/uses.h"
#include "kernels/halves.h"

namespace nnshim::cpu {
namespace {

constexpr DType kHalf = DType::kFloat16;
constexpr float kLargestHalf = 65504;

bool is_conversion(const Layer& layer) { return layer.is_in(Family<Cast, Dequantize, Quantize>{}); }

// 16-bit integers are multiplied as floats, and need every digit.
bool needs_float32(NodeView node, const Target& target) {
  if (is_conversion(node.layer()) || node.layer().is_in(MovementLayers{})) return false;
  const auto needs_it = [&](ValueId value) {
    if (value == kNone) return false;
    const DType dtype = node.graph().type(value).dtype;
    return dtype == DType::kFloat32 ? !target.relaxed : is_quantized(dtype) && bits_of(dtype) == 16;
  };
  const Node& ports = node.node();
  return std::any_of(ports.inputs.begin(), ports.inputs.end(), needs_it) ||
         std::any_of(ports.outputs.begin(), ports.outputs.end(), needs_it);
}

// A finite number that would become an infinity, as the -1e9 of a mask would, could make a NaN.
bool overflows_halves(const Value& value) {
  if (value.type.dtype != DType::kFloat32) return false;
  const std::span<const float> numbers = value.constant.value().as<float>();
  return std::any_of(numbers.begin(), numbers.end(), [](float x) { return std::abs(x) > kLargestHalf; });
}

bool is_cheap(NodeView node, kernels::Isa isa) {
  const Layer& layer = node.layer();
  if (const auto* pooling = layer.as<Pooling2d>()) return pools_halves(*pooling, node.input(0).shape, isa);
  if (const auto* pad = layer.as<Pad>()) return std::abs(pad->value) <= kLargestHalf;
  if (const auto* activation = layer.as<Activation>()) return activation->function != ActivationFunction::kSquare;
  if (const auto* binary = layer.as<ElementwiseBinary>()) {
    using enum BinaryOperation;
    // A square, as in a variance, overflows from 256.
    if (binary->operation == kMul) return node.node().inputs[0] != node.node().inputs[1];
    return binary->operation == kAdd || binary->operation == kSub || binary->operation == kMaximum ||
           binary->operation == kMinimum;
  }
  return layer.is_in(MovementLayers{} + Family<Prelu>{});
}

class Narrower {
 public:
  Narrower(const Graph& source, const Target& target, kernels::Isa isa)
      : source_(source), uses_(source), target_(target), isa_(isa), builder_(source) {
    for (const Value& value : source.values()) {
      kinds_.push_back(!value.constant ? Kind::kVaries : (overflows_halves(value) ? Kind::kTooLarge : Kind::kFixed));
    }
    for (const Node& node : source.nodes()) {
      Kind kind = Kind::kFixed;
      for (const ValueId input : node.inputs) kind = std::max(kind, kind_of(input));
      for (const ValueId output : node.outputs) kinds_[output] = kind;
    }
  }

  std::optional<Graph> run() {
    const auto& nodes = source_.nodes();
    if (std::none_of(nodes.begin(), nodes.end(), [&](const Node& node) { return leads(node); })) return std::nullopt;
    builder_.copy_inputs();
    for (const Node& node : nodes) {
      builder_.begin(node);
      if (leads(node) || follows(node)) {
        add_narrowed(node);
      } else {
        add_unchanged(node);
      }
    }
    for (const Port& output : source_.outputs()) as_declared(output.value);
    return prune(builder_.finish());
  }

 private:
  // A fixed value is a constant, or will be folded into one.
  enum class Kind : uint8_t { kFixed, kTooLarge, kVaries };

  Kind kind_of(ValueId value) const { return value == kNone ? Kind::kFixed : kinds_[value]; }
  bool is_real(ValueId value) const { return value == kNone || is_float(source_.type(value).dtype); }

  bool can_narrow(const Node& node) const {
    const auto fits = [&](ValueId input) { return is_real(input) && kind_of(input) != Kind::kTooLarge; };
    return !node.outputs.empty() && source_.type(node.outputs[0]).dtype == DType::kFloat32 &&
           kind_of(node.outputs[0]) == Kind::kVaries && std::all_of(node.inputs.begin(), node.inputs.end(), fits);
  }

  bool leads(const Node& node) const {
    if (!can_narrow(node)) return false;
    const NodeView view(source_, node);
    const std::optional<Linear> linear = as_linear(view);
    if (!linear || linear->weights_per_image || why_unsupported(*linear, view)) return false;
    if (linear->depthwise) return linear->taps() <= kernels::HalfKernels::kLongestSum;
    // Given enough channels, Winograd's large tiles save more than halves would. They need the digits of float32.
    const bool is_wide = std::min(linear->input.channels, linear->output.channels) >= 48;
    return !is_wide || kind_of(node.inputs[1]) != Kind::kFixed || winograd_side(*linear, isa_, target_.relaxed) <= 2;
  }

  bool follows(const Node& node) const {
    if (!can_narrow(node) || !is_cheap({source_, node}, isa_)) return false;
    const auto is_narrow = [&](ValueId input) { return kind_of(input) == Kind::kVaries && halves_.contains(input); };
    const auto is_ready = [&](ValueId input) { return kind_of(input) == Kind::kFixed || is_narrow(input); };
    if (std::all_of(node.inputs.begin(), node.inputs.end(), is_ready)) return true;
    // If the result is to be cast anyway, an input may be instead. A convolution can then absorb its padding, too.
    const std::span<const NodeId> readers = uses_.readers(node.outputs[0]);
    return (node.layer.as<Pad>() != nullptr || std::any_of(node.inputs.begin(), node.inputs.end(), is_narrow)) &&
           std::any_of(readers.begin(), readers.end(), [&](NodeId reader) { return leads(source_.nodes()[reader]); });
  }

  ValueId as_declared(ValueId value) {
    if (!builder_.has(value) && halves_.contains(value))
      builder_.map(value, builder_.add(Cast{}, {halves_[value]}, {}));
    return builder_[value];
  }

  ValueId as_halves(ValueId value) {
    if (value == kNone || source_.type(value).dtype == kHalf) return builder_[value];
    if (!halves_.contains(value)) halves_.emplace(value, builder_.add(Cast{}, {builder_[value]}, {kHalf}));
    return halves_[value];
  }

  void add_narrowed(const Node& node) {
    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& input : inputs) input = as_halves(input);
    const std::vector<ElementType> types(node.outputs.size(), ElementType{kHalf});
    const std::vector<ValueId> results = builder_.add_node(node.layer, std::move(inputs), types);
    for (size_t i = 0; i < results.size(); ++i) halves_[node.outputs[i]] = results[i];
  }

  // Conversions to and from halves that are at hand are left for pruning.
  void add_unchanged(const Node& node) {
    const NodeView view(source_, node);
    const bool converts = is_conversion(node.layer);
    if (converts && view.output().dtype == kHalf && halves_.contains(node.inputs[0])) {
      return builder_.map(node.outputs[0], halves_[node.inputs[0]]);
    }
    for (const ValueId input : node.inputs) as_declared(input);
    builder_.copy(node);
    if (converts && view.input(0).dtype == kHalf && view.output().dtype == DType::kFloat32) {
      halves_[node.outputs[0]] = builder_[node.inputs[0]];
    }
  }

  const Graph& source_;
  Uses uses_;
  Target target_;
  kernels::Isa isa_;
  Rewriter builder_;
  std::vector<Kind> kinds_;
  std::unordered_map<ValueId, ValueId> halves_;  // of the source's float32 values
};

}  // namespace

bool may_narrow(const Graph& graph, const Target& target, kernels::Isa isa) {
  const auto forbids = [&](const Node& node) { return needs_float32({graph, node}, target); };
  return kernels::computes_in_halves(isa) && std::none_of(graph.nodes().begin(), graph.nodes().end(), forbids);
}

std::optional<Graph> narrow(const Graph& graph, const Target& target, kernels::Isa isa) {
  return Narrower(graph, target, isa).run();
}

}  // namespace nnshim::cpu
