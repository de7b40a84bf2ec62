#include "bindings/arrays.h"

#include <utility>

#include "base/error.h"
#include "bindings/gil.h"

namespace nnshim::bindings {
namespace {

// The object whose memory an array or a memoryview looks at.
py::handle exporter_of(py::handle buffer) {
  py::handle base;
  if (PyMemoryView_Check(buffer.ptr())) {
    base = PyMemoryView_GET_BASE(buffer.ptr());
  } else if (py::isinstance<py::array>(buffer)) {
    base = py::reinterpret_borrow<py::array>(buffer).base();
  }
  return base ? exporter_of(base) : buffer;
}

// The core may let go of a constant while the GIL is released.
void release_view(Py_buffer* view) {
  const WithGil locked;
  PyBuffer_Release(view);
  delete view;
}

}  // namespace

py::dtype numpy_dtype(DType dtype) {
  if (dtype == DType::kBool) return py::dtype::of<bool>();
  return with_storage(dtype, []<class T>(T /*zero*/) {
    if constexpr (std::is_same_v<T, Half>) {
      return py::dtype("float16");
    } else {
      return py::dtype::of<T>();
    }
  });
}

Bytes to_bytes(const py::buffer& buffer) {
  const std::shared_ptr<Py_buffer> view(new Py_buffer{}, release_view);
  if (PyObject_GetBuffer(buffer.ptr(), view.get(), PyBUF_SIMPLE) != 0) {
    PyErr_Clear();
    fail(ErrorKind::kInvalid, "the buffer is not contiguous");
  }
  const auto size = static_cast<size_t>(view->len);
  // Memory that came from the core goes back with its own owner, so that all the models of one file share one.
  const py::handle exporter = exporter_of(buffer);
  if (py::isinstance<Bytes>(exporter)) return {view->buf, size, exporter.cast<const Bytes&>().owner()};
  return {view->buf, size, view};
}

py::array share(const py::dtype& dtype, const Shape& shape, Bytes bytes) {
  const void* data = bytes.data();
  return {dtype, {shape.begin(), shape.end()}, data, py::cast(std::move(bytes))};
}

py::array view(DType dtype, const Shape& shape, const Bytes& bytes) {
  py::array array = share(numpy_dtype(dtype), bits_of(dtype) < 8 ? Shape{std::ssize(bytes)} : shape, bytes);
  array.attr("setflags")(py::arg("write") = false);
  return array;
}

void bind_memory(py::module_& module) {
  py::class_<Bytes>(module, "Memory", py::buffer_protocol()).def_buffer([](const Bytes& bytes) {
    return py::buffer_info(bytes.as<uint8_t>().data(), static_cast<py::ssize_t>(bytes.size()));
  });

  py::dict dtypes;
  for (const char* name : names(DType{})) dtypes[name] = numpy_dtype(parse_enum<DType>("dtype", name));
  module.attr("DTYPES") = dtypes;
}

}  // namespace nnshim::bindings
