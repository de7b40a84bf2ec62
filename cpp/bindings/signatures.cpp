// What the Python builder needs: the table of signatures, and the outputs that an operation would have.

#include "nnapi/signatures.h"

#include "base/error.h"
#include "bindings/bindings.h"
#include "runtime/survey.h"

namespace nnshim::bindings {
namespace {

using nnapi::Form;
using nnapi::Lifetime;
using nnapi::Model;
using nnapi::OperandCode;
using nnapi::Parameter;
using nnapi::Signature;

// Puts the operands into `trial` as they are in `model`, except that computed ones become inputs.
std::vector<uint32_t> copy_operands(const Model& model, const std::vector<uint32_t>& indices, Model& trial,
                                    std::vector<uint32_t>& inputs) {
  std::vector<uint32_t> copies;
  for (const uint32_t index : indices) {
    const nnapi::Operand& operand = item("operand", model.operands(), index);
    const uint32_t copy = copies.emplace_back(trial.add_operand(operand.type, operand.name));
    switch (operand.lifetime) {
      case Lifetime::kConstant: trial.set_constant(copy, operand.value); break;
      case Lifetime::kOmitted: trial.set_omitted(copy); break;
      case Lifetime::kSubgraph: trial.set_subgraph(copy, operand.subgraph); break;
      default: inputs.push_back(copy);
    }
  }
  return copies;
}

// Validates and converts the operation alone, leaving `model` as it is. Returns the outputs' shapes where known.
std::vector<std::optional<Shape>> infer_shapes(const Model& model, int32_t code, const std::vector<uint32_t>& inputs,
                                               const std::vector<std::pair<int32_t, ElementType>>& outputs) {
  Model trial(model.dialect());
  // A model needs an input even if the operation reads only constants.
  std::vector<uint32_t> trial_inputs{trial.add_operand({.shape = Shape{1}})};
  nnapi::Operation operation{
      static_cast<nnapi::OperationCode>(code), copy_operands(model, inputs, trial, trial_inputs), {}};
  for (const auto& [output_code, element] : outputs) {
    nnapi::OperandType type{static_cast<OperandCode>(output_code), std::nullopt, element.scale, element.zero_point};
    if (type.is_scalar()) type.shape = Shape{};
    operation.outputs.push_back(trial.add_operand(type));
  }
  trial.add_operation(operation);
  trial.identify(trial_inputs, operation.outputs);
  trial.finish();

  const Survey found = survey(trial, {.backends = {&reference_backend()}});
  for (const Refusal& refusal : found.operations[0].refusals) {
    if (refusal.by == "converter") fail(refusal.kind, refusal.reason);
  }
  return {found.shapes.end() - std::ssize(outputs), found.shapes.end()};
}

py::list types_of(const Signature& signature) {
  py::list types;
  for (const nnapi::DataType& type : signature.types) {
    types.append(py::make_tuple(static_cast<int32_t>(type.code), type.level));
  }
  return types;
}

}  // namespace

void bind_signatures(py::module_& module) {
  py::class_<Parameter>(module, "Parameter")
      .def_readonly("name", &Parameter::name)
      .def_property_readonly("kind", [](const Parameter& parameter) { return str(parameter.kind); })
      .def_property_readonly("presence", [](const Parameter& parameter) { return str(parameter.presence); })
      .def_readonly("may_stop_before", &Parameter::may_stop_before)
      .def_readonly("default", &Parameter::default_value)
      .def_readonly("is_data", &Parameter::is_data)
      .def_readonly("level", &Parameter::level)
      .def_readonly("channel_axis", &Parameter::channel_axis)
      .def_readonly("highest_rank", &Parameter::highest_rank)
      .def_property_readonly("quantization", [](const Parameter& parameter) { return str(parameter.quantization); })
      .def("required_element",
           [](const Parameter& parameter, int32_t code, float data_scale, int32_t data_zero_point) {
             const nnapi::OperandType data{.scale = data_scale, .zero_point = data_zero_point};
             return required_element(parameter, static_cast<OperandCode>(code), data);
           })
      .def("usual_code", [](const Parameter& parameter, int32_t data) {
        return static_cast<int32_t>(parameter.usual_code(static_cast<OperandCode>(data)));
      });

  py::class_<Form>(module, "Form")
      .def_readonly("name", &Form::name)
      .def_readonly("inputs", &Form::inputs)
      .def_readonly("outputs", &Form::outputs);

  py::class_<Signature>(module, "Signature")
      .def_property_readonly("code", [](const Signature& signature) { return static_cast<int32_t>(signature.code); })
      .def_readonly("name", &Signature::name)
      .def_readonly("level", &Signature::level)
      .def_property_readonly("types", &types_of)
      .def_readonly("forms", &Signature::forms);

  module.def(
      "signatures",
      [] {
        std::vector<const Signature*> all;
        for (const Signature& signature : nnapi::signatures()) all.push_back(&signature);
        return all;
      },
      py::return_value_policy::reference);
  module.def("operand_kind", [](int32_t code) {
    const nnapi::OperandType type{static_cast<OperandCode>(code)};
    return std::pair(str(type.element().dtype), type.is_scalar());
  });
  module.def("infer_shapes", &infer_shapes);
}

}  // namespace nnshim::bindings
