#include "runtime/placement.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/interrupt.h"
#include "passes/narrow_weights.h"

namespace nnshim {
namespace {

// The backends take turns, the least preferred first, and each node runs in the first turn of its own that has its
// inputs. So only a dependency on another backend can split a partition.
std::vector<Partition> partition(const Graph& graph, std::span<const Assignment> assignments, size_t backend_count) {
  const size_t round = backend_count + 1;
  std::vector<size_t> turns(assignments.size());
  std::map<size_t, Partition> by_turn;
  for (NodeId id = 0; id < std::ssize(assignments); ++id) {
    size_t& turn = turns[id];
    for (const ValueId input : graph.nodes()[id].inputs) {
      if (input != kNone && graph.producer(input) != nullptr) turn = std::max(turn, turns[graph.value(input).producer]);
    }
    while (turn % round != backend_count - assignments[id].choice) ++turn;
    by_turn[turn].choice = assignments[id].choice;
    by_turn[turn].nodes.push_back(id);
  }

  std::vector<Partition> partitions;
  partitions.reserve(by_turn.size());
  for (auto& [turn, part] : by_turn) partitions.push_back(std::move(part));
  return partitions;
}

}  // namespace

Assignment assign(NodeView node, const Backends& backends, const Target& target) {
  poll_interrupt();
  Assignment assignment;
  for (const Backend* backend : backends) {
    std::optional<std::string> reason = backend->decline(node, target);
    if (!reason) break;
    assignment.refusals.push_back({backend->name(), std::move(*reason)});
    ++assignment.choice;
  }
  return assignment;
}

Placement place(const Graph& graph, const Backends& backends, const Target& target) {
  Placement placement;
  placement.source_ = &graph;
  placement.prepared_ = passes::absorb_widenings(graph);

  const Graph& placed = placement.graph();
  placement.assignments_.reserve(placed.nodes().size());
  for (const Node& node : placed.nodes()) placement.assignments_.push_back(assign({placed, node}, backends, target));
  placement.partitions_ = partition(placed, placement.assignments_, backends.size());
  return placement;
}

}  // namespace nnshim
