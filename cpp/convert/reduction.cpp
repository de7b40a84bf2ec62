// Converts the operations that reduce, rank or normalize along axes.
#include <algorithm>
#include <array>

#include "convert/families.h"
#include "convert/operands.h"

namespace nnshim {
namespace {

// Arm NN normalizes only along an image's channels, but any axis of any tensor can be seen as those.
template <class NormalizationLayer>
void finish_along_channels(OperationReader& op, NormalizationLayer layer, ValueId input, int axis) {
  const Shape shape = op.shape(input);
  const auto [outer, length, inner] = split_at(shape, axis);
  layer.layout = inner == 1 ? Layout::kNhwc : Layout::kNchw;
  const bool is_image = shape.rank() == 4 && axis == (inner == 1 ? 3 : 1);
  const ValueId image = is_image ? input : op.reshape(input, image_shape({outer, inner, 1, length}, layer.layout));
  op.set_output(0, op.reshape(op.add(layer, {image}), shape));
}

}  // namespace

void convert_reduce(OperationReader& op, ReduceOperation operation) {
  const ValueId input = op.tensor();
  const Shape shape = op.shape(input);
  AxisSet axes;
  for (const int64_t axis : op.integers()) axes.set(shape.resolve_axis(axis));
  Reduce layer = {.keep_dims = op.real() > 0, .operation = operation};

  // To the layer, no axes would mean all of them.
  if (axes.none()) return finish_reshaped(op, input, shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axes[axis]) layer.axes.push_back(axis);
  }
  finish_dropping_axes(op, layer, input, shape.rank() - (layer.keep_dims ? 0 : static_cast<int>(axes.count())));
}

// Adds to itself a copy shifted by 1, then by 2, 4 and so on.
void convert_cumsum(OperationReader& op) {
  ValueId sums = op.tensor();
  const TensorType type = op.type(sums);
  const int axis = type.shape.resolve_axis(op.integer());
  const bool is_exclusive = op.flag();
  const bool is_reversed = op.flag();
  const auto shifted = [&](ValueId value, uint32_t distance) {
    Pad pad{.pads = std::vector<uint32_t>(2 * type.shape.rank())};
    Slice slice{std::vector<uint32_t>(type.shape.rank()), {type.shape.begin(), type.shape.end()}};
    pad.pads[2 * axis + (is_reversed ? 1 : 0)] = distance;
    slice.begin[axis] = is_reversed ? distance : 0;
    return op.add(slice, {op.add(pad, {value})});
  };
  if (is_exclusive) sums = shifted(sums, 1);
  for (uint32_t distance = 1; distance < type.shape[axis]; distance *= 2) {
    sums = op.add(ElementwiseBinary{BinaryOperation::kAdd}, {sums, shifted(sums, distance)});
  }
  finish_reshaped(op, sums, type.shape);
}

void convert_arg_extreme(OperationReader& op, Extreme extreme) {
  const ValueId input = op.tensor();
  const Shape shape = op.shape(input);
  finish_dropping_axes(op, ArgMinMax{extreme, shape.resolve_axis(op.integer())}, input, shape.rank() - 1);
}

void convert_top_k(OperationReader& op) {
  const ValueId input = op.tensor();
  const int64_t least = op.is_nnapi() ? 1 : 0;
  finish(op, TopK{.k = read_size(op, "k", least), .reverse_ties = !read_option(op)}, {input});
}

void convert_softmax(OperationReader& op) {
  const ValueId input = op.tensor();
  const float beta = op.real();
  require(beta > 0, "input 1: beta is ", beta, ", but must be positive");
  const Shape shape = op.shape(input);
  const int axis = read_last_axis(op, shape) - shape.rank();
  const bool is_log = op.code() == nnapi::OperationCode::kLogSoftmax;
  finish(op, is_log ? Layer(LogSoftmax{beta, axis}) : Layer(Softmax{beta, axis}), {input});
}

void convert_l2_normalization(OperationReader& op) {
  const ValueId input = op.tensor();
  finish_along_channels(op, L2Normalization{}, input, read_last_axis(op, op.shape(input)));
}

void convert_local_response_normalization(OperationReader& op) {
  const ValueId input = op.tensor();
  const int64_t radius = read_size(op, "the radius");
  Normalization layer;
  layer.k = op.real();
  layer.alpha = op.real();
  layer.beta = op.real();
  const Shape shape = op.shape(input);
  const int axis = read_last_axis(op, shape);
  layer.size = static_cast<uint32_t>(2 * std::min(radius, shape[axis]) + 1);
  finish_along_channels(op, layer, input, axis);
}

void convert_instance_normalization(OperationReader& op) {
  const ValueId input = op.tensor();
  finish(op,
         InstanceNormalization{.gamma = op.real(), .beta = op.real(), .epsilon = op.real(), .layout = read_layout(op)},
         {input});
}

}  // namespace nnshim
