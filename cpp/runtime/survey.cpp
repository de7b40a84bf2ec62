#include "runtime/survey.h"

#include <algorithm>
#include <functional>
#include <unordered_map>
#include <utility>

#include "convert/converter.h"
#include "graph/cost.h"
#include "graph/rewrite.h"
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
    add_refusal({kConverter, error.what(), error.kind()});
  }

  void add_nodes(const Graph& graph, size_t first, const Backends& backends) {
    support.folded = first < graph.nodes().size();
    for (const Node& node : std::span(graph.nodes()).subspan(first)) {
      support.layers.emplace_back(node.layer.name());
      if (!node.outputs.empty() && graph.value(node.outputs[0]).constant) continue;
      support.folded = false;
      support.macs += count_macs({graph, node});
      std::vector<Refusal> refusals;
      choice = std::max(choice, choose_backend({graph, node}, backends, refusals));
      for (Refusal& refusal : refusals) add_refusal(std::move(refusal));
    }
  }

  Support conclude(const Backends& backends) && {
    support.backend = choice < backends.size() ? backends[choice] : nullptr;
    return std::move(support);
  }
};

size_t position_of(const Backend* backend, const Backends& backends) {
  return std::find(backends.begin(), backends.end(), backend) - backends.begin();
}

class Surveyor {
 public:
  explicit Surveyor(const CompileOptions& options) : options_(options), backends_(options.backends) {}

  Survey survey(const nnapi::Model& model, std::span<const Shape> expected_shapes) {
    const std::vector<Slot> slots = declared_slots(model, expected_shapes);
    OwnFolder folder(options_, constant_bytes(model));
    Converter converter(model, slots, std::ref(folder.fold));
    Survey result;
    result.operations.resize(model.operations().size());
    for (const uint32_t operation : model.run_order()) {
      result.operations[operation] = judge(model, operation, converter).conclude(backends_);
    }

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
    return result;
  }

 private:
  Needs judge(const nnapi::Model& model, uint32_t operation, Converter& converter) {
    Needs needs;
    const size_t first_node = converter.graph().nodes().size();
    try {
      if (converter.convert(operation)) {
        needs.add_nodes(converter.graph(), first_node, backends_);
        return needs;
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
    converter.skip(operation);
    return needs;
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
  std::unordered_map<const nnapi::Model*, Needs> subgraphs_;
};

}  // namespace

Survey survey(const nnapi::Model& model, const CompileOptions& options) {
  return Surveyor(options).survey(model, options.expected_shapes);
}

std::vector<Support> survey(const Graph& graph, const CompileOptions& options) {
  OwnFolder folder(options, constant_bytes(graph));
  Rewriter folded(graph);
  folded.copy_inputs();
  std::vector<Support> nodes;
  nodes.reserve(graph.nodes().size());
  for (const Node& node : graph.nodes()) {
    Needs needs;
    const NodeId copy = folded.copy(node);
    try {
      folder.fold(folded.graph(), copy);
      needs.add_nodes(folded.graph(), copy, options.backends);
    } catch (const Error& error) {
      needs.add_failure(error, options.backends);
    }
    nodes.push_back(std::move(needs).conclude(options.backends));
  }
  return nodes;
}

}  // namespace nnshim
