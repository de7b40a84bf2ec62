#include "graph/layers/movement.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/math.h"

namespace nnshim {
namespace {

void expect_entries(const char* field, const std::vector<uint32_t>& values, int count, const Shape& shape) {
  require(std::ssize(values) == count, field, " has ", values.size(), " entries, but shape ", shape, " needs ", count);
}

void expect_permutation(const std::vector<uint32_t>& order, const Shape& shape) {
  expect_entries("the permutation", order, shape.rank(), shape);
  require(axis_set(order, shape).count() == order.size(), "permutation ", order, " names an axis twice");
}

Shape box_within(const Shape& shape, const std::vector<uint32_t>& begin, const std::vector<uint32_t>& size) {
  expect_entries("the start", begin, shape.rank(), shape);
  expect_entries("the size", size, shape.rank(), shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    require(int64_t{begin[axis]} + size[axis] <= shape[axis], "a box of ", size, " at ", begin, " does not fit in ",
            shape);
  }
  return Shape::of(size);
}

// The bits of a StridedSlice's mask that have an entry.
uint32_t used_bits(int32_t mask, size_t entries) { return static_cast<uint32_t>(mask) & ((1U << entries) - 1); }

void append_axis(ResolvedSlice& slice, int64_t begin, int64_t step, int64_t count) {
  slice.begin.push_back(begin);
  slice.step.push_back(step);
  slice.count.push_back(count);
}

void append_whole_axes(ResolvedSlice& slice, const Shape& input, int up_to) {
  for (int axis = slice.count.rank(); axis < up_to; ++axis) {
    append_axis(slice, 0, 1, input[axis]);
    slice.output.push_back(input[axis]);
  }
}

void append_entry(ResolvedSlice& slice, const StridedSlice& layer, size_t entry, int64_t length) {
  const auto is_set = [&](int32_t mask) { return (mask >> entry & 1) != 0; };
  const auto from_front = [&](int64_t index) { return index < 0 ? index + length : index; };
  const int64_t step = layer.stride[entry];
  require(step != 0, "stride ", layer.stride, " has a 0");
  const int64_t first = step > 0 ? 0 : length - 1;
  const int64_t past_last = step > 0 ? length : -1;
  int64_t begin = is_set(layer.begin_mask) ? first : from_front(layer.begin[entry]);
  if (is_set(layer.shrink_axis_mask)) {
    require(begin >= 0 && begin < length, "index ", layer.begin[entry], " is out of range for an axis of ", length);
    append_axis(slice, begin, 1, 1);
    return;
  }
  const auto [lowest, highest] = std::minmax(first, past_last);
  begin = std::clamp(begin, lowest, highest);
  const int64_t end = is_set(layer.end_mask) ? past_last : std::clamp(from_front(layer.end[entry]), lowest, highest);
  const int64_t count = ceil_div(std::max<int64_t>(step > 0 ? end - begin : begin - end, 0), std::abs(step));
  append_axis(slice, begin, count > 1 ? step : 1, count);
  slice.output.push_back(count);
}

// Checks the parameters that SpaceToBatchNd and BatchToSpaceNd share, and returns the number of pixels in a block.
int64_t block_pixels(const Shape& shape, const std::vector<uint32_t>& block, const std::vector<uint32_t>& margins,
                     Layout layout) {
  expect_image_layout(layout);
  require(shape.rank() == 3 || shape.rank() == 4, "shape ", shape, " does not have rank 3 or 4");
  expect_entries("the block", block, shape.rank() - 2, shape);
  expect_entries("the list of pads or crops", margins, 2 * (shape.rank() - 2), shape);
  int64_t pixels = 1;
  for (const uint32_t size : block) pixels = checked_product(pixels, size);
  require(pixels > 0, "block ", block, " is empty");
  return pixels;
}

}  // namespace

Transpose as_transpose(const Permute& layer) {
  std::vector<uint32_t> order(layer.destinations.size());
  for (uint32_t axis = 0; axis < order.size(); ++axis) order[layer.destinations[axis]] = axis;
  return {order};
}

ResolvedSlice resolve(const StridedSlice& layer, const Shape& input) {
  const size_t entries = layer.begin.size();
  require(layer.end.size() == entries && layer.stride.size() == entries, "begin, end and stride have ", entries, ", ",
          layer.end.size(), " and ", layer.stride.size(), " entries");
  require(entries <= 2 * kMaxRank + 1, entries, " entries are too many for shape ", input);
  const uint32_t ellipsis = used_bits(layer.ellipsis_mask, entries);
  const uint32_t new_axes = used_bits(layer.new_axis_mask, entries) & ~ellipsis;
  require(std::popcount(ellipsis) <= 1, "ellipsis mask ", layer.ellipsis_mask, " has more than one bit");
  const int unnamed_axes = input.rank() - (static_cast<int>(entries) - std::popcount(ellipsis | new_axes));
  require(unnamed_axes >= 0, entries, " entries are too many for shape ", input);

  ResolvedSlice slice;
  for (size_t entry = 0; entry < entries; ++entry) {
    if ((ellipsis >> entry & 1) != 0) {
      append_whole_axes(slice, input, slice.count.rank() + unnamed_axes);
    } else if ((new_axes >> entry & 1) != 0) {
      slice.output.push_back(1);
    } else {
      append_entry(slice, layer, entry, input[slice.count.rank()]);
    }
  }
  append_whole_axes(slice, input, input.rank());
  slice.output_is_scalar = slice.output.rank() == 0;
  if (slice.output_is_scalar) slice.output.push_back(1);
  return slice;
}

int64_t pad_source(PadMode mode, int64_t index, int64_t length) {
  if (index >= 0 && index < length) return index;
  if (mode == PadMode::kConstant) return -1;
  const int64_t edge = mode == PadMode::kSymmetric ? 1 : 0;
  return index < 0 ? -index - edge : 2 * (length - 1) - index + edge;
}

Shapes infer(const Reshape& layer, Inputs inputs) {
  const Shape shape = Shape::of(layer.shape);
  shape.check_limits();
  require(shape.elements() == inputs.sole_shape().elements(), "cannot reshape ", inputs[0].shape, " to ", shape);
  return {shape};
}

Shapes infer(const Transpose& layer, Inputs inputs) {
  const Shape& input = inputs.sole_shape();
  expect_permutation(layer.order, input);
  Shape shape;
  for (const uint32_t axis : layer.order) shape.push_back(input[static_cast<int>(axis)]);
  return {shape};
}

Shapes infer(const Permute& layer, Inputs inputs) {
  expect_permutation(layer.destinations, inputs.sole_shape());
  return infer(as_transpose(layer), inputs);
}

Shapes infer(const Concat& layer, Inputs inputs) {
  Shape shape = inputs[0].shape;
  const int axis = shape.resolve_axis(layer.axis);
  for (size_t index = 1; index < inputs.size(); ++index) {
    Shape part = inputs[index].shape;
    const int64_t length = part.rank() == shape.rank() ? std::exchange(part[axis], shape[axis]) : 0;
    require(part == shape, "shapes ", inputs[0].shape, " and ", inputs[index].shape, " do not join along axis ", axis);
    shape[axis] += length;
  }
  return {shape};
}

Shapes infer(const Splitter& layer, Inputs inputs) {
  const Shape& input = inputs.sole_shape();
  require(!layer.sizes.empty() && layer.origins.size() == layer.sizes.size(), "has ", layer.origins.size(),
          " origins and ", layer.sizes.size(), " sizes");
  Shapes shapes;
  for (size_t view = 0; view < layer.sizes.size(); ++view) {
    shapes.push_back(box_within(input, layer.origins[view], layer.sizes[view]));
  }
  return shapes;
}

Shapes infer(const Stack& layer, Inputs inputs) {
  Shape shape = inputs[0].shape;
  for (size_t index = 1; index < inputs.size(); ++index) {
    require(inputs[index].shape == shape, "shapes ", shape, " and ", inputs[index].shape, " differ");
  }
  require(int64_t{layer.axis} <= shape.rank(), "axis ", layer.axis, " is out of range for stacking ", shape);
  shape.insert(static_cast<int>(layer.axis), std::ssize(inputs));
  return {shape};
}

Shapes infer(const Slice& layer, Inputs inputs) { return {box_within(inputs.sole_shape(), layer.begin, layer.size)}; }

Shapes infer(const StridedSlice& layer, Inputs inputs) { return {resolve(layer, inputs.sole_shape()).output}; }

Shapes infer(const Pad& layer, Inputs inputs) {
  Shape shape = inputs.sole_shape();
  expect_entries("the list of pads", layer.pads, 2 * shape.rank(), shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t before = layer.pads[2 * axis];
    const int64_t after = layer.pads[2 * axis + 1];
    const int64_t mirrored = std::max<int64_t>(shape[axis] - (layer.mode == PadMode::kReflect ? 1 : 0), 0);
    require(layer.mode == PadMode::kConstant || std::max(before, after) <= mirrored, layer.mode, " padding of ",
            std::max(before, after), " is too wide for axis ", axis, " of ", inputs[0].shape);
    shape[axis] += before + after;
  }
  return {shape};
}

Shapes infer(const Tile& layer, Inputs inputs) {
  Shape shape = inputs.sole_shape();
  expect_entries("the list of multiples", layer.multiples, shape.rank(), shape);
  for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = checked_product(shape[axis], layer.multiples[axis]);
  return {shape};
}

Shapes infer(const Reverse& /*layer*/, Inputs inputs) {
  inputs.expect(2);
  require(is_integer(inputs[1].dtype), "the axes are ", inputs[1], ", not integers");
  return {inputs[0].shape};
}

Shapes infer(const SpaceToDepth& layer, Inputs inputs) {
  const auto [n, h, w, c] = image_dims(inputs.sole_shape(), layer.layout);
  const int64_t block = layer.block_size;
  require(block > 0 && h % block == 0 && w % block == 0, "block size ", block, " does not divide a ", h, "x", w,
          " image");
  return {image_shape({n, h / block, w / block, checked_product(c, checked_product(block, block))}, layer.layout)};
}

Shapes infer(const DepthToSpace& layer, Inputs inputs) {
  const auto [n, h, w, c] = image_dims(inputs.sole_shape(), layer.layout);
  const int64_t block = layer.block_size;
  const int64_t pixels = checked_product(block, block);
  require(block > 0 && c % pixels == 0, "the square of block size ", block, " does not divide ", c, " channels");
  return {image_shape({n, h * block, w * block, c / pixels}, layer.layout)};
}

Shapes infer(const SpaceToBatchNd& layer, Inputs inputs) {
  Shape shape = inputs.sole_shape();
  const int64_t pixels = block_pixels(shape, layer.block, layer.pads, layer.layout);
  shape[0] *= pixels;
  for (int i = 0; i < std::ssize(layer.block); ++i) {
    int64_t& length = shape[first_spatial_axis(layer.layout) + i];
    const int64_t padded = length + layer.pads[2 * i] + layer.pads[2 * i + 1];
    require(padded % layer.block[i] == 0, "block size ", layer.block[i], " does not divide a padded size of ", padded);
    length = padded / layer.block[i];
  }
  return {shape};
}

Shapes infer(const BatchToSpaceNd& layer, Inputs inputs) {
  Shape shape = inputs.sole_shape();
  const int64_t pixels = block_pixels(shape, layer.block, layer.crops, layer.layout);
  require(shape[0] % pixels == 0, "block ", layer.block, " does not divide ", shape[0], " batches");
  shape[0] /= pixels;
  for (int i = 0; i < std::ssize(layer.block); ++i) {
    int64_t& length = shape[first_spatial_axis(layer.layout) + i];
    length = length * layer.block[i] - layer.crops[2 * i] - layer.crops[2 * i + 1];
    require(length >= 0, "crops ", layer.crops, " are larger than the image");
  }
  return {shape};
}

Shapes infer(const ChannelShuffle& layer, Inputs inputs) {
  const int64_t channels = split_at(inputs.sole_shape(), layer.axis).length;
  require(layer.groups > 0 && channels % layer.groups == 0, layer.groups, " groups do not divide ", channels,
          " channels");
  return {inputs[0].shape};
}

}  // namespace nnshim
