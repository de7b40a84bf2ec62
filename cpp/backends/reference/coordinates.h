// Walks tensors by coordinates. A coordinate is held in a Shape, one entry for each axis.
#pragma once

#include <cstdint>

#include "backends/reference/operands.h"
#include "base/function_ref.h"
#include "graph/layers/common.h"

namespace nnshim::reference {

using Coordinate = Shape;

// In row-major order, which `offset` counts.
void for_each_coordinate(const Shape& shape, FunctionRef<void(const Coordinate& at, int64_t offset)> visit);

// Where `at` lies in a tensor of `shape`. As in broadcasting, an axis that is missing or of size 1 is ignored.
int64_t offset_of(const Coordinate& at, const Shape& shape);

// Numbers with their shape.
struct Array {
  Shape shape;
  Reals values;

  static Array of(const Operands& operands, size_t input) {
    return {operands.input(input).shape, operands.reals(input)};
  }
  static Array zeros(const Shape& shape) { return {shape, Reals(shape.elements())}; }
};

// numpy.moveaxis. The axes may count from the back.
Array move_axis(const Array& array, int from, int to);

// Turn an image or a volume in `layout` into one with its channels last, and back.
Array to_channels_last(Array array, Layout layout);
Array from_channels_last(Array array, Layout layout);

}  // namespace nnshim::reference
