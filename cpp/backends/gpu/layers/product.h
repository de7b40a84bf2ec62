// Any linear layer, seen as a convolution.
#pragma once

#include "backends/gpu/layers/layers.h"

namespace nnshim::gpu {

enum class WeightOrder {
  kOutputsFirst,  // [outputs, taps, inputs]
  kOutputsLast,   // [taps, inputs, outputs]
};

struct Product {
  NodeView node;
  Window window;  // a matrix is an image of one row
  WeightOrder order = WeightOrder::kOutputsFirst;
  int64_t groups = 1;
  int motion = kOverImage;
  // If the matrices in a batch have weights of their own.
  bool is_batched = false;
  Broadcast input_batches = {};
  Broadcast weight_batches = {};
  bool transposes_input = false;

  int64_t outputs() const { return node.output().shape.innermost(); }
  int64_t depth() const { return window.channels / groups; }
  int64_t taps() const { return window.depth.window * window.height.window * window.width.window; }
  bool is_integer() const { return is_quantized(node.input(0).dtype); }
  bool is_packable() const { return node.constant(1) && !is_batched; }
};

// The constant weights as blocks of 4x4, in the order in which the shader reads them: [panel, tap, input quad]. A panel
// is some output quads, whose blocks are interleaved 16 bytes at a time. A block's quads run along its outputs for
// floats, and along its inputs for integers, as dot products want them.
DeviceTensor pack_weights(Lowering& lowering, const Product& product);
int panel_quads(const Product& product, const Tuning& tuning);
uint64_t packed_bytes(const Product& product, const Tuning& tuning);

// The input in rows of its channels. Zeros that a Pad has put around an image become the window's own padding.
DeviceTensor input_of(Lowering& lowering, Product& product);
DeviceTensor weights_as_stored(Lowering& lowering, const Product& product);

// The entries that turn each quad of sums into real numbers. With `sums_stored`, the input's zero point is still in
// them.
std::vector<ivec4> channel_table(const Product& product, bool sums_stored);
// Adds the call, and a bias that is not constant.
void add_product(Lowering& lowering, const Product& product, const Call& call);

// Each calls the shader of that name.
void emit_convolution(Lowering& lowering, Product product);
void emit_depthwise(Lowering& lowering, Product product);
void emit_grouped(Lowering& lowering, Product product);

}  // namespace nnshim::gpu
