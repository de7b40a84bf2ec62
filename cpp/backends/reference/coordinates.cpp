#include "backends/reference/coordinates.h"

#include "graph/layers/geometry.h"

namespace nnshim::reference {

void for_each_coordinate(const Shape& shape, FunctionRef<void(const Coordinate& at, int64_t offset)> visit) {
  Coordinate at;
  for (int axis = 0; axis < shape.rank(); ++axis) at.push_back(0);
  for (int64_t offset = 0, count = shape.elements(); offset < count; ++offset) {
    visit(at, offset);
    for (int axis = shape.rank() - 1; axis >= 0 && ++at[axis] == shape[axis]; --axis) at[axis] = 0;
  }
}

int64_t offset_of(const Coordinate& at, const Shape& shape) {
  const int64_t* index = at.end() - shape.rank();
  int64_t offset = 0;
  for (const int64_t dim : shape) {
    if (dim != 1) offset = offset * dim + *index;
    ++index;
  }
  return offset;
}

Array move_axis(const Array& array, int from, int to) {
  const auto moved = [source = array.shape.resolve_axis(from), target = array.shape.resolve_axis(to)](Shape dims) {
    const int64_t dim = dims[source];
    dims.erase(source);
    dims.insert(target, dim);
    return dims;
  };
  Array result = Array::zeros(moved(array.shape));
  for_each_coordinate(array.shape, [&](const Coordinate& at, int64_t offset) {
    result.values[offset_of(moved(at), result.shape)] = array.values[offset];
  });
  return result;
}

Array to_channels_last(Array array, Layout layout) {
  return has_channels_last(layout) ? std::move(array) : move_axis(array, 1, -1);
}

Array from_channels_last(Array array, Layout layout) {
  return has_channels_last(layout) ? std::move(array) : move_axis(array, -1, 1);
}

}  // namespace nnshim::reference
