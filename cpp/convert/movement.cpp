// Converts the operations that rearrange elements.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "convert/families.h"
#include "convert/operands.h"

namespace nnshim {
namespace {

using nnapi::OperationCode;

std::vector<uint32_t> sizes_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

// Checks the position of an axis that is yet to be inserted, and gives it counted from the front.
int resolve_new_axis(Shape shape, int64_t axis) {
  shape.push_back(1);
  return shape.resolve_axis(axis);
}

// A table with a row of before and after for each axis.
std::vector<uint32_t> read_margins(OperationReader& op) {
  const nnapi::OperandType& declared = op.declared_input(op.position());
  require(!declared.shape || (declared.shape->rank() == 2 && ((*declared.shape)[1] == 2 || !declared.is_static())),
          "input ", op.position(), " is ", declared, ", but must have a row of two for each axis");
  return read_sizes(op, "a padding or crop");
}

// An index that is past the end of any axis stays past it.
std::vector<int32_t> read_indices(OperationReader& op) {
  std::vector<int32_t> indices;
  for (const int64_t index : op.integers()) indices.push_back(std::clamp<int64_t>(index, INT32_MIN, INT32_MAX));
  return indices;
}

int32_t read_mask(OperationReader& op) { return static_cast<int32_t>(op.integer()); }

// NNAPI's rules for a slice, again: validation could apply them only to constants.
void check_nnapi_slice(StridedSlice layer, const Shape& input) {
  require(std::ssize(layer.begin) == input.rank(), "begin has ", layer.begin.size(), " entries for shape ", input);
  const int32_t shrunk = std::exchange(layer.shrink_axis_mask, 0);
  const Shape counts = resolve(layer, input).count;
  for (int axis = 0; axis < input.rank(); ++axis) {
    require((shrunk >> axis & 1) == 0 || (counts[axis] == 1 && layer.stride[axis] > 0), "axis ", axis,
            " is shrunk, so it must select one element with a positive stride, not ", counts[axis], " with stride ",
            layer.stride[axis]);
  }
}

// The same elements with no mask left to interpret, as Arm NN does not know them all.
Layer plain_slice(const ResolvedSlice& slice) {
  const bool is_dense = std::all_of(slice.step.begin(), slice.step.end(), [](int64_t step) { return step == 1; });
  if (is_dense || slice.count.elements() == 0) {
    const Shape begin = slice.count.elements() == 0 ? Shape::of(std::vector(slice.count.rank(), 0)) : slice.begin;
    return Slice{sizes_of(begin), sizes_of(slice.count)};
  }
  StridedSlice layer;
  for (int axis = 0; axis < slice.count.rank(); ++axis) {
    const int64_t step = slice.step[axis];
    const int64_t end = slice.begin[axis] + (slice.count[axis] - 1) * step + (step > 0 ? 1 : -1);
    layer.begin.push_back(static_cast<int32_t>(slice.begin[axis]));
    layer.end.push_back(static_cast<int32_t>(end));
    layer.stride.push_back(static_cast<int32_t>(step));
    if (end < 0) layer.end_mask |= 1 << axis;  // -1 would count from the back
  }
  return layer;
}

// As the output stores it.
float read_pad_value(OperationReader& op, const TensorType& input) {
  const ElementType output = op.output_element();
  if (op.at_end()) return static_cast<float>(output.zero_point);
  const Tensor given = op.contents();
  require(given.type.elements() == 1, "input 2 is ", given.type, ", but the value to pad with is one element");
  const double value = read_reals(given.type, given.data.data())[0];
  return static_cast<float>(output.encode(op.declared_input(2).is_scalar() ? input.decode(value) : value));
}

// The Pad layer holds its value in a float, which would round a large integer. Integer sums wrap, so this is exact.
void finish_padding_integers(OperationReader& op, const Pad& zeros, ValueId input) {
  const ValueId value = op.reshape(op.tensor(), {});
  const ValueId offset = op.raise_rank(op.add(Cast{}, {value}), op.shape(input).rank());
  const ValueId lowered = op.add(ElementwiseBinary{BinaryOperation::kSub}, {input, offset});
  finish(op, ElementwiseBinary{BinaryOperation::kAdd}, {op.add(zeros, {lowered}), offset});
}

}  // namespace

void convert_reshape(OperationReader& op) {
  const ValueId input = op.tensor();
  const Shape wanted = Shape::of(op.integers());
  Shape shape = wanted;
  if (const int64_t* free_dim = std::find(wanted.begin(), wanted.end(), -1); free_dim != wanted.end()) {
    const int axis = static_cast<int>(free_dim - wanted.begin());
    require(std::count(wanted.begin(), wanted.end(), -1) == 1, "shape ", wanted, " has more than one -1");
    shape[axis] = 1;
    shape.check_limits();
    const int64_t elements = op.shape(input).elements();
    require(shape.elements() > 0 && elements % shape.elements() == 0, "cannot reshape ", op.shape(input), " to ",
            wanted);
    shape[axis] = elements / shape.elements();
  }
  finish_reshaped(op, input, shape);
}

void convert_squeeze(OperationReader& op) {
  const ValueId input = op.tensor();
  const Shape shape = op.shape(input);
  AxisSet listed;
  for (const int64_t axis : op.skip_if_absent() ? std::vector<int64_t>{} : op.integers()) {
    require(shape[shape.resolve_axis(axis)] == 1, "axis ", axis, " of ", shape, " is not of size 1");
    listed.set(shape.resolve_axis(axis));
  }
  Shape squeezed;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (listed.any() ? !listed[axis] : shape[axis] != 1) squeezed.push_back(shape[axis]);
  }
  finish_reshaped(op, input, squeezed.rank() == 0 && !op.is_imported() ? Shape{1} : squeezed);
}

