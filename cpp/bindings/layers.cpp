#include "bindings/layers.h"

#include <optional>

namespace nnshim::bindings {
namespace {

// The layer's fields, and the output shapes that a file keeps elsewhere.
template <class L>
void all_fields(L& layer, auto& visit) {
  L::fields(layer, visit);
  if constexpr (requires { layer.shape.rank(); }) visit("shape", layer.shape);
  if constexpr (requires { layer.shapes; }) visit("shapes", layer.shapes);
}

struct FieldGetter {
  py::dict fields;

  template <class T>
  void operator()(const char* name, const T& value) {
    if constexpr (NamedEnum<T>) {
      fields[name] = str(value);
    } else {
      fields[name] = value;
    }
  }
};

struct FieldSetter {
  const py::dict& fields;

  template <class T>
  void operator()(const char* name, T& value) const {
    if (!fields.contains(name)) return;
    const py::object given = fields[name];
    try {
      if constexpr (NamedEnum<T>) {
        value = parse_enum<T>(name, given.cast<std::string>());
      } else {
        value = given.cast<T>();
      }
    } catch (const py::cast_error&) {
      fail(ErrorKind::kInvalid, name, " cannot be ", std::string(py::repr(given)));
    }
  }
};

template <class L>
Layer make(const py::dict& fields) {
  L layer;
  const FieldSetter setter{fields};
  all_fields(layer, setter);
  return layer;
}

template <class... Layers>
struct Catalogue {
  explicit constexpr Catalogue(Family<Layers...> /*family*/) {}

  static constexpr std::array kNames{Layers::kName...};
  static constexpr std::array kMakers{&make<Layers>...};
};
constexpr Catalogue kCatalogue{AllLayers{}};

}  // namespace

Layer make_layer(std::string_view name, const py::dict& fields) {
  Layer layer = kCatalogue.kMakers[find_name("layer", name, kCatalogue.kNames)](fields);
  const py::dict known = fields_of(layer);
  for (const auto& [field, value] : fields) {
    if (known.contains(field)) continue;
    fail(ErrorKind::kInvalid, "there is no field ", std::string(py::repr(field)), "; the fields are ",
         std::string(py::repr(py::list(known))));
  }
  return layer;
}

py::dict fields_of(const Layer& layer) {
  FieldGetter getter;
  layer.visit(AllLayers{}, [&](const auto& descriptor) { all_fields(descriptor, getter); });
  return getter.fields;
}

py::dict layer_defaults() {
  py::dict layers;
  for (const std::string_view name : kCatalogue.kNames) layers[text(name)] = fields_of(make_layer(name, {}));
  return layers;
}

}  // namespace nnshim::bindings
