// Converts the operations that multiply by weights.
#include <algorithm>
#include <utility>

#include "convert/families.h"
#include "convert/operands.h"
#include "convert/padding.h"

namespace nnshim {
namespace {

// Float data with quantized weights is a dynamic-range operation: the weights are dequantized, and say so.
ValueId read_weights(OperationReader& op, ValueId input) {
  ValueId weights = op.tensor();
  TensorType type = op.type(weights);
  if (!is_float(op.type(input).dtype) || !is_quantized(type.dtype)) return weights;
  if (const std::optional<Bytes> data = op.graph().value(weights).constant) {
    type.dynamic_range = true;
    weights = op.constant({type, *data});
  }
  return op.add(Dequantize{}, {weights}, op.type(input));
}

// The first three operands of each of these operations.
struct Weighted {
  explicit Weighted(OperationReader& op)
      : input(op.tensor()), weights(read_weights(op, input)), bias(op.optional_tensor()) {}

  bool has_bias() const { return bias != kNone; }

  ValueId add(OperationReader& op, Layer layer, const FusedActivation& activation) const {
    std::vector<ValueId> inputs = {input, weights};
    if (has_bias()) inputs.push_back(bias);
    return fuse(op, op.add(std::move(layer), std::move(inputs)), activation);
  }

  // NNAPI's filters are OHWI under either layout. Transposing the image spares a transposed copy of them.
  void finish_as_nhwc(OperationReader& op, Layer layer, const FusedActivation& activation, Layout layout) {
    input = to_nhwc(op, input, layout);
    op.set_output(0, from_nhwc(op, add(op, std::move(layer), activation), layout));
  }

  ValueId input;
  ValueId weights;
  ValueId bias;
};

// CONV_2D's operands. Its two relatives have a count, of groups or of channels, after the strides.
struct Convolution {
  explicit Convolution(OperationReader& op, std::string_view count_name = {}) : operands(op) {
    const Padding padding(op, count_name.empty() ? 7 : 8);
    layer.stride = read_size_2d(op, "the stride");
    if (!count_name.empty()) count = read_size(op, count_name, 1);
    activation = read_fused_activation(op);
    layout = read_layout(op);
    for (uint32_t* dilation : {&layer.dilation.width, &layer.dilation.height}) {
      if (!op.skip_if_absent()) *dilation = read_size(op, "the dilation", 1);
    }

    image = image_dims(op.shape(operands.input), layout);
    filter = image_dims(op.shape(operands.weights), Layout::kNhwc);
    const Size2d window = {static_cast<uint32_t>(filter.width), static_cast<uint32_t>(filter.height)};
    layer.pads = padding.resolve(image, window, layer.stride, layer.dilation);
    layer.has_bias = operands.has_bias();
  }

