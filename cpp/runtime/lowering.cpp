#include "runtime/lowering.h"

#include <algorithm>

#include "graph/rewrite.h"
#include "graph/uses.h"
#include "runtime/folding.h"
#include "runtime/placement.h"

namespace nnshim {
namespace {

[[noreturn]] void refuse(const Node& node, std::span<const Refusal> refusals) {
  std::string message = str("no backend runs ", describe(node));
  if (node.origin.operation != kNone) message += str(" of operation ", node.origin.operation);
  for (const Refusal& refusal : refusals) message += str("; ", refusal.by, ": ", refusal.reason);
  fail(ErrorKind::kUnsupported, message);
}

std::vector<BufferId> lower_on(const Backend& backend, const Graph& graph, std::span<const BufferId> inputs,
                               const Target& target, Schedule& schedule) {
  const size_t first = schedule.steps().size();
  std::optional<Graph> rewritten = backend.rewrite(graph, target);
  if (rewritten) {
    ConstantFolder folder({&backend}, schedule.weights(), schedule.pool(), constant_bytes(*rewritten));
    for (NodeId node = 0; node < std::ssize(rewritten->nodes()); ++node) folder.fold_now(*rewritten, node);
    rewritten = prune(*rewritten);
  }
  std::vector<BufferId> outputs = backend.lower(rewritten ? *rewritten : graph, inputs, target, schedule);
  for (Step& step : std::span(schedule.steps()).subspan(first)) step.backend = backend.name();
  return outputs;
}

// A partition as a graph of its own, and the whole graph's values behind its ports.
struct Part {
  Graph graph;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
};

Part extract(const Graph& graph, const Uses& uses, std::span<const NodeId> nodes) {
  const auto is_outside = [&](NodeId node) { return !std::binary_search(nodes.begin(), nodes.end(), node); };
  Part part;
  Rewriter copy(graph);
  for (const NodeId id : nodes) {
    const Node& node = graph.nodes()[id];
    for (const ValueId input : node.inputs) {
      if (input == kNone || graph.value(input).constant || copy.has(input)) continue;
      copy.map(input, copy.graph().add_input(graph.type(input)));
      part.inputs.push_back(input);
    }
    copy.copy(node);
    for (const ValueId output : node.outputs) {
      const std::span<const NodeId> readers = uses.readers(output);
      if (!uses.is_output(output) && std::none_of(readers.begin(), readers.end(), is_outside)) continue;
      copy.graph().add_output(copy[output]);
      part.outputs.push_back(output);
    }
  }
  part.graph = std::move(copy.graph());
  return part;
}

}  // namespace

std::vector<BufferId> place_and_lower(const Graph& graph, std::span<const BufferId> inputs, const Backends& backends,
                                      const Target& target, Schedule& schedule) {
  const Placement placement = place(graph, backends, target);
  const Graph& placed = placement.graph();
  for (NodeId id = 0; id < std::ssize(placed.nodes()); ++id) {
    if (placement.of(id).choice == backends.size()) refuse(placed.nodes()[id], placement.of(id).refusals);
  }
  const std::vector<Partition>& partitions = placement.partitions();
  if (partitions.size() == 1) return lower_on(*backends[partitions[0].choice], placed, inputs, target, schedule);

  const Uses uses(placed);
  ValueBuffers buffers(placed, inputs, schedule);
  for (const Partition& partition : partitions) {
    const Part part = extract(placed, uses, partition.nodes);
    const std::vector<BufferId> results =
        lower_on(*backends[partition.choice], part.graph, buffers.of(part.inputs), target, schedule);
    for (size_t i = 0; i < results.size(); ++i) buffers.assign(part.outputs[i], results[i]);
  }
  return buffers.outputs();
}

}  // namespace nnshim
