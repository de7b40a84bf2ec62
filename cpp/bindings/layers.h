// A layer as Python sees it: a name, and a dict of fields in which an enum is a string.
#pragma once

#include "bindings/bindings.h"
#include "graph/layer.h"

namespace nnshim::bindings {

// Fields that are left out keep their defaults. Throws, listing the choices, on an unknown name or field.
Layer make_layer(std::string_view name, const py::dict& fields);
py::dict fields_of(const Layer& layer);
// Each layer's name, with its fields' defaults.
py::dict layer_defaults();

}  // namespace nnshim::bindings
