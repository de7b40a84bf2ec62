// Memory that Python and the core share.
#pragma once

#include <pybind11/numpy.h>

#include "base/bytes.h"
#include "bindings/bindings.h"

namespace nnshim::bindings {

py::dtype numpy_dtype(DType dtype);

// Shares the buffer's memory, and keeps it alive. Throws unless it is contiguous.
Bytes to_bytes(const py::buffer& buffer);

// A writable array over `bytes`, which it keeps alive.
py::array share(const py::dtype& dtype, const Shape& shape, Bytes bytes);
// A read-only one.
py::array view(DType dtype, const Shape& shape, const Bytes& bytes);

}  // namespace nnshim::bindings
