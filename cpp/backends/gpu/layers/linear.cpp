#include <algorithm>

#include "backends/gpu/layers/product.h"
#include "backends/gpu/layers/strided_copy.h"
#include "graph/cost.h"
#include "graph/patterns.h"

namespace nnshim::gpu {
namespace {

constexpr int64_t kLargestByteProduct = int64_t{255} * 255;

// The input in rows of its channels. Zeros that a Pad has put around an image become the window's own padding.
DeviceTensor input_of(Lowering& lowering, Product& product) {
  const ValueId input = product.node.node().inputs[0];
  Window& window = product.window;
  if (product.transposes_input) {
    const int64_t rows = window.width.input;
    const int64_t matrix = rows * window.channels;
    const StridedCopy copy{{{product.node.input(0).elements() / matrix, matrix}, {rows, 1}, {window.channels, rows}}};
    return copied(lowering, copy, lowering.tensor(input), window.channels);
  }
  const Node* padding = product.motion == kOverImage ? lowering.values().zero_padding(input) : nullptr;
  if (padding == nullptr) return lowering.tensor(input, window.channels);
  const std::vector<uint32_t>& pads = padding->layer.as<Pad>()->pads;
  if ((pads[0] | pads[1] | pads[6] | pads[7]) != 0) return lowering.tensor(input, window.channels);
  for (const auto& [axis, first] : {std::pair(&window.height, 2), std::pair(&window.width, 4)}) {
    axis->input -= pads[first] + pads[first + 1];
    axis->pad_before += pads[first];
    axis->pad_after += pads[first + 1];
  }
  return lowering.tensor(padding->inputs[0], window.channels);
}

DeviceTensor weights_as_stored(Lowering& lowering, const Product& product) {
  const bool outputs_first = product.order == WeightOrder::kOutputsFirst;
  return lowering.tensor(product.node.node().inputs[1], outputs_first ? product.depth() : product.outputs());
}

void emit_depthwise(Lowering& lowering, Product product) {
  const DeviceTensor input = input_of(lowering, product);
  const Window& window = product.window;
  const WindowAxis& across = window.width;
  const bool slides =
      across.dilation == 1 && across.window <= kWidestSlidingWindow && across.stride <= kLongestSlidingStride;
  const int64_t tiles = window.batches * window.height.output * ceil_div<int64_t>(across.output, kDepthwisePixels);
  add_product(lowering, product,
              {.shader = "depthwise",
               .inputs = {input, weights_as_stored(lowering, product)},
               .own = bytes_of(window_info(window).value()),
               .options = {slides ? static_cast<int>(across.window) : 0, slides ? static_cast<int>(across.stride) : 0},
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

// Makes a window of one tap that meets every pixel into a single long row, which leaves no tile part empty.
void flatten_if_pointwise(Product& product) {
  Window& window = product.window;
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.window == 1 && axis.stride == 1 && axis.pad_before == 0 && axis.output == axis.input;
  };
  if (!is_plain(window.depth) || !is_plain(window.height) || !is_plain(window.width)) return;
  product.motion = kPointwise;
  if (product.is_batched) return;
  const int64_t pixels = window.batches * window.depth.input * window.height.input * window.width.input;
  window = {.batches = 1, .channels = window.channels, .width = {.input = pixels, .output = pixels}};
}

// The names are those of shaders/products.glsl.
std::string_view arithmetic_of(const Lowering& lowering, const Product& product, const DeviceTensor& input) {
  constexpr int64_t kFewestHalfTerms = 16;  // with fewer, adding up the runs costs what float16 saves
  if (product.is_integer()) {
    // A transposed convolution's pixels meet different taps, so no one term takes the zero point out of their sums.
    const bool can_dot = product.is_packable() && product.motion != kTransposed;
    return lowering.features().dot_products && can_dot ? "DOT" : "INTEGER";
  }
  // The other forms leave too few registers for two sets of sums.
  const bool is_plain = input.element_bytes() == 2 && product.is_packable() &&
                        (product.motion == kPointwise || product.motion == kOverImage);
  const bool may_halve = lowering.is_relaxed() && is_plain && is_float(product.node.input(1).dtype);
  return may_halve && lowering.features().half_arithmetic && product.depth() >= kFewestHalfTerms ? "HALF" : "FLOAT";
}

struct Tiling {
  Tiling(const Product& product, TileSize tile) : size(tile) {
    const Window& window = product.window;
    const int64_t phases = product.motion == kTransposed ? window.width.stride : 1;
    columns = ceil_div(window.width.output, phases * tile.pixels) * phases;
    tiles = window.batches * window.depth.output * window.height.output * columns;
    channel_tiles = ceil_div<int64_t>(quads_in(product.outputs()), tile.quads);
  }

  int64_t tasks() const { return tiles * channel_tiles; }

  TileSize size;
  int64_t columns;
  int64_t tiles;
  int64_t channel_tiles;
};

int64_t turns_of(const Product& product) { return product.taps() * quads_in(product.depth()); }

// The largest tile that fills the device, and that is mostly full itself.
Tiling choose_tiling(const Product& product, const Tuning& tuning, TileSize largest) {
  const int64_t quads = product.node.output().elements() / product.outputs() * quads_in(product.outputs());
  for (const TileSize size : kTiles) {
    const Tiling tiling(product, size);
    const int sums = size.pixels * size.quads;
    const bool stays_in_group = product.groups == 1 || product.outputs() / product.groups % (kQuad * size.quads) == 0;
    const bool is_full = 4 * quads >= 3 * tiling.tasks() * sums;
    const bool fits = size.pixels <= largest.pixels && size.quads <= largest.quads;
    if (fits && stays_in_group && is_full && tiling.tasks() >= tuning.invocations && turns_of(product) <= kMostTurns) {
      return tiling;
    }
  }
  return {product, kTiles.back()};
}

ivec4 weight_strides(const Product& product) {
  const int64_t inputs = quads_in(product.depth());
  const int64_t outputs = quads_in(product.outputs());
  const int64_t taps = product.taps();
  if (product.is_packable()) return ints(1, kQuad, kQuad * inputs, kQuad * inputs * taps);
  if (product.order == WeightOrder::kOutputsFirst) return ints(taps * inputs, 1, inputs, kQuad * taps * inputs);
  return ints(outputs, kQuad * outputs, product.depth() * outputs, 1);
}

Sweep sweep_of(const Product& product, const WindowInfo& window, const TensorInfo& input, const TensorInfo& weights) {
  const bool is_transposed = product.motion == kTransposed;
  return {.input_size = window.input_size,
          .taps = window.taps,
          .tap_step = is_transposed ? window.stride : ints(1, 1, 1),
          .input_step = is_transposed ? ints(-1, -1, -1) : window.dilation,
          .weight_strides = weight_strides(product),
          .pixel_step = is_transposed ? 1 : window.stride[0],
          .pixel_quads = input.quads,
          .depth = static_cast<int>(product.depth()),
          .depth_quads = static_cast<int>(quads_in(product.depth())),
          .outputs = static_cast<int>(product.outputs()),
          .last_quad = static_cast<int>(quads_in(product.outputs()) - 1),
          .input_zero_point = input.zero_point,
          .input_zero_word = input.zero_word,
          .weight_zero_point = weights.zero_point,
          .weight_zero_word = weights.zero_word};
}

void emit_convolution(Lowering& lowering, Product product) {
  const DeviceTensor input = input_of(lowering, product);
  flatten_if_pointwise(product);
  const Tuning& tuning = lowering.tuning();
  const std::string_view arithmetic = arithmetic_of(lowering, product, input);
  const Tiling tiling = choose_tiling(product, tuning, arithmetic == "HALF" ? tuning.largest_in_half : tuning.largest);
  int span = tuning.span;
  while (tiling.channel_tiles % span != 0) --span;

  const bool is_packed = product.is_packable();
  const DeviceTensor weights = is_packed ? pack_weights(lowering, product) : weights_as_stored(lowering, product);
  const bool is_along_outputs = is_packed ? !product.is_integer() : product.order == WeightOrder::kOutputsLast;
  const int signed_shift = arithmetic == "DOT" && weights.format == kAsUint8 ? 128 : 0;
  const int flags = (is_along_outputs ? kAlongOutputs : 0) | (is_packed ? kIsPacked : 0) |
                    (product.is_batched ? kIsBatched : 0) |
                    (weights.info().zero_point != signed_shift ? kHasZeroPoint : 0);
  const ConvolutionInfo info{
      .window = window_info(product.window).value(),
      .input_batches = product.input_batches,
      .weight_batches = product.weight_batches,
      .batch_stride = static_cast<int>(product.depth() * product.outputs() / weights.width * quads_in(weights.width)),
      .group_quads = static_cast<int>(quads_in(product.outputs() / product.groups)),
      .columns = static_cast<int>(tiling.columns),
      .tiles = static_cast<int>(tiling.tiles),
      .span = span};

  // A team shares out the channels of each tap.
  const int64_t shared_turns = turns_of(product) > kMostTurns ? turns_of(product) : quads_in(product.depth());
  const bool is_single = tiling.size.pixels * tiling.size.quads == 1;
  add_product(lowering, product,
              {.shader = str("convolution_", arithmetic, "_", tiling.size.pixels, "x", tiling.size.quads),
               .inputs = {input, weights},
               .own = bytes_of(info),
               .sweep = sweep_of(product, info.window, input.info(), weights.info()),
               .options = {product.motion, flags},
               .table = channel_table(product, arithmetic == "DOT"),
               .tasks = tiling.tasks(),
               .team_size = is_single ? lowering.team_size(tiling.tasks(), shared_turns) : 1,
               .macs = count_macs(product.node)});
}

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
    if (product.is_packable() && packed_bytes(product) > most_tensor_bytes(adapter))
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
