// A linear layer with the layers around it that its kernel absorbs.
#pragma once

#include <vector>

#include "backends/cpu/linear/linear.h"
#include "backends/cpu/lowering.h"

namespace nnshim::cpu {

struct Block {
  Linear linear;
  std::vector<NodeId> nodes;
  ValueId input = kNone;
  ValueId weights = kNone;
  ValueId bias = kNone;
  ValueId residual = kNone;
  ValueId output = kNone;

  // All but what depends on how the output and the residual are held.
  kernels::Epilogue epilogue = {};
  std::vector<float> slopes = {};
};

// The linear layer alone.
Block make_block(const Graph& graph, NodeId node, const Linear& linear);

// Takes in the padding before the layer, and the activations and the addition after it, and claims all the nodes.
void fuse_neighbours(Block& block, Lowering& lowering);

}  // namespace nnshim::cpu
