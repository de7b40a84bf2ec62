// Calls shaders/convolution.comp, which serves every dense linear layer.
#include <bit>

#include "backends/gpu/layers/product.h"
#include "backends/gpu/layers/tiling.h"
#include "graph/cost.h"

namespace nnshim::gpu {
namespace {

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

ivec4 weight_strides(const Product& product, const DeviceTensor& weights, int64_t panel) {
  const int64_t inputs = quads_in(product.depth());
  const int64_t outputs = quads_in(product.outputs());
  const int64_t taps = product.taps();
  const int64_t packed_tap = inputs * panel * static_cast<int64_t>(weights.element_bytes());
  if (product.is_packable()) return ints(0, 0, packed_tap, packed_tap * taps);
  if (product.order == WeightOrder::kOutputsFirst) return ints(taps * inputs, 1, inputs, kQuad * taps * inputs);
  return ints(outputs, kQuad * outputs, product.depth() * outputs, 1);
}

Sweep sweep_of(const Product& product, const Tiling& tiling, const DeviceTensor& input, const DeviceTensor& weights,
               int panel) {
  const WindowInfo window = window_info(product.window).value();
  const bool is_transposed = product.motion == kTransposed;
  const ivec4 tap_step = is_transposed ? window.stride : ints(1, 1, 1);
  const ivec4 input_step = is_transposed ? ints(-1, -1, -1) : window.dilation;
  const auto [across, down, deep] = tiling.team_bits;
  return {.input_size = window.input_size,
          .taps = window.taps,
          .tap_step = ints(tap_step[0] << across, tap_step[1] << down, 1, 1 << deep),
          .input_step = ints(input_step[0] << across, input_step[1] << down, input_step[2]),
          .weight_strides = weight_strides(product, weights, panel),
          .span = static_cast<int>(tiling.span),
          .pixel_step = is_transposed ? 1 : window.stride[0],
          .pixel_quads = input.info().quads,
          .depth = static_cast<int>(product.depth()),
          .depth_quads = static_cast<int>(quads_in(product.depth())),
          .outputs = static_cast<int>(product.outputs()),
          .last_quad = static_cast<int>(quads_in(product.outputs()) - 1),
          .input_zero_point = input.info().zero_point,
          .input_zero_word = input.info().zero_word,
          .weight_zero_point = weights.info().zero_point,
          .weight_zero_word = weights.info().zero_word};
}

int weight_flags(const Product& product, const DeviceTensor& weights, bool sums_stored) {
  const bool is_packed = product.is_packable();
  const bool is_along_outputs = is_packed ? !product.is_integer() : product.order == WeightOrder::kOutputsLast;
  const int signed_shift = sums_stored && weights.format == kAsUint8 ? 128 : 0;
  return (is_along_outputs ? kAlongOutputs : 0) | (is_packed ? kIsPacked : 0) | (product.is_batched ? kIsBatched : 0) |
         (weights.info().zero_point != signed_shift ? kHasZeroPoint : 0) | (product.groups > 1 ? kIsGrouped : 0);
}

ConvolutionInfo info_of(const Product& product, const Tiling& tiling, const Tuning& tuning,
                        const DeviceTensor& weights) {
  const auto [across, down, deep] = tiling.team_bits;
  const auto group_tasks = static_cast<unsigned>(tuning.group_size / tiling.team_size());
  return {
      .window = window_info(product.window).value(),
      .input_batches = product.input_batches,
      .weight_batches = product.weight_batches,
      .team_bits = ints(across, down, deep, std::countr_zero(group_tasks)),
      .batch_stride = static_cast<int>(product.depth() * product.outputs() / weights.width * quads_in(weights.width)),
      .group_quads = static_cast<int>(quads_in(product.outputs() / product.groups)),
      .columns = static_cast<int>(tiling.columns),
      .tiles = static_cast<int>(tiling.tiles),
      .tasks = static_cast<int>(tiling.tasks())};
}

}  // namespace

void emit_convolution(Lowering& lowering, Product product) {
  const DeviceTensor input = input_of(lowering, product);
  flatten_if_pointwise(product);
  const Tuning& tuning = lowering.tuning();
  const std::string_view arithmetic = arithmetic_of(lowering, product, input);
  const bool sums_stored = arithmetic == "DOT";
  const Tiling tiling = choose_tiling(product, tuning, arithmetic == "HALF" ? tuning.largest_in_half : tuning.largest);

  const bool is_packed = product.is_packable();
  const DeviceTensor weights = is_packed ? pack_weights(lowering, product) : weights_as_stored(lowering, product);
  const int panel = is_packed ? panel_quads(product, tuning) : 1;
  add_product(
      lowering, product,
      {.shader = str("convolution_", arithmetic, "_", tiling.size.pixels, "x", tiling.size.quads),
       .inputs = {input, weights},
       .own = bytes_of(info_of(product, tiling, tuning, weights)),
       .pushed = pushed_bytes_of(sweep_of(product, tiling, input, weights, panel)),
       .options = {product.motion, weight_flags(product, weights, sums_stored), panel, tiling.team_size() > 1 ? 1 : 0},
       .table = channel_table(product, sums_stored),
       .tasks = tiling.tasks() * tiling.team_size(),
       .macs = count_macs(product.node)});
}

}  // namespace nnshim::gpu
