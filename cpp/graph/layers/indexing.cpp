#include "graph/layers/indexing.h"

namespace nnshim {
namespace {

const Shape& index_shape(const TensorType& indices) {
  require(is_integer(indices.dtype), "the indices are ", indices, ", not integers");
  return indices.shape;
}

// The shape of the slices of `x` that `indices` addresses.
Shape addressed_shape(const Shape& x, const Shape& indices) {
  require(indices.rank() > 0 && indices.innermost() <= x.rank(), "indices ", indices, " cannot address shape ", x);
  Shape shape;
  shape.append(indices, 0, indices.rank() - 1);
  shape.append(x, static_cast<int>(indices.innermost()), x.rank());
  return shape;
}

void expect_dimensions_of(const TensorType& dimensions, const Shape& shape) {
  shape.check_limits();
  require(is_integer(dimensions.dtype) && dimensions.elements() == shape.rank(), dimensions,
          " cannot hold the dimensions of ", shape);
}

}  // namespace

Shapes infer(const Gather& layer, Inputs inputs) {
  inputs.expect(2);
  const Shape& x = inputs[0].shape;
  const Shape& indices = index_shape(inputs[1]);
  const int axis = x.resolve_axis(layer.axis);
  Shape shape;
  shape.append(x, 0, axis);
  shape.append(indices, 0, indices.rank());
  shape.append(x, axis + 1, x.rank());
  return {shape};
}

Shapes infer(const GatherNd& /*layer*/, Inputs inputs) {
  inputs.expect(2);
  return {addressed_shape(inputs[0].shape, index_shape(inputs[1]))};
}

Shapes infer(const ScatterNd& layer, Inputs inputs) {
  inputs.expect(3);
  if (!layer.has_input) expect_dimensions_of(inputs[0], layer.shape);
  const Shape& shape = layer.has_input ? inputs[0].shape : layer.shape;
  const Shape& indices = index_shape(inputs[1]);
  if (!layer.has_axis) {
    const Shape updates = addressed_shape(shape, indices);
    updates.check_limits();
    require(inputs[2].shape == updates || (updates.rank() == 0 && inputs[2].elements() == 1), "updates ",
            inputs[2].shape, " do not have the shape ", updates, " that indices ", indices, " address");
  }
  return {shape};
}

Shapes infer(const Fill& layer, Inputs inputs) {
  inputs.expect(1);
  expect_dimensions_of(inputs[0], layer.shape);
  return {layer.shape};
}

Shapes infer(const Rank& /*layer*/, Inputs inputs) {
  inputs.expect(1);
  return {Shape{}};
}

Shapes infer(const ShapeOf& /*layer*/, Inputs inputs) {
  inputs.expect(1);
  return {Shape{inputs[0].shape.rank()}};
}

}  // namespace nnshim
