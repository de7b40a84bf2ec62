// Hands each partition of a graph to its backend.
#pragma once

#include <span>
#include <vector>

#include "backends/backend.h"

namespace nnshim {

// Returns the buffers of the outputs. Throws, with each backend's reason, if none takes some node.
std::vector<BufferId> place_and_lower(const Graph& graph, std::span<const BufferId> inputs, const Backends& backends,
                                      const Target& target, Schedule& schedule);

}  // namespace nnshim
