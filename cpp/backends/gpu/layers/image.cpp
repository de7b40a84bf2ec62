#include <algorithm>

#include "backends/gpu/layers/layers.h"

namespace nnshim::gpu {
namespace {

bool covers(const WindowAxis& axis) { return axis.output == 1 && axis.pad_before == 0 && axis.window == axis.input; }

template <class Pooling>
Choice choose(const Pooling& layer, NodeView node) {
  if (!has_channels_last(layer.layout)) return decline("no shader for the layout ", layer.layout);
  const Window window = window_of(layer, node.input(0).shape);
  const auto& [batches, channels, depth, height, width] = window;
  if (layer.kind != PoolKind::kL2 && covers(depth) && covers(height) && covers(width)) {
    return select_fold(node, {{batches, depth.input * height.input * width.input, channels}},
                       layer.kind == PoolKind::kMax ? ReduceOperation::kMax : ReduceOperation::kMean);
  }
  const std::optional<WindowInfo> info = window_info(window);
  const auto reach = [](const WindowAxis& axis) { return std::min(axis.window, axis.input); };
  const int64_t taps = reach(depth) * reach(height) * reach(width);
  if (!info || taps > kMostTurns) return decline("the window is too large");

  const int how = layer.kind == PoolKind::kMax ? kFoldMax : layer.kind == PoolKind::kL2 ? kFoldL2 : kFoldSum;
  const bool counts_padding = how != kFoldMax && layer.padding == PoolPadding::kCounted;
  return {[=](Lowering& lowering) {
    lowering.add_fused({.shader = "pool",
                        .inputs = {lowering.tensor(node.node().inputs[0], window.channels)},
                        .own = bytes_of(*info),
                        .options = {how, counts_padding ? 1 : 0},
                        .macs = taps * node.output().elements()},
                       node.node().outputs[0], window.channels);
  }};
}

Choice choose(const Resize& layer, NodeView node) {
  const ImageDims from = image_dims(node.input(0).shape, Layout::kNhwc);
  const ImageDims to = image_dims(node.output().shape, Layout::kNhwc);
  if (to.width + to.height > kMostTableEntries) return decline("the image is too large");
  return {[=](Lowering& lowering) {
    const WindowInfo info{.input_size = ints(from.width, from.height, 1), .output_size = ints(to.width, to.height, 1)};
    Call call{.shader = "resize",
              .inputs = {lowering.tensor(node.node().inputs[0], from.channels)},
              .own = bytes_of(info),
              .options = {layer.method == ResizeMethod::kBilinear ? 1 : 0}};
    for (const auto& [input, output] : {std::pair(from.width, to.width), std::pair(from.height, to.height)}) {
      for (int64_t position = 0; position < output; ++position) {
        const ResizeSource source = resize_source(layer, input, output, position);
        call.table.push_back(ints(source.low, source.high, float_entry(std::array{double{source.fraction}}, 0)[0]));
      }
    }
    lowering.add_fused(call, node.node().outputs[0], to.channels);
  }};
}

}  // namespace

std::optional<WindowInfo> window_info(const Window& window) {
  constexpr int64_t kLargest = int64_t{1} << 28;
  WindowInfo info{};
  int i = 0;
  for (const WindowAxis& axis : {window.width, window.height, window.depth}) {
    const int64_t padded = axis.pad_before + axis.input + axis.pad_after;
    if (std::max({padded, axis.window, axis.dilation, 16 * axis.stride}) > kLargest) return std::nullopt;
    info.input_size[i] = static_cast<int>(axis.input);
    info.output_size[i] = static_cast<int>(axis.output);
    info.taps[i] = static_cast<int>(axis.window);
    info.stride[i] = static_cast<int>(axis.stride);
    info.dilation[i] = static_cast<int>(axis.dilation);
    info.pad_before[i] = static_cast<int>(axis.pad_before);
    info.pad_after[i++] = static_cast<int>(axis.pad_after);
  }
  return info;
}

std::optional<Choice> select_image(NodeView node) {
  std::optional<Choice> choice;
  node.layer().visit(ImageLayers{}, [&](const auto& layer) {
    const bool has_integers = is_integer(node.input(0).dtype) || is_integer(node.output().dtype);
    choice = has_integers ? decline("no shader computes in int32") : choose(layer, node);
  });
  return choice;
}

}  // namespace nnshim::gpu
