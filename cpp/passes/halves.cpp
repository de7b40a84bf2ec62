// Computes float16 layers in float32. A result is narrowed only for a reader that wants it so.
#include <unordered_map>

#include "passes/passes.h"

namespace nnshim::passes {
namespace {

constexpr DType kHalf = DType::kFloat16;

bool only_moves(const Layer& layer) {
  return layer.visit(MovementLayers{} + Family<Gather, GatherNd>{}, [](const auto& /*layer*/) {});
}

bool converts(const Layer& layer) {
  return layer.visit(Family<Cast, Dequantize>{}, [](const auto& /*layer*/) {});
}

// Whether the digits that float16 lacks could change the result by more than they are worth.
bool jumps(const Layer& layer) {
  const auto* unary = layer.as<ElementwiseUnary>();
  const auto* binary = layer.as<ElementwiseBinary>();
  return layer.visit(
             Family<Floor, ExtendedBinary, Comparison, ArgMinMax, TopK>{} + DetectionLayers{} + SamplingLayers{},
             [](const auto& /*layer*/) {}) ||
         (unary != nullptr && unary->operation == UnaryOperation::kCeil) ||
         (binary != nullptr && binary->operation == BinaryOperation::kFloorDiv);
}

class Widener {
 public:
  explicit Widener(const Graph& source) : source_(source), builder_(source) { builder_.copy_inputs(); }

  Graph run() {
    for (const Node& node : source_.nodes()) {
      builder_.begin(node);
      const bool moves_wide = only_moves(node.layer) && wide_.contains(node.inputs[0]) && !builder_.has(node.inputs[0]);
      if (moves_wide || computes_in_half({source_, node})) {
        widen(node);
      } else {
        for (const ValueId input : node.inputs) narrow(input);
        builder_.copy(node);
      }
    }
    for (const Port& output : source_.outputs()) narrow(output.value);
    return builder_.finish();
  }

 private:
  bool is_half(ValueId value) const { return value != kNone && source_.type(value).dtype == kHalf; }

  ValueId narrow(ValueId value) {
    if (!builder_.has(value) && wide_.contains(value))
      builder_.map(value, builder_.add(Cast{}, {wide_[value]}, {kHalf}));
    return builder_[value];
  }

  ValueId wide(ValueId value, bool rounded) {
    if (!is_half(value)) return builder_[value];
    if (rounded) return builder_.add(Cast{}, {narrow(value)}, {});
    if (!wide_.contains(value)) wide_.emplace(value, builder_.add(Cast{}, {builder_[value]}, {}));
    return wide_[value];
  }

  void widen(const Node& node) {
    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& input : inputs) input = wide(input, jumps(node.layer));
    std::vector<ElementType> types;
    types.reserve(node.outputs.size());
    for (const ValueId output : node.outputs)
      types.push_back(is_half(output) ? ElementType{} : ElementType(source_.type(output)));
    const std::vector<ValueId> results = builder_.add_node(node.layer, std::move(inputs), types);
    for (size_t i = 0; i < results.size(); ++i) {
      if (is_half(node.outputs[i])) {
        wide_[node.outputs[i]] = results[i];
      } else {
        builder_.map(node.outputs[i], results[i]);
      }
    }
  }

  const Graph& source_;
  Rewriter builder_;
  std::unordered_map<ValueId, ValueId> wide_;
};

}  // namespace

bool computes_in_half(NodeView node) {
  if (has_narrow_weights(node) && node.output().dtype == DType::kFloat32) return false;
  bool any = false;
  for (size_t i = 0; i < node.input_count(); ++i) any = any || (node.has_input(i) && node.input(i).dtype == kHalf);
  for (size_t i = 0; i < node.output_count(); ++i) any = any || node.output(i).dtype == kHalf;
  return any && !only_moves(node.layer()) && !converts(node.layer()) && !node.layer().is_in(StorageLayers{});
}

Graph widen_halves(const Graph& graph, HasKernel /*has_kernel*/) { return Widener(graph).run(); }

}  // namespace nnshim::passes
