#include "backends/cpu/linear/linear.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "graph/patterns.h"
#include "passes/passes.h"

namespace nnshim::cpu {
namespace {

using kernels::Slide;

// Strides, dilations and paddings past this are declined, so sums and products of them stay far from overflow.
constexpr int64_t kLongestReach = 1 << 14;

Slide slide(int64_t size, int64_t stride, int64_t dilation, int64_t padding) {
  const auto capped = [](int64_t value) { return static_cast<int>(std::min(value, kLongestReach)); };
  return {static_cast<int>(size), capped(stride), size == 1 ? 1 : capped(dilation), capped(padding)};
}

int64_t overhang(const Slide& slide, int64_t inputs, int64_t outputs) {
  const int64_t last = (outputs - 1) * slide.stride + int64_t{slide.size - 1} * slide.dilation - slide.padding;
  return std::max<int64_t>(last + 1 - inputs, 0);
}

Linear convolution(const auto& layer, NodeView node) {
  const Shape& weights = node.input(1).shape;
  return {.input = image_dims(node.input(0).shape, layer.layout),
          .output = image_dims(node.output().shape, layer.layout),
          .across = slide(weights[2], layer.stride.width, layer.dilation.width, layer.pads.left),
          .down = slide(weights[1], layer.stride.height, layer.dilation.height, layer.pads.top)};
}

std::optional<Linear> geometry(NodeView node) {
  const Layer& layer = node.layer();
  if (const auto* plain = layer.as<Convolution2d>()) return convolution(*plain, node);
  if (const auto* grouped = layer.as<GroupedConvolution2d>()) {
    Linear linear = convolution(grouped->convolution, node);
    linear.groups = static_cast<int>(grouped->groups);
    return linear;
  }
  if (const auto* depthwise = layer.as<DepthwiseConvolution2d>()) {
    Linear linear = convolution(*depthwise, node);
    linear.depthwise = true;
    return linear;
  }
  if (const auto* dense = layer.as<FullyConnected>()) {
    const Shape& output = node.output().shape;
    return Linear{.input = {1, output[0], 1, node.input(1).shape[dense->transpose_weights ? 1 : 0]},
                  .output = {1, output[0], 1, output[1]},
                  .depth_major = !dense->transpose_weights};
  }
  if (const auto* product = layer.as<BatchMatMul>()) {
    const Shape& output = node.output().shape;
    const int64_t images = output.elements(0, output.rank() - 2);
    const int64_t rows = output[output.rank() - 2];
    return Linear{.input = {images, rows, 1, node.input(0).shape.innermost()},
                  .output = {images, rows, 1, output.innermost()},
                  .depth_major = !product->transpose_y,
                  .weights_per_image = true};
  }
  return std::nullopt;
}

// Whether clamping a bias to Linear::bias_limit() could move a result by more than a quarter of a step.
bool clamping_bias_matters(const Linear& linear, std::span<const float> scales, NodeView node) {
  if (!node.has_input(2)) return false;
  const auto largest_sum = static_cast<double>(linear.largest_sum());
  const std::optional<Bytes>& biases = node.constant(2);
  for (size_t channel = 0; channel < scales.size(); ++channel) {
    const bool saturates_anyway = scales[channel] * (linear.bias_limit() - largest_sum) > UINT8_MAX;
    const bool fits = biases && std::abs(int64_t{biases->as<int32_t>()[channel]}) <= linear.bias_limit();
    if (!saturates_anyway && !fits && scales[channel] * largest_sum > 0.25) return true;
  }
  return false;
}

std::optional<std::string> why_types_are_unsupported(const Linear& linear, NodeView node) {
  const auto is_byte = [](const ElementType& type) { return is_quantized(type.dtype) && size_of(type.dtype) == 1; };
  for (const ElementType* type : {&linear.input_type, &linear.weight_type, &linear.output_type}) {
    if (linear.quantized() ? !is_byte(*type) : !is_float(type->dtype) || type->dtype != linear.input_type.dtype) {
      return str("no kernel for ", linear.input_type.dtype, " input, ", linear.weight_type.dtype, " weights and ",
                 linear.output_type.dtype, " output");
    }
  }
  if (node.has_input(2) && node.input(2).dtype != (linear.quantized() ? DType::kInt32 : linear.input_type.dtype)) {
    return str("no kernel for ", linear.input_type.dtype, " input with a bias of ", node.input(2).dtype);
  }
  if (!linear.quantized()) return std::nullopt;

  const std::optional<int> channel_axis = output_channel_axis(node);
  const auto& per_channel = linear.weight_type.channels;
  if (linear.input_type.channels || linear.output_type.channels || (per_channel && per_channel->axis != channel_axis)) {
    return "only the weights may have a scale for each channel, and only along the output channels";
  }
  // Depthwise sums are floats, which hold integers up to 2^24.
  const int64_t largest_exact = linear.depthwise ? 1 << 24 : INT32_MAX;
  if (linear.largest_sum() > largest_exact) {
    const int64_t deepest = largest_exact / (linear.largest_sum() / linear.depth());
    return str("a sum of ", linear.depth(), " products is exact only up to ", deepest);
  }
  const std::vector<float> scales = linear.scales();
  if (!std::all_of(scales.begin(), scales.end(), [](float scale) { return std::isfinite(scale); })) {
    return "the ratio of its scales does not fit a float";
  }
  if (clamping_bias_matters(linear, scales, node)) return "its bias could overflow a 32-bit sum";
  return std::nullopt;
}

}  // namespace

int64_t Linear::largest_sum() const {
  const int64_t weight = weight_type.dtype != DType::kQUInt8 && weight_type.zero_point == 0 ? 128 : 255;
  return depth() * 255 * weight;
}

Pads Linear::reach() const {
  const auto capped = [](int64_t value) { return static_cast<uint32_t>(std::min(value, kLongestReach)); };
  return {.left = capped(across.padding),
          .right = capped(overhang(across, input.width, output.width)),
          .top = capped(down.padding),
          .bottom = capped(overhang(down, input.height, output.height))};
}

std::vector<float> Linear::scales() const {
  std::vector<float> scales(quantized() ? output.channels : 0);
  const double ratio = double{input_type.scale} / output_type.scale;
  for (size_t channel = 0; channel < scales.size(); ++channel) {
    scales[channel] = breaking_ties_outward(ratio * weight_type.scale_of(static_cast<int64_t>(channel)));
  }
  return scales;
}

std::optional<Linear> as_linear(NodeView node) {
  std::optional<Linear> linear = geometry(node);
  if (linear) {
    linear->input_type = node.input(0);
    linear->weight_type = node.input(1);
    linear->output_type = node.output();
    const bool is_packed_once = !linear->weights_per_image && (!node.has_input(2) || node.constant(2));
    if (is_packed_once && passes::has_narrow_weights(node)) linear->weight_type = {};  // they are widened then
  }
  return linear;
}

std::optional<std::string> why_unsupported(const Linear& linear, NodeView node) {
  if (node.input(0).elements() == 0 || node.input(1).elements() == 0 || node.output().elements() == 0) {
    return "a tensor is empty";
  }
  if (const auto* product = node.layer().as<BatchMatMul>(); product != nullptr && !multiplies_last_axes(*product)) {
    return "no kernel for adjugates, or for matrices that are not in the last two axes";
  }
  const auto [left, right, top, bottom] = linear.reach();
  const auto& [across, down] = std::pair(linear.across, linear.down);
  const int64_t longest =
      std::max<int64_t>({left, right, top, bottom, across.stride, across.dilation, down.stride, down.dilation});
  const int64_t padded = (linear.input.width + left + right) * (linear.input.height + top + bottom);
  if (longest >= kLongestReach || padded > 16 * linear.input.width * linear.input.height + 4096) {
    return "its padding, stride or dilation dwarfs the image";
  }
  if (std::max({linear.input.width, linear.input.height, linear.depth(), linear.output.channels}) > INT32_MAX / 4) {
    return "an axis is too long for the kernels' 32-bit counters";
  }
  return why_types_are_unsupported(linear, node);
}

}  // namespace nnshim::cpu
