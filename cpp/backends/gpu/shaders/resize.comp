// Resizing. The table has, for each output column and then each row, the two that it lies between and how far along.
#version 450
#include "epilogue.glsl"
#include "window.glsl"

PARAMETERS(WindowInfo);
OPTION(0, kBlends);

vec4 blend(vec4 low, vec4 high, int fraction_bits) {
  const float fraction = intBitsToFloat(fraction_bits);
  return low * (1 - fraction) + high * fraction;
}

void main() {
  if (invocation() >= given.tasks) return;
  const int quads = given.tensors[0].quads, pixel = invocation() / quads, quad = invocation() % quads;
  const ivec4 at = position_of(pixel, own.output_size.xyz);
  const ivec4 across = table_ints(at.x), down = table_ints(own.output_size.x + at.y);
  const ivec4 corners = ((at.w * own.input_size.y + down.xxyy) * own.input_size.x + across.xyxy) * quads + quad;
  vec4 result = load1(corners.x);
  if (kBlends != 0) {
    result = blend(blend(result, load1(corners.y), across.z), blend(load1(corners.z), load1(corners.w), across.z), down.z);
  }
  finish(pixel, quad, result);
}
