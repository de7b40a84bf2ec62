#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/schedule.h"
#include "graph/graph.h"

namespace nnshim {

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;

  // Why it will not run the node, or nothing if it will. This is lower()'s own choice of kernel, stopped before
  // packing.
  virtual std::optional<std::string> decline(NodeView node) const = 0;

  // An equivalent graph that it would rather lower, if there is one. Layers on constants in it are folded first.
  virtual std::optional<Graph> rewrite(const Graph& /*graph*/) const { return std::nullopt; }

  // Adds the steps for a graph of nodes that it did not decline, and returns the buffers of the graph's outputs.
  virtual std::vector<BufferId> lower(const Graph& graph, std::span<const BufferId> inputs,
                                      Schedule& schedule) const = 0;
};

// Plain, slow and obviously right. It runs every layer but the opaque ones.
const Backend& reference_backend();

// "reference", "cpu", or "cpu:" and an instruction set such as "cpu:avx2". Throws, listing them, on another name.
const Backend& find_backend(std::string_view name);
// Those that this processor can run.
std::vector<std::string> backend_names();

}  // namespace nnshim
