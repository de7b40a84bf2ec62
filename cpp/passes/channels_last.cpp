// Runs NCHW layers in NHWC. A value stays in the order in which it was made until some reader needs the other, and
// layers that do not mind the order follow their inputs, so a whole network is transposed only at its ends.
#include <algorithm>
#include <array>
#include <unordered_map>

#include "passes/passes.h"

namespace nnshim::passes {
namespace {

using ImageLayer =
    Family<Convolution2d, GroupedConvolution2d, DepthwiseConvolution2d, Pooling2d, Resize, SpaceToDepth, DepthToSpace,
           SpaceToBatchNd, BatchToSpaceNd, L2Normalization, Normalization, InstanceNormalization, BatchNormalization>;

template <class L>
auto& layout_of(L& layer) {
  if constexpr (std::is_same_v<std::remove_const_t<L>, GroupedConvolution2d>) {
    return layer.convolution.layout;
  } else {
    return layer.layout;
  }
}

// Where an NCHW axis is in NHWC.
template <class T>
T moved(T axis) {
  return static_cast<T>(std::array{0, 3, 1, 2}[(axis + 4) % 4]);
}

// A list with `each` entries for every NCHW axis, in NHWC order.
Axes reordered(const Axes& list, size_t each = 1) {
  Axes result;
  for (const uint32_t axis : to_channels_last())
    result.insert(result.end(), &list[axis * each], &list[axis * each] + each);
  return result;
}

// The layer that does the same to NHWC tensors, for one with no layout of its own.
std::optional<Layer> follower(const Layer& layer) {
  std::optional<Layer> result;
  if (layer.visit(ElementwiseLayers{}, [](const auto& /*layer*/) {})) return layer;
  layer.visit(Family<Concat, Softmax, LogSoftmax, ChannelShuffle>{}, [&](auto along) {
    along.axis = moved(along.axis);
    result = along;
  });
  if (const auto* pad = layer.as<Pad>()) return Pad{reordered(pad->pads, 2), pad->value, pad->mode};
  if (const auto* slice = layer.as<Slice>()) return Slice{reordered(slice->begin), reordered(slice->size)};
  if (const auto* splitter = layer.as<Splitter>()) {
    Splitter boxes = *splitter;
    for (Axes& origin : boxes.origins) origin = reordered(origin);
    for (Axes& size : boxes.sizes) size = reordered(size);
    return boxes;
  }
  if (const auto* reduce = layer.as<Reduce>()) {
    Reduce kept{.keep_dims = true, .axes = reduce->axes, .operation = reduce->operation};
    for (uint32_t& axis : kept.axes) axis = moved(axis);
    std::sort(kept.axes.begin(), kept.axes.end());
    return kept;
  }
  return result;
}

class ChannelMover {
 public:
  ChannelMover(const Graph& source, HasKernel has_kernel) : source_(source), builder_(source), has_kernel_(has_kernel) {
    builder_.copy_inputs();
  }

  Graph run() {
    for (const Node& node : source_.nodes()) {
      builder_.begin(node);
      if (absorb_transpose(node) || change_layout(node) || follow(node)) continue;
      for (const ValueId input : node.inputs) as_declared(input);
      builder_.copy(node);
    }
    for (const Port& output : source_.outputs()) as_declared(output.value);
    return builder_.finish();
  }

 private:
  ValueId as_declared(ValueId value) {
    if (!builder_.has(value) && nhwc_.contains(value)) {
      builder_.map(value, builder_.transpose(nhwc_[value], to_channels_first()));
    }
    return builder_[value];
  }

  // A lower rank is taken as broadcasting would take it.
  ValueId as_nhwc(ValueId value) {
    if (!nhwc_.contains(value)) {
      nhwc_.emplace(value, builder_.transpose(builder_.raise_rank(builder_[value], 4), to_channels_last()));
    }
    return nhwc_[value];
  }

  bool has_channel_scales(const Node& node) const {
    const auto has = [&](ValueId value) { return value != kNone && source_.type(value).channels; };
    return std::any_of(node.inputs.begin(), node.inputs.end(), has) ||
           std::any_of(node.outputs.begin(), node.outputs.end(), has);
  }

  bool absorb_transpose(const Node& node) {
    const NodeView view(source_, node);
    const auto* transpose = node.layer.as<Transpose>();
    if (transpose == nullptr || has_channel_scales(node) || !same_encoding(view.input(0), view.output())) return false;
    if (transpose->order == to_channels_last()) {
      builder_.map(node.outputs[0], as_nhwc(node.inputs[0]));
    } else if (transpose->order == to_channels_first()) {
      nhwc_.emplace(node.outputs[0], as_declared(node.inputs[0]));
    } else {
      return false;
    }
    return true;
  }

  bool change_layout(const Node& node) {
    if (!has_nchw_layout({source_, node})) return false;
    node.layer.visit(ImageLayer{}, [&]<class L>(L layer) {
      constexpr bool kHasOihwWeights = std::is_same_v<L, Convolution2d> || std::is_same_v<L, GroupedConvolution2d>;
      layout_of(layer) = Layout::kNhwc;
      add(node, layer, kHasOihwWeights ? 2 : 1);
    });
    return true;
  }

  bool follow(const Node& node) {
    const auto is_only_nhwc = [&](ValueId value) { return nhwc_.contains(value) && !builder_.has(value); };
    const auto fits = [&](ValueId value) { return value != kNone && source_.type(value).shape.rank() <= 4; };
    if (std::none_of(node.inputs.begin(), node.inputs.end(), is_only_nhwc) ||
        !std::all_of(node.inputs.begin(), node.inputs.end(), fits) || has_channel_scales(node)) {
      return false;
    }
    const std::optional<Layer> layer = follower(node.layer);
    if (!layer) return false;
    add(node, *layer, node.inputs.size());
    if (!has_kernel_({builder_.graph(), builder_.graph().nodes().back()})) {
      for (const ValueId output : node.outputs) nhwc_.erase(output);
      return false;
    }

    // A reduction that drops axes has been given keep_dims, and its result is small.
    const ValueId output = node.outputs[0];
    if (source_.type(output).shape.rank() != 4) {
      builder_.map(output, builder_.reshape(as_declared(output), source_.type(output).shape));
      nhwc_.erase(output);
    }
    return true;
  }

  // The first `images` inputs go in as NHWC.
  void add(const Node& node, const Layer& layer, size_t images) {
    std::vector<ValueId> inputs = node.inputs;
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = i < images ? as_nhwc(inputs[i]) : as_declared(inputs[i]);
    const std::vector<ValueId> results = builder_.add_node(layer, std::move(inputs), builder_.output_types(node));
    for (size_t i = 0; i < results.size(); ++i) nhwc_[node.outputs[i]] = results[i];
  }

  const Graph& source_;
  Rewriter builder_;
  HasKernel has_kernel_;
  std::unordered_map<ValueId, ValueId> nhwc_;
};

}  // namespace

bool has_nchw_layout(NodeView node) {
  bool is_nchw = false;
  node.layer().visit(ImageLayer{}, [&](const auto& layer) { is_nchw = layout_of(layer) == Layout::kNchw; });
  return is_nchw && node.input(0).shape.rank() == 4;
}

bool moves_channels_first(NodeView node) {
  const auto* transpose = node.layer().as<Transpose>();
  return transpose != nullptr && transpose->order == to_channels_first();
}

Graph move_channels_last(const Graph& graph, HasKernel has_kernel) {
  return prune(ChannelMover(graph, has_kernel).run());
}

}  // namespace nnshim::passes
