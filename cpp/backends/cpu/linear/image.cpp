#include "backends/cpu/linear/image.h"

#include <algorithm>
#include <cstring>

#include "base/math.h"

namespace nnshim::cpu {
namespace {

using kernels::Format;

ImageFormat with_pixel_stride(const ImageDims& dims, kernels::Encoding encoding, const Pads& halo, ptrdiff_t stride) {
  return {dims, encoding, halo, {.pixel = stride, .row = stride * (dims.width + halo.left + halo.right)}};
}

// What lies a round stride apart would fight over a few of the cache's sets.
ptrdiff_t staggered(ptrdiff_t stride) { return stride % 512 == 0 ? stride + 64 : stride; }

}  // namespace

kernels::Encoding stored_encoding(const ElementType& type) {
  if (is_float(type.dtype)) return {type.dtype == DType::kFloat16 ? Format::kFloat16 : Format::kFloat32};
  return {type.dtype == DType::kQUInt8 ? Format::kUInt8 : Format::kInt8, type.zero_point};
}

ImageFormat ImageFormat::dense(const ImageDims& dims, kernels::Encoding encoding, const Pads& halo) {
  return with_pixel_stride(dims, encoding, halo, dims.channels * kernels::size_of(encoding.format));
}

ImageFormat ImageFormat::padded(const ImageDims& dims, kernels::Encoding encoding, const Pads& halo, int lanes) {
  const ptrdiff_t stride = round_up(dims.channels, lanes) * kernels::size_of(encoding.format);
  return with_pixel_stride(dims, encoding, halo, staggered(stride));
}

ImageFormat ImageFormat::planar(const ImageDims& dims, kernels::Encoding encoding, const Pads& halo, int lanes) {
  const ptrdiff_t plane = staggered((dims.width + halo.left + halo.right) * lanes);
  return {dims, encoding, halo, {.pixel = lanes, .row = plane * ceil_div(dims.channels, lanes)}, plane};
}

void ImageFormat::fill_halo(std::byte* origin, int64_t first, int64_t end) const {
  // Wider storage always has a zero of 0, so a byte says it all.
  const auto fill = [&](int64_t row, int64_t column, ptrdiff_t bytes) {
    if (bytes > 0) std::memset(origin + strides.at(row, column), encoding.zero, bytes);
  };
  if (halo == Pads{} || is_planar()) return;
  const int64_t left = halo.left;
  const int64_t first_inside = std::clamp<int64_t>(0, first, end);
  const int64_t end_inside = std::clamp(dims.height, first_inside, end);
  fill(first, -left, (first_inside - first) * strides.row);
  for (int64_t row = first_inside; row < end_inside; ++row) {
    if (row == first_inside) fill(row, -left, left * strides.pixel);
    fill(row, dims.width, (halo.right + (row + 1 < end_inside ? left : 0)) * strides.pixel);
  }
  fill(end_inside, -left, (end - end_inside) * strides.row);
}

}  // namespace nnshim::cpu
