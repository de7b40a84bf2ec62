// Recognises attention: a product, a softmax and a product, with the scaling, the mask and the moves around them.

#include <algorithm>
#include <cmath>

#include "graph/patterns.h"
#include "graph/uses.h"
#include "passes/composites.h"
#include "passes/view.h"

namespace nnshim::passes {
namespace {

// Each head has a row in several tables, and a chain of moves is followed from each of its links.
constexpr int64_t kMostHeads = 1 << 16;
constexpr size_t kMostMoves = 16;

struct Scaling {
  ValueId input;
  float factor;
};

// If the node multiplies a tensor by one constant number.
std::optional<Scaling> as_scaling(NodeView node) {
  const bool divides = is_binary(node, BinaryOperation::kDiv);
  if (!divides && !is_binary(node, BinaryOperation::kMul)) return std::nullopt;
  for (size_t side = divides ? 1 : 0; side < 2; ++side) {
    if (!node.constant(side) || node.input(side).elements() != 1 || node.input(1 - side).shape != node.output().shape ||
        node.input(0).dtype != DType::kFloat32 || node.input(1).dtype != DType::kFloat32) {
      continue;
    }
    const float number = node.constant(side)->as<float>()[0];
    if (std::isnormal(number)) return Scaling{node.node().inputs[1 - side], divides ? 1 / number : number};
  }
  return std::nullopt;
}

bool is_float_product(NodeView node) {
  const auto* layer = node.layer().as<BatchMatMul>();
  return layer != nullptr && multiplies_last_axes(*layer) && node.input(0).dtype == DType::kFloat32 &&
         node.input(1).dtype == DType::kFloat32 && node.output().dtype == DType::kFloat32 &&
         node.output().elements() > 0 && node.input(0).elements() > 0;
}

struct Operand {
  ValueId source;
  HeadMatrices matrices;
  float factor;
};

class AttentionMatcher {
 public:
  AttentionMatcher(const Graph& graph, const Uses& uses) : graph_(graph), uses_(uses) {}

  std::optional<Match> match(const Node& softmax) && {
    const Shape& shape = graph_.type(softmax.outputs[0]).shape;
    if (shape.rank() < 2 || shape.resolve_axis(softmax.layer.as<Softmax>()->axis) != shape.rank() - 1)
      return std::nullopt;
    layer_.keys = shape.innermost();
    if (softmax.layer.as<Softmax>()->beta != 1) beta_ = softmax.layer.as<Softmax>()->beta;
    const Node* first = scores_behind(softmax.inputs[0]);
    const Node* second = product_after(softmax.outputs[0]);
    if (first == nullptr || second == nullptr) return std::nullopt;

    const Shape& scores = graph_.type(first->outputs[0]).shape;
    const Shape& result = graph_.type(second->outputs[0]).shape;
    const auto& how = *first->layer.as<BatchMatMul>();
    layer_.queries = scores[scores.rank() - 2];
    layer_.depth = product_of(how, graph_.type(first->inputs[0]).shape, graph_.type(first->inputs[1]).shape).depth;
    layer_.value_depth = result.innermost();
    const int64_t heads = scores.elements(0, scores.rank() - 2);
    if (scores.innermost() != layer_.keys || heads > kMostHeads || result[result.rank() - 2] != layer_.queries ||
        result.elements(0, result.rank() - 2) != heads ||
        graph_.type(second->inputs[0]).shape.innermost() != layer_.keys) {
      return std::nullopt;
    }

    const std::optional<Operand> query = factor_of(*first, 0, how.transpose_x);
    const std::optional<Operand> key = factor_of(*first, 1, !how.transpose_y);
    const std::optional<Operand> value = factor_of(*second, 1, second->layer.as<BatchMatMul>()->transpose_y, false);
    if (!query || !key || !value) return std::nullopt;
    layer_.scale *= beta_ * query->factor * key->factor;
    layer_.query = query->matrices;
    layer_.key = key->matrices;
    layer_.value = value->matrices;
    std::vector inputs{query->source, key->source, value->source};
    if (mask_ != kNone) {
      const std::optional<Operand> mask = trace(mask_, masked_shape_, layer_.queries, layer_.keys, false);
      if (!mask) return std::nullopt;
      layer_.mask = mask->matrices;
      inputs.push_back(mask->source);
    }
    const NodeId last = place_output(second->outputs[0]);
    return Match{last, std::move(layer_), std::move(inputs)};
  }

 private:
  NodeView view(const Node& node) const { return {graph_, node}; }

  const Node* sole_reader(ValueId value) const {
    return uses_.sole_reader(value) == kNone ? nullptr : &graph_.nodes()[uses_.sole_reader(value)];
  }