  Weighted operands;
  Convolution2d layer = {.layout = Layout::kNhwc};
  uint32_t count = 1;
  FusedActivation activation;
  Layout layout;
  ImageDims image;
  ImageDims filter;
};

// What a transposed convolution cuts from its full output along one axis. A negative `after` lengthens it.
struct Crop {
  uint32_t before = 0;
  int64_t after = 0;
};

Crop read_crop(OperationReader& op) { return {read_size(op, "the padding"), op.integer()}; }

Crop crop_to(int64_t output, PaddingScheme scheme, int64_t input, int64_t window, int64_t stride) {
  const uint32_t before = pads_of(scheme, output, window, stride).before;
  return {before, (input - 1) * stride + window - before - output};
}

// Adds zeros at the end of an image or a filter, for the rows and columns that no input reaches.
ValueId lengthen(OperationReader& op, ValueId value, const Crop& across, const Crop& down) {
  const auto more = [](const Crop& crop) { return static_cast<uint32_t>(std::max<int64_t>(-crop.after, 0)); };
  const TensorType type = op.type(value);
  return op.add(Pad{{0, 0, 0, more(down), 0, more(across), 0, 0}, static_cast<float>(type.zero_point)}, {value}, type);
}

}  // namespace

void convert_conv(OperationReader& op) {
  Convolution conv(op);
  conv.operands.finish_as_nhwc(op, conv.layer, conv.activation, conv.layout);
}

void convert_depthwise_conv(OperationReader& op) {
  Convolution conv(op, "the depth multiplier");
  require(conv.image.channels * conv.count == conv.filter.channels, "a depth multiplier of ", conv.count, " on ",
          conv.image.channels, " channels does not give the filter's ", conv.filter.channels);
  const Convolution2d& plain = conv.layer;
  const DepthwiseConvolution2d layer = {plain.pads, plain.stride, plain.dilation, plain.has_bias, plain.layout};
  conv.operands.finish_as_nhwc(op, layer, conv.activation, conv.layout);
}

void convert_grouped_conv(OperationReader& op) {
  Convolution conv(op, "the number of groups");
  conv.operands.finish_as_nhwc(op, GroupedConvolution2d{conv.layer, conv.count}, conv.activation, conv.layout);
}

void convert_transpose_conv(OperationReader& op) {
  Weighted operands(op);
  Crop across;
  Crop down;
  std::optional<Shape> output_shape;
  PaddingScheme scheme = PaddingScheme::kValid;
  if (has_explicit_padding(op, 8)) {
    across = read_crop(op);
    down = read_crop(op);
  } else {
    output_shape = read_shape(op);
    scheme = read_padding_scheme(op);
  }
  const Size2d stride = read_size_2d(op, "the stride");
  const FusedActivation activation = read_fused_activation(op);
  const Layout layout = read_layout(op);

  const ImageDims filter = image_dims(op.shape(operands.weights), Layout::kNhwc);
  if (output_shape) {
    const ImageDims input = image_dims(op.shape(operands.input), layout);
    const ImageDims output = image_dims(*output_shape, layout);
    across = crop_to(output.width, scheme, input.width, filter.width, stride.width);
    down = crop_to(output.height, scheme, input.height, filter.height, stride.height);
  }
  require(across.after > -int64_t{stride.width} && down.after > -int64_t{stride.height},
          "the output is a whole stride larger than the input and the filter make it");
  const auto cut = [](const Crop& crop) { return checked_size(std::max<int64_t>(crop.after, 0), "the padding"); };
  const Pads pads = {across.before, cut(across), down.before, cut(down)};
  const bool lengthens = across.after < 0 || down.after < 0;
  if (lengthens && is_float(op.output_element().dtype)) {
    // A tap of zero would turn an infinite input into a NaN.
    const TransposeConvolution2d unbiased{pads, stride, false, Layout::kNhwc};
    ValueId result =
        lengthen(op, op.add(unbiased, {to_nhwc(op, operands.input, layout), operands.weights}), across, down);
    if (operands.has_bias()) {
      result = op.add(ElementwiseBinary{BinaryOperation::kAdd}, with_equal_ranks(op, {result, operands.bias}));
    }
    return op.set_output(0, from_nhwc(op, fuse(op, result, activation), layout));
  }
  if (lengthens) operands.weights = lengthen(op, operands.weights, across, down);
  operands.finish_as_nhwc(op, TransposeConvolution2d{pads, stride, operands.has_bias(), Layout::kNhwc}, activation,
                          layout);
}

void convert_conv_3d(OperationReader& op) {
  const auto read_size_3d = [&](std::string_view name) {
    return Size3d{read_size(op, name, 1), read_size(op, name, 1), read_size(op, name, 1)};
  };
  const Weighted operands(op);
  const PaddingScheme scheme = read_padding_scheme(op);
  const Size3d stride = read_size_3d("the stride");
  const FusedActivation activation = read_fused_activation(op);
  const Size3d dilation = read_size_3d("the dilation");

  const VolumeDims input = volume_dims(op.shape(operands.input), Layout::kNdhwc);
  const Shape filter = op.shape(operands.weights);
  require(filter.rank() == 5, "the filter has shape ", filter, ", not [depth, height, width, inputs, outputs]");
  const AxisPads deep = pads_of(scheme, input.depth, filter[0], stride.depth, dilation.depth);
  const AxisPads down = pads_of(scheme, input.height, filter[1], stride.height, dilation.height);
  const AxisPads across = pads_of(scheme, input.width, filter[2], stride.width, dilation.width);
  const Pads pads = {across.before, across.after, down.before, down.after};
  const Convolution3d layer = {pads, deep.before, deep.after, stride, dilation, operands.has_bias()};
  op.set_output(0, operands.add(op, layer, activation));
}

void convert_fully_connected(OperationReader& op) {
  Weighted operands(op);
  const FusedActivation activation = read_fused_activation(op);

  // The layer takes any rank, but Arm NN's only 2 and 4.
  const int64_t depth = op.shape(operands.weights).innermost();
  const Shape shape = op.shape(operands.input);
  if (shape.rank() != 4 && depth > 0 && shape.elements() % depth == 0) {
    operands.input = op.reshape(operands.input, {shape.elements() / depth, depth});
  }
  const FullyConnected layer = {
      .has_bias = operands.has_bias(), .transpose_weights = true, .constant_weights = op.is_constant(operands.weights)};
  op.set_output(0, operands.add(op, layer, activation));
}

void convert_batch_matmul(OperationReader& op) {
  const ValueId left = op.tensor();
  const std::vector<ValueId> inputs = {left, read_weights(op, left)};
  for (const ValueId input : inputs)
    require(op.shape(input).rank() >= 2, "shape ", op.shape(input), " holds no matrices");
  // What NNAPI calls the adjoint is the transpose, not Arm NN's adjugate.
  const BatchMatMul layer = {.transpose_x = read_option(op), .transpose_y = read_option(op)};
  finish(op, layer, with_equal_ranks(op, inputs));
}

}  // namespace nnshim
