#include "runtime/survey.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <unordered_map>
#include <utility>

#include "convert/converter.h"
#include "graph/cost.h"
#include "graph/patterns.h"
#include "graph/rewrite.h"
#include "graph/uses.h"
#include "runtime/control_flow.h"
#include "runtime/folding.h"

namespace nnshim {
namespace {

constexpr std::string_view kConverter = "converter";

// What an operation's parts need of the backends.
struct Needs {
  size_t choice = 0;  // among the backends; their count if none will do
  Support support;

  void add_refusal(Refusal refusal) {
    const auto same_source = [&](const Refusal& known) { return known.by == refusal.by; };
    if (std::none_of(support.refusals.begin(), support.refusals.end(), same_source)) {
      support.refusals.push_back(std::move(refusal));
    }
  }

  void add_failure(const Error& error, const Backends& backends) {
    choice = backends.size();
    add_refusal({kConverter, std::string(error.reason()), error.kind()});
  }

  // Counts the nodes from `first` on.
  void add_layers(const Graph& graph, size_t first) {
    support.folded = first < graph.nodes().size();
    for (const Node& node : std::span(graph.nodes()).subspan(first)) {
      support.layers.emplace_back(node.layer.name());
      if ((!node.outputs.empty() && graph.value(node.outputs[0]).constant) || is_widening({graph, node})) continue;
      support.folded = false;
      support.macs += count_macs({graph, node});
    }
  }

  void add(const Assignment& assignment) {
    choice = std::max(choice, assignment.choice);
    for (const Refusal& refusal : assignment.refusals) add_refusal(refusal);
  }

  Support conclude(const Backends& backends) && {
    support.backend = choice < backends.size() ? backends[choice] : nullptr;
    return std::move(support);
  }
};

// Places the graph, whose nodes' origins are positions in `operations`, and sums up for each of those.
std::vector<Support> conclude(const Graph& graph, std::vector<Needs> operations, const Backends& backends,
                              const Target& target) {
  const Placement placement = place(graph, backends, target);
  for (NodeId id = 0; id < std::ssize(placement.graph().nodes()); ++id) {
    const Origin& origin = placement.graph().nodes()[id].origin;
    operations[origin.operation].add(placement.of(id));
    for (const int32_t operation : origin.absorbed) operations[operation].add(placement.of(id));
  }
  std::vector<Support> supports;
  supports.reserve(operations.size());
  for (Needs& needs : operations) supports.push_back(std::move(needs).conclude(backends));
  return supports;
}

// The converted operands that the model gives out, that nothing reads, or that an operation outside the graph reads.
std::vector<uint32_t> loose_ends(const nnapi::Model& model, const Converter& converter,
                                 const std::vector<bool>& is_converted) {
  std::vector<bool> is_read(model.operands().size());
  std::vector<bool> leaves(model.operands().size());
  for (const uint32_t output : model.outputs()) leaves[output] = true;
  for (size_t i = 0; i < is_converted.size(); ++i) {
    for (const uint32_t input : model.operations()[i].inputs) (is_converted[i] ? is_read : leaves)[input] = true;
  }
  std::vector<uint32_t> ends;
  for (const nnapi::Operation& operation : model.operations()) {
    std::copy_if(operation.outputs.begin(), operation.outputs.end(), std::back_inserter(ends),
                 [&](uint32_t output) { return converter.has(output) && (leaves[output] || !is_read[output]); });
  }
  return ends;
}

size_t position_of(const Backend* backend, const Backends& backends) {
  return std::find(backends.begin(), backends.end(), backend) - backends.begin();
}

class Surveyor {
 public:
  Surveyor(const CompileOptions& options, const Target& target)
      : options_(options), backends_(options.backends), target_(target) {}

