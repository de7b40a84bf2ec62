// Recognises GELU's approximation by tanh, however it is spelled out.
#pragma once

#include <vector>

#include "graph/graph.h"
#include "graph/uses.h"

namespace nnshim::passes {

// The nodes that compute it from the float32 `x`, in order; or none. Only they read x or each other's results, but
// for the last one's.
std::vector<NodeId> find_tanh_gelu(const Graph& graph, const Uses& uses, ValueId x);

}  // namespace nnshim::passes
