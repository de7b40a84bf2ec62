#include "convert/converter.h"

#include <algorithm>

#include "convert/operation_reader.h"
#include "graph/rewrite.h"

namespace nnshim {

using nnapi::Lifetime;

namespace {

// Finds the folded values whose readers have all been folded too, so that a long chain need not be in memory at once.
class SpentValues {
 public:
  explicit SpentValues(const nnapi::Model& model) : model_(model), reads_left_(model.operands().size()) {
    for (const nnapi::Operation& operation : model.operations()) {
      for (const uint32_t input : operation.inputs) ++reads_left_[input];
    }
    for (const uint32_t output : model.outputs()) ++reads_left_[output];
  }

  // The operation's only output has become `result`, a constant that no other operand stands for.
  std::vector<ValueId> after_folding(uint32_t operation, ValueId result) {
    folded_.emplace(model_.operations()[operation].outputs[0], result);
    std::vector<ValueId> spent;
    for (const uint32_t input : model_.operations()[operation].inputs) {
      if (--reads_left_[input] == 0 && folded_.contains(input)) spent.push_back(folded_[input]);
    }
    return spent;
  }

 private:
  const nnapi::Model& model_;
  std::vector<size_t> reads_left_;
  std::unordered_map<uint32_t, ValueId> folded_;
};

}  // namespace

Converter::Converter(const nnapi::Model& model, std::span<const Slot> slots, Folder& folder)
    : model_(model), slots_(slots), folder_(folder) {}

bool Converter::convert(uint32_t operation) {
  const auto where = [&] { return describe_operation(model_, operation); };
  const std::vector<uint32_t>& outputs = model_.operations()[operation].outputs;
  if (is_control_flow(model_.operations()[operation])) {
    obstacle_ = str(where(), " is control flow");
    return false;
  }

  values_read_.clear();
  guessed_presence_ = false;
  OperationReader reader(*this, operation);
  try {
    with_context(where, [&] { convert_operation(reader); });
  } catch (const NotYet& missing) {
    obstacle_ = str(where(), " needs the ", missing.what, " of operand ", missing.operand, ", known only at run time");
    return false;
  } catch (const Error& error) {
    // It may be right once an execution omits what was guessed to be there.
    if (!guessed_presence_) throw;
    obstacle_ = error.what();
    return false;
  }

  for (size_t i = 0; i < outputs.size(); ++i) {
    if (reader.outputs_[i].value == kNone) {
      throw Error(ErrorKind::kUnsupported, str("nothing gives output ", i)).within(where());
    }
    converted_[outputs[i]] = reader.outputs_[i];
  }
  for (auto& [operand, data] : values_read_) assumed_[operand] = {Slot::State::kFilled, slots_[operand].shape, data};
  stage_.guessed_presence |= guessed_presence_;
  return true;
}

size_t Converter::convert_from(size_t begin) {
  const std::vector<uint32_t>& order = model_.run_order();
  if (begin == 0) {  // as a rule, the first stage is the whole model
    stage_.graph.reserve(model_.operands().size());
    converted_.reserve(model_.operands().size());
  }
  size_t position = begin;
  std::optional<SpentValues> spent;
  for (; position < order.size(); ++position) {
    const size_t first_node = graph().nodes().size();
    if (!convert(order[position])) break;
    const std::vector<uint32_t>& outputs = model_.operations()[order[position]].outputs;
    if (outputs.size() != 1 || graph().nodes().size() == first_node) continue;
    const ValueId result = converted_.at(outputs[0]).value;
    if (graph().nodes().back().outputs[0] != result || !graph().value(result).constant) continue;
    if (!spent) spent.emplace(model_);
    for (const ValueId value : spent->after_folding(order[position], result)) stage_.graph.freeze(value, {});
  }
  return position;
}

void Converter::skip(uint32_t operation) {
  for (const uint32_t output : model_.operations()[operation].outputs) {
    const nnapi::OperandType& type = model_.operands()[output].type;
    if (type.is_static()) converted_[output] = {add_input(output, *type.shape)};
  }
}

Stage Converter::finish(std::span<const uint32_t> outputs) {
  Graph& graph = stage_.graph;
  for (const uint32_t operand : outputs) {
    const auto [value, row_count] = converted_.at(operand);
    StageOutput& output = stage_.outputs.emplace_back(StageOutput{operand, graph.outputs().size()});
    folder_.demand(graph, value);
    graph.add_output(value, model_.operands()[operand].name);
    if (row_count == kNone) continue;
    output.row_count_port = graph.outputs().size();
    graph.add_output(row_count);
  }
  if (has_dead_nodes(graph)) graph = prune(graph);

  stage_.assumptions.reserve(assumed_.size());
  for (auto& [operand, slot] : assumed_) stage_.assumptions.push_back({operand, std::move(slot)});
  return std::move(stage_);
}

const TensorType* Converter::type_of(uint32_t operand) const {
  const auto found = converted_.find(operand);
  if (found == converted_.end() || found->second.row_count != kNone) return nullptr;
  return &graph().type(found->second.value);
}

std::optional<Tensor> Converter::folded(uint32_t operand) {
  if (type_of(operand) == nullptr) return std::nullopt;
  folder_.demand(stage_.graph, converted_.at(operand).value);
  const Value& value = graph().value(converted_.at(operand).value);
  if (!value.constant) return std::nullopt;
  return Tensor{value.type, *value.constant};
}

bool Converter::is_omitted(uint32_t operand) {
  const Lifetime lifetime = model_.operands()[operand].lifetime;
  if (lifetime != Lifetime::kInput) return lifetime == Lifetime::kOmitted;
  const Slot::State state = rely_on_shape(operand).state;
  guessed_presence_ |= state == Slot::State::kShaped;
  return state == Slot::State::kOmitted;
}

ValueId Converter::value_of(uint32_t operand) {
  auto found = converted_.find(operand);
  if (found == converted_.end()) found = converted_.emplace(operand, Converted{import(operand)}).first;
  if (found->second.row_count != kNone) throw NotYet{operand, "shape"};
  return found->second.value;
}

Tensor Converter::contents_of(uint32_t operand) {
  const nnapi::Operand& declared = model_.operands()[operand];
  if (declared.lifetime == Lifetime::kConstant)
    return {{declared.type.element(), *declared.type.shape}, declared.value};
  if (std::optional<Tensor> tensor = folded(operand)) return std::move(*tensor);

  // What this stage computes has at most an earlier run's leavings in its slot.
  const bool computed_here = converted_.contains(operand) && !assumed_.contains(operand);
  if (computed_here || slots_[operand].state < Slot::State::kFilled) throw NotYet{operand, "value"};
  const Slot& slot = rely_on_shape(operand);
  const Bytes copy = Bytes::copy_of(slot.data.data(), slot.data.size());
  values_read_.emplace_back(operand, copy);
  return {{declared.type.element(), slot.shape}, copy};
}

ValueId Converter::import(uint32_t operand) {
  const nnapi::Operand& declared = model_.operands()[operand];
  if (declared.lifetime == Lifetime::kConstant) return stage_.graph.add_constant(contents_of(operand), declared.name);
  const Slot& slot = rely_on_shape(operand);
  if (slot.state != Slot::State::kFrozen) return add_input(operand, slot.shape);
  assumed_[operand] = slot;
  return stage_.graph.add_constant({{declared.type.element(), slot.shape}, slot.data}, declared.name);
}

ValueId Converter::add_input(uint32_t operand, const Shape& shape) {
  const nnapi::Operand& declared = model_.operands()[operand];
  const ValueId value = stage_.graph.add_input({declared.type.element(), shape}, declared.name);
  stage_.inputs.push_back(operand);
  return value;
}

const Slot& Converter::rely_on_shape(uint32_t operand) {
  const Slot& slot = slots_[operand];
  if (slot.state == Slot::State::kUnknown) throw NotYet{operand, "shape"};
  assumed_.try_emplace(operand, Slot{std::min(slot.state, Slot::State::kShaped), slot.shape});
  return slot;
}

Slot declared_slot(const nnapi::OperandType& type) {
  return type.is_static() ? Slot{Slot::State::kShaped, *type.shape} : Slot{};
}

std::vector<Slot> declared_slots(const nnapi::Model& model, std::span<const Shape> expected_shapes) {
  if (!model.finished()) fail(ErrorKind::kState, "the model is not finished");
  const std::vector<uint32_t>& inputs = model.inputs();
  require(expected_shapes.empty() || expected_shapes.size() == inputs.size(), "got ", expected_shapes.size(),
          " shapes for ", inputs.size(), " inputs");
  std::vector<Slot> slots(model.operands().size());
  for (const uint32_t input : inputs) slots[input] = declared_slot(model.operands()[input].type);
  for (size_t i = 0; i < expected_shapes.size(); ++i) {
    const nnapi::OperandType& type = model.operands()[inputs[i]].type;
    require(type.admits(expected_shapes[i]), "input ", i, " is ", type, ", which shape ", expected_shapes[i],
            " does not fit");
    slots[inputs[i]] = {Slot::State::kShaped, expected_shapes[i]};
  }
  return slots;
}

}  // namespace nnshim
