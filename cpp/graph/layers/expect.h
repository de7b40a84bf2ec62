// Checks that shape rules make of a named input.
#pragma once

#include "graph/layers/common.h"

namespace nnshim {

inline const Shape& expect_rank(std::string_view name, const TensorType& type, int rank) {
  require(type.shape.rank() == rank, "the shape of ", name, " is ", type.shape, ", expected rank ", rank);
  return type.shape;
}

inline void expect_shape(std::string_view name, const TensorType& type, const Shape& shape) {
  require(type.shape == shape, "the shape of ", name, " is ", type.shape, ", expected ", shape);
}

inline void expect_dtype(std::string_view name, const TensorType& type, DType dtype) {
  require(type.dtype == dtype && !type.channels, "the type of ", name, " is ", type, ", expected ", dtype);
}

}  // namespace nnshim
