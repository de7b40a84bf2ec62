// The walk that both depthwise kernels take over a band: strips of a few columns, and in each strip one vector of
// channels from top to bottom before the next, so that the rows which windows share are still in the nearest cache.
#pragma once

#include "kernels/depthwise.h"
#include "kernels/simd/epilogue.h"

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

constexpr int kWidestStrip = 8;

// Computes the columns that lie `spacing` apart from `x` on. There is one for each count of columns, from 1.
using Strip = void (*)(const DepthwiseBand& band, int x, int spacing);

// Under dilation, the columns that lie a dilation apart share inputs, so they go in one strip.
[[maybe_unused]] void convolve_strips(const DepthwiseBand& band, const Strip (&strips)[kWidestStrip], int spacing) {
  for (int phase = 0; phase < spacing && phase < band.width; ++phase) {
    int left = (band.width - phase + spacing - 1) / spacing;
    for (int x = phase, count = (left + kWidestStrip - 1) / kWidestStrip; count > 0; --count) {
      const int pixels = (left + count - 1) / count;
      strips[pixels - 1](band, x, spacing);
      x += pixels * spacing;
      left -= pixels;
    }
  }
}

struct RowPlaces {
  std::byte* first_output;
  ptrdiff_t output_step;
  const std::byte* first_residual;
  ptrdiff_t residual_step;

  std::byte* output(int pixel) const { return first_output + pixel * output_step; }
  const std::byte* residual(int pixel) const { return first_residual + pixel * residual_step; }
};

// One vector of channels of a strip, at one row.
struct Cursor {
  const std::byte* input;  // under the first tap
  int y;                   // of that tap
  const std::byte* packed;
  RowPlaces places;
  TileChannels channels;
};

// Calls `visit(cursor)` at the top of each vector of channels of a strip.
template <int kWidth = kLanes>
HWY_INLINE void each_vector(const DepthwiseBand& band, int x, int spacing, auto visit) {
  const ptrdiff_t output_step = band.epilogue->output_offset(kWidth, kWidth);
  const ptrdiff_t residual_step = kWidth * size_of(band.epilogue->residual.format);
  Cursor top{band.input + x * band.input_strides.pixel * band.across.stride,
             band.first_input_row,
             band.packed,
             {band.output + x * band.output_strides.pixel, band.output_strides.pixel * spacing,
              band.residual + x * band.residual_strides.pixel, band.residual_strides.pixel * spacing},
             {band.first_channel, band.channels}};
  for (; top.channels.count > 0; top.channels = {top.channels.first + kWidth, top.channels.count - kWidth}) {
    visit(top);
    top.input += band.input_vector_stride;
    top.packed += band.packed_stride;
    top.places.first_output += output_step;
    top.places.first_residual += residual_step;
  }
}

HWY_INLINE void move_down(const DepthwiseBand& band, Cursor& at) {
  at.input += band.input_strides.row * band.down.stride;
  at.y += band.down.stride;
  at.places.first_output += band.output_strides.row;
  at.places.first_residual += band.residual_strides.row;
}

// Calls `visit(cursor)` at each row from there down.
HWY_INLINE void each_row(const DepthwiseBand& band, Cursor at, auto visit) {
  for (int row = 0; row < band.rows; ++row, move_down(band, at)) visit(at);
}

HWY_INLINE bool is_inside(int index, int size) { return static_cast<unsigned>(index) < static_cast<unsigned>(size); }

// A vector of channels of one tap, less the zero point. Channels past the last are zero.
[[maybe_unused]] Vec<float> load_tap(const DepthwiseFilters& filters, ptrdiff_t tap, int first_channel) {
  const Format format = filters.encoding.format;
  const int count = HWY_MIN(kLanes, filters.channels - first_channel);
  const std::byte* from = filters.weights + (tap * filters.channels + first_channel) * size_of(format);
  std::byte padded[sizeof(Vec<float>)];
  if (count < kLanes) {
    std::memset(padded, 0, sizeof padded);
    from = static_cast<const std::byte*>(std::memcpy(padded, from, count * size_of(format)));
  }
  const Vec<float> zero = hn::Set(kF32, static_cast<float>(filters.encoding.zero));
  return keep_first(count, hn::Sub(load_as_floats(format, from), zero));
}

// The same for a bias or the scales, which may be null.
template <class T>
Vec<T> load_channels(const DepthwiseFilters& filters, const void* values, int first_channel) {
  if (values == nullptr) return hn::Zero(Tag<T>());
  return load_first(Tag<T>(), static_cast<const T*>(values) + first_channel,
                    HWY_MIN(kLanes, filters.channels - first_channel));
}

}  // namespace
}  // namespace nnshim::kernels
