// A matrix product reads its right side either way round, so a transpose of the last two axes before it need not run.

#include <algorithm>

#include "passes/passes.h"

namespace nnshim::passes {
namespace {

// What the input is the transpose of, or kNone.
ValueId untransposed(NodeView node, size_t input) {
  const Node* before = node.graph().producer(node.node().inputs[input]);
  const auto* transpose = before != nullptr ? before->layer.as<Transpose>() : nullptr;
  if (transpose == nullptr || node.input(input).channels ||
      !same_encoding(node.graph().type(before->inputs[0]), node.input(input))) {
    return kNone;
  }
  Axes order = transpose->order;
  std::reverse(order.end() - 2, order.end());
  return std::is_sorted(order.begin(), order.end()) ? before->inputs[0] : kNone;
}

}  // namespace

bool multiplies_by_a_transpose(NodeView node) {
  const auto* layer = node.layer().as<BatchMatMul>();
  return layer != nullptr && multiplies_last_axes(*layer) && untransposed(node, 1) != kNone;
}

Graph absorb_transposes(const Graph& graph, HasKernel /*has_kernel*/) {
  return prune(replace_nodes(graph, [](Rewriter& builder, NodeView node) {
    if (!multiplies_by_a_transpose(node)) return kNone;
    BatchMatMul layer = *node.layer().as<BatchMatMul>();
    layer.transpose_y = !layer.transpose_y;
    return builder.add(layer, {builder[node.node().inputs[0]], builder[untransposed(node, 1)]}, node.output());
  }));
}

}  // namespace nnshim::passes
