#include "backends/cpu/legalize.h"

#include <algorithm>
#include <array>

#include "passes/passes.h"

namespace nnshim::cpu {
namespace {

using namespace passes;

using Test = bool (*)(NodeView node);

bool never(NodeView /*node*/) { return false; }

struct Pass {
  Graph (*run)(const Graph& graph);
  Test is_needed = never;  // no kernel takes the node as it is
  Test may_gain = never;   // the node's neighbours may run quicker
};

// Linear forms go first, while their weights are still constants.
constexpr std::array kPasses = {
    Pass{.run = simplify_linear_layers, .is_needed = is_linear_relative},
    Pass{.run = widen_halves, .is_needed = computes_in_half},
    Pass{.run = move_channels_last, .is_needed = has_nchw_layout, .may_gain = moves_channels_first},
    Pass{.run = convolve_before_enlarging, .may_gain = enlarges_floats},
};

}  // namespace

bool is_legal(NodeView node) {
  return std::none_of(kPasses.begin(), kPasses.end(), [&](const Pass& pass) { return pass.is_needed(node); });
}

std::optional<Graph> legalize(const Graph& graph) {
  std::optional<Graph> result;
  for (const Pass& pass : kPasses) {
    const Graph& current = result ? *result : graph;
    const auto calls_for_it = [&](const Node& node) {
      return pass.is_needed({current, node}) || pass.may_gain({current, node});
    };
    if (std::any_of(current.nodes().begin(), current.nodes().end(), calls_for_it)) result = pass.run(current);
  }
  return result;
}

}  // namespace nnshim::cpu
