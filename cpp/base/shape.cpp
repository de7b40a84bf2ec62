#include "base/shape.h"

#include "base/error.h"

namespace nnshim {

void Shape::insert(int axis, int64_t dim) {
  if (rank_ == kMaxRank) fail(ErrorKind::kLimit, "a tensor may have at most ", kMaxRank, " dimensions");
  for (int i = rank_++; i > axis; --i) dims_[i] = dims_[i - 1];
  dims_[axis] = dim;
}

void Shape::erase(int axis) {
  --rank_;
  for (int i = axis; i < rank_; ++i) dims_[i] = dims_[i + 1];
}

void Shape::check_limits() const {
  int64_t count = 1;
  for (const int64_t dim : *this) {
    require(dim >= 0, "shape ", *this, " has a negative dimension");
    if (dim > kMaxElements / count) {
      fail(ErrorKind::kLimit, "shape ", *this, " is past the limit of ", kMaxElements, " elements");
    }
    count *= std::max<int64_t>(dim, 1);
  }
}

int Shape::resolve_axis(int64_t axis) const {
  require(axis >= -rank_ && axis < rank_, "axis ", axis, " is out of range for shape ", *this);
  return static_cast<int>(axis < 0 ? axis + rank_ : axis);
}

Shape Shape::strides() const {
  Shape steps = *this;
  for (int axis = 0; axis < rank_; ++axis) steps[axis] = elements(axis + 1, rank_);
  return steps;
}

Shape broadcast(const Shape& a, const Shape& b) {
  const Shape& shorter = a.rank() < b.rank() ? a : b;
  Shape result = a.rank() < b.rank() ? b : a;
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    int64_t& dim = result[result.rank() - shorter.rank() + axis];
    require(dim == shorter[axis] || dim == 1 || shorter[axis] == 1, "shapes ", a, " and ", b, " do not broadcast");
    if (dim == 1) dim = shorter[axis];
  }
  return result;
}

}  // namespace nnshim
