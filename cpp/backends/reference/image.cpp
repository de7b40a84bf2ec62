#include <algorithm>
#include <cmath>
#include <utility>

#include "backends/reference/arithmetic.h"
#include "backends/reference/families.h"
#include "backends/reference/mover.h"
#include "backends/reference/windows.h"

namespace nnshim::reference {
namespace {

void write(const Operands& operands, const Reals& values, bool are_stored) {
  const TensorType& output = operands.output();
  write_reals(values, are_stored ? TensorType{{output.dtype, 1}, output.shape} : output, operands.output_data());
}

void pool(const Operands& operands, const Window& window, PoolKind kind, PoolPadding padding, Layout layout) {
  const bool is_stored = kind == PoolKind::kAverage && padding == PoolPadding::kExcluded &&
                         blends_stored_values(operands.input(0), operands.output());
  Array input = Array::of(operands, 0);
  if (is_stored) input.values = operands.stored(0);
  const Reals x = to_channels_last(std::move(input), layout).values;
  Array output = to_channels_last(Array::zeros(operands.output().shape), layout);
  const int64_t channels = window.channels;
  for_each_window(window, [&](const Coordinate& at, int64_t centre) {
    double* result = &output.values[centre * channels];
    bool is_first = true;
    for_each_tap(window, at, [&](int64_t /*tap*/, int64_t pixel) {
      for (int64_t c = 0; c < channels; ++c) {
        const double value = x[pixel * channels + c];
        switch (kind) {
          case PoolKind::kMax: result[c] = is_first ? value : apply(BinaryOperation::kMaximum, result[c], value); break;
          case PoolKind::kAverage: result[c] += value; break;
          case PoolKind::kL2: result[c] += value * value; break;
        }
      }
      is_first = false;
    });
    if (is_first && is_stored) std::fill_n(result, channels, operands.output().zero_point);
    if (is_first || kind == PoolKind::kMax) return;
    const auto taps = [&](const WindowAxis& axis, int64_t position) {
      return static_cast<double>(averaged_taps(axis, position, padding));
    };
    const double count = taps(window.depth, at[1]) * taps(window.height, at[2]) * taps(window.width, at[3]);
    for (int64_t c = 0; c < channels; ++c) {
      result[c] = kind == PoolKind::kL2 ? std::sqrt(result[c] / count) : result[c] / count;
    }
  });
  write(operands, from_channels_last(std::move(output), layout).values, is_stored);
}

void run(const auto& layer, const Operands& operands) {
  pool(operands, window_of(layer, operands.input(0).shape), layer.kind, layer.padding, layer.layout);
}

void run(const Resize& layer, const Operands& operands) {
  const Shape& input = operands.input(0).shape;
  const Shape& shape = operands.output().shape;
  const int y = first_spatial_axis(layer.layout);
  const int x = y + 1;
  const auto source = [&](const Coordinate& at, int axis) {
    return resize_source(layer, input[axis], shape[axis], at[axis]);
  };
  const auto moved = [&](Coordinate at, int64_t row, int64_t column) {
    at[y] = row;
    at[x] = column;
    return at;
  };
  if (layer.method == ResizeMethod::kNearest) {
    Mover(operands).map([&](const Coordinate& at) { return moved(at, source(at, y).low, source(at, x).low); });
    return;
  }
  const bool is_stored = blends_stored_values(operands.input(0), operands.output());
  const Reals values = is_stored ? operands.stored(0) : operands.reals(0);
  Reals output(shape.elements());
  for_each_coordinate(shape, [&](const Coordinate& at, int64_t offset) {
    const auto blend = [](const ResizeSource& between, const auto& value) {
      return value(between.low) * (1.0 - between.fraction) + value(between.high) * between.fraction;
    };
    output[offset] = blend(source(at, y), [&](int64_t row) {
      return blend(source(at, x), [&](int64_t column) { return values[offset_of(moved(at, row, column), input)]; });
    });
  });
  write(operands, output, is_stored);
}

}  // namespace

bool run_image(const Layer& layer, const Operands& operands) {
  return layer.visit(ImageLayers{}, [&](const auto& descriptor) { run(descriptor, operands); });
}

}  // namespace nnshim::reference
