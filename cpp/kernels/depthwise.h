// Depthwise convolution.
//
// The arithmetic is float for 8-bit tensors too: it is exact there, and no slower than widening integer multiplies.
#pragma once

#include <cstddef>

#include "kernels/epilogue.h"

namespace nnshim::kernels {

struct Strides {
  ptrdiff_t pixel = 0;  // in bytes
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

// A band of output rows. Addresses are of the first channel that it covers.
struct DepthwiseBand {
  Slide across;
  Slide down;
  // For each vector of channels: biases, scales, then each tap's weights.
  const float* weights = nullptr;
  int first_channel = 0;
  int channels = 0;  // to write: may count padding, where the output has room for it

  // Floats, with the padding to the left and right in place. Rows of padding are skipped, never read.
  const std::byte* input = nullptr;  // under the band's first tap
  Strides input_strides;
  int first_input_row = 0;  // negative, if in the padding
  int input_height = 0;

  int rows = 0;
  int width = 0;
  std::byte* output = nullptr;
  Strides output_strides;
  const std::byte* residual = nullptr;
  Strides residual_strides;
  const Epilogue* epilogue = nullptr;
};

struct DepthwiseKernels {
  int lanes;
  void (*convolve)(const DepthwiseBand& band);
};

}  // namespace nnshim::kernels
