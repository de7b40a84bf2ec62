#include "graph/layers/linear.h"

#include <utility>

namespace nnshim {
namespace {

void expect_weights(Inputs inputs, bool has_bias, int rank) {
  inputs.expect(has_bias ? 3 : 2);
  require(inputs[1].shape.rank() == rank, "weights ", inputs[1].shape, " do not have rank ", rank);
}

// Checks the scales and the bias against the weights' axis of output channels, and returns that axis's size.
int64_t output_channels(const auto& layer, Inputs inputs) {
  const TensorType& weights = inputs[1];
  const int axis = output_axis(layer, weights.shape);
  const int64_t channels = weights.shape[axis];
  require(!inputs[0].channels, "the input may not have a scale for each channel");
  if (weights.channels) {
    require(weights.channels->axis == axis, "the weights' scales run along axis ", weights.channels->axis,
            ", but the output channels along axis ", axis);
  }
  if (inputs.has(2)) {
    require(inputs[2].elements() == channels, "bias ", inputs[2].shape, " does not fit ", channels, " output channels");
  }
  return channels;
}

void expect_channels(Inputs inputs, int64_t of_input, int64_t of_weights) {
  require(of_input == of_weights, "weights ", inputs[1].shape, " take ", of_weights, " channels, but input ",
          inputs[0].shape, " has ", of_input);
}

Window image_window(const auto& layer, const Shape& input, const ImageDims& filter) {
  const ImageDims image = image_dims(input, layer.layout);
  const Pads& pads = layer.pads;
  return {
      .batches = image.batches,
      .channels = image.channels,
      .height = slide({image.height, filter.height, layer.stride.height, layer.dilation.height, pads.top, pads.bottom}),
      .width = slide({image.width, filter.width, layer.stride.width, layer.dilation.width, pads.left, pads.right}),
  };
}

// The forward axis whose output has `positions`.
WindowAxis unslide(int64_t positions, int64_t window, int64_t stride, int64_t pad_before, int64_t pad_after) {
  require(window > 0, "the window has a size of 0");
  require(stride > 0, "a stride is 0");
  const int64_t full = positions == 0 ? pad_before + pad_after : checked_product(positions - 1, stride) + window;
  require(pad_before + pad_after <= full, "pads of ", pad_before, " and ", pad_after, " are more than the output's ",
          full);
  return {full - pad_before - pad_after, window, stride, 1, pad_before, pad_after, positions};
}

// The shape as [batch axes..., rows, columns], once transposed.
Shape as_matrices(Shape shape, Layout layout, bool transpose, bool adjoint) {
  require(shape.rank() >= (has_channels_last(layout) ? 3 : 2), "shape ", shape, " holds no ", layout, " matrices");
  const int rows = shape.rank() - 2;
  if (has_channels_last(layout)) {
    const int64_t channels = shape.innermost();
    shape.erase(rows + 1);
    shape.insert(rows - 1, channels);
  }
  require(!(transpose && adjoint), "an input may be transposed or adjoint, but not both");
  require(!adjoint || shape[rows] == shape[rows + 1], "only a square matrix has an adjoint, not ", shape);
  if (transpose) std::swap(shape[rows], shape[rows + 1]);
  return shape;
}

Shape batch_axes(Shape matrices) {
  matrices.erase(matrices.rank() - 1);
  matrices.erase(matrices.rank() - 1);
  return matrices;
}

}  // namespace

Window window_of(const Convolution2d& layer, const Shape& input, const Shape& weights) {
  return image_window(layer, input, image_dims(weights, layer.layout));
}

Window window_of(const DepthwiseConvolution2d& layer, const Shape& input, const Shape& weights) {
  return image_window(layer, input, image_dims(weights, Layout::kNhwc));
}

Window window_of(const Convolution3d& layer, const Shape& input, const Shape& weights) {
  const VolumeDims dims = volume_dims(input, layer.layout);
  const Pads& pads = layer.pads;
  return {
      dims.batches,
      dims.channels,
      slide({dims.depth, weights[0], layer.stride.depth, layer.dilation.depth, layer.pad_front, layer.pad_back}),
      slide({dims.height, weights[1], layer.stride.height, layer.dilation.height, pads.top, pads.bottom}),
      slide({dims.width, weights[2], layer.stride.width, layer.dilation.width, pads.left, pads.right}),
  };
}

Window window_of(const TransposeConvolution2d& layer, const Shape& input, const Shape& weights) {
  const ImageDims image = image_dims(input, layer.layout);
  const ImageDims filter = image_dims(weights, layer.layout);
  return {
      .batches = image.batches,
      .channels = filter.batches,
      .height = unslide(image.height, filter.height, layer.stride.height, layer.pads.top, layer.pads.bottom),
      .width = unslide(image.width, filter.width, layer.stride.width, layer.pads.left, layer.pads.right),
  };
}

MatrixProduct product_of(const BatchMatMul& layer, const Shape& x, const Shape& y) {
  require(has_channels_last(layer.layout_x) == has_channels_last(layer.layout_y), "layouts ", layer.layout_x, " and ",
          layer.layout_y, " multiply different axes");
  const Shape left = as_matrices(x, layer.layout_x, layer.transpose_x, layer.adjoint_x);
  const Shape right = as_matrices(y, layer.layout_y, layer.transpose_y, layer.adjoint_y);
  require(left.innermost() == right[right.rank() - 2], "matrices ", left, " and ", right, " cannot be multiplied");
  return {.x_batches = batch_axes(left),
          .y_batches = batch_axes(right),
          .batches = broadcast(batch_axes(left), batch_axes(right)),
          .rows = left[left.rank() - 2],
          .depth = left.innermost(),
          .columns = right.innermost()};
}

Shapes infer(const Convolution2d& layer, Inputs inputs) { return infer(GroupedConvolution2d{layer, 1}, inputs); }

Shapes infer(const GroupedConvolution2d& layer, Inputs inputs) {
  const Convolution2d& convolution = layer.convolution;
  expect_weights(inputs, convolution.has_bias, 4);
  const Window window = window_of(convolution, inputs[0].shape, inputs[1].shape);
  const int64_t outputs = output_channels(layer, inputs);
  require(layer.groups > 0 && outputs % layer.groups == 0, layer.groups, " groups do not divide ", outputs,
          " output channels");
  expect_channels(inputs, window.channels, image_dims(inputs[1].shape, convolution.layout).channels * layer.groups);
  return {window.output_shape(outputs, convolution.layout)};
}

Shapes infer(const DepthwiseConvolution2d& layer, Inputs inputs) {
  expect_weights(inputs, layer.has_bias, 4);
  const Window window = window_of(layer, inputs[0].shape, inputs[1].shape);
  const int64_t outputs = output_channels(layer, inputs);
  require(inputs[1].shape[0] == 1, "depthwise weights ", inputs[1].shape, " do not start with a dimension of 1");
  require(outputs == 0 || (window.channels > 0 && outputs % window.channels == 0), "the weights' ", outputs,
          " channels are not a multiple of the input's ", window.channels);
  return {window.output_shape(outputs, layer.layout)};
}

Shapes infer(const TransposeConvolution2d& layer, Inputs inputs) {
  expect_weights(inputs, layer.has_bias, 4);
  const Window window = window_of(layer, inputs[0].shape, inputs[1].shape);
  expect_channels(inputs, image_dims(inputs[0].shape, layer.layout).channels,
                  image_dims(inputs[1].shape, layer.layout).channels);
  const ImageDims output = {window.batches, window.height.input, window.width.input, output_channels(layer, inputs)};
  return {image_shape(output, layer.layout)};
}

Shapes infer(const Convolution3d& layer, Inputs inputs) {
  expect_weights(inputs, layer.has_bias, 5);
  const Window window = window_of(layer, inputs[0].shape, inputs[1].shape);
  expect_channels(inputs, window.channels, inputs[1].shape[3]);
  return {window.output_shape(output_channels(layer, inputs), layer.layout)};
}

Shapes infer(const FullyConnected& layer, Inputs inputs) {
  expect_weights(inputs, layer.has_bias, 2);
  const Shape& input = inputs[0].shape;
  const int64_t outputs = output_channels(layer, inputs);
  const int64_t depth = inputs[1].shape[layer.transpose_weights ? 1 : 0];
  require(depth == 0 ? input.innermost() == 0 : input.elements() % depth == 0, "input ", input,
          " does not divide into rows of ", depth, ", as weights ", inputs[1].shape, " need");
  const int64_t rows = depth == 0 ? input.elements(0, input.rank() - 1) : input.elements() / depth;
  return {Shape{rows, outputs}};
}

bool multiplies_last_axes(const BatchMatMul& layer) {
  return !layer.adjoint_x && !layer.adjoint_y && !has_channels_last(layer.layout_x) &&
         !has_channels_last(layer.layout_y);
}

Shapes infer(const BatchMatMul& layer, Inputs inputs) {
  inputs.expect(2);
  const MatrixProduct product = product_of(layer, inputs[0].shape, inputs[1].shape);
  Shape shape = product.batches;
  const int rows = shape.rank() - (has_channels_last(layer.layout_x) ? 1 : 0);
  shape.insert(rows, product.rows);
  shape.insert(rows + 1, product.columns);
  return {shape};
}

}  // namespace nnshim
