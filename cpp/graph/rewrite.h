// Graphs only grow, so a pass builds a new one from the old.
#pragma once

#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "graph/builder.h"
#include "graph/graph.h"

namespace nnshim {

// Copies parts of `source` into a new graph, and remembers what each of its values became.
class Rewriter : public Builder {
 public:
  explicit Rewriter(const Graph& source) : Builder(graph_), source_(source) {}

  // What `value` became. A constant is copied on first use; kNone stays kNone.
  ValueId operator[](ValueId value);
  bool has(ValueId value) const { return copies_.contains(value); }
  void map(ValueId value, ValueId copy) { copies_[value] = copy; }

  // Begins a copy of the whole graph.
  void copy_inputs();
  NodeId copy(const Node& node);
  // Says what each of the node's outputs became.
  void map_outputs(const Node& node, std::span<const ValueId> copies);
  std::vector<ValueId> inputs_of(const Node& node);
  std::vector<ElementType> output_types(const Node& node) const;
  // Copies the outputs and gives up the graph.
  Graph finish();

 private:
  const Graph& source_;
  Graph graph_;
  std::unordered_map<ValueId, ValueId> copies_;
};

// A copy of the graph, in which a node's only output is what `replace` builds for it. Where that gives kNone, the node
// is copied.
Graph replace_nodes(const Graph& graph, const std::function<ValueId(Rewriter& builder, NodeView node)>& replace);

// The node alone. Its inputs become the graph's, except for those left out and, if they are kept, constants.
Graph isolate(NodeView node, bool keep_constants);

// For each node, whether an output of the graph depends on it.
std::vector<bool> live_nodes(const Graph& graph);
bool has_dead_nodes(const Graph& graph);

// The graph without the nodes and constants that no output depends on.
Graph prune(const Graph& graph);

}  // namespace nnshim
