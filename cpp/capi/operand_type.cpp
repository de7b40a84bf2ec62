#include "capi/operand_type.h"

#include "capi/guard.h"

namespace nnshim::capi {

std::optional<Shape> read_shape(std::span<const uint32_t> dimensions) {
  if (dimensions.empty()) return std::nullopt;
  Shape shape;
  for (const uint32_t dim : dimensions) shape.push_back(dim == 0 ? nnapi::kUnknownDim : dim);
  return shape;
}

nnapi::OperandType read_type(const ANeuralNetworksOperandType& type) {
  require(type.type < nnapi::kBeyondNnapi || type.type >= nnapi::kFirstOem, "NNAPI has no operand type ", type.type);
  require_null_or_sized(type.dimensions, type.dimensionCount, "the array of dimensions");
  nnapi::OperandType read{.code = static_cast<nnapi::OperandCode>(type.type),
                          .shape = read_shape({type.dimensions, type.dimensionCount}),
                          .scale = type.scale,
                          .zero_point = type.zeroPoint};
  if (read.is_scalar()) {
    require(!read.shape, read.code, " is a scalar, yet its rank is ", type.dimensionCount);
    read.shape = Shape{};
  }
  return read;
}

std::optional<Shape> merge(const std::optional<Shape>& a, const std::optional<Shape>& b) {
  if (!a || !b) return a ? a : b;
  require(a->rank() == b->rank(), "rank ", b->rank(), " contradicts rank ", a->rank());
  Shape merged = *a;
  for (int axis = 0; axis < merged.rank(); ++axis) {
    const int64_t dim = (*b)[axis];
    if (merged[axis] == nnapi::kUnknownDim) merged[axis] = dim;
    require(dim == nnapi::kUnknownDim || dim == merged[axis], "dimension ", axis, " cannot be both ", merged[axis],
            " and ", dim);
  }
  return merged;
}

bool same_elements(const nnapi::OperandType& a, const nnapi::OperandType& b) {
  // The C API's type has no room for channel scales, so a type read from it goes with any.
  const bool same_channels = !a.channels || !b.channels || *a.channels == *b.channels;
  return a.code == b.code && a.scale == b.scale && a.zero_point == b.zero_point && same_channels;
}

size_t byte_size(const nnapi::OperandType& type) {
  type.validate();
  return TensorType{type.element(), type.shape.value()}.bytes();
}

}  // namespace nnshim::capi
