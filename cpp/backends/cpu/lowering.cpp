#include "backends/cpu/lowering.h"

#include <algorithm>
#include <utility>

#include "graph/cost.h"

namespace nnshim::cpu {

Lowering::Lowering(const Graph& graph, std::span<const BufferId> inputs, Schedule& schedule, kernels::Isa isa,
                   Target target)
    : graph_(graph),
      schedule_(schedule),
      isa_(isa),
      target_(target),
      buffers_(graph, inputs, schedule),
      uses_(graph),
      fused_(graph.nodes().size()),
      emitters_(graph.nodes().size()) {}

NodeId Lowering::sole_reader(ValueId value) const {
  const NodeId reader = uses_.sole_reader(value);
  return reader != kNone && !fused_[reader] ? reader : kNone;
}

void Lowering::claim(std::span<const NodeId> nodes) {
  for (const NodeId id : nodes) fused_[id] = true;
}

void Lowering::fuse(std::span<const NodeId> nodes, std::function<void()> emit) {
  claim(nodes);
  emitters_[*std::max_element(nodes.begin(), nodes.end())] = std::move(emit);
}

Step Lowering::step_for(std::span<const NodeId> nodes, Kernel kernel) const {
  Step step{.kernel = std::move(kernel), .inputs = {}, .outputs = {}};
  for (const NodeId id : nodes) {
    const Node& part = node(id);
    step.label += str(step.label.empty() ? "" : " + ", part.layer.name());
    step.macs += count_macs({graph_, part});
    step.credit(part.origin);
  }
  return step;
}

void Lowering::emit(FunctionRef<void(const Node&)> emit_alone) {
  for (NodeId id = 0; id < std::ssize(graph_.nodes()); ++id) {
    if (emitters_[id]) {
      emitters_[id]();
    } else if (!fused_[id]) {
      emit_alone(node(id));
    }
  }
}

}  // namespace nnshim::cpu
