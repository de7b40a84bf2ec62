#include "graph/builder.h"

#include <algorithm>

#include "graph/patterns.h"

namespace nnshim {

ValueId Builder::filled(const TensorType& type, double number) {
  return constant(make_tensor(type, std::vector<double>(type.elements(), number)));
}

std::vector<ValueId> Builder::add_node(Layer layer, std::vector<ValueId> inputs, std::span<const ElementType> outputs) {
  const NodeId node = graph_.add_node(std::move(layer), std::move(inputs), outputs, origin_);
  return graph_.nodes()[node].outputs;
}

ValueId Builder::add(Layer layer, std::vector<ValueId> inputs, const ElementType& output) {
  return add_node(std::move(layer), std::move(inputs), {&output, 1})[0];
}

ValueId Builder::reshape(ValueId value, const Shape& shape) {
  if (shape == this->shape(value)) return value;
  shape.check_limits();
  const Value from = graph_.value(value);
  if (std::optional<Tensor> same = from.constant ? reshaped({from.type, *from.constant}, shape) : std::nullopt) {
    return graph_.add_constant(std::move(*same), from.name);
  }
  return add(Reshape{axes_of(shape)}, {value}, type(value));
}

ValueId Builder::transpose(ValueId value, const Axes& order) {
  const Shape from = shape(value);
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
  return multiples.elements() == 1 ? value : add(Tile{axes_of(multiples)}, {value}, type(value));
}

ValueId Builder::raise_rank(ValueId value, int rank) {
  Shape raised = shape(value);
  while (raised.rank() < rank) raised.insert(0, 1);
  return reshape(value, raised);
}

}  // namespace nnshim
