#include "graph/uses.h"

#include <numeric>

namespace nnshim {

Uses::Uses(const Graph& graph) : starts_(graph.values().size() + 1), outputs_(graph.values().size()) {
  for (const Port& output : graph.outputs()) ++outputs_[output.value];
  for (const Node& node : graph.nodes()) {
    for (const ValueId input : node.inputs) {
      if (input != kNone) ++starts_[input];
    }
  }
  // Each list is filled from its end, which leaves its entry at its start.
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  readers_.resize(starts_.back());
  for (auto id = static_cast<NodeId>(graph.nodes().size()) - 1; id >= 0; --id) {
    for (const ValueId input : graph.nodes()[id].inputs) {
      if (input != kNone) readers_[--starts_[input]] = id;
    }
  }
}

}  // namespace nnshim
