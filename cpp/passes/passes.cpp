#include "passes/passes.h"

#include <algorithm>

namespace nnshim::passes {

bool is_needed(std::span<const Pass> passes, NodeView node) {
  return std::any_of(passes.begin(), passes.end(),
                     [&](const Pass& pass) { return pass.is_needed != nullptr && pass.is_needed(node); });
}

std::optional<Graph> run(std::span<const Pass> passes, const Graph& graph, HasKernel has_kernel) {
  std::optional<Graph> result;
  for (const Pass& pass : passes) {
    const Graph& current = result ? *result : graph;
    const auto calls_for_it = [&](const Node& node) {
      return is_needed({&pass, 1}, {current, node}) || (pass.may_gain != nullptr && pass.may_gain({current, node}));
    };
    if (std::any_of(current.nodes().begin(), current.nodes().end(), calls_for_it)) {
      result = pass.run(current, has_kernel);
    }
  }
  return result;
}

}  // namespace nnshim::passes
