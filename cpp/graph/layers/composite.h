// Layers that stand for a group of plain ones. Placement forms them only for a backend that takes them, so no model
// or file holds one, and the plain layers remain their definition. All their tensors are float32.
#pragma once

#include <vector>

#include "graph/layers/common.h"

namespace nnshim {

// Along the last axis. Inputs: x, and a gain and a bias of that axis's length.
struct LayerNorm {
  static constexpr std::string_view kName = "LayerNorm";

  float epsilon = 0;

  static void fields(auto& self, auto&& visit) { visit("epsilon", self.epsilon); }
};
inline Shapes infer(const LayerNorm& /*layer*/, Inputs inputs) { return {inputs[0].shape}; }

// The same, without taking off the mean.
struct RmsNorm {
  static constexpr std::string_view kName = "RmsNorm";

  float epsilon = 0;

  static void fields(auto& self, auto&& visit) { visit("epsilon", self.epsilon); }
};
inline Shapes infer(const RmsNorm& /*layer*/, Inputs inputs) { return {inputs[0].shape}; }

// A matrix for each head, somewhere in a tensor. All count elements.
struct HeadMatrices {
  std::vector<int64_t> starts = {};
  int64_t row_stride = 0;
  int64_t column_stride = 0;
};

// softmax(scale * Q K' + mask) V, for each head. Inputs: the tensors that hold Q, K, V and, optionally, the mask.
// Heads that share their keys and values have the same starts there.
struct Attention {
  static constexpr std::string_view kName = "Attention";

  float scale = 1;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t depth = 0;
  int64_t value_depth = 0;
  HeadMatrices query = {};   // [queries, depth]
  HeadMatrices key = {};     // [keys, depth]
  HeadMatrices value = {};   // [keys, value_depth]
  HeadMatrices mask = {};    // [queries, keys]
  HeadMatrices output = {};  // [queries, value_depth]
  Shape output_shape = {};

  static void fields(auto& self, auto&& visit) { visit("scale", self.scale); }
};
inline Shapes infer(const Attention& layer, Inputs /*inputs*/) { return {layer.output_shape}; }

using CompositeLayers = Family<LayerNorm, RmsNorm, Attention>;

}  // namespace nnshim