void convert_expand_dims(OperationReader& op) {
  const ValueId input = op.tensor();
  Shape shape = op.shape(input);
  shape.insert(resolve_new_axis(shape, op.integer()), 1);
  finish_reshaped(op, input, shape);
}

void convert_transpose(OperationReader& op) {
  const ValueId input = op.tensor();
  const Shape shape = op.shape(input);
  Transpose layer;
  for (const int64_t axis : op.skip_if_absent() ? std::vector<int64_t>{} : op.integers()) {
    require(axis >= 0 || !op.is_nnapi(), "input 1: axis ", axis, " is negative");
    layer.order.push_back(shape.resolve_axis(axis));
  }
  if (layer.order.empty()) {
    layer.order.resize(shape.rank());
    std::iota(layer.order.rbegin(), layer.order.rend(), 0);
  }
  finish(op, layer, {input});
}

void convert_reverse(OperationReader& op) {
  const ValueId input = op.tensor();
  std::vector<int32_t> axes;
  for (const int64_t axis : op.integers()) axes.push_back(op.shape(input).resolve_axis(axis));
  finish(op, Reverse{}, {input, int32_constant(op, {std::ssize(axes)}, axes)});
}

void convert_tile(OperationReader& op) {
  const ValueId input = op.tensor();
  finish(op, Tile{read_sizes(op, "a multiple")}, {input});
}

void convert_concatenation(OperationReader& op) {
  std::vector<ValueId> inputs;
  while (op.position() + 1 < op.input_count()) inputs.push_back(op.tensor());
  const auto axis = static_cast<uint32_t>(op.shape(inputs[0]).resolve_axis(op.integer()));
  finish(op, Concat{axis}, std::move(inputs));
}

void convert_pack(OperationReader& op) {
  const int64_t axis = op.integer();
  std::vector<ValueId> inputs;
  while (!op.at_end()) inputs.push_back(op.tensor());
  const Stack layer = {static_cast<uint32_t>(resolve_new_axis(op.shape(inputs[0]), axis))};
  finish(op, layer, std::move(inputs));
}

