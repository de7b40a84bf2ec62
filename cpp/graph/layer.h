// Any layer. The set is Arm NN's, with its aliases folded, plus a few extensions for what only NNAPI has.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <variant>

#include "graph/layers/composite.h"
#include "graph/layers/detection.h"
#include "graph/layers/elementwise.h"
#include "graph/layers/image.h"
#include "graph/layers/indexing.h"
#include "graph/layers/linear.h"
#include "graph/layers/movement.h"
#include "graph/layers/opaque.h"
#include "graph/layers/recurrent.h"
#include "graph/layers/reduction.h"
#include "graph/layers/sampling.h"
#include "graph/layers/storage.h"

namespace nnshim {

template <class... A, class... B>
constexpr Family<A..., B...> operator+(Family<A...> /*a*/, Family<B...> /*b*/) {
  return {};
}

using AllLayers = decltype(ElementwiseLayers{} + RemainderLayers{} + LinearLayers{} + ImageLayers{} +
                           ReductionLayers{} + MovementLayers{} + IndexingLayers{} + RecurrentLayers{} +
                           DetectionLayers{} + SamplingLayers{} + StorageLayers{} + OpaqueLayers{});

template <class... Layers>
std::variant<Layers...> variant_of(Family<Layers...> /*family*/);

// A class rather than an alias, so that its long list stays out of symbol names and its copying is compiled once.
class Layer {
 public:
  using Variant = decltype(variant_of(AllLayers{} + CompositeLayers{}));

  template <class L, class = decltype(L::kName)>
  Layer(L layer) : variant_(std::in_place_type<L>, std::move(layer)) {}  // NOLINT(google-explicit-constructor)
  Layer(const Layer& other);
  Layer(Layer&& other) noexcept;
  Layer& operator=(const Layer& other);
  Layer& operator=(Layer&& other) noexcept;
  ~Layer();

  // Null if it is another kind.
  template <class L>
  const L* as() const {
    return std::get_if<L>(&variant_);
  }

  // Calls `visit` with the layer's own struct if it is one of `family`. Returns whether it was.
  template <class... Layers>
  bool visit(Family<Layers...> /*family*/, [[maybe_unused]] auto&& visit) const {
    return ((as<Layers>() != nullptr && (visit(*as<Layers>()), true)) || ...);
  }

  template <class... Layers>
  bool is_in(Family<Layers...> /*family*/) const {
    return ((as<Layers>() != nullptr) || ...);
  }

  std::string_view name() const;
  bool is_extension() const;

 private:
  Variant variant_;
};

Shapes infer(const Layer& layer, Inputs inputs);

// "Softmax(beta=1, axis=-1)".
std::string to_string(const Layer& layer);

}  // namespace nnshim
