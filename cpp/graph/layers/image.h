// Layers that pool or resample the pixels of an image.
#pragma once

#include "graph/layers/geometry.h"

namespace nnshim {

enum class PoolKind : int8_t { kMax, kAverage, kL2 };
constexpr auto names(PoolKind /*tag*/) { return std::array{"Max", "Average", "L2"}; }

enum class Rounding : int8_t { kFloor, kCeiling };
constexpr auto names(Rounding /*tag*/) { return std::array{"Floor", "Ceiling"}; }

// Whether an average counts the padding, as zeros. Arm NN calls these IgnoreValue and Exclude.
enum class PoolPadding : int8_t { kCounted, kExcluded };
constexpr auto names(PoolPadding /*tag*/) { return std::array{"Counted", "Excluded"}; }

// Where an image keeps its quantization, an average that excludes the padding and a bilinear resize work on stored
// values, as Android and TFLite do. A tie then rounds away from a stored 0, not from the zero point.
inline bool blends_stored_values(const ElementType& input, const ElementType& output) {
  return is_quantized(input.dtype) && !input.channels && same_encoding(input, output);
}

// Strides that are all 0 ask for a single window. A window that holds only padding gives 0.
struct Pooling2d {
  static constexpr std::string_view kName = "Pooling2d";

  PoolKind kind = PoolKind::kMax;
  Pads pads = {};
  Size2d window = {};
  Size2d stride = {};
  Rounding rounding = Rounding::kFloor;
  PoolPadding padding = PoolPadding::kCounted;
  Layout layout = Layout::kNhwc;

  static void fields(auto& self, auto&& visit) {
    visit("kind", self.kind);
    Pads::fields(self.pads, visit);
    visit("width", self.window.width);
    visit("height", self.window.height);
    visit("stride_x", self.stride.width);
    visit("stride_y", self.stride.height);
    visit("rounding", self.rounding);
    visit("padding", self.padding);
    visit("layout", self.layout);
  }
};
Shapes infer(const Pooling2d& layer, Inputs inputs);
Window window_of(const Pooling2d& layer, const Shape& input);

struct Pooling3d {
  static constexpr std::string_view kName = "Pooling3d";

  PoolKind kind = PoolKind::kMax;
  Pads pads = {};
  uint32_t pad_front = 0;
  uint32_t pad_back = 0;
  Size3d window = {};
  Size3d stride = {};
  Rounding rounding = Rounding::kFloor;
  PoolPadding padding = PoolPadding::kCounted;
  Layout layout = Layout::kNhwc;

  static void fields(auto& self, auto&& visit) {
    visit("kind", self.kind);
    Pads::fields(self.pads, visit);
    visit("pad_front", self.pad_front);
    visit("pad_back", self.pad_back);
    visit("width", self.window.width);
    visit("height", self.window.height);
    visit("depth", self.window.depth);
    visit("stride_x", self.stride.width);
    visit("stride_y", self.stride.height);
    visit("stride_z", self.stride.depth);
    visit("rounding", self.rounding);
    visit("padding", self.padding);
    visit("layout", self.layout);
  }
};
Shapes infer(const Pooling3d& layer, Inputs inputs);
Window window_of(const Pooling3d& layer, const Shape& input);

// One axis's share of an average's divisor. Padding that only Rounding::kCeiling adds is never counted.
int64_t averaged_taps(const WindowAxis& axis, int64_t position, PoolPadding padding);

enum class ResizeMethod : int8_t { kNearest, kBilinear };
constexpr auto names(ResizeMethod /*tag*/) { return std::array{"Nearest", "Bilinear"}; }

struct Resize {
  static constexpr std::string_view kName = "Resize";

  Size2d size = {};
  ResizeMethod method = ResizeMethod::kNearest;
  Layout layout = Layout::kNhwc;
  bool align_corners = false;
  bool half_pixel_centers = false;

  static void fields(auto& self, auto&& visit) {
    visit("height", self.size.height);
    visit("width", self.size.width);
    visit("method", self.method);
    visit("layout", self.layout);
    visit("align_corners", self.align_corners);
    visit("half_pixel_centers", self.half_pixel_centers);
  }
};
Shapes infer(const Resize& layer, Inputs inputs);

// An output pixel lies `fraction` of the way from `low` to `high`, along an axis of `input` pixels resized to `output`.
struct ResizeSource {
  int64_t low = 0;
  int64_t high = 0;
  float fraction = 0;
};
ResizeSource resize_source(const Resize& layer, int64_t input, int64_t output, int64_t position);

using ImageLayers = Family<Pooling2d, Pooling3d, Resize>;

}  // namespace nnshim