  Survey survey(const nnapi::Model& model, std::span<const Shape> expected_shapes) {
    const std::vector<Slot> slots = declared_slots(model, expected_shapes);
    OwnFolder own(options_, constant_bytes(model));
    Converter converter(model, slots, own.folder);
    std::vector<Needs> operations(model.operations().size());
    std::vector<bool> is_converted(operations.size());
    for (const uint32_t operation : model.run_order()) {
      is_converted[operation] = judge(model, operation, converter, operations[operation]);
      if (!is_converted[operation]) converter.skip(operation);
    }

    Survey result;
    result.shapes.resize(model.operands().size());
    for (uint32_t operand = 0; operand < result.shapes.size(); ++operand) {
      const Slot& slot =
          slots[operand].state == Slot::State::kShaped ? slots[operand] : declared_slot(model.operands()[operand].type);
      if (const TensorType* type = converter.type_of(operand)) {
        result.shapes[operand] = type->shape;
      } else if (slot.state == Slot::State::kShaped) {
        result.shapes[operand] = slot.shape;
      }
    }
    const Stage stage = converter.finish(loose_ends(model, converter, is_converted));
    result.operations = conclude(stage.graph, std::move(operations), backends_, target_);
    return result;
  }

 private:
  // Returns whether the operation is now part of the converter's graph.
  bool judge(const nnapi::Model& model, uint32_t operation, Converter& converter, Needs& needs) {
    const size_t first_node = converter.graph().nodes().size();
    try {
      if (converter.convert(operation)) {
        needs.add_layers(converter.graph(), first_node);
        return true;
      }
      if (is_control_flow(model.operations()[operation])) {
        for (const nnapi::Model* subgraph : subgraphs_of(model, model.operations()[operation])) {
          add_subgraph(*subgraph, needs);
        }
      } else {
        defer(converter.obstacle(), needs);
      }
    } catch (const Error& error) {
      needs.add_failure(error, backends_);
    }
    return false;
  }

  // Only the reference backend runs whatever the layers turn out to be.
  void defer(const std::string& obstacle, Needs& needs) const {
    needs.support.deferred = true;
    needs.choice = position_of(&reference_backend(), backends_);
    if (needs.choice == backends_.size()) needs.add_refusal({kConverter, obstacle});
  }

  void add_subgraph(const nnapi::Model& subgraph, Needs& needs) {
    if (!subgraphs_.contains(&subgraph)) {
      Needs whole;
      for (const Support& operation : survey(subgraph, {}).operations) {
        merge(position_of(operation.backend, backends_), operation, whole);
      }
      subgraphs_.emplace(&subgraph, std::move(whole));
    }
    const Needs& whole = subgraphs_.at(&subgraph);
    merge(whole.choice, whole.support, needs);
  }

  static void merge(size_t choice, const Support& part, Needs& whole) {
    whole.choice = std::max(whole.choice, choice);
    whole.support.deferred |= part.deferred;
    for (const Refusal& refusal : part.refusals) whole.add_refusal(refusal);
  }

  const CompileOptions& options_;
  const Backends& backends_;
  Target target_;
  std::unordered_map<const nnapi::Model*, Needs> subgraphs_;
};

}  // namespace

Survey survey(const nnapi::Model& model, const CompileOptions& options) {
  return Surveyor(options, options.target(model.relaxed())).survey(model, options.expected_shapes);
}

std::vector<Support> survey(const Graph& graph, const CompileOptions& options) {
  OwnFolder own(options, constant_bytes(graph));
  Rewriter folded(graph);
  folded.copy_inputs();
  const Uses uses(graph);
  std::vector<Needs> nodes(graph.nodes().size());
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    Node node = graph.nodes()[id];
    node.origin.operation = id;
    folded.copy(node);
    try {
      own.folder.fold(folded.graph(), id);
      nodes[id].add_layers(folded.graph(), id);
    } catch (const Error& error) {
      nodes[id].add_failure(error, options.backends);
    }
    for (const ValueId output : node.outputs) {
      if (uses.count(output) == 0) folded.graph().add_output(folded[output]);
    }
  }
  return conclude(prune(folded.finish()), std::move(nodes), options.backends, options.target());
}

}  // namespace nnshim
