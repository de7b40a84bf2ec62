#pragma once

#include <memory>

#include "backends/cpu/linear/chain.h"

namespace nnshim::cpu {

// The block's weights, if they and its bias are constants, so that they can be packed once. Else null.
const std::byte* constant_weights(const Graph& graph, const Block& block);

// Gives `link` its packed weights: at once if they are constant, else from a new step whose result joins `inputs`.
void supply_weights(Lowering& lowering, const Block& block, const std::shared_ptr<const WeightedKernel>& kernel,
                    Link& link, std::vector<BufferId>& inputs);

}  // namespace nnshim::cpu
