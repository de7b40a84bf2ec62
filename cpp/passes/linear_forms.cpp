// Expresses the relatives of convolution and matrix product through the plain forms.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/math.h"
#include "graph/patterns.h"
#include "passes/passes.h"

namespace nnshim::passes {
namespace {

bool is_empty(NodeView node) {
  return node.input(0).elements() == 0 || node.input(1).elements() == 0 || node.output().elements() == 0;
}

int channel_axis(Layout layout) { return layout == Layout::kNchw ? 1 : 3; }

bool has_depth_multiplier(NodeView node) {
  const auto* layer = node.layer().as<DepthwiseConvolution2d>();
  return layer != nullptr && !is_empty(node) &&
         node.input(0).shape[channel_axis(layer->layout)] != node.input(1).shape[3];
}

// Repeats each input channel, so that every output channel has one of its own.
ValueId rewrite_depthwise(Builder& builder, const DepthwiseConvolution2d& layer, NodeView node,
                          std::vector<ValueId> inputs) {
  Shape shape = node.input(0).shape;
  const int axis = channel_axis(layer.layout);
  const ValueId channels = builder.reshape(inputs[0], {shape.elements(0, axis + 1), shape.elements(axis + 1, 4)});
  const ValueId repeated = builder.tile(channels, {1, node.input(1).shape[3] / shape[axis]});
  shape[axis] = node.input(1).shape[3];
  inputs[0] = builder.reshape(repeated, shape);
  return builder.add(layer, std::move(inputs), node.output());
}

// Keras writes a depthwise convolution as one with a group for each channel.
bool has_a_group_for_each_channel(NodeView node) {
  const auto* layer = node.layer().as<GroupedConvolution2d>();
  return layer != nullptr && layer->convolution.layout == Layout::kNhwc && !is_empty(node) && node.constant(1) &&
         node.input(1).shape[3] == 1 && node.input(1).shape[0] == layer->groups && !node.input(1).is_packed();
}

ValueId rewrite_grouped(Builder& builder, const Convolution2d& layer, NodeView node, std::vector<ValueId> inputs) {
  TensorType type = node.input(1);
  const int64_t channels = type.shape[0];
  const int64_t taps = type.elements() / channels;
  type.shape = {1, type.shape[1], type.shape[2], channels};
  if (type.channels) type.channels = std::make_shared<const ChannelScales>(ChannelScales{3, type.channels->scales});
  const size_t size = size_of(type.dtype);
  const Buffer weights(type.bytes());
  for (int64_t i = 0; i < type.elements(); ++i) {
    std::memcpy(weights.data() + (i % taps * channels + i / taps) * size, node.constant(1)->data() + i * size, size);
  }
  inputs[1] = builder.constant({type, weights.bytes()});
  const DepthwiseConvolution2d depthwise{layer.pads, layer.stride, layer.dilation, layer.has_bias, layer.layout};
  return builder.add(depthwise, std::move(inputs), node.output());
}

Shape batch_of(const Shape& matrices) { return Shape::of(std::span(matrices.begin(), matrices.end() - 2)); }

bool is_indirect_product(NodeView node) {
  const auto* layer = node.layer().as<BatchMatMul>();
  if (layer == nullptr || is_empty(node) || !multiplies_last_axes(*layer)) return false;
  const int64_t products = batch_of(node.output().shape).elements();
  const int64_t right_sides = batch_of(node.input(1).shape).elements();
  return layer->transpose_x || right_sides == 1 || right_sides != products ||
         batch_of(node.input(0).shape).elements() != products;
}

ValueId broadcast_batch(Builder& builder, ValueId matrices, const Shape& output) {
  Shape shape = builder.type(matrices).shape;
  while (shape.rank() < output.rank()) shape.insert(0, 1);
  Shape multiples;
  for (int axis = 0; axis < shape.rank(); ++axis)
    multiples.push_back(axis < shape.rank() - 2 ? output[axis] / shape[axis] : 1);
  return builder.tile(builder.reshape(matrices, shape), multiples);
}

ValueId rewrite_product(Builder& builder, const BatchMatMul& layer, NodeView node, std::vector<ValueId> inputs) {
  const Shape& output = node.output().shape;
  if (layer.transpose_x) {
    Axes order(node.input(0).shape.rank());
    std::iota(order.begin(), order.end(), 0);
    std::reverse(order.end() - 2, order.end());
    inputs[0] = builder.transpose(inputs[0], order);
  }
  const Shape& right = node.input(1).shape;
  if (batch_of(right).elements() == 1) {
    inputs[1] = builder.reshape(inputs[1], {right[right.rank() - 2], right.innermost()});
    const FullyConnected dense{.transpose_weights = layer.transpose_y};
    return builder.reshape(builder.add(dense, std::move(inputs), node.output()), output);
  }
  if (has_narrow_weights(node)) inputs[1] = builder.add(Dequantize{}, {inputs[1]}, {});
  for (ValueId& input : inputs) input = broadcast_batch(builder, input, output);
  return builder.add(BatchMatMul{.transpose_y = layer.transpose_y}, std::move(inputs), node.output());
}

bool can_split_into_phases(NodeView node) {
  const auto* layer = node.layer().as<TransposeConvolution2d>();
  if (layer == nullptr || is_empty(node) || !node.constant(1) || node.input(1).is_packed()) return false;
  const ImageDims window = image_dims(node.input(1).shape, layer->layout);
  const auto& scales = node.input(1).channels;
  return layer->stride.height <= 2 * window.height && layer->stride.width <= 2 * window.width &&
         (!scales || scales->axis == 0);
}

// Of every `stride` outputs along an axis, each is an ordinary convolution with its own share of the taps: a phase.
struct Phases {
  int64_t first;
  int64_t count;
  int64_t taps;
  int64_t stride;
};

// Where the stride does not divide the window, the later phases have a tap less. Integers make that up with a zero,
// which for floats would turn an infinite input into a NaN.
std::vector<Phases> group_phases(int64_t window, int64_t stride, bool may_pad) {
  const int64_t longer = may_pad ? 0 : window % stride;
  if (longer == 0) return {{0, stride, ceil_div(window, stride), stride}};
  return {{0, longer, window / stride + 1, stride}, {longer, stride - longer, window / stride, stride}};
}

// The weights of one convolution that computes these phases as channels.
Tensor phase_weights(const Phases& down, const Phases& across, Layout layout, const TensorType& type,
                     const std::byte* weights) {
  const ImageDims from = image_dims(type.shape, layout);
  TensorType phased = type;
  phased.shape = {down.count * across.count * from.batches, down.taps, across.taps, from.channels};
  if (type.channels) {
    ChannelScales all;
    for (int64_t row = 0; row < phased.shape[0]; ++row) all.scales.push_back(type.scale_of(row % from.batches));
    phased.channels = std::make_shared<const ChannelScales>(std::move(all));
  }
  phased.validate();

  const size_t size = size_of(type.dtype);
  const Buffer buffer(phased.bytes());
  std::memset(buffer.data(), size == 1 ? type.zero_point : 0, buffer.size());
  const ImageDims in = image_dims(type.shape.strides(), layout);
  const Shape out = phased.shape.strides();
  const int64_t together = in.channels == 1 ? from.channels : 1;
  for (int64_t row = 0; row < phased.shape[0]; ++row) {
    const int64_t phase = row / from.batches;
    for (int64_t y = down.first + phase / across.count; y < from.height; y += down.stride) {
      for (int64_t x = across.first + phase % across.count; x < from.width; x += across.stride) {
        const int64_t tap = (down.taps - 1 - y / down.stride) * out[1] + (across.taps - 1 - x / across.stride) * out[2];
        const std::byte* source = weights + (row % from.batches * in.batches + y * in.height + x * in.width) * size;
        for (int64_t channel = 0; channel < from.channels; channel += together) {
          std::memcpy(buffer.data() + (row * out[0] + tap + channel) * size, source + channel * in.channels * size,
                      together * size);
        }
      }
    }
  }
  return {phased, buffer.bytes()};
}

ValueId rewrite_transposed(Builder& builder, const TransposeConvolution2d& layer, NodeView node,
                           std::vector<ValueId> inputs) {
  const bool is_nchw = layer.layout == Layout::kNchw;
  const ImageDims input = image_dims(node.input(0).shape, layer.layout);
  const ImageDims window = image_dims(node.input(1).shape, layer.layout);
  const ImageDims output = image_dims(node.output().shape, layer.layout);
  const int64_t rows = std::max(input.height, ceil_div<int64_t>(layer.pads.top + output.height, layer.stride.height));
  const int64_t columns = std::max(input.width, ceil_div<int64_t>(layer.pads.left + output.width, layer.stride.width));
  const auto narrow = [](int64_t size) { return static_cast<uint32_t>(size); };
  if (is_nchw) inputs[0] = builder.transpose(inputs[0], to_channels_last());
  // A bias's own scales mean nothing, and would not fit the longer one.
  if (layer.has_bias) inputs[2] = builder.add(Reshape{{narrow(output.channels)}}, {inputs[2]}, {node.input(2).dtype});

  // Gives [image row, image column, phase down, phase across and channel].
  const auto convolve = [&](const Phases& down, const Phases& across) {
    if (down.taps == 0 || across.taps == 0) {  // no input reaches these phases
      const TensorType pixel{node.output(), {1, 1, 1, output.channels}};
      const ValueId bias = layer.has_bias ? builder.reshape(inputs[2], pixel.shape)
                                          : builder.constant(make_tensor(pixel, std::vector(output.channels, 0.0)));
      return builder.tile(bias, {input.batches * rows, columns, down.count, across.count});
    }
    std::vector<ValueId> operands = inputs;
    operands[1] = builder.constant(phase_weights(down, across, layer.layout, node.input(1), node.constant(1)->data()));
    if (layer.has_bias) operands[2] = builder.tile(inputs[2], {down.count * across.count});
    const Pads pads{narrow(across.taps - 1), narrow(columns - input.width), narrow(down.taps - 1),
                    narrow(rows - input.height)};
    const Convolution2d plain{pads, {1, 1}, {1, 1}, layer.has_bias, Layout::kNhwc};
    return builder.reshape(builder.add(plain, std::move(operands), node.output()),
                           {input.batches * rows, columns, down.count, across.count * output.channels});
  };
  const auto join = [&](const std::vector<ValueId>& parts, uint32_t axis) {
    return parts.size() == 1 ? parts[0] : builder.add(Concat{axis}, parts, node.output());
  };
  const bool may_pad = !is_float(node.input(0).dtype);
  std::vector<ValueId> bands;
  for (const Phases& down : group_phases(window.height, layer.stride.height, may_pad)) {
    std::vector<ValueId> parts;
    for (const Phases& across : group_phases(window.width, layer.stride.width, may_pad)) {
      parts.push_back(convolve(down, across));
    }
    bands.push_back(builder.transpose(join(parts, 3), {0, 2, 1, 3}));
  }
  ValueId result = builder.reshape(
      join(bands, 1), {input.batches, rows * layer.stride.height, columns * layer.stride.width, output.channels});
  const Shape wanted = image_shape(output, Layout::kNhwc);
  if (builder.type(result).shape != wanted) {
    result = builder.add(Slice{{0, layer.pads.top, layer.pads.left, 0}, Axes(wanted.begin(), wanted.end())}, {result},
                         node.output());
  }
  return is_nchw ? builder.transpose(result, to_channels_first()) : result;
}

Graph simplify(const Graph& graph, Pass::Test applies) {
  return replace_nodes(graph, [&](Rewriter& builder, NodeView node) {
    if (!applies(node)) return kNone;
    const Layer& layer = node.layer();
    const std::vector<ValueId> inputs = builder.inputs_of(node.node());
    if (const auto* depthwise = layer.as<DepthwiseConvolution2d>())
      return rewrite_depthwise(builder, *depthwise, node, inputs);
    if (const auto* grouped = layer.as<GroupedConvolution2d>())
      return rewrite_grouped(builder, grouped->convolution, node, inputs);
    if (const auto* product = layer.as<BatchMatMul>()) return rewrite_product(builder, *product, node, inputs);
    return rewrite_transposed(builder, *layer.as<TransposeConvolution2d>(), node, inputs);
  });
}

}  // namespace

bool is_depthwise_relative(NodeView node) { return has_depth_multiplier(node) || has_a_group_for_each_channel(node); }

Graph simplify_depthwise_layers(const Graph& graph, HasKernel /*has_kernel*/) {
  return simplify(graph, is_depthwise_relative);
}

bool is_linear_relative(NodeView node) {
  return is_depthwise_relative(node) || is_indirect_product(node) || can_split_into_phases(node);
}

Graph simplify_linear_layers(const Graph& graph, HasKernel /*has_kernel*/) {
  return simplify(graph, is_linear_relative);
}

}  // namespace nnshim::passes
