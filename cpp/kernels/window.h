#pragma once

#include <cstddef>

namespace nnshim::kernels {

// Of an image, in bytes.
struct Strides {
  ptrdiff_t pixel = 0;
  ptrdiff_t row = 0;

  ptrdiff_t at(ptrdiff_t y, ptrdiff_t x) const { return y * row + x * pixel; }
};

// How a window slides along one axis.
struct Slide {
  int size = 1;
  int stride = 1;
  int dilation = 1;
  int padding = 0;  // before the first input
};

}  // namespace nnshim::kernels
