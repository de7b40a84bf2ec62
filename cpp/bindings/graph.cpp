#include "graph/graph.h"

#include "bindings/arrays.h"
#include "bindings/layers.h"
#include "bindings/shared_graph.h"

namespace nnshim::bindings {
namespace {

// One element type stands for all of the layer's outputs, however many its rule gives.
std::vector<ValueId> add_node(SharedGraph& shared, std::string_view layer_name, const py::dict& fields,
                              const std::vector<ValueId>& inputs, std::vector<ElementType> outputs,
                              const std::string& name) {
  Layer layer = make_layer(layer_name, fields);
  Graph& graph = shared.edit();
  if (outputs.size() == 1) {
    std::vector<const TensorType*> types;
    types.reserve(inputs.size());
    for (const ValueId input : inputs) {
      types.push_back(input == kNone ? nullptr : &item("value", graph.values(), input).type);
    }
    outputs.resize(infer(layer, Inputs(types)).size(), ElementType(outputs[0]));
  }
  const NodeId node = graph.add_node(std::move(layer), inputs, outputs, {.name = name});
  return graph.nodes()[node].outputs;
}

py::list to_python(const std::vector<Port>& ports) {
  py::list list;
  for (const Port& port : ports) list.append(py::make_tuple(port.value, port.binding_id, text(port.name)));
  return list;
}

}  // namespace

void bind_graph(py::module_& module) {
  module.def("layer_defaults", &layer_defaults);

  py::class_<Value>(module, "Value")
      .def_property_readonly("element", [](const Value& value) -> ElementType { return value.type; })
      .def_property_readonly("shape", [](const Value& value) { return value.type.shape; })
      .def_property_readonly("value",
                             [](const Value& value) -> py::object {
                               if (!value.constant) return py::none();
                               return view(value.type.dtype, value.type.shape, *value.constant);
                             })
      .def_property_readonly("is_constant", [](const Value& value) { return value.constant.has_value(); })
      .def_property_readonly("nbytes", [](const Value& value) { return value.type.bytes(); })
      .def_property_readonly("name", text_of(&Value::name));

  py::class_<Node>(module, "Node")
      .def_property_readonly("layer", [](const Node& node) { return node.layer.name(); })
      .def_property_readonly("fields", [](const Node& node) { return fields_of(node.layer); })
      .def_readonly("inputs", &Node::inputs)
      .def_readonly("outputs", &Node::outputs)
      .def_property_readonly("name", [](const Node& node) { return text(node.origin.name); })
      .def_property_readonly("operation", [](const Node& node) { return node.origin.operation; });

  py::class_<SharedGraph>(module, "Graph")
      .def(py::init<>())
      .def("add_input",
           [](SharedGraph& graph, const ElementType& element, const Shape& shape, const std::string& name,
              std::optional<int32_t> binding_id) {
             return graph.edit().add_input({element, shape}, name, binding_id);
           })
      .def("add_constant",
           [](SharedGraph& graph, const ElementType& element, const Shape& shape, const py::buffer& value,
              const std::string& name) {
             return graph.edit().add_constant({{element, shape}, to_bytes(value)}, name);
           })
      .def("add_node", &add_node)
      .def("add_output", [](SharedGraph& graph, ValueId value, const std::string& name,
                            std::optional<int32_t> binding_id) { graph.edit().add_output(value, name, binding_id); })
      .def("value", [](const SharedGraph& graph, int64_t index) { return item("value", graph->values(), index); })
      .def("node", [](const SharedGraph& graph, int64_t index) { return item("node", graph->nodes(), index); })
      .def_property_readonly("node_count", [](const SharedGraph& graph) { return graph->nodes().size(); })
      .def_property_readonly("inputs", [](const SharedGraph& graph) { return to_python(graph->inputs()); })
      .def_property_readonly("outputs", [](const SharedGraph& graph) { return to_python(graph->outputs()); });
}

}  // namespace nnshim::bindings
