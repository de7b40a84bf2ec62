#include "backends/reference/reference_backend.h"
#include "backends/reference/evaluate.h"

namespace nnshim {
namespace reference {
namespace {

OperandTypes types_of(NodeView node) {
  OperandTypes types;
  for (size_t i = 0; i < node.input_count(); ++i) {
    types.inputs.push_back(node.has_input(i) ? std::optional(node.input(i)) : std::nullopt);
  }
  for (size_t i = 0; i < node.output_count(); ++i) types.outputs.push_back(node.output(i));
  return types;
}

Kernel kernel_for(NodeView node) {
  return [layer = node.layer(), types = types_of(node)](const KernelContext& context) {
    run_layer(layer, types, context);
  };
}

class ReferenceBackend final : public Backend {
 public:
  std::string_view name() const override { return "reference"; }

  std::optional<std::string> decline(NodeView node, const Target& /*target*/) const override {
    const Layer& layer = node.layer();
    if (layer.is_in(CompositeLayers{})) return "it runs the plain layers instead";
    if (layer.as<StandIn>() != nullptr)
      return "a StandIn holds the place of an operation that the file does not define";
    if (layer.as<Merge>() != nullptr || layer.as<Switch>() != nullptr) {
      return str(layer.name(), " is control flow that Arm NN can store but has never run");
    }
    if (const auto* norm = layer.as<Normalization>(); norm && norm->method == NormalizationMethod::kLocalContrast) {
      return "Arm NN names the LocalContrast method but does not define it";
    }
    if (const auto* scatter = layer.as<ScatterNd>(); scatter && scatter->has_axis) {
      return "Arm NN stores an axis for ScatterNd but does not define its meaning";
    }
    return std::nullopt;
  }

  std::vector<BufferId> lower(const Graph& graph, std::span<const BufferId> inputs, const Target& /*target*/,
                              Schedule& schedule) const override {
    ValueBuffers buffers(graph, inputs, schedule);
    for (const Node& node : graph.nodes()) schedule.add_step(buffers.step_for(node, kernel_for({graph, node})));
    return buffers.outputs();
  }
};

}  // namespace
}  // namespace reference

const Backend& reference_backend() {
  static const Backend* const backend = new reference::ReferenceBackend;
  return *backend;
}

}  // namespace nnshim
