// What every layer's declaration shares.
//
// A layer is a plain struct with:
//   kName     its name in Arm NN. A layer that Arm NN lacks also has kExtension.
//   fields()  its parameters. Order and defaults are the .armnn table's; files, printing and Python walk this list.
//   infer()   its shape rule. It throws unless the kernels can run these inputs without further checks of shape,
//             count or parameter, whatever a file or a client put in the fields.
// Weights and biases are inputs like any other, even where the file keeps them inside the layer.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/tensor.h"

namespace nnshim {

template <class... Layers>
struct Family {};

using Shapes = std::vector<Shape>;

// A layer's inputs as shape inference sees them. Null stands for an optional input that is left out.
class Inputs {
 public:
  explicit Inputs(std::span<const TensorType* const> types) : types_(types) {}

  size_t size() const { return types_.size(); }
  bool has(size_t index) const { return index < size() && types_[index] != nullptr; }
  const TensorType& operator[](size_t index) const {
    require(has(index), "input ", index, " is missing");
    return *types_[index];
  }
  // Throws unless there are exactly `count` inputs, none of them left out.
  void expect(size_t count) const {
    require(size() == count, "has ", size(), " inputs, expected ", count);
    for (size_t index = 0; index < count; ++index) require(has(index), "input ", index, " is missing");
  }
  // The shape of the one input. Throws if there are more.
  const Shape& sole_shape() const {
    expect(1);
    return types_[0]->shape;
  }

 private:
  std::span<const TensorType* const> types_;
};

enum class Layout : int8_t { kNhwc, kNchw, kNdhwc, kNcdhw };
constexpr auto names(Layout /*tag*/) { return std::array{"NHWC", "NCHW", "NDHWC", "NCDHW"}; }

struct Size2d {
  uint32_t width = 0;
  uint32_t height = 0;

  bool operator==(const Size2d&) const = default;
};

struct Size3d {
  uint32_t width = 0;
  uint32_t height = 0;
  uint32_t depth = 0;
};

struct Pads {
  uint32_t left = 0;
  uint32_t right = 0;
  uint32_t top = 0;
  uint32_t bottom = 0;

  bool operator==(const Pads&) const = default;

  static void fields(auto& self, auto&& visit) {
    visit("pad_left", self.left);
    visit("pad_right", self.right);
    visit("pad_top", self.top);
    visit("pad_bottom", self.bottom);
  }
};

struct ImageDims {
  int64_t batches = 0;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
};

inline void expect_image_layout(Layout layout) {
  require(layout == Layout::kNhwc || layout == Layout::kNchw, "layout ", layout, " is not one of an image");
}

// Throws unless the shape has rank 4 and the layout is NHWC or NCHW.
inline ImageDims image_dims(const Shape& shape, Layout layout) {
  expect_image_layout(layout);
  require(shape.rank() == 4, "shape ", shape, " is not that of an ", layout, " image");
  if (layout == Layout::kNchw) return {shape[0], shape[2], shape[3], shape[1]};
  return {shape[0], shape[1], shape[2], shape[3]};
}

inline Shape image_shape(const ImageDims& dims, Layout layout) {
  if (layout == Layout::kNchw) return {dims.batches, dims.channels, dims.height, dims.width};
  return {dims.batches, dims.height, dims.width, dims.channels};
}

}  // namespace nnshim
