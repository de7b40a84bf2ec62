#include "nnapi/judge.h"

#include <algorithm>

namespace nnshim::nnapi {
namespace {

using Parameters = std::vector<Parameter>;

size_t repeated_position(const Parameters& list) {
  const auto is_repeated = [](const Parameter& parameter) { return parameter.presence == Presence::kRepeated; };
  return std::find_if(list.begin(), list.end(), is_repeated) - list.begin();
}

bool can_have(const Parameters& list, size_t count) {
  if (count < list.size()) return list[count].may_stop_before;
  return count == list.size() || repeated_position(list) < list.size();
}

// The parameter that operand `index` of `count` stands for.
const Parameter& parameter_at(const Parameters& list, size_t index, size_t count) {
  if (count <= list.size()) return list[index];
  const size_t repeated = repeated_position(list);
  const size_t extra = count - list.size();
  return list[index <= repeated + extra ? std::min(index, repeated) : index - extra];
}

// "7, 8 or 10".
std::string describe_counts(const Signature& signature, Parameters Form::*side) {
  size_t longest = 0;
  for (const Form& form : signature.forms) longest = std::max(longest, (form.*side).size());
  std::vector<std::string> counts;
  for (size_t count = 0; count <= longest + 1; ++count) {
    const auto fits = [&](const Form& form) { return can_have(form.*side, count); };
    if (std::any_of(signature.forms.begin(), signature.forms.end(), fits)) {
      counts.push_back(count > longest ? "more" : str(count));
    }
  }
  return either(counts);
}

}  // namespace

std::string to_string(const Placed& placed) {
  return str(placed.is_output ? "output " : "input ", placed.index, " (", placed.parameter.name, ")");
}

std::string either(const std::vector<std::string>& choices) {
  std::string text;
  for (size_t i = 0; i < choices.size(); ++i) {
    if (i > 0) text += i + 1 == choices.size() ? " or " : ", ";
    text += choices[i];
  }
  return text;
}

Judge::Judge(std::span<const Operand> operands, const Operation& operation, Policy policy)
    : operands_(operands), operation_(operation), policy_(policy), signature_(find_signature(operation.code)) {
  require(signature_ != nullptr, "there is no such operation");
  for (const std::vector<uint32_t>* list : {&operation.inputs, &operation.outputs}) {
    for (const uint32_t index : *list) {
      require(index < operands.size(), "there is no operand ", index, " among the model's ", operands.size());
    }
  }
  choose_form();
}

// Where two forms have as many operands, the types tell them apart. The nearer one is taken, for a better message.
void Judge::choose_form() {
  const Form* nearest = nullptr;
  size_t fewest_misfits = SIZE_MAX;
  bool inputs_fit = false;
  for (const Form& form : signature_->forms) {
    if (!can_have(form.inputs, input_count())) continue;
    inputs_fit = true;
    if (!can_have(form.outputs, output_count())) continue;
    form_ = &form;
    if (signature_->forms.size() == 1) return;
    size_t misfits = 0;
    const OperandCode data_code = input(0).type.code;
    for (size_t index = 0; index < input_count(); ++index) {
      misfits += input(index).type.code == input(index).parameter.usual_code(data_code) ? 0 : 1;
    }
    if (misfits < fewest_misfits) {
      fewest_misfits = misfits;
      nearest = &form;
    }
  }
  form_ = nearest;
  if (form_ != nullptr) return;
  const std::string counts = describe_counts(*signature_, inputs_fit ? &Form::outputs : &Form::inputs);
  fail(ErrorKind::kInvalid, "the number of ", inputs_fit ? "outputs" : "inputs", " is ",
       inputs_fit ? output_count() : input_count(), ", but ", name(), " has ", counts);
}

Placed Judge::input(size_t index) const {
  const Operand& operand = operands_[operation_.inputs[index]];
  return {operand, operand.type, parameter_at(form_->inputs, index, input_count()), false, index};
}

Placed Judge::output(size_t index) const {
  const Operand& operand = operands_[operation_.outputs[index]];
  return {operand, operand.type, parameter_at(form_->outputs, index, output_count()), true, index};
}

std::optional<Placed> Judge::data() const {
  for (size_t index = 0; index < input_count(); ++index) {
    if (input(index).parameter.is_data) return input(index);
  }
  if (output_count() > 0 && output().parameter.is_data) return output();
  return std::nullopt;
}

void Judge::note(std::string_view rule_id, std::optional<int> level, Describe describe, Phase phase) {
  if (level == 1) return;
  level_ = higher_level(level_, level);
  if (!level && policy_.refuse_by >= phase) fail(ErrorKind::kInvalid, describe());
  if (policy_.findings == nullptr) return;
  Finding& found = policy_.findings->emplace_back(describe());
  found.level = level;
  found.id = rule_id;
}

}  // namespace nnshim::nnapi
