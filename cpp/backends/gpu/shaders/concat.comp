// Writes up to three neighbouring parts of a concatenation. A task is one quad of the result.
#version 450
#include "copies.glsl"

PARAMETERS(ConcatInfo);

#define PART(s) FETCH(s, outer * (own.bounds[s] - own.bounds[s - 1]) + index - own.bounds[s - 1])

uvec4 fetch(int outer, int index) {
  if (index < own.bounds[1]) return PART(1);
  if (index < own.bounds[2]) return PART(2);
  return PART(3);
}

void main() {
  if (invocation() >= given.tasks) return;
  const int width = given.tensors[0].width, quads = given.tensors[0].quads;
  const int outer = invocation() / own.quads, within = own.first_quad + invocation() % own.quads;
  const int at = outer * own.period + within, quad = at % quads, first = within / quads * width + 4 * quad;
  uvec4 lanes = uvec4(0);
  if (kMovesQuads != 0) {
    lanes = fetch(outer, first);
  } else {
    if (first < own.bounds[0]) lanes = lanes_of(kFormat0, words0(at));  // an earlier part ends within this quad
    UNROLLED(i, 4) {
      const bool is_ours = first + i >= own.bounds[0] && first + i < own.bounds[3] && 4 * quad + i < width;
      if (is_ours) lanes[i] = fetch(outer, first + i).x;
    }
  }
  store(at / quads, quad, lanes);
}
