#pragma once

#include <memory>
#include <utility>

#include "graph/graph.h"

namespace nnshim::bindings {

// The graph that Python holds. Work that releases the GIL takes a share, and whoever adds to the graph meanwhile
// makes a copy first. Shares are taken, and edits made, under the GIL.
class SharedGraph {
 public:
  explicit SharedGraph(Graph graph = {}) : graph_(std::make_shared<Graph>(std::move(graph))) {}

  const Graph* operator->() const { return graph_.get(); }
  std::shared_ptr<const Graph> share() const { return graph_; }

  Graph& edit() {
    if (graph_.use_count() > 1) graph_ = std::make_shared<Graph>(*graph_);
    return *graph_;
  }

 private:
  std::shared_ptr<Graph> graph_;
};

}  // namespace nnshim::bindings
