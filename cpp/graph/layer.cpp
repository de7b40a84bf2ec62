#include "graph/layer.h"

namespace nnshim {

Layer::Layer(const Layer& other) = default;
Layer::Layer(Layer&& other) noexcept = default;
Layer& Layer::operator=(const Layer& other) = default;
Layer& Layer::operator=(Layer&& other) noexcept = default;
Layer::~Layer() = default;

std::string_view Layer::name() const {
  return std::visit([]<class L>(const L& /*layer*/) { return L::kName; }, variant_);
}

bool Layer::is_extension() const {
  return std::visit(
      []<class L>(const L& /*layer*/) {
        return requires { L::kExtension; };
      },
      variant_);
}

Shapes infer(const Layer& layer, Inputs inputs) {
  Shapes shapes;
  layer.visit(AllLayers{} + CompositeLayers{}, [&]<class L>(const L& descriptor) {
    L::fields(descriptor, []<class T>(const char* field, const T& value) {
      if constexpr (NamedEnum<T>) require(is_valid(value), field, " ", value, " is unknown");
    });
    // Naming the exact overload keeps a layer that lacks one from converting back to Layer and recursing.
    shapes = static_cast<Shapes (*)(const L&, Inputs)>(infer)(descriptor, inputs);
  });
  return shapes;
}

std::string to_string(const Layer& layer) {
  std::string fields;
  layer.visit(AllLayers{} + CompositeLayers{}, [&]<class L>(const L& descriptor) {
    L::fields(descriptor, [&](const char* field, const auto& value) {
      fields += str(fields.empty() ? "" : ", ", field, "=", value);
    });
  });
  return fields.empty() ? str(layer.name()) : str(layer.name(), "(", fields, ")");
}

}  // namespace nnshim
