#include <algorithm>

#include "backends/reference/families.h"
#include "backends/reference/mover.h"

namespace nnshim::reference {
namespace {

void run(const Reshape& /*layer*/, const Operands& operands) {
  Mover(operands).move(0, [](const Coordinate& /*at*/, int64_t offset) { return Mover::Source{0, offset}; });
}

void run(const Transpose& layer, const Operands& operands) {
  Mover(operands).map([&](const Coordinate& at) {
    Coordinate from = at;
    for (int axis = 0; axis < at.rank(); ++axis) from[static_cast<int>(layer.order[axis])] = at[axis];
    return from;
  });
}

void run(const Permute& layer, const Operands& operands) { run(as_transpose(layer), operands); }

void run(const Concat& layer, const Operands& operands) {
  const auto axis = static_cast<int>(layer.axis);
  Integers starts = {0};
  for (size_t i = 0; i < operands.input_count(); ++i) starts.push_back(starts.back() + operands.input(i).shape[axis]);
  Mover(operands, 0, operands.input_count()).move(0, [&](Coordinate at, int64_t /*offset*/) {
    const size_t input = std::upper_bound(starts.begin(), starts.end(), at[axis]) - starts.begin() - 1;
    at[axis] -= starts[input];
    return Mover::Source{input, offset_of(at, operands.input(input).shape)};
  });
}

void run(const Stack& layer, const Operands& operands) {
  const auto axis = static_cast<int>(layer.axis);
  Mover(operands, 0, operands.input_count()).move(0, [&](Coordinate at, int64_t /*offset*/) {
    const size_t input = at[axis];
    at.erase(axis);
    return Mover::Source{input, offset_of(at, operands.input(input).shape)};
  });
}

Coordinate shifted(Coordinate at, const std::vector<uint32_t>& origin) {
  for (int axis = 0; axis < at.rank(); ++axis) at[axis] += origin[axis];
  return at;
}

void run(const Splitter& layer, const Operands& operands) {
  const Mover mover(operands, 0, 1, operands.output_count());
  for (size_t view = 0; view < layer.origins.size(); ++view) {
    mover.map([&](const Coordinate& at) { return shifted(at, layer.origins[view]); }, view);
  }
}

void run(const Slice& layer, const Operands& operands) {
  Mover(operands).map([&](const Coordinate& at) { return shifted(at, layer.begin); });
}

void run(const StridedSlice& layer, const Operands& operands) {
  const Shape& input = operands.input(0).shape;
  const ResolvedSlice slice = resolve(layer, input);
  Mover(operands).move(0, [&](const Coordinate& /*at*/, int64_t offset) {
    Coordinate from = slice.begin;
    for (int axis = input.rank() - 1; axis >= 0; --axis) {
      from[axis] += offset % slice.count[axis] * slice.step[axis];
      offset /= slice.count[axis];
    }
    return Mover::Source{0, offset_of(from, input)};
  });
}

// For layers that treat each axis on its own: `source` gives the input's index from the axis and the output's.
void map_axes(const Mover& mover, FunctionRef<int64_t(int axis, int64_t index)> source) {
  mover.map([&](Coordinate at) {
    for (int axis = 0; axis < at.rank(); ++axis) at[axis] = source(axis, at[axis]);
    return at;
  });
}

void run(const Pad& layer, const Operands& operands) {
  Mover mover(operands);
  mover.fill_with(layer.value);
  map_axes(mover, [&](int axis, int64_t index) {
    return pad_source(layer.mode, index - layer.pads[2 * axis], operands.input(0).shape[axis]);
  });
}

void run(const Tile& /*layer*/, const Operands& operands) {
  map_axes(Mover(operands), [&](int axis, int64_t index) { return index % operands.input(0).shape[axis]; });
}

void run(const Reverse& /*layer*/, const Operands& operands) {
  const Shape& shape = operands.input(0).shape;
  const AxisSet reversed = axis_set(operands.integers(1), shape);
  map_axes(Mover(operands), [&](int axis, int64_t index) { return reversed[axis] ? shape[axis] - 1 - index : index; });
}

void run(const ChannelShuffle& layer, const Operands& operands) {
  const int64_t group_size = split_at(operands.input(0).shape, layer.axis).length / layer.groups;
  map_axes(Mover(operands), [&](int axis, int64_t index) {
    return axis == static_cast<int>(layer.axis) ? index % layer.groups * group_size + index / layer.groups : index;
  });
}

void run(const SpaceToDepth& layer, const Operands& operands) {
  const int64_t block = layer.block_size;
  const int64_t channels = image_dims(operands.input(0).shape, layer.layout).channels;
  Mover(operands).map([&](const Coordinate& at) {
    const auto [n, y, x, c] = image_dims(at, layer.layout);
    const int64_t pixel = c / channels;
    return image_shape({n, y * block + pixel / block, x * block + pixel % block, c % channels}, layer.layout);
  });
}

void run(const DepthToSpace& layer, const Operands& operands) {
  const int64_t block = layer.block_size;
  const int64_t channels = image_dims(operands.output().shape, layer.layout).channels;
  Mover(operands).map([&](const Coordinate& at) {
    const auto [n, y, x, c] = image_dims(at, layer.layout);
    const int64_t pixel = y % block * block + x % block;
    return image_shape({n, y / block, x / block, pixel * channels + c}, layer.layout);
  });
}

void run(const SpaceToBatchNd& layer, const Operands& operands) {
  const Shape& input = operands.input(0).shape;
  Mover(operands).map([&](Coordinate at) {
    int64_t pixel = at[0] / input[0];
    at[0] %= input[0];
    for (int i = static_cast<int>(layer.block.size()) - 1; i >= 0; --i) {
      const int axis = first_spatial_axis(layer.layout) + i;
      const int64_t padded = at[axis] * layer.block[i] + pixel % layer.block[i];
      at[axis] = pad_source(PadMode::kConstant, padded - layer.pads[2 * i], input[axis]);
      pixel /= layer.block[i];
    }
    return at;
  });
}

void run(const BatchToSpaceNd& layer, const Operands& operands) {
  Mover(operands).map([&](Coordinate at) {
    int64_t pixel = 0;
    for (int i = 0; i < std::ssize(layer.block); ++i) {
      const int axis = first_spatial_axis(layer.layout) + i;
      const int64_t uncropped = at[axis] + layer.crops[2 * i];
      pixel = pixel * layer.block[i] + uncropped % layer.block[i];
      at[axis] = uncropped / layer.block[i];
    }
    at[0] += pixel * operands.output().shape[0];
    return at;
  });
}

}  // namespace

bool run_movement(const Layer& layer, const Operands& operands) {
  return layer.visit(MovementLayers{}, [&](const auto& descriptor) { run(descriptor, operands); });
}

}  // namespace nnshim::reference
