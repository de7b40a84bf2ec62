// How an NHWC image lies in memory.
//
// A tensor that only convolutions touch takes the form that suits its readers: their encoding, pixels padded to whole
// vectors, and a halo of zeros in place of their padding. Any other is dense, as the graph declares it.
#pragma once

#include <cstddef>

#include "graph/layers/common.h"
#include "kernels/epilogue.h"
#include "kernels/window.h"

namespace nnshim::cpu {

// How the graph's own tensors of floats, uint8 and int8 are encoded.
kernels::Encoding stored_encoding(const ElementType& type);

struct ImageFormat {
  ImageDims dims;
  kernels::Encoding encoding;
  Pads halo;
  kernels::Strides strides;
  // If not 0, a row holds one vector of channels for every pixel, then the next: this far on. The halo is left unset.
  ptrdiff_t plane_stride = 0;

  static ImageFormat dense(const ImageDims& dims, kernels::Encoding encoding, const Pads& halo = {});
  static ImageFormat padded(const ImageDims& dims, kernels::Encoding encoding, const Pads& halo, int lanes);

  static ImageFormat planar(const ImageDims& dims, kernels::Encoding encoding, const Pads& halo, int lanes);

  bool is_planar() const { return plane_stride != 0; }
  ptrdiff_t vector_stride(int lanes) const {
    return is_planar() ? plane_stride : lanes * kernels::size_of(encoding.format);
  }
  // The channels that a pixel has room for.
  ptrdiff_t room() const {
    return (is_planar() ? strides.row / plane_stride : 1) * strides.pixel / kernels::size_of(encoding.format);
  }
  // Rows count from the image's own first, so those of the halo are negative or past the height.
  int64_t first_row() const { return -int64_t{halo.top}; }
  int64_t end_row() const { return dims.height + halo.bottom; }
  ptrdiff_t image_bytes() const { return (end_row() - first_row()) * strides.row; }
  size_t bytes() const { return dims.batches * image_bytes(); }
  // From a buffer's start to pixel (0, 0) of an image.
  ptrdiff_t origin(int64_t image) const { return image * image_bytes() + strides.at(halo.top, halo.left); }

  // Writes the zeros that rows [first, end) have.
  void fill_halo(std::byte* origin, int64_t first, int64_t end) const;
};

}  // namespace nnshim::cpu
