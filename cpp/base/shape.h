#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>

#include "base/limits.h"

namespace nnshim {

// The dimensions of a row-major tensor, held inline. Rank 0 is a scalar; a dimension may be 0.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<int64_t> dims) : Shape(of(dims)) {}

  static Shape of(const auto& dims) {
    Shape shape;
    for (const auto dim : dims) shape.push_back(dim);
    return shape;
  }

  int rank() const { return rank_; }
  int64_t operator[](int axis) const { return dims_[axis]; }
  int64_t& operator[](int axis) { return dims_[axis]; }
  // A scalar counts as one row of one element.
  int64_t innermost() const { return rank_ == 0 ? 1 : dims_[rank_ - 1]; }
  const int64_t* begin() const { return dims_.data(); }
  const int64_t* end() const { return dims_.data() + rank_; }

  // These throw past kMaxRank.
  void push_back(int64_t dim) { insert(rank_, dim); }
  // Adds the dimensions of `from` in [first, last).
  void append(const Shape& from, int first, int last) {
    for (int axis = first; axis < last; ++axis) push_back(from[axis]);
  }
  void insert(int axis, int64_t dim);
  void erase(int axis);

  // The product of the dimensions in [first, last). Unchecked: see check_limits().
  int64_t elements(int first, int last) const {
    int64_t count = 1;
    for (int axis = first; axis < last; ++axis) count *= dims_[axis];
    return count;
  }
  int64_t elements() const { return elements(0, rank_); }

  // Throws on a negative dimension, or if the nonzero ones multiply past kMaxElements.
  void check_limits() const;

  // Checks an axis that may count from the back, and gives it counted from the front.
  int resolve_axis(int64_t axis) const;

  // Each axis's step, in elements.
  Shape strides() const;

  bool operator==(const Shape& other) const { return std::equal(begin(), end(), other.begin(), other.end()); }

 private:
  std::array<int64_t, kMaxRank> dims_{};
  int rank_ = 0;
};

// NumPy's rule. Throws if the shapes do not fit.
Shape broadcast(const Shape& a, const Shape& b);

}  // namespace nnshim
