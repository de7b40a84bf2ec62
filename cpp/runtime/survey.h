// Who would run what, and why not: compilation, stopped before anything is packed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "nnapi/model.h"
#include "runtime/options.h"

namespace nnshim {

struct Refusal {
  std::string_view by;  // a backend's name, or "converter"
  std::string reason;
};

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

// The whole model as one graph with constants folded; ports are in the model's order, with its operands' names.
// Throws, naming the cause, if it has control flow, or shapes or parameters that are known only at run time.
Graph to_graph(const nnapi::Model& model, const CompileOptions& options);

// The graph with every layer on constants computed, and dead layers dropped.
Graph fold_constants(const Graph& graph, const CompileOptions& options);

}  // namespace nnshim
