// Brings pixels into the form that a convolution reads.
#pragma once

#include <cstddef>

#include "kernels/epilogue.h"

namespace nnshim::kernels {

struct PixelKernels {
  // Re-encodes `count` elements, and touches nothing past them.
  void (*recode)(const std::byte* from, Encoding from_encoding, std::byte* to, Encoding to_encoding, ptrdiff_t count);
  // Pads each pixel to whole vectors with whatever follows it. Bytes become floats.
  void (*spread)(const std::byte* from, Encoding from_encoding, ptrdiff_t channels, std::byte* to, ptrdiff_t to_stride,
                 ptrdiff_t pixels);
  // Re-encodes a row of 8-bit pixels as a plane for each vector of channels, padding likewise.
  void (*to_planes)(const std::byte* from, Encoding from_encoding, ptrdiff_t channels, std::byte* to,
                    Encoding to_encoding, ptrdiff_t plane_stride, ptrdiff_t pixels);
};

}  // namespace nnshim::kernels
