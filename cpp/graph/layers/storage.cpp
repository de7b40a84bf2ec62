#include "graph/layers/storage.h"

#include <algorithm>
#include <functional>

namespace nnshim {

Shapes infer(const WrappingCast& /*layer*/, Inputs inputs) { return {inputs.sole_shape()}; }

Shapes infer(const Bitcast& layer, Inputs inputs) {
  inputs.expect(1);
  return {Shape::of(layer.shape)};
}

Shapes infer(const Guard& /*layer*/, Inputs inputs) { return {inputs.sole_shape()}; }

Shapes infer(const UpdateSlice& /*layer*/, Inputs inputs) {
  inputs.expect(3);
  const Shape& whole = inputs[0].shape;
  const Shape& part = inputs[1].shape;
  require(inputs[0].dtype == inputs[1].dtype &&
              std::equal(part.begin(), part.end(), whole.begin(), whole.end(), std::less_equal()),
          "the update ", inputs[1], " does not fit in ", inputs[0]);
  require(is_integer(inputs[2].dtype) && inputs[2].elements() == whole.rank(), "the start is ", inputs[2],
          ", but needs an integer for each axis of ", whole);
  return {whole};
}

Shapes infer(const Progression& layer, Inputs inputs) {
  inputs.expect(2);
  const DType dtype = inputs[0].dtype;
  require((is_integer(dtype) || dtype == DType::kFloat32) && inputs[1].dtype == dtype && inputs[0].elements() == 1 &&
              inputs[1].elements() == 1,
          "the start and the step are ", inputs[0], " and ", inputs[1], ", expected one integer or float32 each");
  return {Shape{layer.count}};
}

}  // namespace nnshim
