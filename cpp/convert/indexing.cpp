// Converts the operations that index one tensor by another, or make a tensor from a shape.
#include <array>
#include <cmath>
#include <tuple>
#include <type_traits>

#include "convert/families.h"
#include "convert/operands.h"

namespace nnshim {
namespace {

// The length of a range, which for floats is worked out in float, as TFLite does it.
template <class T>
uint32_t count_steps(T start, T limit, T delta) {
  require(delta != 0 && (start == limit || (start < limit) == (delta > 0)), "steps of ", delta, " do not lead from ",
          start, " to ", limit);
  using Real = std::conditional_t<std::is_integral_v<T>, long double, T>;
  const Real steps = std::ceil((static_cast<Real>(limit) - static_cast<Real>(start)) / static_cast<Real>(delta));
  if (!(static_cast<double>(steps) <= kMaxElements))
    fail(ErrorKind::kLimit, "the range is past the limit of ", kMaxElements, " elements");
  return static_cast<uint32_t>(steps);
}

// Each batch has its own indices. Pairing them with the batch's number lets GatherNd do the work.
void finish_batched_gather(OperationReader& op, ValueId input, int axis, ValueId indices, int batch_dims) {
  const Shape shape = op.shape(input);
  const TensorType index_type = op.type(indices);
  const Shape& picks = index_type.shape;
  require(batch_dims <= axis && batch_dims <= picks.rank() &&
              std::equal(shape.begin(), shape.begin() + batch_dims, picks.begin()),
          "shapes ", shape, " and ", picks, " do not share ", batch_dims, " batch dimensions before axis ", axis);
  const int64_t batches = shape.elements(0, batch_dims);
  const int64_t count = picks.elements(batch_dims, picks.rank());

  const ValueId numbers = count_up(op, batches);
  const ValueId column = op.add(Cast{}, {op.reshape(numbers, {batches, 1})}, index_type);
  const ValueId owners = op.add(Tile{{1, static_cast<uint32_t>(count)}}, {column}, index_type);
  const ValueId pairs = op.add(Stack{2}, {owners, op.reshape(indices, {batches, count})}, index_type);

  const Shape rows = {batches, shape.elements(batch_dims, axis), shape[axis], shape.elements(axis + 1, shape.rank())};
  const ValueId gathered = op.add(GatherNd{}, {op.transpose(op.reshape(input, rows), {0, 2, 1, 3}), pairs});
  Shape result;
  result.append(shape, 0, axis);
  result.append(picks, batch_dims, picks.rank());
  result.append(shape, axis + 1, shape.rank());
  finish_reshaped(op, op.transpose(gathered, {0, 2, 1, 3}), result);
}

void finish_broadcast(OperationReader& op, ValueId input, const Shape& shape) {
  require(broadcast(op.shape(input), shape) == shape, "cannot broadcast ", op.shape(input), " to ", shape);
  input = op.raise_rank(input, shape.rank());
  Tile layer;
  for (int axis = 0; axis < shape.rank(); ++axis)
    layer.multiples.push_back(op.shape(input)[axis] == 1 ? shape[axis] : 1);
  finish(op, layer, {input});
}

void finish_constant(OperationReader& op, const Shape& shape, const std::vector<double>& values) {
  op.set_output(0, op.constant(make_tensor({op.output_element(), shape}, values)));
}

}  // namespace

void convert_gather(OperationReader& op) {
  const ValueId input = op.tensor();
  const int axis = op.shape(input).resolve_axis(op.integer());
  const ValueId indices = op.tensor();
  const auto batch_dims = static_cast<int>(op.at_end() ? 0 : read_size(op, "the number of batch dimensions"));
  if (batch_dims > 0) return finish_batched_gather(op, input, axis, indices, batch_dims);
  finish(op, Gather{axis}, {input, indices});
}

void convert_gather_nd(OperationReader& op) { finish(op, GatherNd{}, {op.tensor(), op.tensor()}); }

void convert_scatter_nd(OperationReader& op) {
  const ValueId indices = op.tensor();
  const ValueId updates = op.tensor();
  const Shape shape = read_shape(op);
  const ValueId dimensions = int32_constant(op, {shape.rank()}, {shape.begin(), shape.end()});
  const ScatterFunction function = read_option(op) ? ScatterFunction::kUpdate : ScatterFunction::kAdd;
  finish(op, ScatterNd{.function = function, .has_input = false, .shape = shape}, {dimensions, indices, updates});
}

void convert_embedding_lookup(OperationReader& op) {
  const ValueId lookups = op.tensor();
  finish(op, Gather{0}, {op.tensor(), lookups});
}

void convert_broadcast_to(OperationReader& op) {
  const ValueId input = op.tensor();
  finish_broadcast(op, input, read_shape(op));
}

// The Fill layer holds a float, which would round a large integer, and needs a new plan for each new value.
void convert_fill(OperationReader& op) {
  const Shape shape = read_shape(op);
  const bool is_scalar = op.declared_input(1).is_scalar();
  ValueId value = op.reshape(op.tensor(), {});
  if (is_scalar && op.type(value).dtype != op.output_element().dtype) value = op.add(Cast{}, {value});
  finish_broadcast(op, value, shape);
}

void convert_range(OperationReader& op) {
  const uint32_t count = is_float(op.output_element().dtype)
                             ? std::apply(count_steps<float>, std::tuple{op.real(), op.real(), op.real()})
                             : std::apply(count_steps<int64_t>, std::tuple{op.integer(), op.integer(), op.integer()});
  op.seek(0);
  const ValueId start = op.constant(op.contents());
  op.seek(2);
  finish(op, Progression{count}, {start, op.constant(op.contents())});
}

void convert_segment_reduce(OperationReader& op, ReduceOperation operation) {
  const std::vector<ValueId> inputs = {op.tensor(), op.tensor()};
  finish(op, SegmentReduce{operation, read_size(op, "the number of segments")}, inputs);
}

void convert_where(OperationReader& op) {
  const std::array<ElementType, 2> types = {op.output_element(), {DType::kInt32}};
  const std::vector<ValueId> results = op.add_node(NonZero{}, {op.tensor()}, types);
  op.set_output_rows(0, results[0], results[1]);
}

void convert_unique(OperationReader& op) {
  const std::array<ElementType, 3> types = {op.output_element(0), op.output_element(1), {DType::kInt32}};
  const std::vector<ValueId> results = op.add_node(Unique{}, {op.tensor()}, types);
  op.set_output_rows(0, results[0], results[2]);
  op.set_output(1, results[1]);
}

void convert_rank(OperationReader& op) { finish_constant(op, {}, {static_cast<double>(op.shape(op.tensor()).rank())}); }

void convert_shape(OperationReader& op) {
  const Shape shape = op.shape(op.tensor());
  finish_constant(op, {shape.rank()}, {shape.begin(), shape.end()});
}

}  // namespace nnshim
