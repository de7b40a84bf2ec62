// Mixes channels before an image is enlarged rather than after. A 1x1 convolution commutes with resizing, since both
// are linear and a resize's weights add up to 1, and the small image has a fraction of the pixels. Decoders and feature
// pyramids are full of these. Quantized layers round in between, so this is for floats.
#include <algorithm>

#include "graph/patterns.h"
#include "passes/passes.h"

namespace nnshim::passes {
namespace {

// With fewer, the convolution costs no more than the resize.
constexpr int64_t kFewestChannels = 16;

bool is_pointwise(NodeView node) {
  const auto* layer = node.layer().as<Convolution2d>();
  if (layer == nullptr || layer->layout != Layout::kNhwc || layer->pads != Pads{} || layer->stride != Size2d{1, 1})
    return false;
  const TensorType& weights = node.input(1);
  const bool is_known = node.constant(1) || stored_form(node.graph(), node.node().inputs[1]);
  return is_known && weights.shape[1] * weights.shape[2] == 1 && node.input(0).dtype == DType::kFloat32 &&
         node.output().dtype == DType::kFloat32 && node.output().elements() > 0;
}

class Hoister {
 public:
  Hoister(const Graph& source, Rewriter& builder) : source_(source), builder_(builder) {}

  // kNone, if nothing of the convolution's input is enlarged.
  ValueId hoist(const Node& node) {
    std::vector<Part> parts = parts_of(node.inputs[0]);
    // The enlarged parts go first, so that the last convolution can add the rest as it stores.
    const auto plain =
        std::stable_partition(parts.begin(), parts.end(), [](const Part& part) { return part.resize != nullptr; });
    if (plain == parts.begin()) return kNone;
    ValueId sum = convolve(node, parts[0], /*with_bias=*/true);
    for (const Part& part : std::span(parts).subspan(1)) {
      sum =
          builder_.add(ElementwiseBinary{BinaryOperation::kAdd}, {sum, convolve(node, part, /*with_bias=*/false)}, {});
    }
    return sum;
  }

 private:
  // Some of a convolution's input channels: `value`, put through `resize` if there is one.
  struct Part {
    ValueId value;
    const Resize* resize;
    int64_t first_channel;
  };

  std::vector<Part> parts_of(ValueId input) const {
    const Node* join = source_.producer(input);
    const auto* concat = join != nullptr ? join->layer.as<Concat>() : nullptr;
    std::vector<Part> parts;
    int64_t channels = 0;
    for (const ValueId value : concat != nullptr && concat->axis == 3 ? join->inputs : std::vector{input}) {
      const TensorType& type = source_.type(value);
      if (type.dtype != DType::kFloat32 || type.elements() == 0) return {};
      const Node* node = source_.producer(value);
      const bool is_enlarged = node != nullptr && enlarges_floats({source_, *node});
      parts.push_back(is_enlarged ? Part{node->inputs[0], node->layer.as<Resize>(), channels}
                                  : Part{value, nullptr, channels});
      channels += type.shape[3];
    }
    return parts;
  }

  ValueId convolve(const Node& node, const Part& part, bool with_bias) {
    Convolution2d layer = *node.layer.as<Convolution2d>();
    layer.has_bias = layer.has_bias && with_bias;
    const Shape begin{0, 0, 0, part.first_channel};
    const Shape size{source_.type(node.inputs[1]).shape[0], 1, 1, source_.type(part.value).shape[3]};
    const Slice share{Axes(begin.begin(), begin.end()), Axes(size.begin(), size.end())};
    const ValueId weights = builder_.add(Dequantize{}, {builder_[node.inputs[1]]}, {});
    std::vector inputs{builder_[part.value], builder_.add(share, {weights}, {})};
    if (layer.has_bias) inputs.push_back(builder_[node.inputs[2]]);
    const ValueId mixed = builder_.add(layer, std::move(inputs), {});
    return part.resize != nullptr ? builder_.add(*part.resize, {mixed}, {}) : mixed;
  }

  const Graph& source_;
  Rewriter& builder_;
};

}  // namespace

bool enlarges_floats(NodeView node) {
  const auto* resize = node.layer().as<Resize>();
  return resize != nullptr && resize->layout == Layout::kNhwc && node.input(0).dtype == DType::kFloat32 &&
         node.input(0).shape[3] >= kFewestChannels && node.output().elements() >= 2 * node.input(0).elements();
}

Graph convolve_before_enlarging(const Graph& graph, HasKernel /*has_kernel*/) {
  return replace_nodes(graph, [&](Rewriter& builder, NodeView node) {
    return is_pointwise(node) ? Hoister(graph, builder).hoist(node.node()) : kNone;
  });
}

}  // namespace nnshim::passes
