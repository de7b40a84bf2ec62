// Who makes and who reads each tensor of a graph, seen through the layers that cost nothing on the device.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace nnshim::gpu {

// Whether the node only gives its input's bytes another name.
bool is_view(NodeView node);

class Values {
 public:
  explicit Values(const Graph& graph);

  // The value that this one is a view of, or itself. The other methods treat the two alike.
  ValueId source(ValueId value) const { return sources_[value]; }
  // In order. No view is among them.
  std::span<const NodeId> readers(ValueId value) const { return readers_[source(value)]; }
  bool is_output(ValueId value) const { return is_output_[source(value)]; }
  const std::optional<Bytes>& constant(ValueId value) const { return graph_.value(source(value)).constant; }

  // The node that makes the value, if it is a Pad that only adds real zeros. Its readers may do that themselves.
  const Node* zero_padding(ValueId value) const;

 private:
  const Graph& graph_;
  std::vector<ValueId> sources_;
  std::vector<std::vector<NodeId>> readers_;
  std::vector<bool> is_output_;
};

}  // namespace nnshim::gpu
