// The parts of the module `nnshim._core`, which python/nnshim/_core.pyi describes, and the conversions they share.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/tensor_type.h"
#include "base/text.h"

namespace nnshim::bindings {

namespace py = pybind11;

void bind_memory(py::module_& module);
void bind_model(py::module_& module);
void bind_signatures(py::module_& module);
void bind_graph(py::module_& module);
void bind_survey(py::module_& module);
void bind_runner(py::module_& module);
void bind_files(py::module_& module);

// Names come from files, so they need not be UTF-8.
py::str text(std::string_view bytes);

// A read-only property for a string member, through text().
template <class Class, class String>
auto text_of(String Class::*member) {
  return [member](const Class& self) { return text(self.*member); };
}

// The position of `name` among the values of an enum. Throws, listing them, if it is none of them.
size_t find_name(std::string_view what, std::string_view name, std::span<const std::string_view> choices);

template <NamedEnum T>
T parse_enum(std::string_view what, std::string_view name) {
  constexpr auto kNames = names(T{});
  return static_cast<T>(find_name(what, name, std::vector<std::string_view>(kNames.begin(), kNames.end())));
}

// Throws unless `index` is in [0, count).
void require_index(std::string_view what, int64_t index, size_t count);

template <class T>
const T& item(std::string_view what, const std::vector<T>& items, int64_t index) {
  require_index(what, index, items.size());
  return items[index];
}

py::tuple to_python(const Shape& shape);
Shape to_shape(py::handle dims);

// (dtype, scale, zero_point, axis): `nnshim.ElementType`, whose scale is a tuple if it has an axis.
py::tuple to_python(const ElementType& type);
ElementType to_element_type(py::handle type);

}  // namespace nnshim::bindings

template <>
struct pybind11::detail::type_caster<nnshim::Shape> {
  PYBIND11_TYPE_CASTER(nnshim::Shape, const_name("tuple[int, ...]"));

  bool load(handle source, bool /*convert*/) {
    value = nnshim::bindings::to_shape(source);
    return true;
  }
  static handle cast(const nnshim::Shape& shape, return_value_policy /*policy*/, handle /*parent*/) {
    return nnshim::bindings::to_python(shape).release();
  }
};

template <>
struct pybind11::detail::type_caster<nnshim::ElementType> {
  PYBIND11_TYPE_CASTER(nnshim::ElementType, const_name("ElementType"));

  bool load(handle source, bool /*convert*/) {
    value = nnshim::bindings::to_element_type(source);
    return true;
  }
  static handle cast(const nnshim::ElementType& type, return_value_policy /*policy*/, handle /*parent*/) {
    return nnshim::bindings::to_python(type).release();
  }
};
