#include "backends/gpu/values.h"

#include <numeric>

namespace nnshim::gpu {

bool is_view(NodeView node) {
  return node.layer().is_in(Family<Reshape, Cast>{}) && same_encoding(node.input(0), node.output());
}

Values::Values(const Graph& graph)
    : graph_(graph), sources_(graph.values().size()), readers_(sources_.size()), is_output_(sources_.size()) {
  std::iota(sources_.begin(), sources_.end(), 0);
  for (NodeId id = 0; id < std::ssize(graph.nodes()); ++id) {
    const Node& node = graph.nodes()[id];
    if (is_view({graph, node})) {
      sources_[node.outputs[0]] = source(node.inputs[0]);
      continue;
    }
    for (const ValueId input : node.inputs) {
      if (input != kNone) readers_[source(input)].push_back(id);
    }
  }
  for (const Port& output : graph.outputs()) is_output_[source(output.value)] = true;
}

const Node* Values::zero_padding(ValueId value) const {
  const Node* node = graph_.producer(value);
  const Pad* pad = node != nullptr ? node->layer.as<Pad>() : nullptr;
  if (pad == nullptr || pad->mode != PadMode::kConstant) return nullptr;
  const TensorType& type = graph_.type(value);
  return same_encoding(graph_.type(node->inputs[0]), type) && type.decode(pad->value) == 0 ? node : nullptr;
}

}  // namespace nnshim::gpu
