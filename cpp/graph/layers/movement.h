// Layers that rearrange elements. Where an output's quantization differs from an input's, they requantize.
#pragma once

#include "graph/layers/geometry.h"

namespace nnshim {

struct Reshape {
  static constexpr std::string_view kName = "Reshape";

  std::vector<uint32_t> shape = {};

  static void fields(auto& self, auto&& visit) { visit("shape", self.shape); }
};
Shapes infer(const Reshape& layer, Inputs inputs);

// numpy.transpose(x, order).
struct Transpose {
  static constexpr std::string_view kName = "Transpose";

  std::vector<uint32_t> order = {};

  static void fields(auto& self, auto&& visit) { visit("order", self.order); }
};
Shapes infer(const Transpose& layer, Inputs inputs);

// The inverse of Transpose: axis i moves to destinations[i].
struct Permute {
  static constexpr std::string_view kName = "Permute";

  std::vector<uint32_t> destinations = {};

  static void fields(auto& self, auto&& visit) { visit("destinations", self.destinations); }
};
Shapes infer(const Permute& layer, Inputs inputs);
Transpose as_transpose(const Permute& layer);

struct Concat {
  static constexpr std::string_view kName = "Concat";

  uint32_t axis = 0;

  static void fields(auto& self, auto&& visit) { visit("axis", self.axis); }
};
Shapes infer(const Concat& layer, Inputs inputs);

// Output i is the box of sizes[i] that starts at origins[i].
struct Splitter {
  static constexpr std::string_view kName = "Splitter";

  std::vector<std::vector<uint32_t>> origins = {};
  std::vector<std::vector<uint32_t>> sizes = {};

  static void fields(auto& self, auto&& visit) {
    visit("origins", self.origins);
    visit("sizes", self.sizes);
  }
};
Shapes infer(const Splitter& layer, Inputs inputs);

// Joins inputs of one shape along a new axis.
struct Stack {
  static constexpr std::string_view kName = "Stack";

  uint32_t axis = 0;

  static void fields(auto& self, auto&& visit) { visit("axis", self.axis); }
};
Shapes infer(const Stack& layer, Inputs inputs);

struct Slice {
  static constexpr std::string_view kName = "Slice";

  std::vector<uint32_t> begin = {};
  std::vector<uint32_t> size = {};

  static void fields(auto& self, auto&& visit) {
    visit("begin", self.begin);
    visit("size", self.size);
  }
};
Shapes infer(const Slice& layer, Inputs inputs);

// TensorFlow's strided_slice. Shrinking every axis gives shape [1].
struct StridedSlice {
  static constexpr std::string_view kName = "StridedSlice";

  std::vector<int32_t> begin = {};
  std::vector<int32_t> end = {};
  std::vector<int32_t> stride = {};
  int32_t begin_mask = 0;
  int32_t end_mask = 0;
  int32_t shrink_axis_mask = 0;
  int32_t ellipsis_mask = 0;
  int32_t new_axis_mask = 0;
  Layout layout = Layout::kNhwc;  // has no effect

  static void fields(auto& self, auto&& visit) {
    visit("begin", self.begin);
    visit("end", self.end);
    visit("stride", self.stride);
    visit("begin_mask", self.begin_mask);
    visit("end_mask", self.end_mask);
    visit("shrink_axis_mask", self.shrink_axis_mask);
    visit("ellipsis_mask", self.ellipsis_mask);
    visit("new_axis_mask", self.new_axis_mask);
    visit("layout", self.layout);
  }
};
Shapes infer(const StridedSlice& layer, Inputs inputs);

// Each axis of the input gives `count` elements, `step` apart, from `begin`. `output` has the same elements.
struct ResolvedSlice {
  Shape begin;
  Shape step;
  Shape count;
  Shape output;
  bool output_is_scalar = false;  // no axis is left, though `output` is [1]
};
ResolvedSlice resolve(const StridedSlice& layer, const Shape& input);

enum class PadMode : int8_t { kConstant, kReflect, kSymmetric };
constexpr auto names(PadMode /*tag*/) { return std::array{"Constant", "Reflect", "Symmetric"}; }

struct Pad {
  static constexpr std::string_view kName = "Pad";

