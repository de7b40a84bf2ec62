#include "graph/layers/geometry.h"

#include <algorithm>

#include "base/math.h"

namespace nnshim {

int64_t checked_product(int64_t a, int64_t b) {
  if (a != 0 && b > kMaxElements / a) {
    fail(ErrorKind::kLimit, a, " times ", b, " is past the limit of ", kMaxElements, " elements");
  }
  return a * b;
}

AxisSplit split_at(const Shape& shape, int64_t axis) {
  const int at = shape.resolve_axis(axis);
  return {shape.elements(0, at), shape[at], shape.elements(at + 1, shape.rank())};
}

Range WindowAxis::taps(int64_t position) const {
  const int64_t start = source(position, 0);
  const auto taps_before = [&](int64_t index) {
    const int64_t distance = std::max<int64_t>(index - start, 0);
    return std::min(dilation == 1 ? distance : ceil_div(distance, dilation), window);
  };
  return {taps_before(0), taps_before(input)};
}

WindowAxis slide(WindowAxis axis) {
  require(axis.window > 0, "the window has a size of 0");
  require(axis.stride > 0, "a stride is 0");
  require(axis.dilation > 0, "a dilation is 0");
  const int64_t padded = axis.pad_before + axis.input + axis.pad_after;
  const int64_t span = checked_product(axis.window - 1, axis.dilation) + 1;
  // As in NNAPI, an input that is at most one stride short of a window gives an empty output.
  require(span <= padded + axis.stride, "a window that spans ", span, " does not fit a padded input of ", padded);
  axis.output = (padded + axis.stride - span) / axis.stride;
  return axis;
}

Shape Window::output_shape(int64_t output_channels, Layout layout) const {
  Shape shape = {batches, height.output, width.output};
  if (layout == Layout::kNdhwc || layout == Layout::kNcdhw) shape.insert(1, depth.output);
  shape.insert(has_channels_last(layout) ? shape.rank() : 1, output_channels);
  return shape;
}

VolumeDims volume_dims(const Shape& shape, Layout layout) {
  require(layout == Layout::kNdhwc || layout == Layout::kNcdhw, "layout ", layout, " is not one of a volume");
  require(shape.rank() == 5, "shape ", shape, " is not that of an ", layout, " volume");
  if (layout == Layout::kNcdhw) return {shape[0], shape[2], shape[3], shape[4], shape[1]};
  return {shape[0], shape[1], shape[2], shape[3], shape[4]};
}

}  // namespace nnshim
