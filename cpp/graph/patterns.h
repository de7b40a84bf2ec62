// What a node amounts to, for the passes and for every backend's fusions.
#pragma once

#include <limits>
#include <optional>

#include "graph/graph.h"

namespace nnshim {

// In real numbers.
struct Clamp {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

// What the node does, if that is only to clamp, into the type that it was given.
std::optional<Clamp> as_clamp(NodeView node);

bool is_binary(NodeView node, BinaryOperation operation);

// The axis of a linear layer's weights along which its output channels lie. Nothing for another layer.
std::optional<int> output_channel_axis(NodeView node);

// The constant in another shape. Nothing, if its scales would no longer run along one axis.
std::optional<Tensor> reshaped(Tensor tensor, const Shape& shape);

// Whether the node only makes floats of a narrower constant, or reshapes such floats.
bool is_widening(NodeView node);
// If a widening makes the value: the constant as it is stored, in the value's shape.
std::optional<Tensor> stored_form(const Graph& graph, ValueId value);

}  // namespace nnshim
