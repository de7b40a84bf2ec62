
#include <algorithm>
#include <new>

#include "backends/registry.h"
#include "base/error.h"
#include "bindings/arrays.h"

namespace nnshim::bindings {
namespace {

const char* exception_name(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kUnsupported: return "UnsupportedError";
    case ErrorKind::kLimit:
    case ErrorKind::kDeadline: return "LimitError";
    case ErrorKind::kSystem: return "FileError";
    case ErrorKind::kInvalid:
    case ErrorKind::kState: break;
  }
  return "InvalidError";
}

void raise(const Error& error) {
  const char* remedy = error.kind() == ErrorKind::kDeadline ? "; allow more with loop_timeout or --loop-timeout" : "";
  const py::object type = py::module_::import("nnshim.errors").attr(exception_name(error.kind()));
  py::set_error(type, type(text(str(error.reason(), remedy)), py::arg("context") = text(error.context())));
}

void translate(std::exception_ptr exception) {
  try {
    std::rethrow_exception(std::move(exception));
  } catch (const Error& error) {
    raise(error);
  } catch (const std::bad_alloc&) {
    raise({ErrorKind::kLimit, "there is not enough memory"});
  }
}

}  // namespace

py::str text(std::string_view bytes) {
  PyObject* decoded = PyUnicode_DecodeUTF8(bytes.data(), static_cast<py::ssize_t>(bytes.size()), "backslashreplace");
  if (decoded == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(decoded);
}

size_t find_name(std::string_view what, std::string_view name, std::span<const std::string_view> choices) {
  const auto found = std::find(choices.begin(), choices.end(), name);
  require(found != choices.end(), what, " '", name, "' is not one of ", choices);
  return found - choices.begin();
}

void require_index(std::string_view what, int64_t index, size_t count) {
  require(index >= 0 && std::cmp_less(index, count), "there is no ", what, " ", index);
}

py::tuple to_python(const Shape& shape) {
  py::tuple dims(shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) dims[axis] = shape[axis];
  return dims;
}

Shape to_shape(py::handle dims) {
  try {
    return Shape::of(dims.cast<std::vector<int64_t>>());
  } catch (const py::cast_error&) {
    fail(ErrorKind::kInvalid, "shape ", std::string(py::repr(dims)), " is not a list of sizes within the limits");
  }
}

py::tuple to_python(const ElementType& type) {
  if (!type.channels) return py::make_tuple(str(type.dtype), type.scale, type.zero_point, py::none());
  const py::tuple scales = py::cast(type.channels->scales);
  return py::make_tuple(str(type.dtype), scales, type.zero_point, type.channels->axis);
}

ElementType to_element_type(py::handle type) {
  try {
    const auto [dtype, scale, zero_point, axis] =
        type.cast<std::tuple<std::string, py::object, int32_t, std::optional<int>>>();
    ElementType element{.dtype = parse_enum<DType>("dtype", dtype), .zero_point = zero_point};
    if (axis) {
      element.channels = std::make_shared<ChannelScales>(ChannelScales{*axis, scale.cast<std::vector<float>>()});
    } else {
      element.scale = scale.cast<float>();
    }
    return element;
  } catch (const py::cast_error&) {
    fail(ErrorKind::kInvalid, std::string(py::repr(type)), " needs one scale, or an axis and a scale for each index");
  }
}

}  // namespace nnshim::bindings

PYBIND11_MODULE(_core, module) {
  using namespace nnshim;
  using namespace nnshim::bindings;

  py::register_local_exception_translator(translate);
  module.attr("VERSION") = NNSHIM_VERSION;
  module.attr("MAX_RANK") = kMaxRank;
  module.attr("MAX_OPERATIONS") = kMaxOperations;
  module.attr("MAX_OPERANDS") = kMaxOperands;
  module.attr("MAX_SUBGRAPH_DEPTH") = kMaxSubgraphDepth;
  module.attr("MAX_TENSOR_BYTES") = kMaxTensorBytes;
  module.attr("MAX_ARENA_BYTES") = kMaxArenaBytes;
  module.def("backend_names", &backend_names);
  bind_memory(module);
  bind_model(module);
  bind_signatures(module);
  bind_graph(module);
  bind_survey(module);
  bind_runner(module);
  bind_files(module);
}
