// Pooling. A task is one quad of one pixel.
#version 450
#include "epilogue.glsl"
#include "window.glsl"

PARAMETERS(WindowInfo);
OPTION(0, kFold);
OPTION(1, kCountsPadding);

void main() {
  if (invocation() >= given.tasks) return;
  const int quads = given.tensors[0].quads, pixel = invocation() / quads, quad = invocation() % quads;
  const ivec4 at = position_of(pixel, own.output_size.xyz);
  const ivec3 size = own.input_size.xyz, origin = at.xyz * own.stride.xyz - own.pad_before.xyz;
  const ivec3 begin = max(origin, 0), end = min(origin + own.taps.xyz, size);

  vec4 result = vec4(identity(kFold));
  for (int z = begin.z; z < end.z; ++z) {
    for (int y = begin.y; y < end.y; ++y) {
      for (int x = begin.x; x < end.x; ++x) {
        const vec4 value = load1(pixel_at(ivec4(x, y, z, at.w), size) * quads + quad);
        result = fold(kFold, result, kFold == kFoldL2 ? value * value : value);
      }
    }
  }
  const vec3 counted = kCountsPadding != 0 ? min(size + own.pad_after.xyz - origin, own.taps.xyz) : end - begin;
  if (kFold != kFoldMax) result /= counted.x * counted.y * counted.z;
  if (kFold == kFoldL2) result = sqrt(result);
  finish(pixel, quad, all(lessThan(begin, end)) ? result : vec4(0));
}
