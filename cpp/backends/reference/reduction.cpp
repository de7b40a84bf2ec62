#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/reference/arithmetic.h"
#include "backends/reference/families.h"
#include "backends/reference/mover.h"

namespace nnshim::reference {
namespace {

// Calls `visit` with a copy of each line of elements along an axis, and puts back what it leaves there.
template <class Number>
void for_each_line(std::vector<Number>& values, const AxisSplit& split, const auto& visit) {
  std::vector<Number> line(split.length);
  for_each_coordinate({split.outer, split.inner}, [&](const Coordinate& at, int64_t /*offset*/) {
    Number* first = &values[at[0] * split.length * split.inner + at[1]];
    for (int64_t i = 0; i < split.length; ++i) line[i] = first[i * split.inner];
    visit(line);
    for (int64_t i = 0; i < split.length; ++i) first[i * split.inner] = line[i];
  });
}

void map_lines(const Operands& operands, const AxisSplit& split, FunctionRef<void(Reals& line)> visit) {
  Reals values = operands.reals(0);
  for_each_line(values, split, visit);
  operands.write(values);
}

template <class Number>
void reduce(const Reduce& layer, const Operands& operands, const std::vector<Number>& values) {
  const Shape& input = operands.input(0).shape;
  const AxisSet reduced = reduced_axes(layer, input);
  Shape kept = input;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (reduced[axis]) kept[axis] = 1;
  }
  const auto fold = fold_of(layer.operation);
  if (values.empty())
    return operands.write(Reals(kept.elements(), layer.operation == ReduceOperation::kMean ? NAN : fold.second));

  std::vector<Number> result(kept.elements());
  std::vector<bool> started(result.size());
  for_each_coordinate(input, [&](const Coordinate& at, int64_t offset) {
    const int64_t to = offset_of(at, kept);
    result[to] = started[to] ? apply(fold.first, result[to], values[offset]) : values[offset];
    started[to] = true;
  });
  if (layer.operation == ReduceOperation::kMean) {
    const int64_t count = input.elements() / kept.elements();
    for (Number& sum : result) sum /= static_cast<Number>(count);
  }
  operands.write(result);
}

void run(const Reduce& layer, const Operands& operands) {
  operands.computes_integers() ? reduce(layer, operands, operands.integers(0))
                               : reduce(layer, operands, operands.reals(0));
}

// For each line along an axis, the indices of its `count` first elements in order. Ties keep their order.
Integers rank_lines(const Operands& operands, int axis, Extreme first, int64_t count, bool reverse_ties = false) {
  Integers ranks;
  const auto rank = [&](auto values) {
    for_each_line(values, split_at(operands.input(0).shape, axis), [&](const auto& line) {
      Integers order(line.size());
      std::iota(order.begin(), order.end(), 0);
      std::partial_sort(order.begin(), order.begin() + count, order.end(), [&](int64_t i, int64_t j) {
        // A NaN comes last, which keeps this a strict order.
        if (std::isnan(line[i]) != std::isnan(line[j])) return std::isnan(line[j]);
        if (line[i] < line[j]) return first == Extreme::kMin;
        return line[i] > line[j] ? first == Extreme::kMax : reverse_ties ? i > j : i < j;
      });
      ranks.insert(ranks.end(), order.begin(), order.begin() + count);
    });
  };
  is_integer(operands.input(0).dtype) ? rank(operands.integers(0)) : rank(operands.reals(0));
  return ranks;
}

void run(const ArgMinMax& layer, const Operands& operands) {
  operands.write(rank_lines(operands, layer.axis, layer.extreme, 1));
}

void run(const TopK& layer, const Operands& operands) {
  const Integers indices = rank_lines(operands, -1, Extreme::kMax, layer.k, layer.reverse_ties);
  const int64_t length = operands.input(0).shape.innermost();
  Mover(operands).move(0, [&](const Coordinate& /*at*/, int64_t offset) {
    return Mover::Source{0, offset / layer.k * length + indices[offset]};
  });
  operands.write(indices, 1);
}

void log_softmax(Reals& line, double beta) {
  for (double& x : line) x *= beta;
  const double largest = *std::max_element(line.begin(), line.end());
  double sum = 0;
  for (const double x : line) sum += std::exp(x - largest);
  for (double& x : line) x = x - largest - std::log(sum);
}

void run(const Softmax& layer, const Operands& operands) {
  map_lines(operands, split_at(operands.input(0).shape, layer.axis), [&](Reals& line) {
    log_softmax(line, layer.beta);
    for (double& x : line) x = std::exp(x);
  });
}

void run(const LogSoftmax& layer, const Operands& operands) {
  map_lines(operands, split_at(operands.input(0).shape, layer.axis),
            [&](Reals& line) { log_softmax(line, layer.beta); });
}

void run(const L2Normalization& layer, const Operands& operands) {
  map_lines(operands, split_at_channels(operands.input(0).shape, layer.layout), [&](Reals& line) {
    const double squares = std::inner_product(line.begin(), line.end(), line.begin(), 0.0);
    for (double& x : line) x /= std::sqrt(std::max<double>(squares, layer.epsilon));
  });
}

void run(const Normalization& layer, const Operands& operands) {
  const Shape& shape = operands.input(0).shape;
  Reals values = operands.reals(0);
  Reals squares = values;
  for (double& x : squares) x *= x;
  const auto sum_along = [&, radius = int64_t{layer.size / 2}](const AxisSplit& split) {
    for_each_line(squares, split, [&](Reals& line) {
      const Reals terms = line;
      for (int64_t i = 0; i < split.length; ++i) {
        line[i] = std::accumulate(terms.begin() + std::max<int64_t>(i - radius, 0),
                                  terms.begin() + std::min(i + radius + 1, split.length), 0.0);
      }
    });
  };
  if (layer.reach == NormalizationReach::kAcrossChannels) {
    sum_along(split_at_channels(shape, layer.layout));
  } else {
    sum_along(split_at(shape, first_spatial_axis(layer.layout)));
    sum_along(split_at(shape, first_spatial_axis(layer.layout) + 1));
  }
  for (size_t i = 0; i < values.size(); ++i) values[i] /= std::pow(layer.k + layer.alpha * squares[i], layer.beta);
  operands.write(values);
}

void run(const InstanceNormalization& layer, const Operands& operands) {
  map_lines(operands, split_at_pixels(operands.input(0).shape, layer.layout), [&](Reals& line) {
    const auto count = static_cast<double>(line.size());
    const double mean = std::accumulate(line.begin(), line.end(), 0.0) / count;
    for (double& x : line) x -= mean;
    const double variance = std::inner_product(line.begin(), line.end(), line.begin(), 0.0) / count;
    for (double& x : line) x = layer.gamma * x / std::sqrt(variance + layer.epsilon) + layer.beta;
  });
}

void run(const BatchNormalization& layer, const Operands& operands) {
  const Reals mean = operands.reals(1);
  const Reals variance = operands.reals(2);
  const Reals beta = operands.reals(3);
  const Reals gamma = operands.reals(4);
  map_lines(operands, split_at_channels(operands.input(0).shape, layer.layout), [&](Reals& line) {
    for (size_t c = 0; c < line.size(); ++c) {
      line[c] = gamma[c] * (line[c] - mean[c]) / std::sqrt(variance[c] + layer.epsilon) + beta[c];
    }
  });
}

}  // namespace

bool run_reduction(const Layer& layer, const Operands& operands) {
  return layer.visit(ReductionLayers{}, [&](const auto& descriptor) { run(descriptor, operands); });
}

}  // namespace nnshim::reference
