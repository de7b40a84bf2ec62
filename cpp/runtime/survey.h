// Who would run what, and why not: compilation, stopped before anything is packed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "nnapi/model.h"
#include "runtime/options.h"
#include "runtime/placement.h"

namespace nnshim {

struct Support {
  // The least preferred backend that any of its layers needs. Null if nothing runs it.
  const Backend* backend = nullptr;
  // Why each more preferred backend declined.
  std::vector<Refusal> refusals;
  std::vector<std::string> layers;
  int64_t macs = 0;
  bool folded = false;  // computed once, at compilation
  // Its layers depend on run-time shapes or values. `backend` is then the one that is sure to run it.
  bool deferred = false;
};

struct Survey {
  std::vector<Support> operations;           // in the order in which they were added
  std::vector<std::optional<Shape>> shapes;  // of each operand, where known before running
};

// Goes on past an operation that fails, so the rest are still judged.
Survey survey(const nnapi::Model& model, const CompileOptions& options);
// An entry for each node.
std::vector<Support> survey(const Graph& graph, const CompileOptions& options);

}  // namespace nnshim