  // The product that gives the scores, past their scaling and one mask. Nothing else may read them.
  const Node* scores_behind(ValueId value) {
    const Node* node = graph_.producer(value);
    if (node == nullptr || uses_.count(value) != 1 || graph_.type(value).dtype != DType::kFloat32 ||
        ++steps_ > kMostMoves) {
      return nullptr;
    }
    if (is_float_product(view(*node))) return node;
    if (node->layer.as<Reshape>() != nullptr) return scores_behind(node->inputs[0]);
    if (const std::optional<Scaling> scaling = as_scaling(view(*node))) {
      const Node* product = scores_behind(scaling->input);
      if (product != nullptr) layer_.scale *= scaling->factor;
      return mask_ == kNone ? product : nullptr;  // it would scale the mask too
    }
    if (!is_binary(view(*node), BinaryOperation::kAdd) || beta_ != 1) return nullptr;
    for (size_t side = 0; side < 2; ++side) {
      if (view(*node).input(side).elements() != graph_.type(value).elements()) continue;
      const Node* product = scores_behind(node->inputs[side]);
      if (mask_ != kNone || view(*node).input(1 - side).dtype != DType::kFloat32) return nullptr;
      if (product == nullptr) continue;
      mask_ = node->inputs[1 - side];
      masked_shape_ = graph_.type(value).shape;
      return product;
    }
    return nullptr;
  }

  const Node* product_after(ValueId value) const {
    const Node* node = sole_reader(value);
    for (; node != nullptr && node->layer.as<Reshape>() != nullptr; node = sole_reader(value)) value = node->outputs[0];
    const bool fits = node != nullptr && is_float_product(view(*node)) && node->inputs[0] == value &&
                      !node->layer.as<BatchMatMul>()->transpose_x;
    return fits ? node : nullptr;
  }

  // One side of a product, with its last two axes swapped if `swaps`.
  std::optional<Operand> factor_of(const Node& product, size_t side, bool swaps, bool may_scale = true) const {
    const Shape& own = graph_.type(product.inputs[side]).shape;
    Shape shape = graph_.type(product.outputs[0]).shape;
    const int64_t rows = shape[shape.rank() - 2] = own[own.rank() - 2];
    const int64_t columns = shape[shape.rank() - 1] = own.innermost();
    std::optional<Operand> operand = trace(product.inputs[side], shape, rows, columns, may_scale);
    if (operand && swaps) std::swap(operand->matrices.row_stride, operand->matrices.column_stride);
    return operand;
  }

  // The value, broadcast to `shape`, as matrices in the earliest tensor that strides can reach.
  std::optional<Operand> trace(ValueId value, const Shape& shape, int64_t rows, int64_t columns, bool may_scale) const {
    std::vector<ValueId> chain = {value};
    while (chain.size() < kMostMoves && graph_.producer(chain.back()) != nullptr) {
      const NodeView node = view(*graph_.producer(chain.back()));
      const std::optional<Scaling> scaling = may_scale ? as_scaling(node) : std::nullopt;
      if (!scaling && !View::can_follow(node)) break;
      chain.push_back(scaling ? scaling->input : node.node().inputs[0]);
    }
    for (; !chain.empty(); chain.pop_back()) {
      std::optional<View> seen(graph_.type(chain.back()).shape);
      float factor = 1;
      for (auto link = chain.rbegin() + 1; seen && link != chain.rend(); ++link) {
        const Node& node = *graph_.producer(*link);
        const std::optional<Scaling> scaling = as_scaling(view(node));
        factor *= scaling ? scaling->factor : 1;
        if (!scaling) seen = seen->after(view(node), *link - node.outputs[0]);
      }
      if (seen) seen = seen->broadcast_to(shape);
      if (std::optional<HeadMatrices> matrices = seen ? seen->as_matrices(rows, columns) : std::nullopt) {
        return Operand{chain.back(), std::move(*matrices), factor};
      }
    }
    return std::nullopt;
  }

  // Writes the result as the reshapes and transposes after it would leave it. Returns the last of those.
  NodeId place_output(ValueId value) {
    const Shape& shape = graph_.type(value).shape;
    NodeId last = kNone;
    for (std::optional<View> seen(shape); seen;) {
      const std::optional<HeadMatrices> output = seen->inverse(shape).as_matrices(layer_.queries, layer_.value_depth);
      if (output && output->column_stride == 1) {
        layer_.output = *output;
        layer_.output_shape = graph_.type(value).shape;
        last = graph_.value(value).producer;
      }
      const Node* node = sole_reader(value);
      if (node == nullptr || !node->layer.is_in(Family<Reshape, Transpose>{}) || !View::can_follow(view(*node))) break;
      seen = seen->after(view(*node));
      value = node->outputs[0];
    }
    return last;
  }

  const Graph& graph_;
  const Uses& uses_;
  Attention layer_;
  float beta_ = 1;
  ValueId mask_ = kNone;
  Shape masked_shape_;
  size_t steps_ = 0;
};

}  // namespace

std::vector<Match> find_attention(const Graph& graph) {
  std::vector<Match> matches;
  std::optional<Uses> uses;
  for (const Node& node : graph.nodes()) {
    if (node.layer.as<Softmax>() == nullptr) continue;
    if (!uses) uses.emplace(graph);
    if (std::optional<Match> match = AttentionMatcher(graph, *uses).match(node)) matches.push_back(std::move(*match));
  }
  return matches;
}

}  // namespace nnshim::passes
