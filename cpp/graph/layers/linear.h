// Layers that multiply by weights. Inputs: x, weights, and a bias if has_bias.
// With quantized weights, an int32 bias is in units of x's scale times the weights' scale, whatever its own says.
// Weights with a scale for each channel have them along the output channels.
#pragma once

#include "graph/layers/geometry.h"

namespace nnshim {

// Weights are [O, H, W, I] under NHWC and [O, I, H, W] under NCHW.
struct Convolution2d {
  static constexpr std::string_view kName = "Convolution2d";

  Pads pads = {};
  Size2d stride = {};
  Size2d dilation = {1, 1};
  bool has_bias = false;
  Layout layout = Layout::kNchw;

  static void fields(auto& self, auto&& visit) {
    Pads::fields(self.pads, visit);
    visit("stride_x", self.stride.width);
    visit("stride_y", self.stride.height);
    visit("dilation_x", self.dilation.width);
    visit("dilation_y", self.dilation.height);
    visit("has_bias", self.has_bias);
    visit("layout", self.layout);
  }
};
Shapes infer(const Convolution2d& layer, Inputs inputs);
Window window_of(const Convolution2d& layer, const Shape& input, const Shape& weights);

// A convolution whose channels fall into independent groups. The weights' I counts the channels of one group.
struct GroupedConvolution2d {
  static constexpr std::string_view kName = "GroupedConvolution2d";
  static constexpr bool kExtension = true;

  Convolution2d convolution = {};
  uint32_t groups = 1;

  static void fields(auto& self, auto&& visit) {
    Convolution2d::fields(self.convolution, visit);
    visit("groups", self.groups);
  }
};
Shapes infer(const GroupedConvolution2d& layer, Inputs inputs);

// Weights are [1, H, W, I * M] under either layout; output channel i * M + m reads input channel i.
struct DepthwiseConvolution2d {
  static constexpr std::string_view kName = "DepthwiseConvolution2d";

  Pads pads = {};
  Size2d stride = {};
  Size2d dilation = {1, 1};
  bool has_bias = false;
  Layout layout = Layout::kNchw;

  static void fields(auto& self, auto&& visit) {
    Pads::fields(self.pads, visit);
    visit("stride_x", self.stride.width);
    visit("stride_y", self.stride.height);
    visit("dilation_x", self.dilation.width);
    visit("dilation_y", self.dilation.height);
    visit("has_bias", self.has_bias);
    visit("layout", self.layout);
  }
};
Shapes infer(const DepthwiseConvolution2d& layer, Inputs inputs);
Window window_of(const DepthwiseConvolution2d& layer, const Shape& input, const Shape& weights);

// Weights are laid out as Convolution2d's. The pads are cropped from the full output.
struct TransposeConvolution2d {
  static constexpr std::string_view kName = "TransposeConvolution2d";

  Pads pads = {};
  Size2d stride = {};
  bool has_bias = false;
  Layout layout = Layout::kNchw;

  static void fields(auto& self, auto&& visit) {
    Pads::fields(self.pads, visit);
    visit("stride_x", self.stride.width);
    visit("stride_y", self.stride.height);
    visit("has_bias", self.has_bias);
    visit("layout", self.layout);
  }
};
Shapes infer(const TransposeConvolution2d& layer, Inputs inputs);
// The window of the convolution that this one is the transpose of: its input is this layer's output.
Window window_of(const TransposeConvolution2d& layer, const Shape& input, const Shape& weights);

// Weights are [D, H, W, I, O] under either layout.
struct Convolution3d {
  static constexpr std::string_view kName = "Convolution3d";

  Pads pads = {};
  uint32_t pad_front = 0;
  uint32_t pad_back = 0;
  Size3d stride = {};
  Size3d dilation = {1, 1, 1};
  bool has_bias = false;
  Layout layout = Layout::kNdhwc;

  static void fields(auto& self, auto&& visit) {
    Pads::fields(self.pads, visit);
    visit("pad_front", self.pad_front);
    visit("pad_back", self.pad_back);
    visit("stride_x", self.stride.width);
    visit("stride_y", self.stride.height);
    visit("stride_z", self.stride.depth);
    visit("dilation_x", self.dilation.width);
    visit("dilation_y", self.dilation.height);
    visit("dilation_z", self.dilation.depth);
    visit("has_bias", self.has_bias);
    visit("layout", self.layout);
  }
};
Shapes infer(const Convolution3d& layer, Inputs inputs);
Window window_of(const Convolution3d& layer, const Shape& input, const Shape& weights);

// x is taken as rows of I elements, and the output is [rows, O]. Weights are [I, O], or [O, I] if transposed.
struct FullyConnected {
  static constexpr std::string_view kName = "FullyConnected";

  bool has_bias = false;
  bool transpose_weights = false;
  bool constant_weights = true;  // only a hint to Arm NN

  static void fields(auto& self, auto&& visit) {
    visit("has_bias", self.has_bias);
    visit("transpose_weights", self.transpose_weights);
    visit("constant_weights", self.constant_weights);
  }
};
Shapes infer(const FullyConnected& layer, Inputs inputs);

// Inputs: x, y. The batch axes broadcast. An adjoint is the adjugate matrix; NHWC multiplies axes 1 and 2.
struct BatchMatMul {
  static constexpr std::string_view kName = "BatchMatMul";

  bool transpose_x = false;
  bool transpose_y = false;
  bool adjoint_x = false;
  bool adjoint_y = false;
  Layout layout_x = Layout::kNchw;
  Layout layout_y = Layout::kNchw;

  static void fields(auto& self, auto&& visit) {
    visit("transpose_x", self.transpose_x);
    visit("transpose_y", self.transpose_y);
    visit("adjoint_x", self.adjoint_x);
    visit("adjoint_y", self.adjoint_y);
    visit("layout_x", self.layout_x);
    visit("layout_y", self.layout_y);
  }
};
Shapes infer(const BatchMatMul& layer, Inputs inputs);

// [x_batches, rows, depth] times [y_batches, depth, columns], once transposed. Under NHWC, channels are a batch axis.
struct MatrixProduct {
  Shape x_batches;
  Shape y_batches;
  Shape batches;
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
};
MatrixProduct product_of(const BatchMatMul& layer, const Shape& x, const Shape& y);

// Whether it is the usual product, with no adjugates, of the matrices in the last two axes.
bool multiplies_last_axes(const BatchMatMul& layer);

// The axis of the weights along which the output channels lie.
template <class L>
int output_axis(const L& layer, const Shape& weights) {
  const int last = weights.rank() - 1;
  if constexpr (std::is_same_v<L, FullyConnected>) return layer.transpose_weights ? 0 : last;
  if constexpr (std::is_same_v<L, BatchMatMul>) return layer.transpose_y ? last - 1 : last;
  return std::is_same_v<L, DepthwiseConvolution2d> || std::is_same_v<L, Convolution3d> ? last : 0;
}

using LinearLayers = Family<Convolution2d, GroupedConvolution2d, DepthwiseConvolution2d, TransposeConvolution2d,
                            Convolution3d, FullyConnected, BatchMatMul>;

}  // namespace nnshim
