// Layers that index one tensor by another, or make a tensor from a shape. An index out of range fails the run.
#pragma once

#include "graph/layers/common.h"
#include "graph/layers/reduction.h"

namespace nnshim {

// An index within [0, length). Throws if it is out of range.
inline int64_t checked_index(int64_t index, int64_t length, bool counts_from_back = false) {
  require(index >= (counts_from_back ? -length : 0) && index < length, "index ", index,
          " is out of range for an axis of ", length);
  return index < 0 ? index + length : index;
}

// Inputs: x, indices.
struct Gather {
  static constexpr std::string_view kName = "Gather";

  int32_t axis = 0;
  bool counts_from_back = false;  // a negative index does in Arm NN, so in a file; NNAPI forbids one

  static void fields(auto& self, auto&& visit) { visit("axis", self.axis); }
};
Shapes infer(const Gather& layer, Inputs inputs);

// Inputs: x, indices whose last axis addresses x's leading axes.
struct GatherNd {
  static constexpr std::string_view kName = "GatherNd";

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};
Shapes infer(const GatherNd& layer, Inputs inputs);

enum class ScatterFunction : int8_t { kUpdate, kAdd, kSub, kMax, kMin };
constexpr auto names(ScatterFunction /*tag*/) { return std::array{"Update", "Add", "Sub", "Max", "Min"}; }

// Inputs: x (or, without has_input, the output's shape, to start from zeros), indices, updates.
struct ScatterNd {
  static constexpr std::string_view kName = "ScatterNd";

  ScatterFunction function = ScatterFunction::kUpdate;
  bool has_input = true;
  int32_t axis = 0;
  bool has_axis = false;
  Shape shape = {};  // without has_input; a file keeps it as the output's shape

  static void fields(auto& self, auto&& visit) {
    visit("function", self.function);
    visit("has_input", self.has_input);
    visit("axis", self.axis);
    visit("has_axis", self.has_axis);
  }
};
Shapes infer(const ScatterNd& layer, Inputs inputs);

// Input: the output's shape, which must agree with `shape`.
struct Fill {
  static constexpr std::string_view kName = "Fill";

  float value = 0;
  Shape shape = {};  // a file keeps it as the output's shape

  static void fields(auto& self, auto&& visit) { visit("value", self.value); }
};
Shapes infer(const Fill& layer, Inputs inputs);

// The output is a scalar.
struct Rank {
  static constexpr std::string_view kName = "Rank";

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};
Shapes infer(const Rank& layer, Inputs inputs);

struct ShapeOf {
  static constexpr std::string_view kName = "Shape";

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};
Shapes infer(const ShapeOf& layer, Inputs inputs);

// Inputs: x, and a segment's number for each slice along x's leading axes. Slices with a negative number are dropped,
// and a segment without any holds the operation's identity: for Max the lowest finite number, and for Min the highest.
struct SegmentReduce {
  static constexpr std::string_view kName = "SegmentReduce";
  static constexpr bool kExtension = true;

  ReduceOperation operation = ReduceOperation::kSum;  // not Mean
  uint32_t segments = 0;

  static void fields(auto& self, auto&& visit) {
    visit("operation", self.operation);
    visit("segments", self.segments);
  }
};
Shapes infer(const SegmentReduce& layer, Inputs inputs);

// Outputs: the coordinates of each element that is not stored as 0, followed by rows of zeros; how many there are.
struct NonZero {
  static constexpr std::string_view kName = "NonZero";
  static constexpr bool kExtension = true;

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};
Shapes infer(const NonZero& layer, Inputs inputs);

// Outputs: the distinct elements of a vector in order of appearance, followed by zeros; each element's index among
// them; how many there are.
struct Unique {
  static constexpr std::string_view kName = "Unique";
  static constexpr bool kExtension = true;

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};
Shapes infer(const Unique& layer, Inputs inputs);

using IndexingLayers = Family<Gather, GatherNd, ScatterNd, Fill, Rank, ShapeOf, SegmentReduce, NonZero, Unique>;

}  // namespace nnshim
