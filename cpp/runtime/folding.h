// Computes layers whose inputs are all constants, once, instead of in every run.
#pragma once

#include <cstdint>

#include "backends/weight_store.h"
#include "convert/stage.h"
#include "graph/graph.h"
#include "nnapi/model.h"
#include "runtime/plan.h"

namespace nnshim {

// Folds the nodes of one graph, on the first of the backends that computes on the host.
class ConstantFolder final : public Folder {
 public:
  // What it makes stays in proportion to `constant_bytes`, the size of the constants that the graph starts with.
  ConstantFolder(Backends backends, WeightStore& store, ThreadPool& pool, uint64_t constant_bytes);

  // A widening waits until something needs its value, so that weights can reach a backend as they are stored.
  void fold(Graph& graph, NodeId id) override;
  void demand(Graph& graph, ValueId value) override;
  // Freezes the node's outputs, unless an input is not constant, or that would take too much memory or time.
  void fold_now(Graph& graph, NodeId id);

 private:
  bool can_afford(NodeView node);
  std::vector<Bytes> compute(NodeView node);

  Backends backends_;
  WeightStore& store_;
  ThreadPool& pool_;
  uint64_t budget_;
  Workspace workspace_;
};

// A ConstantFolder with threads and memory of its own.
struct OwnFolder {
  OwnFolder(const CompileOptions& options, uint64_t constant_bytes)
      : pool(options.threads), folder(options.backends, store, pool, constant_bytes) {}

  ThreadPool pool;
  WeightStore store{/*shares=*/false};
  ConstantFolder folder;
};

// Whether every input that it has is a constant.
bool has_constant_inputs(NodeView node);

uint64_t constant_bytes(const Graph& graph);
uint64_t constant_bytes(const nnapi::Model& model);

}  // namespace nnshim
