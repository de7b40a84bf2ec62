#include "graph/layers/indexing.h"

#include <algorithm>

#include "graph/layers/expect.h"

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

Shapes infer(const SegmentReduce& layer, Inputs inputs) {
  inputs.expect(2);
  const Shape& x = inputs[0].shape;
  const Shape& ids = index_shape(inputs[1]);
  require(layer.operation != ReduceOperation::kMean, "segments have no mean");
  require(ids.rank() <= x.rank() && std::equal(ids.begin(), ids.end(), x.begin()), "the segments' numbers ", ids,
          " do not have the leading dimensions of ", x);
  Shape shape{layer.segments};
  shape.append(x, ids.rank(), x.rank());
  return {shape};
}

Shapes infer(const NonZero& /*layer*/, Inputs inputs) {
  const Shape& shape = inputs.sole_shape();
  return {Shape{shape.elements(), shape.rank()}, Shape{}};
}

Shapes infer(const Unique& /*layer*/, Inputs inputs) {
  inputs.expect(1);
  const Shape& shape = expect_rank("the input", inputs[0], 1);
  return {shape, shape, Shape{}};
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
