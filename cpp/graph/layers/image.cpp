#include "graph/layers/image.h"

#include <algorithm>
#include <cmath>

namespace nnshim {
namespace {

WindowAxis slide_pool(WindowAxis axis, Rounding rounding, bool is_global) {
  if (is_global) {
    require(axis.window > 0, "the window has a size of 0");
    return axis;
  }
  WindowAxis reach = axis;
  if (rounding == Rounding::kCeiling) reach.pad_after += axis.stride - 1;
  axis.output = slide(reach).output;
  // Like Caffe and PyTorch, Arm NN drops a last window that starts past the input.
  if (axis.output > 0 && axis.source(axis.output - 1, 0) >= axis.input) --axis.output;
  return axis;
}

}  // namespace

Window window_of(const Pooling2d& layer, const Shape& input) {
  const ImageDims dims = image_dims(input, layer.layout);
  const auto along = [&](const WindowAxis& axis) { return slide_pool(axis, layer.rounding, layer.stride == Size2d{}); };
  return {
      .batches = dims.batches,
      .channels = dims.channels,
      .height = along({dims.height, layer.window.height, layer.stride.height, 1, layer.pads.top, layer.pads.bottom}),
      .width = along({dims.width, layer.window.width, layer.stride.width, 1, layer.pads.left, layer.pads.right}),
  };
}

Window window_of(const Pooling3d& layer, const Shape& input) {
  const VolumeDims dims = volume_dims(input, layer.layout);
  const bool is_global = layer.stride.depth == 0 && layer.stride.height == 0 && layer.stride.width == 0;
  const auto along = [&](const WindowAxis& axis) { return slide_pool(axis, layer.rounding, is_global); };
  return {
      dims.batches,
      dims.channels,
      along({dims.depth, layer.window.depth, layer.stride.depth, 1, layer.pad_front, layer.pad_back}),
      along({dims.height, layer.window.height, layer.stride.height, 1, layer.pads.top, layer.pads.bottom}),
      along({dims.width, layer.window.width, layer.stride.width, 1, layer.pads.left, layer.pads.right}),
  };
}

int64_t averaged_taps(const WindowAxis& axis, int64_t position, PoolPadding padding) {
  if (padding == PoolPadding::kExcluded) return axis.taps(position).size();
  return std::clamp<int64_t>(axis.input + axis.pad_after - axis.source(position, 0), 0, axis.window);
}

// In float32 on purpose: Android, TensorFlow Lite and Arm NN all are, and which pixel is nearest depends on it.
ResizeSource resize_source(const Resize& layer, int64_t input, int64_t output, int64_t position) {
  const int64_t corner = layer.align_corners && output > 1 ? 1 : 0;
  const float scale = static_cast<float>(input - corner) / static_cast<float>(output - corner);
  const float offset = layer.half_pixel_centers ? 0.5F : 0.0F;
  const float scaled = (static_cast<float>(position) + offset) * scale;
  const auto inside = [&](float index) { return std::clamp<int64_t>(static_cast<int64_t>(index), 0, input - 1); };
  if (layer.method == ResizeMethod::kNearest) {
    const int64_t nearest = inside(layer.align_corners ? std::round(scaled) : std::floor(scaled));
    return {nearest, nearest, 0};
  }
  const float centre = scaled - offset;
  const int64_t low = inside(std::floor(centre));
  const int64_t high = inside(std::ceil(centre));
  return {low, high, low == high ? 0 : centre - std::floor(centre)};
}

Shapes infer(const Pooling2d& layer, Inputs inputs) {
  const Window window = window_of(layer, inputs.sole_shape());
  return {window.output_shape(window.channels, layer.layout)};
}

Shapes infer(const Pooling3d& layer, Inputs inputs) {
  const Window window = window_of(layer, inputs.sole_shape());
  return {window.output_shape(window.channels, layer.layout)};
}

Shapes infer(const Resize& layer, Inputs inputs) {
  inputs.expect(1);
  const ImageDims dims = image_dims(inputs[0].shape, layer.layout);
  require((dims.height > 0 || layer.size.height == 0) && (dims.width > 0 || layer.size.width == 0), "image ",
          inputs[0].shape, " has no pixels to resize");
  return {image_shape({dims.batches, layer.size.height, layer.size.width, dims.channels}, layer.layout)};
}

}  // namespace nnshim
