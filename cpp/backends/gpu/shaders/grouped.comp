// A convolution whose groups do not fall on quads, so that each lane reads channels of its own. Slot 2 is the weights.
#version 450
#include "epilogue.glsl"
#include "window.glsl"

PARAMETERS(GroupedInfo);

void main() {
  if (invocation() >= given.tasks) return;
  const int pixel = invocation() / given.tensors[0].quads, quad = invocation() % given.tensors[0].quads;
  const ivec4 at = position_of(pixel, own.window.output_size.xyz);
  const ivec4 outputs = min(4 * quad + kLanes, given.tensors[0].width - 1);
  const ivec2 origin = at.xy * own.window.stride.xy - own.window.pad_before.xy;

  vec4 real_sum = vec4(0);
  ivec4 whole_sum = ivec4(0);
  for (int tap = 0; tap < own.window.taps.x * own.window.taps.y; ++tap) {
    const ivec2 from = origin + ivec2(tap % own.window.taps.x, tap / own.window.taps.x) * own.window.dilation.xy;
    if (!is_within(from.x, own.window.input_size.x) || !is_within(from.y, own.window.input_size.y)) continue;
    const ivec4 inputs = pixel_at(ivec4(from, 0, at.w), own.window.input_size.xyz) * given.tensors[1].width +
                         outputs / own.group_outputs * own.depth;
    const ivec4 weights = tap * own.weight_strides.y + outputs * own.weight_strides.z;
    for (int i = 0; i < own.depth; ++i) {
      uvec4 x, w;
      UNROLLED(lane, 4) {
        x[lane] = element1(inputs[lane] + i);
        w[lane] = element2(weights[lane] + i * own.weight_strides.x);
      }
      const vec4 product = unscaled1(words_of(kFormat1, x)) * unscaled2(words_of(kFormat2, w));
      real_sum += product;
      whole_sum += ivec4(product);
    }
  }
  finish(pixel, quad, scale_and_bias(quad, kFormat1 >= kAsUint8 ? vec4(whole_sum) : real_sum));
}
