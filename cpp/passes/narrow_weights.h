// Weights that a model stores narrower than float32 reach the backends so, and only those that must widen them.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace nnshim::passes {

// Whether the node's input is a widened constant that the node could take as it is stored.
bool can_take_stored_form(NodeView node, size_t input);

// Hands each such constant to its layer, and drops the widening. Nothing, if there is none.
std::optional<Graph> absorb_widenings(const Graph& graph);

}  // namespace nnshim::passes
