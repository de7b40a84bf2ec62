#include "convert/operands.h"

#include <algorithm>
#include <utility>

namespace nnshim {

uint32_t checked_size(int64_t value, std::string_view name, int64_t least) {
  require(value >= least, name, " is ", value, ", but must be at least ", least);
  if (value > kMaxElements) fail(ErrorKind::kLimit, name, " is ", value, ", past the limit of ", kMaxElements);
  return static_cast<uint32_t>(value);
}

uint32_t read_size(OperationReader& op, std::string_view name, int64_t least) {
  const size_t index = op.position();
  const int64_t value = op.integer();
  return with_context([&] { return str("input ", index); }, [&] { return checked_size(value, name, least); });
}

std::vector<uint32_t> read_sizes(OperationReader& op, std::string_view name) {
  const size_t index = op.position();
  const std::vector<int64_t> values = op.integers();
  std::vector<uint32_t> sizes;
  with_context([&] { return str("input ", index); },
               [&] {
                 for (const int64_t value : values) sizes.push_back(checked_size(value, name));
               });
  return sizes;
}

Size2d read_size_2d(OperationReader& op, std::string_view name) {
  return {read_size(op, name, 1), read_size(op, name, 1)};
}

Shape read_shape(OperationReader& op) {
  const Shape shape = Shape::of(op.integers());
  shape.check_limits();
  return shape;
}

bool read_option(OperationReader& op) { return !op.skip_if_absent() && op.flag(); }

Layout read_layout(OperationReader& op) { return read_option(op) ? Layout::kNchw : Layout::kNhwc; }

int read_last_axis(OperationReader& op, const Shape& shape) {
  return shape.resolve_axis(op.skip_if_absent() ? -1 : op.integer());
}

FusedActivation read_fused_activation(OperationReader& op) {
  switch (const int64_t code = op.integer()) {
    case 0: return std::nullopt;
    case 1: return kRelu;
    case 2: return kRelu1;
    case 3: return kRelu6;
    default:
      fail(ErrorKind::kInvalid, "input ", op.position() - 1, ": the activation is ", code,
           ", but must be 0 (none), 1 (ReLU), 2 (ReLU1) or 3 (ReLU6)");
  }
}

ValueId fuse(OperationReader& op, ValueId value, const FusedActivation& activation) {
  return activation ? op.add(*activation, {value}, op.type(value)) : value;
}

ValueId to_nhwc(OperationReader& op, ValueId image, Layout from) {
  image_dims(op.shape(image), from);
  return from == Layout::kNchw ? op.transpose(image, to_channels_last()) : image;
}

ValueId from_nhwc(OperationReader& op, ValueId image, Layout to) {
  return to == Layout::kNchw ? op.transpose(image, to_channels_first()) : image;
}

std::vector<ValueId> with_equal_ranks(OperationReader& op, std::vector<ValueId> values) {
  int rank = 0;
  for (const ValueId value : values) rank = std::max(rank, op.shape(value).rank());
  for (ValueId& value : values) value = op.raise_rank(value, rank);
  return values;
}

ValueId int32_constant(OperationReader& op, const Shape& shape, const std::vector<int32_t>& values) {
  return op.constant({TensorType{ElementType{DType::kInt32}, shape}, Bytes::copy_of(values)});
}

void finish(OperationReader& op, Layer layer, std::vector<ValueId> inputs) {
  const std::vector<ValueId> results = op.add_node(std::move(layer), std::move(inputs), op.output_elements());
  for (size_t i = 0; i < results.size(); ++i) op.set_output(i, results[i]);
}

ValueId count_up(OperationReader& op, int64_t count) {
  const Progression layer{checked_size(count, "the count")};
  return op.add(layer, {int32_constant(op, {}, {0}), int32_constant(op, {}, {1})}, {DType::kInt32});
}

void finish_dropping_axes(OperationReader& op, Layer layer, ValueId input, int axes_left) {
  const ValueId result = op.add(std::move(layer), {input});
  op.set_output(0, axes_left == 0 && op.is_imported() ? op.reshape(result, {}) : result);
}

void finish_reshaped(OperationReader& op, ValueId value, const Shape& shape) {
  shape.check_limits();
  finish(op, Reshape{{shape.begin(), shape.end()}}, {value});
}

}  // namespace nnshim
