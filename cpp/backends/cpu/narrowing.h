// Gives float16 to the parts of a legal graph that gain from it.
//
// Convolutions and products lead. Layers that cost less than a conversion follow, if their inputs are float16 already.
// Every other layer stays in float32, between casts.
#pragma once

#include <optional>

#include "backends/backend.h"
#include "graph/graph.h"
#include "kernels/isa.h"

namespace nnshim::cpu {

// Whether the core has float16 arithmetic, and the graph, as it was given, asks for no more than that.
bool may_narrow(const Graph& graph, const Target& target, kernels::Isa isa);

// Nothing, if no layer leads.
std::optional<Graph> narrow(const Graph& graph, const Target& target, kernels::Isa isa);

}  // namespace nnshim::cpu
