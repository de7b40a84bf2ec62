#include "passes/narrow_weights.h"

#include <algorithm>
#include <unordered_map>

#include "graph/patterns.h"
#include "passes/passes.h"

namespace nnshim::passes {
namespace {

// Arm NN holds a transposed convolution's weights inside the layer, where no widening can stand.
bool has_weights_input(const Layer& layer) {
  const auto* product = layer.as<BatchMatMul>();
  return layer.is_in(Family<Convolution2d, GroupedConvolution2d, DepthwiseConvolution2d, FullyConnected>{}) ||
         (product != nullptr && multiplies_last_axes(*product));
}

ValueId take_stored_form(Rewriter& builder, NodeView node) {
  const std::vector<ValueId>& given = node.node().inputs;
  const auto stored = [&](size_t input) { return builder.constant(stored_form(node.graph(), given[input]).value()); };
  if (can_take_stored_form(node, 0)) {  // rows of a table are gathered as they are stored, and widened then
    const ValueId table = stored(0);
    return builder.add(Dequantize{}, {builder.add(node.layer(), {table, builder[given[1]]}, builder.type(table))}, {});
  }
  if (!can_take_stored_form(node, 1)) return kNone;
  std::vector<ValueId> inputs = builder.inputs_of(node.node());
  inputs[1] = stored(1);
  return builder.add(node.layer(), std::move(inputs), node.output());
}

}  // namespace

bool can_take_stored_form(NodeView node, size_t input) {
  const bool is_table = input == 0 && node.layer().as<Gather>() != nullptr;
  if (!is_table && (input != 1 || !has_weights_input(node.layer()))) return false;
  if (node.input(0).dtype != DType::kFloat32 || node.output().dtype != DType::kFloat32) return false;
  const std::optional<Tensor> stored = stored_form(node.graph(), node.node().inputs[input]);
  if (is_table) return stored && !stored->type.channels && !stored->type.is_packed();
  return stored && (!stored->type.channels || stored->type.channels->axis == output_channel_axis(node));
}

std::optional<Graph> absorb_widenings(const Graph& graph) {
  const auto widens = [&](const Node& node) { return is_widening({graph, node}); };
  if (std::none_of(graph.nodes().begin(), graph.nodes().end(), widens)) return std::nullopt;
  return prune(replace_nodes(graph, take_stored_form));
}

bool has_narrow_weights(NodeView node) {
  return has_weights_input(node.layer()) && node.input(0).dtype == DType::kFloat32 && node.constant(1) &&
         node.input(1).dtype != DType::kFloat32 &&
         (is_quantized(node.input(1).dtype) || is_float(node.input(1).dtype)) &&
         (!node.has_input(2) || is_float(node.input(2).dtype));
}

Graph widen_weights(const Graph& graph, HasKernel has_kernel) {
  return replace_nodes(graph, [&](Rewriter& builder, NodeView node) {
    if (!has_narrow_weights(node) || has_kernel(node)) return kNone;
    std::vector<ValueId> inputs = builder.inputs_of(node.node());
    inputs[1] = builder.add(Dequantize{}, {inputs[1]}, {});
    return builder.add(node.layer(), std::move(inputs), node.output());
  });
}

}  // namespace nnshim::passes
