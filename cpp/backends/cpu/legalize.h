// Rewrites a graph into the few forms that the kernels run best: float32 for float16, NHWC for NCHW, and plain
// convolutions and products for their relatives. Layers that it adds on constants are left for the caller to fold.
#pragma once

#include <optional>

#include "graph/graph.h"
#include "passes/passes.h"

namespace nnshim::cpu {

// Whether the node can go to a kernel as it is.
bool is_legal(NodeView node);

// Nothing, if no pass has anything to do.
std::optional<Graph> legalize(const Graph& graph, passes::HasKernel has_kernel);

}  // namespace nnshim::cpu
