// Decides which backend runs each layer. The support report and the compilation both call place(), so they agree.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/backend.h"
#include "base/error.h"

namespace nnshim {

struct Refusal {
  std::string_view by;  // a backend's name, or "converter"
  std::string reason;
  ErrorKind kind = ErrorKind::kUnsupported;
};

struct Assignment {
  size_t choice = 0;              // the position of the first backend that takes the node, or their count
  std::vector<Refusal> refusals;  // of those before it
};

Assignment assign(NodeView node, const Backends& backends, const Target& target);

// Nodes that one backend gets as one graph, so that it can fuse across all of them.
struct Partition {
  size_t choice = 0;
  std::vector<NodeId> nodes;
};

class Placement {
 public:
  // What is placed: the caller's graph, with its weights as they are stored.
  const Graph& graph() const { return prepared_ ? *prepared_ : *source_; }
  const Assignment& of(NodeId node) const { return assignments_[node]; }
  // In an order in which they can run.
  const std::vector<Partition>& partitions() const { return partitions_; }

 private:
  friend Placement place(const Graph& graph, const Backends& backends, const Target& target);

  const Graph* source_ = nullptr;
  std::optional<Graph> prepared_;
  std::vector<Assignment> assignments_;
  std::vector<Partition> partitions_;
};

// For a graph whose constants are folded. It must outlive the result.
Placement place(const Graph& graph, const Backends& backends, const Target& target);

}  // namespace nnshim
