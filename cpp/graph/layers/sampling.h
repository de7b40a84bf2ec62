// Layers that hash, draw or look up.
#pragma once

#include "graph/layers/common.h"

namespace nnshim {

enum class LshOutput : int8_t {
  kSignatures,        // each hash function's bits in one int32
  kBits,              // an int32 for each bit
  kOffsetSignatures,  // signatures, with the function's index above the bits
};
constexpr auto names(LshOutput /*tag*/) { return std::array{"Signatures", "Bits", "OffsetSignatures"}; }

// Inputs: seeds [functions, bits], items [n, ...], optional weights [n].
struct LshProjection {
  static constexpr std::string_view kName = "LshProjection";
  static constexpr bool kExtension = true;

  LshOutput output = LshOutput::kSignatures;

  static void fields(auto& self, auto&& visit) { visit("form", self.output); }
};
Shapes infer(const LshProjection& layer, Inputs inputs);

// Inputs: logits [batches, classes], two seeds. If both are 0, each run draws its own, so this layer is never folded.
struct RandomMultinomial {
  static constexpr std::string_view kName = "RandomMultinomial";
  static constexpr bool kExtension = true;

  uint32_t samples = 0;

  static void fields(auto& self, auto&& visit) { visit("samples", self.samples); }
};
Shapes infer(const RandomMultinomial& layer, Inputs inputs);

// Inputs: lookups [k], ascending keys [n], values [n, ...]. Outputs: the rows found or zero bytes, and 1 for each hit.
struct HashtableLookup {
  static constexpr std::string_view kName = "HashtableLookup";
  static constexpr bool kExtension = true;

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};
Shapes infer(const HashtableLookup& layer, Inputs inputs);

using SamplingLayers = Family<LshProjection, RandomMultinomial, HashtableLookup>;

}  // namespace nnshim
