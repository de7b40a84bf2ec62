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

}  // namespace

bool multiplies_words(NodeView node) {
  return node.layer().is_in(LinearLayers{}) && node.input(0).dtype == DType::kQSymm16 &&
         is_quantized(node.input(1).dtype) && is_quantized(node.output().dtype) &&
         (!node.has_input(2) || node.constant(2));
}

Graph multiply_words_as_floats(const Graph& graph, HasKernel /*has_kernel*/) {
  Rewriter builder(graph);
  builder.copy_inputs();
  for (const Node& node : graph.nodes()) {
    const NodeView view(graph, node);
    if (!multiplies_words(view)) {
      builder.copy(node);
      continue;
    }
    builder.begin(node);
    std::vector<ValueId> inputs = builder.inputs_of(node);
    inputs[0] = builder.add(Dequantize{}, {inputs[0]}, {});
    if (!view.constant(1)) {
      inputs[1] = builder.add(Dequantize{}, {inputs[1]}, {});
    } else if (node.layer.as<TransposeConvolution2d>() != nullptr) {  // whose weights the next pass has to see
      const std::vector<double> reals = read_reals(view.input(1), view.constant(1)->data());
      inputs[1] = builder.constant(make_tensor({{DType::kFloat32}, view.input(1).shape}, reals));
    }
    if (view.has_input(2)) inputs[2] = real_bias(builder, view);
    builder.map(node.outputs[0], builder.add(Quantize{}, {builder.add(node.layer, inputs, {})}, view.output()));
  }
  return builder.finish();
}

}  // namespace nnshim::passes