void convert_split(OperationReader& op) {
  const ValueId input = op.tensor();
  Shape part = op.shape(input);
  const int axis = part.resolve_axis(op.integer());
  const uint32_t count = read_size(op, "the number of splits", 1);
  require(count == op.output_count(), "it makes ", count, " splits, but has ", op.output_count(), " outputs");
  require(part[axis] % count == 0, count, " splits do not divide axis ", axis, " of ", part);
  part[axis] /= count;

  Splitter layer;
  for (uint32_t index = 0; index < count; ++index) {
    layer.origins.emplace_back(part.rank())[axis] = index * part[axis];
    layer.sizes.push_back(sizes_of(part));
  }
  finish(op, std::move(layer), {input});
}

void convert_slice(OperationReader& op) {
  const ValueId input = op.tensor();
  const Shape shape = op.shape(input);
  Slice layer = {.begin = read_sizes(op, "a start")};
  const std::vector<int64_t> sizes = op.integers();
  require(std::ssize(layer.begin) == shape.rank() && std::ssize(sizes) == shape.rank(), "begin ", layer.begin,
          " and size ", sizes, " do not have an entry for each axis of ", shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t rest = std::max<int64_t>(shape[axis] - layer.begin[axis], 0);
    layer.size.push_back(checked_size(sizes[axis] == -1 ? rest : sizes[axis], "a size"));
  }
  finish(op, layer, {input});
}

void convert_strided_slice(OperationReader& op) {
  const ValueId input = op.tensor();
  StridedSlice layer = {read_indices(op), read_indices(op), read_indices(op),
                        read_mask(op),    read_mask(op),    read_mask(op)};
  if (!op.at_end()) {
    layer.ellipsis_mask = read_mask(op);
    layer.new_axis_mask = read_mask(op);
  }
  if (op.is_nnapi()) check_nnapi_slice(layer, op.shape(input));
  const ResolvedSlice slice = resolve(layer, op.shape(input));
  const bool is_scalar = op.is_imported() && slice.output_is_scalar;
  op.set_output(0, op.reshape(op.add(plain_slice(slice), {input}), is_scalar ? Shape{} : slice.output));
}

void convert_pad(OperationReader& op) {
  const ValueId input = op.tensor();
  Pad layer = {.pads = read_margins(op)};
  if (op.code() == OperationCode::kMirrorPad) {
    const int64_t mode = op.integer();
    require(mode == 0 || mode == 1, "input 2: the mode is ", mode, ", but must be 0 (reflect) or 1 (symmetric)");
    layer.mode = mode == 0 ? PadMode::kReflect : PadMode::kSymmetric;
  } else {
    layer.value = read_pad_value(op, op.type(input));
    if (is_integer(op.output_element().dtype) && std::abs(layer.value) >= 0x1p24F) {
      op.seek(2);
      return finish_padding_integers(op, {layer.pads}, input);
    }
  }
  finish(op, layer, {input});
}

void convert_dynamic_update_slice(OperationReader& op) {
  finish(op, UpdateSlice{}, {op.tensor(), op.tensor(), op.tensor()});
}

void convert_depth_blocks(OperationReader& op) {
  const ValueId input = op.tensor();
  const uint32_t block = read_size(op, "the block size", 1);
  const Layout layout = read_layout(op);
  const bool to_space = op.code() == OperationCode::kDepthToSpace;
  finish(op, to_space ? Layer(DepthToSpace{block, layout}) : Layer(SpaceToDepth{block, layout}), {input});
}

void convert_space_to_batch(OperationReader& op) {
  const ValueId input = op.tensor();
  finish(op, SpaceToBatchNd{read_sizes(op, "a block size"), read_margins(op), read_layout(op)}, {input});
}

void convert_batch_to_space(OperationReader& op) {
  const ValueId input = op.tensor();
  BatchToSpaceNd layer = {.block = read_sizes(op, "a block size"), .layout = read_layout(op)};
  layer.crops = op.at_end() ? std::vector<uint32_t>(2 * layer.block.size()) : read_margins(op);
  finish(op, layer, {input});
}

void convert_channel_shuffle(OperationReader& op) {
  const ValueId input = op.tensor();
  const uint32_t groups = read_size(op, "the number of groups", 1);
  finish(op, ChannelShuffle{static_cast<uint32_t>(op.shape(input).resolve_axis(op.integer())), groups}, {input});
}

}  // namespace nnshim
