#include "backends/cpu/legalize.h"

#include <algorithm>
#include <array>

namespace nnshim::cpu {
namespace {

// Linear forms go before the rest, while their weights are still constants.
constexpr std::array kPasses{
    passes::kAbsorbTransposes, passes::kMultiplyWordsAsFloats, passes::kSimplifyLinearLayers,   passes::kWidenWeights,
    passes::kWidenHalves,      passes::kMoveChannelsLast,      passes::kConvolveBeforeEnlarging};

}  // namespace

bool is_legal(NodeView node) { return !passes::is_needed(kPasses, node); }

std::optional<Graph> legalize(const Graph& graph, passes::HasKernel has_kernel) {
  return passes::run(kPasses, graph, has_kernel);
}

}  // namespace nnshim::cpu