  std::vector<uint32_t> pads = {};  // before and after, for each axis
  float value = 0;                  // as stored: on a quantized tensor, real zero is the zero point
  PadMode mode = PadMode::kConstant;

  static void fields(auto& self, auto&& visit) {
    visit("pads", self.pads);
    visit("value", self.value);
    visit("mode", self.mode);
  }
};
Shapes infer(const Pad& layer, Inputs inputs);
// Where an index that may lie in the padding of an axis reads from, or -1 for the constant.
int64_t pad_source(PadMode mode, int64_t index, int64_t length);

struct Tile {
  static constexpr std::string_view kName = "Tile";

  std::vector<uint32_t> multiples = {};

  static void fields(auto& self, auto&& visit) { visit("multiples", self.multiples); }
};
Shapes infer(const Tile& layer, Inputs inputs);

// Inputs: x, the axes to reverse.
struct Reverse {
  static constexpr std::string_view kName = "ReverseV2";

  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};
Shapes infer(const Reverse& layer, Inputs inputs);

// Moves each block_size x block_size patch of pixels into the channel dimension.
struct SpaceToDepth {
  static constexpr std::string_view kName = "SpaceToDepth";

  uint32_t block_size = 0;
  Layout layout = Layout::kNhwc;

  static void fields(auto& self, auto&& visit) {
    visit("block_size", self.block_size);
    visit("layout", self.layout);
  }
};
Shapes infer(const SpaceToDepth& layer, Inputs inputs);

struct DepthToSpace {
  static constexpr std::string_view kName = "DepthToSpace";

  uint32_t block_size = 0;
  Layout layout = Layout::kNhwc;

  static void fields(auto& self, auto&& visit) {
    visit("block_size", self.block_size);
    visit("layout", self.layout);
  }
};
Shapes infer(const DepthToSpace& layer, Inputs inputs);

// Takes rank 3 with one block size, or rank 4 with two. Pads with real zero.
struct SpaceToBatchNd {
  static constexpr std::string_view kName = "SpaceToBatchNd";

  std::vector<uint32_t> block = {};
  std::vector<uint32_t> pads = {};  // before and after, for each spatial axis
  Layout layout = Layout::kNhwc;

  static void fields(auto& self, auto&& visit) {
    visit("block", self.block);
    visit("pads", self.pads);
    visit("layout", self.layout);
  }
};
Shapes infer(const SpaceToBatchNd& layer, Inputs inputs);

struct BatchToSpaceNd {
  static constexpr std::string_view kName = "BatchToSpaceNd";

  std::vector<uint32_t> block = {};
  std::vector<uint32_t> crops = {};  // before and after, for each spatial axis
  Layout layout = Layout::kNhwc;

  static void fields(auto& self, auto&& visit) {
    visit("block", self.block);
    visit("crops", self.crops);
    visit("layout", self.layout);
  }
};
Shapes infer(const BatchToSpaceNd& layer, Inputs inputs);

struct ChannelShuffle {
  static constexpr std::string_view kName = "ChannelShuffle";

  uint32_t axis = 0;
  uint32_t groups = 0;

  static void fields(auto& self, auto&& visit) {
    visit("axis", self.axis);
    visit("groups", self.groups);
  }
};
Shapes infer(const ChannelShuffle& layer, Inputs inputs);

using MovementLayers = Family<Reshape, Transpose, Permute, Concat, Splitter, Stack, Slice, StridedSlice, Pad, Tile,
                              Reverse, SpaceToDepth, DepthToSpace, SpaceToBatchNd, BatchToSpaceNd, ChannelShuffle>;

}  // namespace nnshim
