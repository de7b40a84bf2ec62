#include <algorithm>

#include "backends/gpu/layers/layers.h"
#include "backends/gpu/layers/strided_copy.h"
#include "base/tensor.h"
#include "graph/builder.h"

namespace nnshim::gpu {
namespace {

StridedCopy transposed(const Shape& shape, const Axes& order) {
  StridedCopy copy;
  for (const int axis : order) copy.axes.emplace_back(shape[axis], shape.strides()[axis]);
  return copy;
}

StridedCopy box(const Shape& shape, const auto& begin, const auto& size) {
  StridedCopy copy;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    copy.axes.emplace_back(size[axis], shape.strides()[axis]);
    copy.first += begin[axis] * shape.strides()[axis];
  }
  return copy;
}

StridedCopy whole(const Shape& shape) { return box(shape, std::array<int64_t, kMaxRank>{}, shape); }

// `pads` has two for each axis from `first_axis` on.
StridedCopy padded(const Shape& shape, const Axes& pads, size_t first_axis = 0) {
  StridedCopy copy = whole(shape);
  for (size_t i = 0; i < pads.size(); i += 2) {
    CopyAxis& axis = copy.axes[first_axis + i / 2];
    axis.before = pads[i];
    axis.size += int64_t{pads[i]} + pads[i + 1];
  }
  return copy;
}

// Makes each output by its own copy of the first input, after `before` if there is one.
Choice copies(NodeView node, const std::vector<StridedCopy>& each, const std::optional<StridedCopy>& before = {}) {
  const auto fits = [](const StridedCopy& copy) { return copy.fits(); };
  if (!std::all_of(each.begin(), each.end(), fits)) return decline("it has too many axes or indices");
  for (size_t i = 0; i < each.size(); ++i) {
    const bool keeps_integers = is_integer(node.input(0).dtype) == is_integer(node.output(i).dtype);
    if (!keeps_integers) return decline("it changes ", node.input(0).dtype, " to ", node.output(i).dtype);
  }
  return {[=](Lowering& lowering) {
    DeviceTensor from = lowering.tensor(node.node().inputs[0]);
    if (before) from = copied(lowering, *before, from, node.input(0).shape.innermost());
    for (size_t i = 0; i < each.size(); ++i) {
      add_copy(lowering, each[i], from, lowering.define(node.node().outputs[i], node.output(i).shape.innermost()));
    }
  }};
}

Choice choose(const Reshape& /*layer*/, NodeView node) { return copies(node, {whole(node.input(0).shape)}); }

Choice choose(const Transpose& layer, NodeView node) {
  return copies(node, {transposed(node.input(0).shape, layer.order)});
}

Choice choose(const Permute& layer, NodeView node) { return choose(as_transpose(layer), node); }

Choice choose(const Slice& layer, NodeView node) {
  return copies(node, {box(node.input(0).shape, layer.begin, layer.size)});
}

Choice choose(const Splitter& layer, NodeView node) {
  std::vector<StridedCopy> each;
  for (size_t i = 0; i < layer.origins.size(); ++i)
    each.push_back(box(node.input(0).shape, layer.origins[i], layer.sizes[i]));
  return copies(node, each);
}

Choice choose(const StridedSlice& layer, NodeView node) {
  const ResolvedSlice slice = resolve(layer, node.input(0).shape);
  StridedCopy copy = box(node.input(0).shape, slice.begin, slice.count);
  for (int axis = 0; axis < slice.step.rank(); ++axis) copy.axes[axis].stride *= slice.step[axis];
  return copies(node, {copy});
}

Choice choose(const Pad& layer, NodeView node) {
  StridedCopy copy = padded(node.input(0).shape, layer.pads);
  copy.padding = layer.mode;
  copy.filler = node.output().decode(layer.value);
  return copies(node, {copy});
}

Choice choose(const Tile& layer, NodeView node) {
  StridedCopy copy;
  const StridedCopy once = whole(node.input(0).shape);
  for (size_t axis = 0; axis < once.axes.size(); ++axis) {
    copy.axes.emplace_back(layer.multiples[axis], 0);
    copy.axes.push_back(once.axes[axis]);
  }
  return copies(node, {copy});
}

Choice choose(const Reverse& /*layer*/, NodeView node) {
  if (!node.constant(1)) return decline("the axes are not constant");
  StridedCopy copy = whole(node.input(0).shape);
  const AxisSet reversed = axis_set(read_integers(node.input(1), node.constant(1)->data()), node.input(0).shape);
  for (size_t i = 0; i < copy.axes.size(); ++i) {
    if (!reversed[i]) continue;
    copy.first += (copy.axes[i].size - 1) * copy.axes[i].stride;
    copy.axes[i].stride *= -1;
  }
  return copies(node, {copy});
}

Choice choose(const ChannelShuffle& layer, NodeView node) {
  const auto [outer, length, inner] = split_at(node.input(0).shape, layer.axis);
  return copies(node, {transposed({outer, layer.groups, length / layer.groups, inner}, {0, 2, 1, 3})});
}

Choice choose(const SpaceToDepth& layer, NodeView node) {
  const auto [n, h, w, c] = image_dims(node.input(0).shape, Layout::kNhwc);
  const int64_t block = layer.block_size;
  return copies(node, {transposed({n * h / block, block, w / block, block * c}, {0, 2, 1, 3})});
}

Choice choose(const DepthToSpace& layer, NodeView node) {
  const auto [n, h, w, c] = image_dims(node.input(0).shape, Layout::kNhwc);
  const int64_t block = layer.block_size;
  return copies(node, {transposed({n * h, w, block, c / block}, {0, 2, 1, 3})});
}

Choice choose(const SpaceToBatchNd& layer, NodeView node) {
  if (node.input(0).shape.rank() != 4) return decline("no shader for rank ", node.input(0).shape.rank());
  const auto [n, h, w, c] = image_dims(node.output().shape, Layout::kNhwc);
  const Shape blocks{node.input(0).shape[0], h, layer.block[0], w, layer.block[1], c};
  return copies(node, {transposed(blocks, {2, 4, 0, 1, 3, 5})}, padded(node.input(0).shape, layer.pads, 1));
}

Choice choose(const BatchToSpaceNd& layer, NodeView node) {
  if (node.input(0).shape.rank() != 4) return decline("no shader for rank ", node.input(0).shape.rank());
  const auto [n, h, w, c] = image_dims(node.input(0).shape, Layout::kNhwc);
  const Shape& output = node.output().shape;
  const Shape uncropped{output[0], h * layer.block[0], w * layer.block[1], c};
  return copies(node, {box(uncropped, Shape{0, layer.crops[0], layer.crops[2], 0}, output)},
                transposed({layer.block[0], layer.block[1], output[0], h, w, c}, {2, 3, 0, 4, 1, 5}));
}

// Only the host can fail a run on a stray index.
Choice choose(const Gather& layer, NodeView node) {
  if (!node.constant(1)) return decline("the indices are not constant");
  const auto [outer, length, inner] = split_at(node.input(0).shape, layer.axis);
  StridedCopy copy{.axes = {{outer, length * inner}, {node.input(1).elements(), inner}, {inner, 1}},
                   .list = read_integers(node.input(1), node.constant(1)->data())};
  copy.axes[1].is_listed = true;
  for (int64_t& index : copy.list) index = checked_index(index, length, layer.counts_from_back);
  return copies(node, {copy});
}

// Each of `outer` runs of the result holds a run of each input in turn.
void concatenate(Lowering& lowering, NodeView node, int64_t outer) {
  const DeviceTensor result = lowering.define(node.node().outputs[0], node.output().shape.innermost());
  const auto padded_index = [&](int64_t index) {
    return index / result.width * quads_in(result.width) * kQuad + index % result.width;
  };
  int64_t end = 0;
  for (size_t next = 0; next < node.input_count();) {
    Call call{.shader = "concat"};
    ConcatInfo info{.bounds = ints(end), .period = static_cast<int>(result.quads() / outer)};
    int64_t all_sizes = result.width | end;
    for (int slot = 1; slot < kSlots; ++slot) {
      if (next < node.input_count()) {
        const DeviceTensor& part = call.inputs.emplace_back(lowering.tensor(node.node().inputs[next++]));
        end += part.elements / outer;
        all_sizes |= part.width | end;
      }
      info.bounds[slot] = static_cast<int>(end);
    }
    info.first_quad = static_cast<int>(padded_index(info.bounds[0]) / kQuad);
    info.quads = static_cast<int>(quads_in(padded_index(end))) - info.first_quad;
    call.own = bytes_of(info);
    call.options = {all_sizes % kQuad == 0 ? 1 : 0, converted_slots(call.inputs, result)};
    call.tasks = outer * info.quads;
    lowering.add(call, result);
  }
}

Choice join(NodeView node, uint32_t axis) {
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (is_integer(node.input(i).dtype) != is_integer(node.output().dtype)) return decline("it changes a type");
  }
  const int64_t outer = node.output().shape.elements(0, static_cast<int>(axis));
  return {[=](Lowering& lowering) { concatenate(lowering, node, outer); }};
}

Choice choose(const Concat& layer, NodeView node) { return join(node, layer.axis); }
Choice choose(const Stack& layer, NodeView node) { return join(node, layer.axis); }

}  // namespace

std::optional<Choice> select_movement(NodeView node) {
  std::optional<Choice> choice;
  node.layer().visit(MovementLayers{} + Family<Gather>{}, [&](const auto& layer) { choice = choose(layer, node); });
  return choice;
}

}  // namespace nnshim::gpu
