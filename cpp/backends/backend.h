#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/schedule.h"
#include "graph/graph.h"

namespace nnshim {

// What a compilation asks of its backends.
struct Target {
  // NNAPI's relaxed precision: float32 may be stored and computed with the range and precision of float16.
  bool relaxed = false;
  int threads = 1;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;

  // Whether it computes on the processor, and so suits work as small as folding a constant.
  virtual bool is_host() const { return true; }

  // Why it will not run the node, or nothing if it will. This is lower()'s own choice of kernel, stopped before
  // packing. Float layers come with their constant weights as they are stored, which may be narrower.
  virtual std::optional<std::string> decline(NodeView node, const Target& target) const = 0;

  // The fewest multiply-accumulates that repay a trip to it. A partition with less goes to a later backend.
  virtual int64_t least_macs() const { return 0; }

  // An equivalent graph that it would rather lower, if there is one. Layers on constants in it are folded first.
  virtual std::optional<Graph> rewrite(const Graph& /*graph*/, const Target& /*target*/) const { return std::nullopt; }

  // Adds the steps for a graph of nodes that it did not decline, and returns the buffers of the graph's outputs.
  virtual std::vector<BufferId> lower(const Graph& graph, std::span<const BufferId> inputs, const Target& target,
                                      Schedule& schedule) const = 0;
};

using Backends = std::vector<const Backend*>;  // in order of preference

}  // namespace nnshim
