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

// Rows of a table are gathered as they are stored, and widened then.
void gather_stored(Rewriter& builder, const Node& node, ValueId table) {
  const ValueId rows = builder.add(node.layer, {table, builder[node.inputs[1]]}, builder.type(table));
  builder.map(node.outputs[0], builder.add(Dequantize{}, {rows}, {}));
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

  Rewriter builder(graph);
  builder.copy_inputs();
  for (const Node& node : graph.nodes()) {
    const NodeView view(graph, node);
    const auto stored = [&](size_t input) { return builder.constant(stored_form(graph, node.inputs[input]).value()); };
    builder.begin(node);
    if (can_take_stored_form(view, 0)) {
      gather_stored(builder, node, stored(0));
    } else if (can_take_stored_form(view, 1)) {
      std::vector<ValueId> inputs = builder.inputs_of(node);
      inputs[1] = stored(1);
      builder.map(node.outputs[0], builder.add(node.layer, std::move(inputs), view.output()));
    } else {
      builder.copy(node);
    }
  }
  return prune(builder.finish());
}

bool has_narrow_weights(NodeView node) {
  return has_weights_input(node.layer()) && node.input(0).dtype == DType::kFloat32 && node.constant(1) &&
         node.input(1).dtype != DType::kFloat32 &&
         (is_quantized(node.input(1).dtype) || is_float(node.input(1).dtype)) &&
         (!node.has_input(2) || is_float(node.input(2).dtype));
}

Graph widen_weights(const Graph& graph, HasKernel has_kernel) {
  Rewriter builder(graph);
  builder.copy_inputs();
  for (const Node& node : graph.nodes()) {
    const NodeView view(graph, node);
    if (!has_narrow_weights(view) || has_kernel(view)) {
      builder.copy(node);
      continue;
    }
    builder.begin(node);
    std::vector<ValueId> inputs = builder.inputs_of(node);
    inputs[1] = builder.add(Dequantize{}, {inputs[1]}, {});
    builder.map(node.outputs[0], builder.add(node.layer, std::move(inputs), view.output()));
  }
  return builder.finish();
}

}  // namespace nnshim::passes
