#include "backends/cpu/legalize/legalize.h"

#include <algorithm>
#include <array>

#include "backends/cpu/legalize/pass.h"

namespace nnshim::cpu {
namespace {

struct Pass {
  bool (*is_needed)(NodeView node);
  Graph (*run)(const Graph& graph);
};

// Linear forms go first, while their weights are still constants.
constexpr std::array kPasses = {
    Pass{is_linear_relative, simplify_linear_layers},
    Pass{computes_in_half, widen_halves},
    Pass{is_channels_first, move_channels_last},
    Pass{enlarges_floats, convolve_before_enlarging},
};

}  // namespace

bool is_legal(NodeView node) {
  // These two start a pass only for the sake of their neighbours.
  return node.layer().as<Transpose>() != nullptr || enlarges_floats(node) ||
         std::none_of(kPasses.begin(), kPasses.end(), [&](const Pass& pass) { return pass.is_needed(node); });
}

std::optional<Graph> legalize(const Graph& graph) {
  std::optional<Graph> result;
  for (const Pass& pass : kPasses) {
    const Graph& current = result ? *result : graph;
    const auto is_needed = [&](const Node& node) { return pass.is_needed({current, node}); };
    if (std::any_of(current.nodes().begin(), current.nodes().end(), is_needed)) result = pass.run(current);
  }
  return result;
}

}  // namespace nnshim::cpu
