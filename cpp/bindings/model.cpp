#include "nnapi/model.h"

#include "base/error.h"
#include "base/tensor.h"
#include "bindings/arrays.h"
#include "nnapi/validation.h"

namespace nnshim::bindings {
namespace {

using namespace py::literals;
using nnapi::Finding;
using nnapi::Model;
using nnapi::Operand;
using nnapi::OperandCode;
using nnapi::Operation;
using nnapi::OperationCode;

constexpr std::array kLifetimes{"temporary", "input", "output", "constant", "omitted", "subgraph"};

// The codes from the first of NNAPI's to `last`, and from the first of ours to `last_extension`.
template <class Code>
py::dict code_table(Code last, Code last_extension) {
  py::dict codes;
  for (const auto& [first, end] : {std::pair{0, last}, std::pair{nnapi::kBeyondNnapi, last_extension}}) {
    for (int32_t code = first; code <= static_cast<int32_t>(end); ++code) {
      codes[text(to_string(static_cast<Code>(code)))] = code;
    }
  }
  return codes;
}

uint32_t add_operand(Model& model, int32_t code, const std::optional<Shape>& shape, float scale, int32_t zero_point,
                     std::string name) {
  return model.add_operand({static_cast<OperandCode>(code), shape, scale, zero_point}, std::move(name));
}

uint32_t add_scalar(Model& model, int32_t code, double value) {
  const nnapi::OperandType type{static_cast<OperandCode>(code), Shape{}};
  const uint32_t operand = model.add_operand(type);
  model.set_constant(operand, make_tensor({type.element(), {}}, {&value, 1}).data);
  return operand;
}

void set_channel_scales(Model& model, uint32_t operand, int axis,
                        const py::array_t<float, py::array::c_style | py::array::forcecast>& scales,
                        int64_t block_size) {
  const Bytes bytes = to_bytes(scales).aligned_to(sizeof(float));
  model.set_channel_scales(operand, {axis, {bytes.as<float>().begin(), bytes.as<float>().end()}, block_size});
}

void bind_parts(py::module_& module) {
  py::class_<Operand>(module, "Operand")
      .def_property_readonly("code", [](const Operand& operand) { return static_cast<int32_t>(operand.type.code); })
      .def_property_readonly("element", [](const Operand& operand) { return operand.type.element(); })
      .def_property_readonly("shape", [](const Operand& operand) { return operand.type.shape; })
      .def_property_readonly("scale", [](const Operand& operand) { return operand.type.scale; })
      .def_property_readonly("zero_point", [](const Operand& operand) { return operand.type.zero_point; })
      .def_property_readonly("lifetime",
                             [](const Operand& operand) { return kLifetimes[static_cast<size_t>(operand.lifetime)]; })
      .def_property_readonly("value",
                             [](const Operand& operand) -> py::object {
                               if (operand.lifetime != nnapi::Lifetime::kConstant) return py::none();
                               return view(operand.type.element().dtype, operand.type.shape.value(), operand.value);
                             })
      .def_property_readonly("subgraph",
                             [](const Operand& operand) { return std::const_pointer_cast<Model>(operand.subgraph); })
      .def_property_readonly("name", text_of(&Operand::name));

  py::class_<Operation>(module, "Operation")
      .def_property_readonly("code", [](const Operation& operation) { return static_cast<int32_t>(operation.code); })
      .def_readonly("inputs", &Operation::inputs)
      .def_readonly("outputs", &Operation::outputs)
      .def_property_readonly("name", text_of(&Operation::name));

  py::class_<Finding>(module, "Finding")
      .def_readonly("level", &Finding::level)
      .def_property_readonly("operand", text_of(&Finding::operand))
      .def_property_readonly("value", text_of(&Finding::value))
      .def_readonly("rule", &Finding::rule)
      .def_readonly("id", &Finding::id)
      .def_readonly("fix", &Finding::fix);
}

}  // namespace

void bind_model(py::module_& module) {
  module.attr("BEYOND_NNAPI") = nnapi::kBeyondNnapi;
  module.attr("HIGHEST_FEATURE_LEVEL") = nnapi::kHighestFeatureLevel;
  module.attr("OPERAND_CODES") = code_table(OperandCode::kModel, OperandCode::kTensorQuant4Symm);
  module.attr("OPERATION_CODES") = code_table(OperationCode::kReverse, OperationCode::kWhere);
  bind_parts(module);

  py::class_<Model, std::shared_ptr<Model>>(module, "Model")
      .def(py::init([](std::string_view dialect) {
        return std::make_shared<Model>(parse_enum<nnapi::Dialect>("dialect", dialect));
      }))
      .def("copy", [](const Model& model) { return std::make_shared<Model>(model); })
      .def("add_operand", &add_operand, "code"_a, "shape"_a, "scale"_a = 0.0, "zero_point"_a = 0, "name"_a = "")
      .def("add_scalar", &add_scalar, "code"_a, "value"_a)
      .def("set_channel_scales", &set_channel_scales, "operand"_a, "axis"_a, "scales"_a, "block_size"_a = 0)
      .def(
          "set_constant",
          [](Model& model, uint32_t operand, const py::buffer& value) { model.set_constant(operand, to_bytes(value)); },
          "operand"_a, "value"_a)
      .def("set_omitted", &Model::set_omitted, "operand"_a)
      .def(
          "set_subgraph",
          [](Model& model, uint32_t operand, std::shared_ptr<Model> subgraph) {
            model.set_subgraph(operand, std::move(subgraph));
          },
          "operand"_a, "subgraph"_a.none(false))
      .def(
          "add_operation",
          [](Model& model, int32_t code, std::vector<uint32_t> inputs, std::vector<uint32_t> outputs,
             std::string name) {
            return model.add_operation(
                {static_cast<OperationCode>(code), std::move(inputs), std::move(outputs), std::move(name)});
          },
          "code"_a, "inputs"_a, "outputs"_a, "name"_a = "")
      .def("identify", &Model::identify, "inputs"_a, "outputs"_a)
      .def("relax", &Model::relax, "relaxed"_a)
      .def("finish", &Model::finish)
      .def("operand", [](const Model& model, int64_t index) { return item("operand", model.operands(), index); })
      .def("operation", [](const Model& model, int64_t index) { return item("operation", model.operations(), index); })
      .def("validate",
           [](const Model& model, int64_t index) {
             return nnapi::validate(model.operands(), item("operation", model.operations(), index));
           })
      .def_property_readonly("operand_count", [](const Model& model) { return model.operands().size(); })
      .def_property_readonly("operation_count", [](const Model& model) { return model.operations().size(); })
      .def_property_readonly("inputs", &Model::inputs)
      .def_property_readonly("outputs", &Model::outputs)
      .def_property_readonly("finished", &Model::finished);
}

}  // namespace nnshim::bindings
