// The convolutions whose lanes each read channels of their own.
#include "backends/gpu/layers/product.h"
#include "graph/cost.h"

namespace nnshim::gpu {

void emit_depthwise(Lowering& lowering, Product product) {
  const DeviceTensor input = input_of(lowering, product);
  const Window& window = product.window;
  const WindowAxis& across = window.width;
  // A small layer has too few invocations to hide their loads behind each other's, so each starts all of its own at
  // once.
  const bool is_large =
      product.node.output().elements() / (kQuad * kMostDepthwisePixels) >= lowering.tuning().invocations;
  const int pixels = is_large ? kMostDepthwisePixels : 1;
  const int64_t rows_at_once = is_large || window.height.window > kWidestSlidingWindow ? 1 : window.height.window;
  const bool is_unrolled = across.window <= kWidestSlidingWindow &&
                           (!is_large || (across.dilation == 1 && across.stride <= kLongestSlidingStride));
  const int64_t tiles = window.batches * window.height.output * ceil_div<int64_t>(across.output, pixels);
  add_product(lowering, product,
              {.shader = "depthwise",
               .inputs = {input, weights_as_stored(lowering, product)},
               .own = bytes_of(window_info(window).value()),
               .options = ints(is_unrolled ? across.window : 0, is_unrolled && is_large ? across.stride : 0, pixels,
                               rows_at_once),
               .table = channel_table(product, false),
               .tasks = tiles * quads_in(product.outputs()),
               .macs = count_macs(product.node)});
}

void emit_grouped(Lowering& lowering, Product product) {
  const DeviceTensor input = input_of(lowering, product);
  const int64_t depth = product.depth();
  const GroupedInfo info{.window = window_info(product.window).value(),
                         .weight_strides = product.order == WeightOrder::kOutputsFirst
                                               ? ints(1, depth, product.taps() * depth)
                                               : ints(product.outputs(), depth * product.outputs(), 1),
                         .depth = static_cast<int>(depth),
                         .group_outputs = static_cast<int>(product.outputs() / product.groups)};
  add_product(lowering, product,
              {.shader = "grouped",
               .inputs = {input, lowering.tensor(product.node.node().inputs[1])},
               .own = bytes_of(info),
               .table = channel_table(product, false),
               .macs = kQuad * count_macs(product.node)});
}

}  // namespace nnshim::gpu
