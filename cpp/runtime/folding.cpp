#include "runtime/folding.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/math.h"
#include "graph/cost.h"
#include "graph/patterns.h"
#include "graph/rewrite.h"
#include "passes/narrow_weights.h"
#include "runtime/placement.h"

namespace nnshim {
namespace {

// Dequantizing makes a constant up to eight times as large. FILL, TILE and broadcasts have no bound, and are quick to
// redo.
constexpr uint64_t kMaxGrowth = 8;
constexpr uint64_t kAlwaysSmall = uint64_t{64} << 10;
// Enough to dequantize every weight and then rearrange it twice.
constexpr uint64_t kBudgetPerConstantByte = 3 * kMaxGrowth;
constexpr uint64_t kBaseBudget = uint64_t{64} << 20;
// A run can be interrupted between layers; a compilation or a support query cannot.
constexpr int64_t kMaxMacs = int64_t{1} << 27;

// A reshaped widening is still put off after another reader has had the widening itself computed.
bool is_put_off(const Graph& graph, ValueId value) {
  const Node* node = graph.producer(value);
  if (node == nullptr) return false;
  return is_widening({graph, *node}) || (node->layer.as<Reshape>() != nullptr && graph.value(node->inputs[0]).constant);
}

// All that decides the outputs of a graph of one node, other than the data of its inputs.
std::string recipe_of(const Graph& graph) {
  std::string recipe = str(graph.nodes()[0].layer, graph.nodes()[0].inputs);
  for (const Value& value : graph.values()) recipe += fingerprint(value.type);
  return recipe;
}

}  // namespace

ConstantFolder::ConstantFolder(Backends backends, WeightStore& store, ThreadPool& pool, uint64_t constant_bytes)
    : backends_(std::move(backends)),
      store_(store),
      pool_(pool),
      budget_(kBaseBudget + kBudgetPerConstantByte * constant_bytes) {
  require(!backends_.empty(), "no backend is given");
  for (const Backend*& backend : backends_) {
    if (!backend->is_host()) backend = &find_backend("cpu");
  }
  backends_.push_back(&reference_backend());
}

void ConstantFolder::fold(Graph& graph, NodeId id) {
  const NodeView node(graph, graph.nodes()[id]);
  if (is_widening(node)) return;
  const std::vector<ValueId>& inputs = node.node().inputs;
  const auto is_known = [&](ValueId input) {
    return input == kNone || graph.value(input).constant || is_put_off(graph, input);
  };
  const bool may_fold = std::all_of(inputs.begin(), inputs.end(), is_known);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.has_input(i) && (may_fold || !passes::can_take_stored_form(node, i))) demand(graph, inputs[i]);
  }
  if (may_fold) fold_now(graph, id);
}

void ConstantFolder::demand(Graph& graph, ValueId value) {
  if (!is_put_off(graph, value)) return;
  demand(graph, graph.producer(value)->inputs[0]);
  fold_now(graph, graph.value(value).producer);
}

void ConstantFolder::fold_now(Graph& graph, NodeId id) {
  const NodeView node(graph, graph.nodes()[id]);
  if (!has_constant_inputs(node) || node.layer().as<RandomMultinomial>() != nullptr) return;
  const std::vector<ValueId>& outputs = node.node().outputs;
  if (node.layer().as<Reshape>() != nullptr && same_encoding(node.input(0), node.output())) {
    graph.freeze(outputs[0], *node.constant(0));
  } else if (is_widening(node)) {
    if (!can_afford(node)) return;
    const Bytes& stored = *node.constant(0);
    const auto fill = [&](std::byte* to) { widen(node.input(0), stored.data(), reinterpret_cast<float*>(to)); };
    graph.freeze(outputs[0], store_.derive(fingerprint(node.input(0)), {&stored, 1}, node.output().bytes(), fill));
  } else if (can_afford(node)) {
    std::vector<Bytes> results = compute(node);
    for (size_t i = 0; i < results.size(); ++i) graph.freeze(outputs[i], std::move(results[i]));
  }
}

bool ConstantFolder::can_afford(NodeView node) {
  if (count_macs(node) > kMaxMacs) return false;
  uint64_t read = 0;
  uint64_t written = 0;
  for (size_t i = 0; i < node.input_count(); ++i) read += node.has_input(i) ? node.input(i).bytes() : 0;
  for (size_t i = 0; i < node.output_count(); ++i) written += node.output(i).bytes();
  if (written > std::min({budget_, std::max(kAlwaysSmall, kMaxGrowth * read), uint64_t{kMaxTensorBytes}})) return false;
  budget_ -= written;
  return true;
}

// Gives nothing if no backend runs the node.
std::vector<Bytes> ConstantFolder::compute(NodeView node) {
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (node.has_input(i) && node.input(i).is_packed()) return {};
  }
  const Graph graph = isolate(node, /*keep_constants=*/false);
  const Target exact{.threads = pool_.threads()};
  const size_t choice = assign({graph, graph.nodes()[0]}, backends_, exact).choice;
  if (choice == backends_.size()) return {};

  std::vector<Bytes> sources;
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (node.has_input(i)) sources.push_back(*node.constant(i));
  }
  std::vector<size_t> offsets = {0};
  for (size_t i = 0; i < node.output_count(); ++i) {
    offsets.push_back(offsets.back() + round_up(node.output(i).bytes(), Buffer::kAlignment));
  }
  const Bytes all = store_.derive(recipe_of(graph), sources, offsets.back(), [&](std::byte* memory) {
    WeightStore tables(/*shares=*/false);
    const Plan plan(graph, {backends_[choice]}, exact, tables, pool_);
    Team team(pool_);
    plan.run([&](size_t i) -> const void* { return sources[i].data(); },
             [&](size_t i) -> void* { return memory + offsets[i]; }, {workspace_, team, {}});
  });

  std::vector<Bytes> results;
  for (size_t i = 0; i < node.output_count(); ++i) results.push_back(all.slice(offsets[i], node.output(i).bytes()));
  return results;
}

bool has_constant_inputs(NodeView node) {
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (node.has_input(i) && !node.constant(i)) return false;
  }
  return true;
}

uint64_t constant_bytes(const Graph& graph) {
  uint64_t bytes = 0;
  for (const Value& value : graph.values()) bytes += value.constant ? value.constant->size() : 0;
  return bytes;
}

uint64_t constant_bytes(const nnapi::Model& model) {
  uint64_t bytes = 0;
  for (const nnapi::Operand& operand : model.operands()) bytes += operand.value.size();
  return bytes;
}

}  // namespace nnshim
