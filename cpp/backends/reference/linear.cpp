#include <algorithm>
#include <utility>

#include "backends/reference/adjugate.h"
#include "backends/reference/families.h"
#include "backends/reference/windows.h"

namespace nnshim::reference {
namespace {

double dot(const double* a, const double* b, int64_t length) {
  double sum = 0;
  for (int64_t i = 0; i < length; ++i) sum += a[i] * b[i];
  return sum;
}

// An output with its channels last, each holding its bias.
Array biases(const Operands& operands, Layout layout) {
  Array output = to_channels_last(Array::zeros(operands.output().shape), layout);
  if (!operands.has_input(2)) return output;
  const TensorType& x = operands.input(0);
  const TensorType& weights = operands.input(1);
  Reals bias = operands.reals(2);
  if (is_integer(operands.input(2).dtype) && is_quantized(x.dtype) && is_quantized(weights.dtype)) {
    for (int64_t o = 0; o < std::ssize(bias); ++o) bias[o] *= double{x.scale} * weights.scale_of(o);
  }
  for (size_t i = 0; i < output.values.size(); ++i) output.values[i] = bias[i % bias.size()];
  return output;
}

enum class Direction { kForward, kTransposed };

// `weights` are [O, taps..., I], where I counts the input channels of one group.
void convolve(const Operands& operands, Layout layout, const Window& window, const Array& weights, int64_t groups,
              Direction direction = Direction::kForward) {
  const Array x = to_channels_last(Array::of(operands, 0), layout);
  Array output = biases(operands, layout);
  const int64_t outputs = weights.shape[0];
  const int64_t depth = weights.shape.innermost();
  const int64_t filter_size = weights.shape.elements(1, weights.shape.rank());
  const auto accumulate = [&](int64_t from, int64_t tap, int64_t to) {
    for (int64_t group = 0, o = 0, per_group = outputs / groups; group < groups; ++group) {
      const double* channels = &x.values[(from * groups + group) * depth];
      for (const int64_t end = o + per_group; o < end; ++o) {
        output.values[to * outputs + o] += dot(channels, &weights.values[o * filter_size + tap * depth], depth);
      }
    }
  };
  if (!x.values.empty()) {
    for_each_window(window, [&](const Coordinate& at, int64_t centre) {
      for_each_tap(window, at, [&](int64_t tap, int64_t pixel) {
        direction == Direction::kForward ? accumulate(pixel, tap, centre) : accumulate(centre, tap, pixel);
      });
    });
  }
  operands.write(from_channels_last(std::move(output), layout).values);
}

Window window_around(const auto& layer, const Operands& operands) {
  return window_of(layer, operands.input(0).shape, operands.input(1).shape);
}

void run(const GroupedConvolution2d& layer, const Operands& operands) {
  const Layout layout = layer.convolution.layout;
  convolve(operands, layout, window_around(layer.convolution, operands),
           to_channels_last(Array::of(operands, 1), layout), layer.groups);
}

void run(const Convolution2d& layer, const Operands& operands) { run(GroupedConvolution2d{layer, 1}, operands); }

void run(const DepthwiseConvolution2d& layer, const Operands& operands) {
  const Window window = window_around(layer, operands);
  Array weights = move_axis(Array::of(operands, 1), -1, 0);
  weights.shape.push_back(1);
  convolve(operands, layer.layout, window, weights, window.channels);
}

void run(const TransposeConvolution2d& layer, const Operands& operands) {
  convolve(operands, layer.layout, window_around(layer, operands),
           to_channels_last(Array::of(operands, 1), layer.layout), 1, Direction::kTransposed);
}

void run(const Convolution3d& layer, const Operands& operands) {
  convolve(operands, layer.layout, window_around(layer, operands), move_axis(Array::of(operands, 1), -1, 0), 1);
}

// Adds x [rows, depth] times the transpose of y [columns, depth] to `output`.
void multiply(const double* x, const double* y, double* output, int64_t rows, int64_t depth, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) *output++ += dot(x + row * depth, y + column * depth, depth);
  }
}

void run(const FullyConnected& layer, const Operands& operands) {
  const Reals x = operands.reals(0);
  Array weights = Array::of(operands, 1);
  if (!layer.transpose_weights) weights = move_axis(weights, 0, 1);
  Array output = biases(operands, Layout::kNhwc);
  multiply(x.data(), weights.values.data(), output.values.data(), output.shape[0], weights.shape[1], output.shape[1]);
  operands.write(output.values);
}

// An input with its matrices in the last two axes.
Array matrices(Array array, Layout layout, bool adjoint, bool transpose) {
  if (has_channels_last(layout)) array = move_axis(array, -1, -3);
  const int64_t n = array.shape.innermost();
  for (size_t at = 0; adjoint && at < array.values.size(); at += n * n) {
    adjugate(std::span(array.values).subspan(at, n * n), n);
  }
  return transpose ? move_axis(array, -1, -2) : array;
}

void run(const BatchMatMul& layer, const Operands& operands) {
  const MatrixProduct product = product_of(layer, operands.input(0).shape, operands.input(1).shape);
  const Array x = matrices(Array::of(operands, 0), layer.layout_x, layer.adjoint_x, layer.transpose_x);
  const Array y = matrices(Array::of(operands, 1), layer.layout_y, layer.adjoint_y, !layer.transpose_y);
  Array output = matrices(Array::zeros(operands.output().shape), layer.layout_x, false, false);
  for_each_coordinate(product.batches, [&](const Coordinate& at, int64_t batch) {
    multiply(x.values.data() + offset_of(at, product.x_batches) * product.rows * product.depth,
             y.values.data() + offset_of(at, product.y_batches) * product.columns * product.depth,
             output.values.data() + batch * product.rows * product.columns, product.rows, product.depth,
             product.columns);
  });
  operands.write(has_channels_last(layer.layout_x) ? move_axis(output, -3, -1).values : output.values);
}

}  // namespace

bool run_linear(const Layer& layer, const Operands& operands) {
  return layer.visit(LinearLayers{}, [&](const auto& descriptor) { run(descriptor, operands); });
}

}  // namespace nnshim::reference
