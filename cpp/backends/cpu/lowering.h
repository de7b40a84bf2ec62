// One graph on its way to steps. Fusions claim groups of nodes first; every other node gets the kernel of its own.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "backends/backend.h"
#include "backends/schedule.h"
#include "graph/graph.h"
#include "graph/uses.h"
#include "kernels/isa.h"

namespace nnshim::cpu {

class Lowering {
 public:
  Lowering(const Graph& graph, std::span<const BufferId> inputs, Schedule& schedule, kernels::Isa isa, Target target);

  const Graph& graph() const { return graph_; }
  const Node& node(NodeId id) const { return graph_.nodes()[id]; }
  kernels::Isa isa() const { return isa_; }
  const Target& target() const { return target_; }
  Schedule& schedule() { return schedule_; }
  ValueBuffers& buffers() { return buffers_; }

  // How many inputs of nodes, and outputs of the graph, are this value.
  int uses(ValueId value) const { return uses_.count(value); }
  const Uses& uses() const { return uses_; }
  // The node that is the value's only use, if no fusion has claimed it. Else kNone.
  NodeId sole_reader(ValueId value) const;
  bool is_fused(NodeId node) const { return fused_[node]; }

  // Keeps other fusions from `nodes`, which must be passed to fuse() later.
  void claim(std::span<const NodeId> nodes);
  // Claims `nodes`. `emit` is called in the place of the last of them, so only that one's outputs may be used outside.
  void fuse(std::span<const NodeId> nodes, std::function<void()> emit);
  // A step labelled after `nodes`, with their operations and cost, and with no buffers yet.
  Step step_for(std::span<const NodeId> nodes, Kernel kernel) const;

  // Goes through the graph in order, and calls `emit_alone` for each node that no fusion has claimed.
  void emit(FunctionRef<void(const Node&)> emit_alone);

 private:
  const Graph& graph_;
  Schedule& schedule_;
  kernels::Isa isa_;
  Target target_;
  ValueBuffers buffers_;
  Uses uses_;
  std::vector<bool> fused_;
  std::vector<std::function<void()>> emitters_;
};

}  // namespace nnshim::cpu
