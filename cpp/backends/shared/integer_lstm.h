// What a QLstm's scales come to in integers.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "backends/shared/fixed_point.h"
#include "graph/layers/recurrent.h"

namespace nnshim {

struct IntegerLstm {
  using Multiplier = fixed_point::Multiplier;

  struct Gate {
    // Each takes a product with the weights to the scale of the gate's sum.
    Multiplier input;
    Multiplier recurrent;
    Multiplier peephole;
    Multiplier norm;
    int32_t least_variance = 1;  // stands in for a variance that rounds to 0

    // Layer norm, in place. The bias is in 1024ths of the weights' scale.
    void normalize(std::span<int16_t> sums, const int16_t* weights, const int32_t* bias) const;
  };

  IntegerLstm(const QLstm& cell, Inputs inputs);

  // From anything that has a node's has_input() and input().
  static IntegerLstm of(const QLstm& cell, const auto& node) {
    std::array<const TensorType*, lstm::kInputCount> types{};
    for (size_t i = 0; i < types.size(); ++i) types[i] = node.has_input(i) ? &node.input(i) : nullptr;
    return {cell, Inputs(types)};
  }

  LstmFeatures features;
  std::array<Gate, 4> gates;
  int32_t input_zero_point;
  int32_t output_zero_point;
  int32_t hidden_zero_point;
  int cell_integer_bits;
  int16_t cell_low = INT16_MIN;
  int16_t cell_high = INT16_MAX;
  Multiplier hidden;  // from the product of two 15-bit fractions
  Multiplier projection;
  int8_t output_low = INT8_MIN;  // of the projection
  int8_t output_high = INT8_MAX;
};

}  // namespace nnshim
