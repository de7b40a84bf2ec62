#include "backends/cpu/cpu_backend.h"

#include <utility>

#include "backends/cpu/dense/dense.h"
#include "backends/cpu/elementwise/elementwise.h"
#include "backends/cpu/legalize.h"
#include "backends/cpu/linear/planner.h"
#include "backends/cpu/narrowing.h"
#include "backends/cpu/select.h"
#include "graph/rewrite.h"

namespace nnshim {
namespace cpu {
namespace {

// Lets a kernel that can clamp its result stand for the activation after it too.
void fuse_clamps(Lowering& lowering) {
  const Graph& graph = lowering.graph();
  for (NodeId id = 0; id < std::ssize(graph.nodes()); ++id) {
    const Node& node = lowering.node(id);
    const NodeId next =
        lowering.is_fused(id) || node.outputs.size() != 1 ? kNone : lowering.sole_reader(node.outputs[0]);
    const std::optional<Clamp> clamp = next == kNone ? std::nullopt : as_clamp({graph, lowering.node(next)});
    if (!clamp || !select({{graph, node}, lowering.isa()}).takes_clamp) continue;
    lowering.fuse(std::array{id, next}, [&lowering, id, next, clamp] {
      Node both = lowering.node(id);
      both.outputs = lowering.node(next).outputs;
      select({{lowering.graph(), both}, lowering.isa(), *clamp}).emit(lowering, both);
    });
  }
}

std::optional<std::string> refusal(NodeView node, kernels::Isa isa) {
  Choice choice = select({node, isa});
  return choice.emit ? std::nullopt : std::optional(std::move(choice.refusal));
}

void emit(Lowering& lowering, const Node& node) {
  const NodeView view(lowering.graph(), node);
  const Choice choice = select({view, lowering.isa()});
  if (!choice.emit) fail(ErrorKind::kState, "a pass has left ", describe(node), " without a kernel: ", choice.refusal);
  choice.emit(lowering, node);
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(std::string name, std::optional<kernels::Isa> isa) : name_(std::move(name)), isa_(isa) {}

  std::string_view name() const override { return name_; }

  std::optional<std::string> decline(NodeView node, const Target& target) const override {
    if (!isa_) return "this processor lacks SSE4.2";
    if (is_legal(node)) return refusal(node, *isa_);
    try {
      const Graph parts = rewrite(isolate(node, /*keep_constants=*/true), target).value();
      for (const Node& part : parts.nodes()) {
        if (is_widening({parts, part})) continue;  // it is folded
        if (std::optional<std::string> reason = refusal({parts, part}, *isa_)) return reason;
      }
      return std::nullopt;
    } catch (const Error& error) {
      return error.what();  // a tensor of the rewritten form is past the limits
    }
  }

  std::optional<Graph> rewrite(const Graph& graph, const Target& target) const override {
    const kernels::Isa isa = isa_.value();
    std::optional<Graph> legal = legalize(graph, [&](NodeView node) { return !refusal(node, isa); });
    if (!may_narrow(graph, target, isa)) return legal;
    std::optional<Graph> narrowed = narrow(legal ? *legal : graph, target, isa);
    return std::move(narrowed ? narrowed : legal);
  }

  std::vector<BufferId> lower(const Graph& graph, std::span<const BufferId> inputs, const Target& target,
                              Schedule& schedule) const override {
    Lowering lowering(graph, inputs, schedule, isa_.value(), target);
    fuse_rounded_attention(lowering);
    fuse_dense_layers(lowering);
    fuse_linear_layers(lowering);
    fuse_elementwise(lowering);
    fuse_clamps(lowering);
    lowering.emit([&](const Node& node) { emit(lowering, node); });
    return lowering.buffers().outputs();
  }

 private:
  std::string name_;
  std::optional<kernels::Isa> isa_;
};

}  // namespace
}  // namespace cpu

std::span<const Backend* const> cpu_backends() {
  static const auto* const backends = [] {
    const std::vector<kernels::Isa> isas = kernels::supported_isas();
    auto* all = new Backends{new cpu::CpuBackend("cpu", isas.empty() ? std::nullopt : std::optional(isas.front()))};
    for (const kernels::Isa isa : isas) all->push_back(new cpu::CpuBackend(str("cpu:", isa), isa));
    return all;
  }();
  return *backends;
}

}  // namespace nnshim
