// A depthwise convolution. A task is one quad of channels in a few pixels along a row. Slot 2 is the weights.
// Sums of 8-bit products are exact in a float, for the windows that are sent here.
#version 450
#include "epilogue.glsl"
#include "window.glsl"

PARAMETERS(WindowInfo);
// If these are set, the pixels share each input that they load.
OPTION(0, kWidth);
OPTION(1, kStride);

vec4 input_at(int row, int x) {
  const vec4 loaded = unscaled1(words1(row + clamp(x, 0, own.input_size.x - 1) * given.tensors[1].quads));
  return is_within(x, own.input_size.x) ? loaded : vec4(0);
}

void main() {
  if (invocation() >= given.tasks) return;
  const int quads = given.tensors[0].quads, quad = invocation() % quads;
  const int columns = (own.output_size.x + kDepthwisePixels - 1) / kDepthwisePixels;
  const ivec4 at = position_of(invocation() / quads, ivec3(columns, own.output_size.y, 1)) * ivec4(kDepthwisePixels, 1, 1, 1);
  const ivec2 origin = at.xy * own.stride.xy - own.pad_before.xy;

  vec4 sums[kDepthwisePixels];
  UNROLLED(p, kDepthwisePixels) sums[p] = vec4(0);
  for (int j = 0; j < own.taps.y; ++j) {
    const int y = origin.y + j * own.dilation.y;
    if (!is_within(y, own.input_size.y)) continue;
    const int row = pixel_at(ivec4(0, y, 0, at.w), own.input_size.xyz) * quads + quad;
    const int first_weight = j * own.taps.x * quads + quad;
    if (kWidth == 0) {
      for (int i = 0; i < own.taps.x; ++i) {
        const vec4 weight = unscaled2(words2(first_weight + i * quads));
        UNROLLED(p, kDepthwisePixels) sums[p] += weight * input_at(row, origin.x + p * own.stride.x + i * own.dilation.x);
      }
      continue;
    }
    vec4 weights[kWidestSlidingWindow];
    UNROLLED(i, kWidestSlidingWindow) weights[i] = i < kWidth ? unscaled2(words2(first_weight + i * quads)) : vec4(0);
    UNROLLED(column, (kDepthwisePixels - 1) * kLongestSlidingStride + kWidestSlidingWindow) {
      if (column < (kDepthwisePixels - 1) * kStride + kWidth) {
        const vec4 x = input_at(row, origin.x + column);
        UNROLLED(p, kDepthwisePixels) {
          const int i = column - p * kStride;
          if (is_within(i, kWidth)) sums[p] += x * weights[clamp(i, 0, kWidestSlidingWindow - 1)];
        }
      }
    }
  }

  const int first_pixel = pixel_at(at, own.output_size.xyz);
  [[dont_unroll]] for (int p = 0; p < min(kDepthwisePixels, own.output_size.x - at.x); ++p) {
    finish(first_pixel + p, quad, scale_and_bias(quad, sums[0]));
    UNROLLED(next, kDepthwisePixels - 1) sums[next] = sums[next + 1];
  }
}
