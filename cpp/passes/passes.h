// Rewrites from graph to graph. A backend lists those that give it the forms that it has kernels for. Layers that a
// pass adds on constants are left for the runtime to fold.
#pragma once

#include <optional>
#include <span>

#include "base/function_ref.h"
#include "graph/rewrite.h"

namespace nnshim::passes {

// Lets a pass keep a layer as it is, where the backend would decline its other form.
using HasKernel = FunctionRef<bool(NodeView)>;

struct Pass {
  using Test = bool (*)(NodeView node);

  Graph (*run)(const Graph& graph, HasKernel has_kernel);
  Test is_needed = nullptr;  // the node is of the form that the pass does away with
  Test may_gain = nullptr;   // the node's neighbours may run quicker
};

bool is_needed(std::span<const Pass> passes, NodeView node);
// Runs those that some node calls for, in order. Nothing, if none does.
std::optional<Graph> run(std::span<const Pass> passes, const Graph& graph, HasKernel has_kernel);

// Linear layers on 16-bit data compute in float32.
bool multiplies_words(NodeView node);
Graph multiply_words_as_floats(const Graph& graph, HasKernel has_kernel);
inline constexpr Pass kMultiplyWordsAsFloats{multiply_words_as_floats, multiplies_words};

// A product absorbs the transpose of its right side.
bool multiplies_by_a_transpose(NodeView node);
Graph absorb_transposes(const Graph& graph, HasKernel has_kernel);
inline constexpr Pass kAbsorbTransposes{absorb_transposes, nullptr, multiplies_by_a_transpose};

// Depth multipliers, and convolutions with a group for each channel, become plain depthwise convolutions.
bool is_depthwise_relative(NodeView node);
Graph simplify_depthwise_layers(const Graph& graph, HasKernel has_kernel);
inline constexpr Pass kSimplifyDepthwiseLayers{simplify_depthwise_layers, is_depthwise_relative};

// The same, and transposed convolutions and broadcast products become plain convolutions and products.
bool is_linear_relative(NodeView node);
Graph simplify_linear_layers(const Graph& graph, HasKernel has_kernel);
inline constexpr Pass kSimplifyLinearLayers{simplify_linear_layers, is_linear_relative};

// A float layer gets float weights, unless the backend has a kernel for the narrower ones.
bool has_narrow_weights(NodeView node);
Graph widen_weights(const Graph& graph, HasKernel has_kernel);
inline constexpr Pass kWidenWeights{widen_weights, has_narrow_weights};

// float16 layers compute in float32.
bool computes_in_half(NodeView node);
Graph widen_halves(const Graph& graph, HasKernel has_kernel);
inline constexpr Pass kWidenHalves{widen_halves, computes_in_half};

// NCHW layers run in NHWC.
bool has_nchw_layout(NodeView node);
bool moves_channels_first(NodeView node);
Graph move_channels_last(const Graph& graph, HasKernel has_kernel);
inline constexpr Pass kMoveChannelsLast{move_channels_last, has_nchw_layout, moves_channels_first};

// A float 1x1 convolution moves ahead of the resize that feeds it.
bool enlarges_floats(NodeView node);
Graph convolve_before_enlarging(const Graph& graph, HasKernel has_kernel);
inline constexpr Pass kConvolveBeforeEnlarging{convolve_before_enlarging, nullptr, enlarges_floats};

}  // namespace nnshim::passes
