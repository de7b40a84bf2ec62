#include "graph/rewrite.h"

#include <algorithm>
#include <utility>

namespace nnshim {

ValueId Rewriter::operator[](ValueId value) {
  if (value == kNone) return kNone;
  const Value& original = source_.value(value);
  if (original.constant && !has(value)) {
    map(value, graph_.add_constant({original.type, *original.constant}, original.name));
  }
  return copies_.at(value);
}

void Rewriter::copy_inputs() {
  graph_.reserve(source_.values().size());
  copies_.reserve(source_.values().size());
  for (const Port& input : source_.inputs()) {
    map(input.value, graph_.add_input(source_.type(input.value), input.name, input.binding_id));
  }
}

NodeId Rewriter::copy(const Node& node) {
  const NodeId id = graph_.add_node(node.layer, inputs_of(node), output_types(node), node.origin);
  map_outputs(node, graph_.nodes()[id].outputs);
  return id;
}

void Rewriter::map_outputs(const Node& node, std::span<const ValueId> copies) {
  for (size_t i = 0; i < node.outputs.size(); ++i) map(node.outputs[i], copies[i]);
}

std::vector<ValueId> Rewriter::inputs_of(const Node& node) {
  std::vector<ValueId> inputs = node.inputs;
  for (ValueId& input : inputs) input = (*this)[input];
  return inputs;
}

std::vector<ElementType> Rewriter::output_types(const Node& node) const {
  std::vector<ElementType> types;
  types.reserve(node.outputs.size());
  for (const ValueId output : node.outputs) types.push_back(source_.type(output));
  return types;
}

Graph Rewriter::finish() {
  for (const Port& output : source_.outputs()) graph_.add_output((*this)[output.value], output.name, output.binding_id);
  return std::move(graph_);
}

Graph replace_nodes(const Graph& graph, const std::function<ValueId(Rewriter&, NodeView)>& replace) {
  Rewriter builder(graph);
  builder.copy_inputs();
  for (const Node& node : graph.nodes()) {
    builder.begin(node);
    if (const ValueId result = replace(builder, {graph, node}); result != kNone) {
      builder.map(node.outputs[0], result);
    } else {
      builder.copy(node);
    }
  }
  return builder.finish();
}

Graph isolate(NodeView node, bool keep_constants) {
  Graph graph;
  std::vector<ValueId> inputs(node.input_count(), kNone);
  std::vector<ElementType> outputs;
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (!node.has_input(i)) continue;
    const bool is_kept = keep_constants && node.constant(i);
    inputs[i] = is_kept ? graph.add_constant({node.input(i), *node.constant(i)}) : graph.add_input(node.input(i));
  }
  for (size_t i = 0; i < node.output_count(); ++i) outputs.push_back(node.output(i));
  graph.add_node(node.layer(), std::move(inputs), outputs, node.node().origin);
  for (const ValueId output : graph.nodes()[0].outputs) graph.add_output(output);
  return graph;
}

std::vector<bool> live_nodes(const Graph& graph) {
  std::vector<bool> live(graph.nodes().size());
  const auto need = [&](ValueId value) {
    if (value != kNone && graph.value(value).producer != kNone) live[graph.value(value).producer] = true;
  };
  for (const Port& output : graph.outputs()) need(output.value);
  for (size_t node = live.size(); node-- > 0;) {
    if (!live[node]) continue;
    for (const ValueId input : graph.nodes()[node].inputs) need(input);
  }
  return live;
}

bool has_dead_nodes(const Graph& graph) {
  const std::vector<bool> live = live_nodes(graph);
  return std::find(live.begin(), live.end(), false) != live.end();
}

Graph prune(const Graph& graph) {
  const std::vector<bool> live = live_nodes(graph);
  Rewriter pruned(graph);
  pruned.copy_inputs();
  for (size_t node = 0; node < live.size(); ++node) {
    if (live[node]) pruned.copy(graph.nodes()[node]);
  }
  return pruned.finish();
}

}  // namespace nnshim
