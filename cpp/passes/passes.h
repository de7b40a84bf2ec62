// The passes of legalize(), and what they build with.
#pragma once

#include <vector>

#include "graph/rewrite.h"

namespace nnshim::passes {

bool is_linear_relative(NodeView node);
Graph simplify_linear_layers(const Graph& graph);

bool computes_in_half(NodeView node);
Graph widen_halves(const Graph& graph);

bool has_nchw_layout(NodeView node);
bool moves_channels_first(NodeView node);
Graph move_channels_last(const Graph& graph);

bool enlarges_floats(NodeView node);
Graph convolve_before_enlarging(const Graph& graph);

using Axes = std::vector<uint32_t>;

inline Axes to_channels_last() { return {0, 2, 3, 1}; }
inline Axes to_channels_first() { return {0, 3, 1, 2}; }

// A Rewriter whose new layers count as part of the node that is being rewritten.
class Builder : public Rewriter {
 public:
  explicit Builder(const Graph& source) : Rewriter(source) { copy_inputs(); }

  void begin(const Node& node) { origin_ = node.origin; }
  TensorType type(ValueId value) { return graph().type(value); }

  std::vector<ValueId> add_node(Layer layer, std::vector<ValueId> inputs, std::span<const ElementType> outputs);
  ValueId add(Layer layer, std::vector<ValueId> inputs, const ElementType& output);
  // These keep the element type, and add nothing if they would change nothing.
  ValueId reshape(ValueId value, const Shape& shape);
  ValueId transpose(ValueId value, const Axes& order);
  ValueId tile(ValueId value, const Shape& multiples);

 private:
  Origin origin_;
};

}  // namespace nnshim::passes
