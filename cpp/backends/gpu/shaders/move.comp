// Transposes, slices, tiles, pads and gathers. A task is one quad of the result.
#version 450
#include "copies.glsl"

PARAMETERS(MoveInfo);

uvec4 fetch(int index) {
  int source = own.first;
  for (int i = 0; i < own.axis_count; ++i) {
    const ivec4 axis = own.axes[i];
    int digit = index % axis.x - axis.z;
    index /= axis.x;
    if (i == own.listed_axis) {
      digit = table_ints(digit).x;
    } else if (uint(digit) >= uint(axis.w)) {
      if (own.mirror == 0) return uvec4(own.filler);
      digit = digit < 0 ? 1 - own.mirror - digit : 2 * axis.w - 3 + own.mirror - digit;
    }
    source += digit * axis.y;
  }
  return FETCH(1, source);
}

void main() {
  if (invocation() >= given.tasks) return;
  const int width = given.tensors[0].width;
  const int row = invocation() / given.tensors[0].quads, quad = invocation() % given.tensors[0].quads;
  uvec4 lanes = fetch(row * width + 4 * quad);
  if (kMovesQuads == 0) {
    UNROLLED(i, 3) {
      if (4 * quad + i + 1 < width) lanes[i + 1] = fetch(row * width + 4 * quad + i + 1).x;
    }
  }
  store(row, quad, lanes);
}
