#include "passes/passes.h"

#include <algorithm>
#include <utility>

namespace nnshim::passes {

std::vector<ValueId> Builder::add_node(Layer layer, std::vector<ValueId> inputs, std::span<const ElementType> outputs) {
  const NodeId node = graph().add_node(std::move(layer), std::move(inputs), outputs, origin_);
  return graph().nodes()[node].outputs;
}

ValueId Builder::add(Layer layer, std::vector<ValueId> inputs, const ElementType& output) {
  return graph().add(std::move(layer), std::move(inputs), output, origin_);
}

ValueId Builder::reshape(ValueId value, const Shape& shape) {
  return type(value).shape == shape ? value : add(Reshape{Axes(shape.begin(), shape.end())}, {value}, type(value));
}

ValueId Builder::transpose(ValueId value, const Axes& order) {
  const Shape from = type(value).shape;
  Shape to;
  Axes long_axes;
  for (const uint32_t axis : order) {
    to.push_back(from[static_cast<int>(axis)]);
    if (to.innermost() != 1) long_axes.push_back(axis);
  }
  const bool moves_nothing = std::is_sorted(long_axes.begin(), long_axes.end());
  return moves_nothing ? reshape(value, to) : add(Transpose{order}, {value}, type(value));
}

ValueId Builder::tile(ValueId value, const Shape& multiples) {
  return multiples.elements() == 1 ? value : add(Tile{Axes(multiples.begin(), multiples.end())}, {value}, type(value));
}

}  // namespace nnshim::passes
