#include "graph/cost.h"

namespace nnshim {
namespace {

// Each of `uses` meets the weights of one of their `channels`.
int64_t per_channel(int64_t uses, const TensorType& weights, int64_t channels) {
  return channels == 0 ? 0 : uses * (weights.elements() / channels);
}

template <class L>
requires requires(L layer) {
  layer.has_bias;
} || std::is_same_v<L, GroupedConvolution2d> int64_t macs(const L& layer, NodeView node) {
  const Shape& weights = node.input(1).shape;
  return per_channel(node.output().elements(), node.input(1), weights[output_axis(layer, weights)]);
}

int64_t macs(const TransposeConvolution2d& layer, NodeView node) {
  return per_channel(node.input(0).elements(), node.input(1), image_dims(node.input(0).shape, layer.layout).channels);
}

int64_t macs(const BatchMatMul& layer, NodeView node) {
  return node.output().elements() * product_of(layer, node.input(0).shape, node.input(1).shape).depth;
}

// Each row of the input meets each matrix once.
int64_t recurrent_macs(NodeView node, size_t first_matrix, size_t last_matrix) {
  int64_t weights = 0;
  for (size_t input = first_matrix; input <= last_matrix; ++input) {
    if (node.has_input(input) && node.input(input).shape.rank() == 2) weights += node.input(input).elements();
  }
  return node.input(0).elements() / node.input(0).shape.innermost() * weights;
}

int64_t macs(const SequenceRnn& /*layer*/, NodeView node) {
  return recurrent_macs(node, SequenceRnn::kWeights, SequenceRnn::kRecurrentWeights);
}

template <class AnyLstm>
int64_t macs(const AnyLstm& /*layer*/, NodeView node) {
  return recurrent_macs(node, lstm::kInputToInputWeights, lstm::kProjectionWeights);
}

}  // namespace

int64_t count_macs(NodeView node) {
  if (const auto* layer = node.layer().as<Attention>()) {
    return std::ssize(layer->query.starts) * layer->queries * layer->keys * (layer->depth + layer->value_depth);
  }
  int64_t count = 0;
  node.layer().visit(LinearLayers{} + RecurrentLayers{}, [&](const auto& layer) { count = macs(layer, node); });
  return count;
}

}  // namespace nnshim
