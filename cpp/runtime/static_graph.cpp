#include "runtime/static_graph.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "convert/converter.h"
#include "graph/rewrite.h"
#include "runtime/folding.h"

namespace nnshim {

Graph to_graph(const nnapi::Model& model, const CompileOptions& options) {
  const std::vector<Slot> slots = declared_slots(model, options.expected_shapes);
  OwnFolder own(options, constant_bytes(model));
  Converter converter(model, slots, own.folder);
  for (size_t i = 0; i < model.inputs().size(); ++i) {
    const uint32_t input = model.inputs()[i];
    if (slots[input].state == Slot::State::kUnknown) {
      fail(ErrorKind::kUnsupported, "a graph has fixed shapes, but input ", i, " is ", model.operands()[input].type);
    }
    converter.declare_input(input);
  }
  if (converter.convert_from(0) < model.run_order().size()) {
    fail(ErrorKind::kUnsupported, "the model is not one static graph: ", converter.obstacle());
  }
  const Stage stage = converter.finish(model.outputs());
  for (size_t i = 0; i < stage.outputs.size(); ++i) {
    if (stage.outputs[i].row_count_port) {
      fail(ErrorKind::kUnsupported, "a graph has fixed shapes, but that of output ", i, " is known only at run time");
    }
  }
  return prune(stage.graph);
}

std::optional<Graph> fold_constants(const Graph& graph, const CompileOptions& options) {
  const auto may_fold = [&](const Node& node) { return has_constant_inputs({graph, node}); };
  if (std::none_of(graph.nodes().begin(), graph.nodes().end(), may_fold) && !has_dead_nodes(graph)) return std::nullopt;
  OwnFolder own(options, constant_bytes(graph));
  const std::vector<bool> live = live_nodes(graph);
  Rewriter folded(graph);
  folded.copy_inputs();
  for (size_t node = 0; node < live.size(); ++node) {
    if (live[node]) own.folder.fold(folded.graph(), folded.copy(graph.nodes()[node]));
  }
  Graph result = folded.finish();
  for (const Port& output : result.outputs()) own.folder.demand(result, output.value);
  return has_dead_nodes(result) ? prune(result) : std::move(result);
}

}  // namespace nnshim
