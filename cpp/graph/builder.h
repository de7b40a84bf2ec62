// Adds layers to a graph, for the Converter, the passes and the file writer alike.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "graph/graph.h"

namespace nnshim {

using Axes = std::vector<uint32_t>;

inline Axes axes_of(const Shape& shape) { return {shape.begin(), shape.end()}; }
inline Axes to_channels_last() { return {0, 2, 3, 1}; }
inline Axes to_channels_first() { return {0, 3, 1, 2}; }

class Builder {
 public:
  explicit Builder(Graph& graph, Origin origin = {}) : graph_(graph), origin_(std::move(origin)) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  virtual ~Builder() = default;

  Graph& graph() const { return graph_; }
  // The layers that are added from now on count as part of `node`.
  void begin(const Node& node) { origin_ = node.origin; }
  const Origin& origin() const { return origin_; }

  // References into the graph last only until something is added, so these give copies.
  TensorType type(ValueId value) const { return graph_.type(value); }
  Shape shape(ValueId value) const { return graph_.type(value).shape; }
  bool is_constant(ValueId value) const { return graph_.value(value).constant.has_value(); }

  ValueId constant(Tensor tensor) { return graph_.add_constant(std::move(tensor)); }
  ValueId filled(const TensorType& type, double number);

  // Every other way to add a layer ends here.
  virtual std::vector<ValueId> add_node(Layer layer, std::vector<ValueId> inputs, std::span<const ElementType> outputs);
  ValueId add(Layer layer, std::vector<ValueId> inputs, const ElementType& output);

  // These keep the element type, and add nothing if they would change nothing.
  ValueId reshape(ValueId value, const Shape& shape);
  ValueId transpose(ValueId value, const Axes& order);
  ValueId tile(ValueId value, const Shape& multiples);
  // Adds leading dimensions of 1.
  ValueId raise_rank(ValueId value, int rank);

 private:
  Graph& graph_;
  Origin origin_;
};

}  // namespace nnshim
