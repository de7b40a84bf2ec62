// Depthwise convolution.
#pragma once

#include <cstddef>

#include "kernels/epilogue.h"
#include "kernels/window.h"

namespace nnshim::kernels {

struct DepthwiseFilters {
  Slide across;
  Slide down;
  int channels = 0;
  Encoding encoding = {};
  int32_t input_zero = 0;
  const std::byte* weights = nullptr;  // [down, across, channels]
  const std::byte* bias = nullptr;     // float or int32; may be null
  const float* scales = nullptr;       // null for floats
};

// A band of output rows. Addresses are of the first channel that it covers.
struct DepthwiseBand {
  Slide across;
  Slide down;
  const std::byte* packed = nullptr;
  ptrdiff_t packed_stride = 0;  // from one vector of channels to the next
  int first_channel = 0;
  int channels = 0;  // to write: may count padding, where the output has room for it

  const std::byte* input = nullptr;  // under the band's first tap
  Strides input_strides;
  ptrdiff_t input_vector_stride = 0;
  int32_t input_zero = 0;
  int first_input_row = 0;  // negative, if in the padding
  int input_height = 0;
  int input_width = 0;

  int rows = 0;
  int width = 0;
  std::byte* output = nullptr;
  Strides output_strides;
  const std::byte* residual = nullptr;
  Strides residual_strides;
  const Epilogue* epilogue = nullptr;
};

// Rows of padding are never read.
struct Depthwise {
  // For one vector of channels.
  size_t (*packed_bytes)(const DepthwiseFilters& filters);
  void (*pack)(const DepthwiseFilters& filters, int first_channel, std::byte* packed);
  void (*convolve)(const DepthwiseBand& band);
};

// Reads floats, with the padding to the left and right in place. That is exact for 8-bit tensors too, and no slower
// than widening integer multiplies.
struct FloatDepthwiseKernels : Depthwise {};

// 8 bits, on dot-product instructions; null where there are none that serve. It reads planar images: one load and one
// shuffle then put four neighbouring pixels in each lane, and one instruction applies a row of taps.
struct ByteDepthwiseKernels : Depthwise {
  static constexpr bool kUsesDotProducts = true;
  static constexpr bool kPermutesBytes = true;
  // It takes no dilation across, and a stride there of 1 or 2.
  static constexpr int kLargestWindow = 7;
  // It loads, but does not use, the padding at the sides and this many pixels more to the right.
  static constexpr int kOverread = 4;
};

}  // namespace nnshim::kernels
