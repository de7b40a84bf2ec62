#include "runtime/placement.h"

#include <string>
#include <utility>

#include "base/interrupt.h"
#include "graph/rewrite.h"
#include "runtime/folding.h"

namespace nnshim {
namespace {

struct Partition {
  const Backend* backend = nullptr;
  size_t begin = 0;
  size_t end = 0;
};

[[noreturn]] void refuse(const Node& node, std::span<const Refusal> refusals) {
  std::string message = str("no backend runs ", describe(node));
  if (node.origin.operation != kNone) message += str(" of operation ", node.origin.operation);
  for (const Refusal& refusal : refusals) message += str("; ", refusal.by, ": ", refusal.reason);
  fail(ErrorKind::kUnsupported, message);
}

std::vector<Partition> partition(const Graph& graph, const Backends& backends) {
  std::vector<Partition> partitions;
  for (size_t index = 0; index < graph.nodes().size(); ++index) {
    const Node& node = graph.nodes()[index];
    std::vector<Refusal> refusals;
    const size_t choice = choose_backend({graph, node}, backends, refusals);
    if (choice == backends.size()) refuse(node, refusals);
    if (partitions.empty() || partitions.back().backend != backends[choice]) {
      partitions.push_back({backends[choice], index});
    }
    partitions.back().end = index + 1;
  }
  return partitions;
}

// For each value, the last node that reads it. The graph's outputs are read after every node.
std::vector<size_t> last_readers(const Graph& graph) {
  std::vector<size_t> last(graph.values().size());
  for (size_t node = 0; node < graph.nodes().size(); ++node) {
    for (const ValueId input : graph.nodes()[node].inputs) {
      if (input != kNone) last[input] = node;
    }
  }
  for (const Port& output : graph.outputs()) last[output.value] = graph.nodes().size();
  return last;
}

std::vector<BufferId> lower_on(const Backend& backend, const Graph& graph, std::span<const BufferId> inputs,
                               Schedule& schedule) {
  const size_t first = schedule.steps().size();
  std::optional<Graph> rewritten = backend.rewrite(graph);
  if (rewritten) {
    ConstantFolder fold({&backend}, schedule.weights(), schedule.pool(), constant_bytes(*rewritten));
    for (NodeId node = 0; node < std::ssize(rewritten->nodes()); ++node) fold(*rewritten, node);
    rewritten = prune(*rewritten);
  }
  std::vector<BufferId> outputs = backend.lower(rewritten ? *rewritten : graph, inputs, schedule);
  for (Step& step : std::span(schedule.steps()).subspan(first)) step.backend = backend.name();
  return outputs;
}

void lower_partition(const Graph& graph, const Partition& partition, std::span<const size_t> last_reader,
                     ValueBuffers& buffers, Schedule& schedule) {
  Rewriter part(graph);
  std::vector<BufferId> inputs;
  std::vector<ValueId> outputs;
  for (size_t index = partition.begin; index < partition.end; ++index) {
    const Node& node = graph.nodes()[index];
    for (const ValueId input : node.inputs) {
      if (input == kNone || graph.value(input).constant || part.has(input)) continue;
      part.map(input, part.graph().add_input(graph.type(input)));
      inputs.push_back(buffers[input]);
    }
    part.copy(node);
    for (const ValueId output : node.outputs) {
      if (last_reader[output] < partition.end) continue;
      part.graph().add_output(part[output]);
      outputs.push_back(output);
    }
  }
  const std::vector<BufferId> results = lower_on(*partition.backend, part.graph(), inputs, schedule);
  for (size_t i = 0; i < outputs.size(); ++i) buffers.assign(outputs[i], results[i]);
}

}  // namespace

size_t choose_backend(NodeView node, const Backends& backends, std::vector<Refusal>& refusals) {
  poll_interrupt();
  size_t choice = 0;
  for (; choice < backends.size(); ++choice) {
    std::optional<std::string> reason = backends[choice]->decline(node);
    if (!reason) break;
    refusals.push_back({backends[choice]->name(), std::move(*reason)});
  }
  return choice;
}

std::vector<BufferId> place_and_lower(const Graph& graph, std::span<const BufferId> inputs, const Backends& backends,
                                      Schedule& schedule) {
  const std::vector<Partition> partitions = partition(graph, backends);
  if (partitions.size() == 1) return lower_on(*partitions[0].backend, graph, inputs, schedule);

  const std::vector<size_t> last_reader = last_readers(graph);
  ValueBuffers buffers(graph, inputs, schedule);
  for (const Partition& part : partitions) lower_partition(graph, part, last_reader, buffers, schedule);
  return buffers.outputs();
}

}  // namespace nnshim
