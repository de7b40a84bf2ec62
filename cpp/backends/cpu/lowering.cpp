#include "backends/cpu/lowering.h"

#include <algorithm>
#include <utility>

#include "graph/cost.h"

namespace nnshim::cpu {

Lowering::Lowering(const Graph& graph, std::span<const BufferId> inputs, Schedule& schedule, kernels::Isa isa)
    : graph_(graph),
      schedule_(schedule),
      isa_(isa),
      buffers_(graph, inputs, schedule),
      uses_(graph.values().size()),
      last_reader_(graph.values().size(), kNone),
      fused_(graph.nodes().size()),
      emitters_(graph.nodes().size()) {
  for (NodeId id = 0; id < std::ssize(graph.nodes()); ++id) {
    for (const ValueId input : node(id).inputs) {
      if (input == kNone) continue;
      ++uses_[input];
      last_reader_[input] = id;
    }
  }
  for (const Port& output : graph.outputs()) ++uses_[output.value];
}

NodeId Lowering::sole_reader(ValueId value) const {
  const NodeId reader = last_reader_[value];
  return uses_[value] == 1 && reader != kNone && !fused_[reader] ? reader : kNone;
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
    const int32_t operation = part.origin.operation;
    if (operation != kNone && (step.operations.empty() || step.operations.back() != operation)) {
      step.operations.push_back(operation);
    }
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
