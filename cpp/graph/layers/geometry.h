// Index arithmetic that shape rules and kernels share.
#pragma once

#include <bitset>
#include <cstdint>

#include "graph/layers/common.h"

namespace nnshim {

using AxisSet = std::bitset<kMaxRank>;

// The axes may count from the back, and repeat. Throws if one is out of range.
AxisSet axis_set(const auto& axes, const Shape& shape) {
  AxisSet set;
  for (const int64_t axis : axes) set.set(shape.resolve_axis(axis));
  return set;
}

// For dimensions and parameters of any size. Throws past kMaxElements.
int64_t checked_product(int64_t a, int64_t b);

// A tensor seen as [outer, length, inner], around one axis.
struct AxisSplit {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

// The axis may count from the back. Throws if it is out of range.
AxisSplit split_at(const Shape& shape, int64_t axis);

// The indices from `begin` up to, but not including, `end`.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

// A window that slides along one axis of a padded input.
struct WindowAxis {
  int64_t input = 1;
  int64_t window = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
  int64_t output = 1;

  // The input index under a tap of the window at an output position. It may lie in the padding.
  int64_t source(int64_t position, int64_t tap) const { return position * stride - pad_before + tap * dilation; }
  // The taps that fall on the input rather than on its padding.
  Range taps(int64_t position) const;
};

// `axis` with its output set to the number of whole windows. Throws on a window, stride or dilation of 0.
WindowAxis slide(WindowAxis axis);

// A window that slides over a volume. An image is a volume of depth 1.
struct Window {
  int64_t batches = 0;
  int64_t channels = 0;  // of the input
  WindowAxis depth = {};
  WindowAxis height = {};
  WindowAxis width = {};

  Shape output_shape(int64_t output_channels, Layout layout) const;
};

struct VolumeDims {
  int64_t batches = 0;
  int64_t depth = 0;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
};

// Throws unless the shape has rank 5 and the layout is NDHWC or NCDHW.
VolumeDims volume_dims(const Shape& shape, Layout layout);

constexpr bool has_channels_last(Layout layout) { return layout == Layout::kNhwc || layout == Layout::kNdhwc; }
constexpr int first_spatial_axis(Layout layout) { return has_channels_last(layout) ? 1 : 2; }

}  // namespace nnshim
