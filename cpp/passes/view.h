// Where the elements of a reshaped, transposed, sliced or repeated tensor lie in the tensor that it came from.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace nnshim::passes {

class View {
 public:
  // The tensor itself, which is not empty.
  explicit View(const Shape& shape) : shape_(shape), runs_{{shape.elements(), 1}} {}

  // Whether the node only moves its first input's elements about.
  static bool can_follow(NodeView node);
  // The view of the node's output `index`. These all give nothing where strides cannot say it.
  std::optional<View> after(NodeView node, size_t index = 0) const;
  std::optional<View> broadcast_to(const Shape& shape) const;
  // For a view that has each element once: where those of its source, which has this shape, lie in it.
  View inverse(const Shape& source) const;

  // Its elements in order, as matrices of this size.
  std::optional<HeadMatrices> as_matrices(int64_t rows, int64_t columns) const;

 private:
  // The elements in order are a nest of these, the innermost last.
  struct Run {
    int64_t size;
    int64_t stride;
  };
  using Runs = std::vector<Run>;

  View(const Shape& shape, const std::vector<Runs>& axes, int64_t start);
  std::optional<std::vector<Runs>> split(const Shape& shape) const;

  Shape shape_;
  Runs runs_;
  int64_t start_ = 0;
};

}  // namespace nnshim::passes
