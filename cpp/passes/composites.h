// Finds the groups of plain layers that a composite layer can stand for.
#pragma once

#include <optional>
#include <vector>

#include "base/function_ref.h"
#include "base/tensor.h"
#include "graph/graph.h"

namespace nnshim::passes {

// A composite layer that gives a node's result from values further back.
struct Match {
  NodeId last = kNone;
  Layer layer;
  std::vector<ValueId> inputs;
  std::vector<Tensor> constants = {};  // its further inputs
};

std::vector<Match> find_norms(const Graph& graph);
std::vector<Match> find_attention(const Graph& graph);

// Puts in each composite that `accepts` takes in place of the group's last node. Nothing, if there is none.
std::optional<Graph> form_composites(const Graph& graph, FunctionRef<bool(NodeView composite, NodeView last)> accepts);

}  // namespace nnshim::passes
