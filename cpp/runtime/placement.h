// Gives each layer to the first backend that takes it.
#pragma once

#include <span>
#include <vector>

#include "backends/schedule.h"
#include "runtime/options.h"

namespace nnshim {

struct Refusal {
  std::string_view by;  // a backend's name, or "converter"
  std::string reason;
  ErrorKind kind = ErrorKind::kUnsupported;
};

// The position in `backends` of the first that takes the node, or their count. Adds the reasons of those before it.
size_t choose_backend(NodeView node, const Backends& backends, std::vector<Refusal>& refusals);

// Lowers each run of nodes that share a backend as one graph, so that the backend can fuse across all of it.
// Returns the buffers of the outputs. Throws, with each backend's reason, if none takes some node.
std::vector<BufferId> place_and_lower(const Graph& graph, std::span<const BufferId> inputs, const Backends& backends,
                                      Schedule& schedule);

}  // namespace nnshim
