#include "graph/layers/elementwise.h"

namespace nnshim {
namespace {

Shapes broadcast_all(Inputs inputs, size_t count) {
  inputs.expect(count);
  Shape shape = inputs[0].shape;
  for (size_t index = 1; index < count; ++index) shape = broadcast(shape, inputs[index].shape);
  return {shape};
}

}  // namespace

Shapes infer(const Activation& /*layer*/, Inputs inputs) { return broadcast_all(inputs, 1); }
Shapes infer(const ElementwiseUnary& /*layer*/, Inputs inputs) { return broadcast_all(inputs, 1); }
Shapes infer(const Floor& /*layer*/, Inputs inputs) { return broadcast_all(inputs, 1); }
Shapes infer(const ElementwiseBinary& /*layer*/, Inputs inputs) { return broadcast_all(inputs, 2); }

Shapes infer(const ExtendedBinary& layer, Inputs inputs) {
  for (const size_t index : {0, 1}) {
    const DType dtype = inputs[index].dtype;
    require(layer.takes_integers() ? dtype == DType::kInt32 : is_float(dtype), layer.operation, " does not take ",
            dtype);
  }
  return broadcast_all(inputs, 2);
}

Shapes infer(const Comparison& /*layer*/, Inputs inputs) { return broadcast_all(inputs, 2); }
Shapes infer(const LogicalBinary& /*layer*/, Inputs inputs) { return broadcast_all(inputs, 2); }
Shapes infer(const Prelu& /*layer*/, Inputs inputs) { return broadcast_all(inputs, 2); }
Shapes infer(const Select& /*layer*/, Inputs inputs) { return broadcast_all(inputs, 3); }
Shapes infer(const Quantize& /*layer*/, Inputs inputs) { return broadcast_all(inputs, 1); }
Shapes infer(const Dequantize& /*layer*/, Inputs inputs) { return broadcast_all(inputs, 1); }
Shapes infer(const Cast& /*layer*/, Inputs inputs) { return broadcast_all(inputs, 1); }
Shapes infer(const FloorMod& /*layer*/, Inputs inputs) { return broadcast_all(inputs, 2); }

}  // namespace nnshim
