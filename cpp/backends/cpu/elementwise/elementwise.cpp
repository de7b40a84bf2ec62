#include "backends/cpu/elementwise/elementwise.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "backends/cpu/element.h"
#include "backends/cpu/elementwise/map_builder.h"
#include "backends/cpu/select.h"

namespace nnshim::cpu {
namespace {

constexpr size_t kMaxGroup = MapProgram::kMaxSlots / MapBuilder::kSlotsPerLayer;

bool changes_nothing(NodeView node) {
  const Layer& layer = node.layer();
  if (layer.as<Cast>() != nullptr) return node.input(0).dtype == node.output().dtype;
  return layer.is_in(Family<Quantize, Dequantize>{}) && same_encoding(node.input(0), node.output());
}

// Completes `step` to compute the last of `nodes`, which are in order.
void emit_group(Lowering& lowering, std::span<const Node* const> nodes, Step step) {
  const Graph& graph = lowering.graph();
  const ValueId result = nodes.back()->outputs[0];
  MapBuilder builder(graph.type(result).shape, lowering.isa());
  std::map<ValueId, MapBuilder::Term> terms;
  for (const Node* node : nodes) {
    std::vector<MapBuilder::Term> inputs;
    for (const ValueId input : node->inputs) {
      const Value& value = graph.value(input);
      if (!terms.contains(input)) terms[input] = builder.input(lowering.buffers()[input], value.type, value.constant);
      inputs.push_back(terms[input]);
    }
    const std::optional<Clamp> clamp = as_clamp({graph, *node});
    terms[node->outputs[0]] = clamp && inputs[0].takes_clamp && lowering.uses(node->inputs[0]) == 1
                                  ? builder.clamp(inputs[0], *clamp)
                                  : builder.add(node->layer, inputs, graph.type(node->outputs[0]));
  }
  builder.finish(terms[result], step);
  step.outputs = {lowering.buffers()[result]};
  lowering.schedule().add_step(std::move(step));
}

bool can_join(const Lowering& lowering, NodeId id) {
  if (id == kNone || lowering.is_fused(id)) return false;
  const NodeView node(lowering.graph(), lowering.node(id));
  return node.layer().is_in(ElementwiseLayers{}) && !changes_nothing(node) && !MapBuilder::refusal(node);
}

// `last`, and the nodes before it whose results only the group needs, in order.
std::vector<NodeId> gather_group(const Lowering& lowering, NodeId last) {
  const Graph& graph = lowering.graph();
  const Shape& shape = graph.type(lowering.node(last).outputs[0]).shape;
  std::vector<NodeId> group = {last};
  std::map<ValueId, int> uses;
  for (size_t next = 0; next < group.size(); ++next) {
    for (const ValueId input : lowering.node(group[next]).inputs) {
      const Value& value = graph.value(input);
      if (++uses[input] == lowering.uses(input) && group.size() < kMaxGroup && value.type.shape == shape &&
          can_join(lowering, value.producer)) {
        group.push_back(value.producer);
      }
    }
  }
  std::sort(group.begin(), group.end());
  return group;
}

Choice choose(const BatchNormalization& layer, const Site& site) {
  if (std::optional<Choice> refusal = decline_unless_real(site)) return std::move(*refusal);
  for (size_t i = 1; i < site.input_count(); ++i) {
    if (!site.constant(i)) return decline("input ", i, " is not a constant");
  }
  return {.emit = [layer](Lowering& lowering, const Node& node) {
    const NodeView view(lowering.graph(), node);
    const auto reals = [&](size_t input) { return read_reals(view.input(input), view.constant(input).value().data()); };
    std::vector<double> gains = reals(4);
    const std::vector<double> variances = reals(2);
    for (size_t c = 0; c < gains.size(); ++c) gains[c] /= std::sqrt(variances[c] + layer.epsilon);

    const TensorType per_channel = {{DType::kFloat32}, image_shape({1, 1, 1, std::ssize(gains)}, layer.layout)};
    MapBuilder builder(view.output().shape, lowering.isa());
    MapBuilder::Term term = builder.input(lowering.buffers()[node.inputs[0]], view.input(0));
    const auto apply = [&](BinaryOperation operation, const std::vector<double>& values, const ElementType& output) {
      const BufferId constant = lowering.schedule().add_constant(make_tensor(per_channel, values).data);
      term = builder.add(ElementwiseBinary{operation}, std::array{term, builder.input(constant, per_channel)}, output);
    };
    apply(BinaryOperation::kSub, reals(1), per_channel);
    apply(BinaryOperation::kMul, gains, per_channel);
    apply(BinaryOperation::kAdd, reals(3), view.output());
    Step step = lowering.buffers().step_for(node, nullptr);
    builder.finish(term, step);
    lowering.schedule().add_step(std::move(step));
  }};
}

}  // namespace

std::optional<Choice> select_elementwise(const Site& site) {
  if (const auto* layer = site.layer().as<BatchNormalization>()) return choose(*layer, site);
  if (!site.layer().is_in(ElementwiseLayers{})) return std::nullopt;
  if (changes_nothing(site)) return alias();
  if (const std::optional<std::string> refusal = MapBuilder::refusal(site)) return decline(*refusal);
  return Choice{.emit = [](Lowering& lowering, const Node& node) {
    emit_group(lowering, std::array{&node}, lowering.buffers().step_for(node, nullptr));
  }};
}

void fuse_elementwise(Lowering& lowering) {
  for (auto id = static_cast<NodeId>(lowering.graph().nodes().size()) - 1; id >= 0; --id) {
    if (!can_join(lowering, id)) continue;
    const std::vector<NodeId> group = gather_group(lowering, id);
    if (group.size() == 1) continue;
    lowering.fuse(group, [&lowering, group] {
      std::vector<const Node*> nodes;
      for (const NodeId member : group) nodes.push_back(&lowering.node(member));
      emit_group(lowering, nodes, lowering.step_for(group, nullptr));
    });
  }
}

BufferId emit_conversion(Lowering& lowering, const Node& node, BufferId from, const TensorType& type,
                         const ElementType& to, BufferId result) {
  if (result == kNone) result = lowering.schedule().add_buffer(TensorType{to, type.shape}.bytes());
  Step step = {.kernel = nullptr, .inputs = {}, .outputs = {result}, .label = describe(node)};
  step.credit(node.origin);
  MapBuilder builder(type.shape, lowering.isa());
  builder.finish(builder.add(Quantize{}, std::array{builder.input(from, type)}, to), step);
  lowering.schedule().add_step(std::move(step));
  return result;
}

Choice run_in_float32(Kernel kernel, size_t scratch_bytes, bool writes_floats) {
  return {.emit = [kernel = std::move(kernel), scratch_bytes, writes_floats](Lowering& lowering, const Node& node) {
    const NodeView view(lowering.graph(), node);
    const TensorType floats = {{DType::kFloat32}, view.output().shape};
    Step step = lowering.buffers().step_for(node, kernel);
    step.scratch_bytes = scratch_bytes;
    if (view.input(0).dtype != DType::kFloat32) {
      step.inputs[0] = emit_conversion(lowering, node, step.inputs[0], view.input(0), floats);
    }
    const BufferId output = step.outputs[0];
    const bool encodes = writes_floats && view.output().dtype != DType::kFloat32;
    const BufferId result = step.outputs[0] = encodes ? lowering.schedule().add_buffer(floats.bytes()) : output;
    lowering.schedule().add_step(std::move(step));
    if (encodes) emit_conversion(lowering, node, result, floats, view.output(), output);
  }};
}

}  // namespace nnshim::cpu
