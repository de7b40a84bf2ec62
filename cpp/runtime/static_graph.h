// One graph with its constants folded: what a file holds, and what a single plan is made from.
#pragma once

#include <optional>

#include "graph/graph.h"
#include "nnapi/model.h"
#include "runtime/options.h"

namespace nnshim {

// The whole model as one graph with constants folded; ports are in the model's order, with its operands' names.
// Throws, naming the cause, if it has control flow, or shapes or parameters that are known only at run time.
Graph to_graph(const nnapi::Model& model, const CompileOptions& options);

// The graph with every layer on constants computed, and dead layers dropped. Nothing if it has neither.
std::optional<Graph> fold_constants(const Graph& graph, const CompileOptions& options);

}  // namespace nnshim
