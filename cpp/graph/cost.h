#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace nnshim {

// Multiply-accumulates against weights in one run of a node; 0 for a layer that has none.
int64_t count_macs(NodeView node);

}  // namespace nnshim
