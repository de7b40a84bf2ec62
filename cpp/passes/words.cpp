// Computes linear layers on 16-bit data in float32, whose rounding stays far below one step of the result.

#include "passes/passes.h"

namespace nnshim::passes {
namespace {

ValueId real_bias(Builder& builder, NodeView node) {
  const TensorType& type = node.input(2);
  std::vector<double> bias = read_reals(type, node.constant(2).value().data());
  for (int64_t o = 0; o < std::ssize(bias) && is_integer(type.dtype); ++o) {
    bias[o] *= double{node.input(0).scale} * node.input(1).scale_of(o);
  }
  return builder.constant(make_tensor({{DType::kFloat32}, type.shape}, bias));
}

ValueId multiply_as_floats(Rewriter& builder, NodeView node) {
  if (!multiplies_words(node)) return kNone;
  std::vector<ValueId> inputs = builder.inputs_of(node.node());
  inputs[0] = builder.add(Dequantize{}, {inputs[0]}, {});
  if (!node.constant(1)) {
    inputs[1] = builder.add(Dequantize{}, {inputs[1]}, {});
  } else if (node.layer().as<TransposeConvolution2d>() != nullptr) {  // whose weights the next pass has to see
    const std::vector<double> reals = read_reals(node.input(1), node.constant(1)->data());
    inputs[1] = builder.constant(make_tensor({{DType::kFloat32}, node.input(1).shape}, reals));
  }
  if (node.has_input(2)) inputs[2] = real_bias(builder, node);
  return builder.add(Quantize{}, {builder.add(node.layer(), inputs, {})}, node.output());
}

}  // namespace

bool multiplies_words(NodeView node) {
  return node.layer().is_in(LinearLayers{}) && node.input(0).dtype == DType::kQSymm16 &&
         is_quantized(node.input(1).dtype) && is_quantized(node.output().dtype) &&
         (!node.has_input(2) || node.constant(2));
}

Graph multiply_words_as_floats(const Graph& graph, HasKernel /*has_kernel*/) {
  return replace_nodes(graph, multiply_as_floats);
}

}  // namespace nnshim::passes
