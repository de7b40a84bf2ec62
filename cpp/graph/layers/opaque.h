// Layers that load and save, but that nothing runs.
#pragma once

#include "graph/layers/common.h"

namespace nnshim {

// Holds the place of an operation that the file's writer did not know.
struct StandIn {
  static constexpr std::string_view kName = "StandIn";

  uint32_t input_count = 0;
  uint32_t output_count = 0;
  Shapes shapes = {};  // a file keeps them as the outputs' shapes

  static void fields(auto& self, auto&& visit) {
    visit("input_count", self.input_count);
    visit("output_count", self.output_count);
  }
};
Shapes infer(const StandIn& layer, Inputs inputs);

// Forwards whichever of its two inputs a Switch has fed.
struct Merge {
  static constexpr std::string_view kName = "Merge";

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};
Shapes infer(const Merge& layer, Inputs inputs);

// Inputs: x, a predicate. Forwards x to one of two outputs.
struct Switch {
  static constexpr std::string_view kName = "Switch";

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};
Shapes infer(const Switch& layer, Inputs inputs);

using OpaqueLayers = Family<StandIn, Merge, Switch>;

}  // namespace nnshim
