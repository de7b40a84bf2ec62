#include "backends/gpu/layers/product.h"

#include <algorithm>
#include <bit>

#include "backends/gpu/layers/strided_copy.h"
#include "base/tensor.h"

namespace nnshim::gpu {
namespace {

constexpr int64_t kBlock = kQuad * kQuad;

int64_t packed_elements(const Product& product, int64_t panel) {
  return round_up(quads_in(product.outputs()), panel) * product.taps() * quads_in(product.depth()) * kBlock;
}

// Calls `visit` with each weight's output, tap, input and place among the stored ones.
void for_each_weight(const Product& product, auto visit) {
  const int64_t outputs = product.outputs();
  const int64_t taps = product.taps();
  const int64_t depth = product.depth();
  const bool outputs_first = product.order == WeightOrder::kOutputsFirst;
  for (int64_t first = 0; first < outputs; first += kQuad) {
    const int64_t end = std::min(first + kQuad, outputs);
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t input = 0, term = tap * depth; input < depth; ++input, ++term) {
        for (int64_t o = first; o < end; ++o)
          visit(o, tap, input, outputs_first ? o * taps * depth + term : term * outputs + o);
      }
    }
  }
}

template <class From, class To>
void pack(const Product& product, int64_t panel, To zero, std::byte* memory) {
  constexpr int64_t kPiece = 16 / sizeof(To);
  const From* from = product.node.constant(1)->as<From>().data();
  To* to = reinterpret_cast<To*>(memory);
  std::fill_n(to, packed_elements(product, panel), zero);
  const int64_t taps = product.taps();
  const int64_t input_quads = quads_in(product.depth());
  const int64_t output_step = product.is_integer() ? kQuad : 1;
  const int64_t input_step = kQuad / output_step;
  const int panel_bits = std::countr_zero(static_cast<uint64_t>(panel));
  for_each_weight(product, [&](int64_t output, int64_t tap, int64_t input, int64_t stored) {
    const int64_t quad = output / kQuad;
    const int64_t blocks = ((quad >> panel_bits) * taps + tap) * input_quads + input / kQuad;
    const int64_t within = output % kQuad * output_step + input % kQuad * input_step;
    const int64_t piece = (blocks * (kBlock / kPiece) + within / kPiece) * panel + (quad & (panel - 1));
    to[piece * kPiece + within % kPiece] = To(from[stored]);
  });
}

// What one unit of each output's sum stands for.
std::vector<double> sum_scales(const Product& product) {
  const TensorType& weights = product.node.input(1);
  std::vector<double> scales(product.outputs(), product.is_integer() ? product.node.input(0).scale : 1);
  if (!is_quantized(weights.dtype)) return scales;
  for (int64_t output = 0; output < std::ssize(scales); ++output) scales[output] *= weights.scale_of(output);
  return scales;
}

// Unsigned bytes are made signed by flipping their top bits, which moves their zero point too.
std::vector<int32_t> zero_point_terms(const Product& product) {
  const TensorType& x = product.node.input(0);
  const TensorType& weights = product.node.input(1);
  const int32_t x_zero = x.zero_point - (x.dtype == DType::kQUInt8 ? 128 : 0);
  std::vector<int32_t> terms(round_up(product.outputs(), kQuad));
  const auto add = [&](const auto stored) {
    for_each_weight(product, [&](int64_t output, int64_t /*tap*/, int64_t /*input*/, int64_t at) {
      terms[output] -= x_zero * (stored[at] - weights.zero_point);
    });
  };
  const Bytes& data = *product.node.constant(1);
  weights.dtype == DType::kQUInt8 ? add(data.as<uint8_t>()) : add(data.as<int8_t>());
  return terms;
}

bool has_late_bias(const Product& product) { return product.node.has_input(2) && !product.node.constant(2); }

}  // namespace

// Few sizes make few pipelines, but a whole panel for one quad would be mostly padding.
int panel_quads(const Product& product, const Tuning& tuning) { return product.outputs() > kQuad ? tuning.span : 1; }

uint64_t packed_bytes(const Product& product, const Tuning& tuning) {
  return packed_elements(product, panel_quads(product, tuning)) * size_of(product.node.input(1).dtype);
}

DeviceTensor pack_weights(Lowering& lowering, const Product& product) {
  DeviceTensor layout = layout_of(product.node.input(1), kQuad);
  const int64_t panel = panel_quads(product, lowering.tuning());
  layout.elements = packed_elements(product, panel);
  if (lowering.is_relaxed() && layout.format == kAsFloat32) layout.format = kAsRelaxed;
  const std::string recipe =
      str("blocks", std::array<int64_t, 5>{product.outputs(), product.taps(), product.depth(),
                                           static_cast<int>(product.order), product.is_integer()});
  return lowering.constant(layout, recipe, *product.node.constant(1), [&](std::byte* memory) {
    switch (layout.format) {
      case kAsRelaxed: return pack<float>(product, panel, Half(0), memory);
      case kAsFloat32: return pack<uint32_t>(product, panel, uint32_t{0}, memory);
      case kAsFloat16: return pack<uint16_t>(product, panel, uint16_t{0}, memory);
      default: return pack<uint8_t>(product, panel, static_cast<uint8_t>(layout.type.zero_point), memory);
    }
  });
}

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

std::vector<ivec4> channel_table(const Product& product, bool sums_stored) {
  const NodeView& node = product.node;
  std::vector<double> scales = sum_scales(product);
  std::vector<double> biases;
  if (has_late_bias(product) && product.is_integer()) {
    std::fill(scales.begin(), scales.end(), 1);  // the epilogue scales the sum and the bias together
  } else if (node.has_input(2) && !has_late_bias(product)) {
    biases = read_stored(node.input(2), node.constant(2)->data());
    for (size_t i = 0; product.is_integer() && i < biases.size(); ++i) biases[i] *= scales[i];
  }
  const std::vector<int32_t> terms = sums_stored ? zero_point_terms(product) : std::vector<int32_t>();

  std::vector<ivec4> table(quads_in(product.outputs()) * kChannelEntries);
  for (size_t first = 0; first < scales.size(); first += kQuad) {
    ivec4* entries = &table[first / kQuad * kChannelEntries];
    entries[kScaleEntry] = float_entry(scales, first);
    entries[kBiasEntry] = float_entry(biases, first);
    if (sums_stored) std::copy_n(&terms[first], kQuad, entries[kZeroPointEntry].begin());
  }
  return table;
}

void add_product(Lowering& lowering, const Product& product, const Call& call) {
  const Node& node = product.node.node();
  Epilogue epilogue = lowering.epilogue(call, product.outputs());
  if (has_late_bias(product)) {
    const Epilogue::Register sum = epilogue.step(kOpAdd, {Epilogue::kOwnResult, epilogue.read_row(node.inputs[2])});
    if (product.is_integer()) epilogue.step(kOpMul, {sum, epilogue.channels(sum_scales(product))});
  }
  lowering.add_fused(call, epilogue, node.outputs[0]);
}

}  // namespace nnshim::gpu
