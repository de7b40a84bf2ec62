// Who reads each value of a graph.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace nnshim {

class Uses {
 public:
  explicit Uses(const Graph& graph);

  // In order, with an entry for each input that is the value.
  std::span<const NodeId> readers(ValueId value) const {
    return {readers_.data() + starts_[value], readers_.data() + starts_[value + 1]};
  }
  bool is_output(ValueId value) const { return outputs_[value] > 0; }
  // How many inputs of nodes, and outputs of the graph, are the value.
  int count(ValueId value) const { return static_cast<int>(readers(value).size()) + outputs_[value]; }
  // The node that is the value's only use, or kNone.
  NodeId sole_reader(ValueId value) const { return count(value) == 1 && !is_output(value) ? readers(value)[0] : kNone; }

 private:
  std::vector<size_t> starts_;
  std::vector<NodeId> readers_;
  std::vector<int> outputs_;
};

}  // namespace nnshim
