#include <algorithm>

#include "backends/gpu/layers/product.h"
#include "graph/patterns.h"

namespace nnshim::gpu {
namespace {

constexpr int64_t kLargestByteProduct = int64_t{255} * 255;

std::optional<std::string> type_fault(NodeView node) {
  const auto is_byte = [](const TensorType& type) { return is_quantized(type.dtype) && bits_of(type.dtype) == 8; };
  const TensorType& x = node.input(0);
  const TensorType& weights = node.input(1);
  const bool has_kernel =
      is_byte(x) ? is_byte(weights) : is_float(x.dtype) && (is_float(weights.dtype) || is_byte(weights));
  if (!has_kernel) return str("no shader multiplies ", x.dtype, " by ", weights.dtype);
  if (node.has_input(2) && (is_byte(x) ? node.input(2).dtype != DType::kInt32 : !is_float(node.input(2).dtype))) {
    return str("no shader adds a bias of ", node.input(2).dtype, " to products of ", x.dtype);
  }
  if (!is_float(node.output().dtype) && !is_quantized(node.output().dtype)) {
    return str("no shader gives products in ", node.output().dtype);
  }
  if (weights.channels && weights.channels->axis != output_channel_axis(node)) return "the scales are not the outputs'";
  return std::nullopt;
}

Choice choose_shader(const Product& product, const Adapter& adapter) {
  if (const std::optional<std::string> fault = type_fault(product.node)) return decline(*fault);
  const int64_t pixels = product.node.output().elements() / product.outputs();
  if (!window_info(product.window) || !window_info({.width = {.input = pixels}}))
    return decline("the image is too large");
  if (quads_in(product.outputs()) * (kChannelEntries + 1) > kMostTableEntries)
    return decline("it has too many outputs");
  const int64_t terms = product.taps() * product.depth();
  if (product.is_integer() && terms * kLargestByteProduct > INT32_MAX) return decline("its sums could overflow int32");

  const int64_t group_outputs = product.outputs() / product.groups;
  if (product.groups == 1 || (product.depth() % kQuad == 0 && group_outputs % kQuad == 0)) {
    const int64_t member_turns = product.taps() * ceil_div(quads_in(product.depth()), kMostTeamTurns / kMostTurns);
    if (member_turns > kMostTurns) return decline("its sums are too long");
    if (product.is_packable() &&
        packed_bytes(product, tuning_for(adapter.properties.vendorID)) > most_tensor_bytes(adapter))
      return decline("the weights are too large");
    return {[=](Lowering& lowering) { emit_convolution(lowering, product); }};
  }
  if (terms > kMostTurns) return decline("its sums are too long");
  const bool floats_are_exact = !product.is_integer() || terms * kLargestByteProduct < (1 << 24);
  const bool is_depthwise = product.order == WeightOrder::kOutputsLast && group_outputs == 1 && floats_are_exact;
  return {[=](Lowering& lowering) { (is_depthwise ? emit_depthwise : emit_grouped)(lowering, product); }};
}

Window window_around(const auto& layer, NodeView node) {
  return window_of(layer, node.input(0).shape, node.input(1).shape);
}

Window matrix_window(int64_t batches, int64_t rows, int64_t depth) {
  return {.batches = batches, .channels = depth, .width = {.input = rows, .output = rows}};
}

WeightOrder order_of(bool is_transposed) {
  return is_transposed ? WeightOrder::kOutputsFirst : WeightOrder::kOutputsLast;
}

// Each gives nothing for a form that the shaders do not read.

std::optional<Product> as_product(const GroupedConvolution2d& layer, NodeView node) {
  if (layer.convolution.layout != Layout::kNhwc) return std::nullopt;
  return Product{.node = node, .window = window_around(layer.convolution, node), .groups = layer.groups};
}

std::optional<Product> as_product(const Convolution2d& layer, NodeView node) {
  return as_product(GroupedConvolution2d{layer, 1}, node);
}

std::optional<Product> as_product(const DepthwiseConvolution2d& layer, NodeView node) {
  if (layer.layout != Layout::kNhwc) return std::nullopt;
  const Window window = window_around(layer, node);
  return Product{.node = node, .window = window, .order = WeightOrder::kOutputsLast, .groups = window.channels};
}

std::optional<Product> as_product(const TransposeConvolution2d& layer, NodeView node) {
  if (layer.layout != Layout::kNhwc) return std::nullopt;
  Window window = window_around(layer, node);
  window.channels = node.input(0).shape.innermost();
  for (WindowAxis* axis : {&window.height, &window.width}) std::swap(axis->input, axis->output);
  return Product{.node = node, .window = window, .motion = kTransposed};
}

std::optional<Product> as_product(const Convolution3d& layer, NodeView node) {
  if (layer.layout != Layout::kNdhwc) return std::nullopt;
  return Product{
      .node = node, .window = window_around(layer, node), .order = WeightOrder::kOutputsLast, .motion = kOverVolume};
}

std::optional<Product> as_product(const FullyConnected& layer, NodeView node) {
  const int64_t rows = node.output().shape[0];
  return Product{.node = node,
                 .window = matrix_window(1, rows, node.input(0).elements() / rows),
                 .order = order_of(layer.transpose_weights),
                 .motion = kPointwise};
}

std::optional<Product> as_product(const BatchMatMul& layer, NodeView node) {
  if (!multiplies_last_axes(layer)) return std::nullopt;
  const MatrixProduct sizes = product_of(layer, node.input(0).shape, node.input(1).shape);
  const std::optional<Broadcast> inputs = broadcast_rows(sizes.x_batches, sizes.batches);
  const std::optional<Broadcast> weights = broadcast_rows(sizes.y_batches, sizes.batches);
  if (!inputs || !weights) return std::nullopt;
  return Product{.node = node,
                 .window = matrix_window(sizes.batches.elements(), sizes.rows, sizes.depth),
                 .order = order_of(layer.transpose_y),
                 .motion = kPointwise,
                 .is_batched = sizes.y_batches.elements() > 1,
                 .input_batches = *inputs,
                 .weight_batches = *weights,
                 .transposes_input = layer.transpose_x};
}

}  // namespace

std::optional<Choice> select_linear(NodeView node, const Adapter& adapter) {
  std::optional<Choice> choice;
  node.layer().visit(LinearLayers{}, [&](const auto& layer) {
    const std::optional<Product> product = as_product(layer, node);
    choice = product ? choose_shader(*product, adapter) : decline("no shader for ", node.layer());
  });
  return choice;
}

}  // namespace nnshim::gpu
