#include "runtime/placement.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/interrupt.h"
#include "graph/cost.h"
#include "passes/composites.h"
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

// Hands a partition that is too small for its backend to the later ones, if they take all of it. Returns whether it
// did.
bool pass_on_if_small(const Graph& graph, const Partition& part, const Backends& backends, const Target& target,
                      std::span<Assignment> assignments) {
  const int64_t least = part.choice < backends.size() ? backends[part.choice]->least_macs() : 0;
  if (least == 0) return false;
  int64_t macs = 0;
  for (const NodeId id : part.nodes) macs += std::min(count_macs({graph, graph.nodes()[id]}), least);
  if (macs >= least) return false;

  const Backends later(backends.begin() + static_cast<ptrdiff_t>(part.choice) + 1, backends.end());
  std::vector<Assignment> fallbacks;
  for (const NodeId id : part.nodes) {
    if (fallbacks.emplace_back(assign({graph, graph.nodes()[id]}, later, target)).choice == later.size()) return false;
  }
  const Refusal too_small{backends[part.choice]->name(),
                          str("its partition has ", macs, " multiply-accumulates, and needs ", least)};
  for (size_t i = 0; i < fallbacks.size(); ++i) {
    Assignment& assignment = assignments[part.nodes[i]];
    assignment.choice += 1 + fallbacks[i].choice;
    assignment.refusals.push_back(too_small);
    assignment.refusals.insert(assignment.refusals.end(), fallbacks[i].refusals.begin(), fallbacks[i].refusals.end());
  }
  return true;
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
  const auto accepts = [&](NodeView composite, NodeView last) {
    const size_t choice = assign(last, backends, target).choice;
    return choice < backends.size() && !backends[choice]->decline(composite, target);
  };
  if (std::optional<Graph> fused = passes::form_composites(placement.graph(), accepts)) {
    placement.prepared_ = std::move(fused);
  }

  const Graph& placed = placement.graph();
  placement.assignments_.reserve(placed.nodes().size());
  for (const Node& node : placed.nodes()) placement.assignments_.push_back(assign({placed, node}, backends, target));
  for (bool changed = true; std::exchange(changed, false);) {
    placement.partitions_ = partition(placed, placement.assignments_, backends.size());
    for (const Partition& part : placement.partitions_) {
      changed |= pass_on_if_small(placed, part, backends, target, placement.assignments_);
    }
  }
  return placement;
}

}  // namespace nnshim
