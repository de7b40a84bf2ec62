#include "graph/layers/reduction.h"

namespace nnshim {
namespace {

Shape at_least_1d(const Shape& shape) { return shape.rank() == 0 ? Shape{1} : shape; }

}  // namespace

AxisSet reduced_axes(const Reduce& layer, const Shape& input) {
  return layer.axes.empty() ? ~AxisSet() : axis_set(layer.axes, input);
}

AxisSplit split_at_channels(const Shape& shape, Layout layout) {
  expect_image_layout(layout);
  const int from_back = layout == Layout::kNhwc ? 1 : 3;
  return shape.rank() < from_back ? AxisSplit{.inner = shape.elements()} : split_at(shape, -from_back);
}

AxisSplit split_at_pixels(const Shape& image, Layout layout) {
  const auto [n, h, w, c] = image_dims(image, layout);
  return layout == Layout::kNhwc ? AxisSplit{n, h * w, c} : AxisSplit{n * c, h * w, 1};
}

Shapes infer(const Reduce& layer, Inputs inputs) {
  const Shape& input = inputs.sole_shape();
  const AxisSet reduced = reduced_axes(layer, input);
  Shape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!reduced[axis] || layer.keep_dims) shape.push_back(reduced[axis] ? 1 : input[axis]);
  }
  return {layer.keep_dims ? shape : at_least_1d(shape)};
}

Shapes infer(const ArgMinMax& layer, Inputs inputs) {
  Shape shape = inputs.sole_shape();
  const int axis = shape.resolve_axis(layer.axis);
  const int64_t length = shape[axis];
  shape.erase(axis);
  require(length > 0 || shape.elements() == 0, "axis ", layer.axis, " of ", inputs[0].shape, " has no extreme");
  return {at_least_1d(shape)};
}

Shapes infer(const TopK& layer, Inputs inputs) {
  Shape shape = inputs.sole_shape();
  int64_t& length = shape[shape.resolve_axis(-1)];
  require(layer.k <= length, "k is ", layer.k, ", but the last axis of ", shape, " is shorter");
  length = layer.k;
  return {shape, shape};
}

Shapes infer(const Softmax& layer, Inputs inputs) {
  inputs.sole_shape().resolve_axis(layer.axis);
  return {inputs[0].shape};
}

Shapes infer(const LogSoftmax& layer, Inputs inputs) { return infer(Softmax{layer.beta, layer.axis}, inputs); }

Shapes infer(const L2Normalization& layer, Inputs inputs) {
  split_at_channels(inputs.sole_shape(), layer.layout);
  return {inputs[0].shape};
}

Shapes infer(const Normalization& layer, Inputs inputs) {
  split_at_channels(inputs.sole_shape(), layer.layout);
  if (layer.reach == NormalizationReach::kWithinChannel) image_dims(inputs[0].shape, layer.layout);
  return {inputs[0].shape};
}

Shapes infer(const InstanceNormalization& layer, Inputs inputs) {
  image_dims(inputs.sole_shape(), layer.layout);
  return {inputs[0].shape};
}

Shapes infer(const BatchNormalization& layer, Inputs inputs) {
  inputs.expect(5);
  const int64_t channels = image_dims(inputs[0].shape, layer.layout).channels;
  constexpr std::array kNames = {"mean", "variance", "beta", "gamma"};
  for (size_t index = 1; index < inputs.size(); ++index) {
    require(inputs[index].elements() == channels, kNames[index - 1], " ", inputs[index].shape, " does not fit ",
            channels, " channels");
  }
  return {inputs[0].shape};
}

}  // namespace nnshim
