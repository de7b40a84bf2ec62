// A depthwise convolution. A task is one quad of channels in a few pixels along a row. Slot 2 is the weights.
// Sums of 8-bit products are exact in a float, for the windows that are sent here.
#version 450
#include "epilogue.glsl"
#include "window.glsl"

PARAMETERS(WindowInfo);
// If the width is set, a row of the window is unrolled, and the pixels share each input that they load.
OPTION(0, kWidth);
OPTION(1, kStride);
OPTION(2, kPixels);
OPTION(3, kRowsAtOnce);  // 1, or all of the window's

vec4 sums[kMostDepthwisePixels];

vec4 input_at(int row, bool row_is_inside, int x) {
  const vec4 loaded = unscaled1(words1(row + clamp(x, 0, own.input_size.x - 1) * given.tensors[1].quads));
  return row_is_inside && is_within(x, own.input_size.x) ? loaded : vec4(0);
}

void add_row(int j, ivec2 origin, int batch, int quad) {
  const int quads = given.tensors[0].quads, y = origin.y + j * own.dilation.y;
  const bool is_inside = is_within(y, own.input_size.y);
  const int row = pixel_at(ivec4(0, is_inside ? y : 0, 0, batch), own.input_size.xyz) * quads + quad;
  const int first_weight = j * own.taps.x * quads + quad;
  if (kWidth == 0) {
    for (int i = 0; i < own.taps.x; ++i) {
      const vec4 weight = unscaled2(words2(first_weight + i * quads));
      UNROLLED(p, kMostDepthwisePixels) {
        if (p < kPixels) sums[p] += weight * input_at(row, is_inside, origin.x + p * own.stride.x + i * own.dilation.x);
      }
    }
    return;
  }
  vec4 weights[kWidestSlidingWindow];
  UNROLLED(i, kWidestSlidingWindow) weights[i] = i < kWidth ? unscaled2(words2(first_weight + i * quads)) : vec4(0);
  UNROLLED(column, (kMostDepthwisePixels - 1) * kLongestSlidingStride + kWidestSlidingWindow) {
    if (column < (kPixels - 1) * kStride + kWidth) {
      const vec4 x = input_at(row, is_inside, origin.x + column * (kPixels == 1 ? own.dilation.x : 1));
      UNROLLED(p, kMostDepthwisePixels) {
        const int i = column - p * kStride;
        if (p < kPixels && is_within(i, kWidth)) sums[p] += x * weights[clamp(i, 0, kWidestSlidingWindow - 1)];
      }
    }
  }
}

void main() {
  if (invocation() >= given.tasks) return;
  const int quads = given.tensors[0].quads, quad = invocation() % quads;
  const int columns = (own.output_size.x + kPixels - 1) / kPixels;
  const ivec4 at = position_of(invocation() / quads, ivec3(columns, own.output_size.y, 1)) * ivec4(kPixels, 1, 1, 1);
  const ivec2 origin = at.xy * own.stride.xy - own.pad_before.xy;

  UNROLLED(p, kMostDepthwisePixels) sums[p] = vec4(0);
  for (int j = 0; j < own.taps.y; j += kRowsAtOnce) {
    UNROLLED(i, kRowsAtOnce) add_row(j + i, origin, at.w, quad);
  }

  const int first_pixel = pixel_at(at, own.output_size.xyz);
  [[dont_unroll]] for (int p = 0; p < min(kPixels, own.output_size.x - at.x); ++p) {
    finish(first_pixel + p, quad, scale_and_bias(quad, sums[0]));
    UNROLLED(next, kMostDepthwisePixels - 1) sums[next] = sums[next + 1];
  }
}
