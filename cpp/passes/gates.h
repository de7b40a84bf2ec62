// Recognises the activations that multiply x by a logistic function of it, however they are spelled out.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/graph.h"
#include "graph/uses.h"

namespace nnshim::passes {

struct Gate {
  enum class Kind : uint8_t { kSwish, kTanhGelu };

  Kind kind;
  std::vector<NodeId> nodes;  // in order. Only they read x or each other's results, but for the last one's
};

std::optional<Gate> find_gate(const Graph& graph, const Uses& uses, ValueId x);

}  // namespace nnshim::passes
