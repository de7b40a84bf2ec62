#include <cfloat>
#include <cmath>
#include <map>

#include "backends/reference/arithmetic.h"
#include "backends/reference/families.h"
#include "backends/reference/mover.h"

namespace nnshim::reference {
namespace {

// The elements of a tensor that the rows of GatherNd's or ScatterNd's indices address, one after another.
class Addressed {
 public:
  Addressed(const Operands& operands, const Shape& shape)
      : shape_(shape),
        indices_(operands.integers(1)),
        depth_(static_cast<int>(operands.input(1).shape.innermost())),
        slice_size_(shape.elements(depth_, shape.rank())) {}

  int64_t offset(int64_t element) const {
    const int64_t row = element / slice_size_;
    int64_t slice = 0;
    for (int axis = 0; axis < depth_; ++axis) {
      slice = slice * shape_[axis] + checked_index(indices_[row * depth_ + axis], shape_[axis]);
    }
    return slice * slice_size_ + element % slice_size_;
  }

 private:
  Shape shape_;
  Integers indices_;
  int depth_;
  int64_t slice_size_;
};

void expect_output_shape(const Operands& operands) {
  const Shape asked = Shape::of(operands.integers(0));
  require(asked == operands.output().shape, "the input asks for shape ", asked, ", but the output has ",
          operands.output().shape);
}

void run(const Gather& layer, const Operands& operands) {
  const AxisSplit split = split_at(operands.input(0).shape, layer.axis);
  const Integers indices = operands.integers(1);
  Mover(operands).move(0, [&](const Coordinate& /*at*/, int64_t offset) {
    const int64_t slice = offset / split.inner;
    const int64_t outer = slice / std::ssize(indices);
    const int64_t index = checked_index(indices[slice % std::ssize(indices)], split.length, layer.counts_from_back);
    return Mover::Source{0, (outer * split.length + index) * split.inner + offset % split.inner};
  });
}

void run(const GatherNd& /*layer*/, const Operands& operands) {
  const Addressed addressed(operands, operands.input(0).shape);
  Mover(operands).move(0, [&](const Coordinate& /*at*/, int64_t offset) {
    return Mover::Source{0, addressed.offset(offset)};
  });
}

template <class Number>
Number combine(ScatterFunction function, Number old, Number update) {
  switch (function) {
    case ScatterFunction::kAdd: return apply(BinaryOperation::kAdd, old, update);
    case ScatterFunction::kSub: return apply(BinaryOperation::kSub, old, update);
    case ScatterFunction::kMax: return apply(BinaryOperation::kMaximum, old, update);
    case ScatterFunction::kMin: return apply(BinaryOperation::kMinimum, old, update);
    case ScatterFunction::kUpdate: break;
  }
  return update;
}

void run(const ScatterNd& layer, const Operands& operands) {
  if (!layer.has_input) expect_output_shape(operands);
  const Addressed addressed(operands, operands.output().shape);
  const auto scatter = [&](const auto& read) {
    const auto updates = read(2);
    auto values = layer.has_input ? read(0) : decltype(updates)(operands.output().elements());
    for (int64_t i = 0; i < std::ssize(updates); ++i) {
      auto& value = values[addressed.offset(i)];
      value = combine(layer.function, value, updates[i]);
    }
    operands.write(values);
  };
  if (operands.computes_integers()) {
    scatter([&](size_t input) { return operands.integers(input); });
  } else {
    scatter([&](size_t input) { return operands.reals(input); });
  }
}

void run(const Fill& layer, const Operands& operands) {
  expect_output_shape(operands);
  const double value = is_integer(operands.output().dtype) ? std::trunc(layer.value) : layer.value;
  operands.write(Reals(operands.output().elements(), value));
}

void run(const SegmentReduce& layer, const Operands& operands) {
  const Integers ids = operands.integers(1);
  const int64_t slice = operands.output().elements() / layer.segments;
  const auto reduce = [&]<class Number>(const std::vector<Number>& x, Number lowest, Number highest) {
    const auto [fold, identity] = fold_of(layer.operation);
    const Number start = identity == -HUGE_VAL  ? lowest
                         : identity == HUGE_VAL ? highest
                                                : static_cast<Number>(identity);
    std::vector<Number> result(operands.output().elements(), start);
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      if (ids[i / slice] < 0) continue;
      Number& total = result[checked_index(ids[i / slice], layer.segments) * slice + i % slice];
      total = apply(fold, total, x[i]);
    }
    operands.write(result);
  };
  if (!operands.computes_integers()) return reduce(operands.reals(0), double{-FLT_MAX}, double{FLT_MAX});
  const int64_t highest = operands.output().dtype == DType::kInt32 ? INT32_MAX : INT64_MAX;
  reduce(operands.integers(0), -highest - 1, highest);
}

void run(const NonZero& /*layer*/, const Operands& operands) {
  const Reals stored = operands.stored(0);
  Integers coordinates;
  int64_t count = 0;
  for_each_coordinate(operands.input(0).shape, [&](const Coordinate& at, int64_t offset) {
    if (stored[offset] == 0) return;
    coordinates.insert(coordinates.end(), at.begin(), at.end());
    ++count;
  });
  coordinates.resize(operands.output().elements());
  operands.write(coordinates);
  operands.write(Integers{count}, 1);
}

void run(const Unique& /*layer*/, const Operands& operands) {
  Integers firsts;
  Integers indices;
  const auto find = [&]<class Number>(const std::vector<Number>& elements) {
    std::map<Number, int64_t> seen;
    for (const Number element : elements) {
      const int64_t next = std::ssize(firsts);
      indices.push_back(std::isnan(element) ? next : seen.try_emplace(element, next).first->second);
      if (indices.back() == next) firsts.push_back(std::ssize(indices) - 1);
    }
  };
  is_integer(operands.input(0).dtype) ? find(operands.integers(0)) : find(operands.stored(0));
  Mover(operands).move(0, [&](const Coordinate& /*at*/, int64_t offset) {
    return offset < std::ssize(firsts) ? Mover::Source{0, firsts[offset]} : Mover::Source{};
  });
  operands.write(indices, 1);
  operands.write(Integers{std::ssize(firsts)}, 2);
}

void run(const Rank& /*layer*/, const Operands& operands) { operands.write(Integers{operands.input(0).shape.rank()}); }

void run(const ShapeOf& /*layer*/, const Operands& operands) {
  const Shape& shape = operands.input(0).shape;
  operands.write(Integers(shape.begin(), shape.end()));
}

}  // namespace

bool run_indexing(const Layer& layer, const Operands& operands) {
  return layer.visit(IndexingLayers{}, [&](const auto& descriptor) { run(descriptor, operands); });
}

}  // namespace nnshim::reference
