// Every layer that multiplies by weights, seen as a window that slides over an image.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/cpu/element.h"
#include "graph/graph.h"
#include "kernels/epilogue.h"
#include "kernels/window.h"

namespace nnshim::cpu {

// A matrix product is a 1x1 convolution over an image one pixel wide.
struct Linear {
  ImageDims input;
  ImageDims output;
  kernels::Slide across = {};
  kernels::Slide down = {};
  int groups = 1;
  bool depthwise = false;
  bool depth_major = false;  // the weights are [depth, channels]
  bool weights_per_image = false;

  ElementType input_type = {};
  ElementType weight_type = {};
  ElementType output_type = {};

  bool quantized() const { return is_quantized(input_type.dtype); }
  bool in_halves() const { return input_type.dtype == DType::kFloat16; }
  int64_t taps() const { return int64_t{across.size} * down.size; }
  // The weights behind one output.
  int64_t depth() const { return taps() * (depthwise ? 1 : input.channels / groups); }
  // A rough cost, in multiply-adds of the float GEMM.
  int64_t work() const {
    const int64_t per_output = (depthwise ? 2 * depth() : depth() / (quantized() ? 3 : 1)) + 4;
    return output.batches * output.height * output.width * output.channels * per_output;
  }
  // Of 8-bit products, in magnitude, without the bias.
  int64_t largest_sum() const;
  // The largest bias that a 32-bit sum has room for. The kernels clamp one that is larger.
  int32_t bias_limit() const { return quantized() ? static_cast<int32_t>(INT32_MAX - largest_sum()) : INT32_MAX; }
  // The padding that some window reaches.
  Pads reach() const;
  // For each output channel, from a sum to steps of the output.
  std::vector<float> scales() const;
};

// Nothing, for a layer of another kind.
std::optional<Linear> as_linear(NodeView node);

// Why the kernels cannot run it, or nothing if they can.
std::optional<std::string> why_unsupported(const Linear& linear, NodeView node);

}  // namespace nnshim::cpu
