// Pooling and bilinear resizing of rows of NHWC pixels.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/element.h"

namespace nnshim::kernels {

// Neighbouring output pixels whose windows have one size. Distances are in elements.
struct PoolRun {
  const void* input;      // the first window's corner
  const void* input_end;  // of the whole tensor
  void* output;
  size_t pixels;
  size_t channels;
  size_t rows;
  size_t columns;
  size_t row_stride;
  size_t window_stride;
  float gain;  // of a sum
};

using PoolKernel = void (*)(const Element& input, const Element& output, const PoolRun& run);

// An output pixel lies `fraction` of the way between the pixels at two offsets, in elements.
struct Blend {
  int32_t low;
  int32_t high;
  float fraction;
};

// Each takes kFloat32 or kInt8, for input and output alike.
struct ImageKernels {
  // Room that blend_pixels needs after its output.
  static constexpr size_t kBlendSlack = 64;

  PoolKernel (*max_pool)(Format format);  // the output has the input's encoding
  PoolKernel (*average_pool)(Format format);
  PoolKernel l2_pool;  // of kFloat32

  // Resizes one row, into floats that count steps from the zero point.
  void (*blend_pixels)(const Element& input, const void* row, const void* input_end, const Blend* blends, size_t pixels,
                       size_t channels, float* output);
  // Writes (low * (1 - fraction) + high * fraction) * gain. Floats have no gain.
  void (*blend_rows)(const float* low, const float* high, float fraction, float gain, const Element& output, void* row,
                     size_t count);
};

}  // namespace nnshim::kernels
