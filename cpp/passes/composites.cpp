#include "passes/composites.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "graph/rewrite.h"

namespace nnshim::passes {
namespace {

// The last node's, with the operations of all the others between it and the inputs.
Origin origin_of(const Graph& graph, const Match& match) {
  Origin origin = graph.nodes()[match.last].origin;
  std::unordered_set<ValueId> seen(match.inputs.begin(), match.inputs.end());
  std::set<int32_t> operations;
  for (std::vector<ValueId> left = graph.nodes()[match.last].inputs; !left.empty();) {
    const ValueId value = left.back();
    left.pop_back();
    if (value == kNone || !seen.insert(value).second || graph.producer(value) == nullptr) continue;
    operations.insert(graph.producer(value)->origin.operation);
    left.insert(left.end(), graph.producer(value)->inputs.begin(), graph.producer(value)->inputs.end());
  }
  operations.erase(kNone);
  origin.absorbed.assign(operations.begin(), operations.end());
  return origin;
}

}  // namespace

std::optional<Graph> form_composites(const Graph& graph, FunctionRef<bool(NodeView, NodeView)> accepts) {
  std::unordered_map<NodeId, Match> matches;
  for (const auto find : {find_attention, find_norms}) {
    for (Match& match : find(graph)) matches.try_emplace(match.last, std::move(match));
  }
  if (matches.empty()) return std::nullopt;

  return prune(replace_nodes(graph, [&](Rewriter& builder, NodeView node) {
    const auto found = matches.find(static_cast<NodeId>(&node.node() - graph.nodes().data()));
    if (found == matches.end()) return kNone;
    const Match& match = found->second;
    std::vector<ValueId> inputs = match.inputs;
    for (ValueId& input : inputs) input = builder[input];
    for (const Tensor& constant : match.constants) inputs.push_back(builder.constant(constant));
    const ValueId result = builder.graph().add(match.layer, std::move(inputs), {}, origin_of(graph, match));
    const bool is_taken = accepts({builder.graph(), builder.graph().nodes().back()}, node);
    return is_taken ? builder.reshape(result, node.output().shape) : kNone;
  }));
}

}  // namespace nnshim::passes
