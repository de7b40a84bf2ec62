#include "graph/layers/opaque.h"

namespace nnshim {

Shapes infer(const StandIn& layer, Inputs inputs) {
  inputs.expect(layer.input_count);
  require(layer.shapes.size() == layer.output_count, "has ", layer.shapes.size(), " outputs, expected ",
          layer.output_count);
  return layer.shapes;
}

Shapes infer(const Merge& /*layer*/, Inputs inputs) {
  inputs.expect(2);
  require(inputs[0].shape == inputs[1].shape, "shapes ", inputs[0].shape, " and ", inputs[1].shape, " differ");
  return {inputs[0].shape};
}

Shapes infer(const Switch& /*layer*/, Inputs inputs) {
  inputs.expect(2);
  return {inputs[0].shape, inputs[0].shape};
}

}  // namespace nnshim
