// Reduces each line to one element.
#version 450
#include "lines.glsl"

OPTION(0, kFold);
OPTION(2, kStepsComeFirst);  // the epilogue makes the line's elements, and nothing follows

vec4 ranked(vec4 x) { return mix(x * own.factor, vec4(-INFINITY), isnan(x)); }

void main() {
  vec4 result;
  if (kFold == kFoldArgMax) {
    vec4 best;
    FOLD_LINE(best, kFoldMax, ranked(X));
    FOLD_LINE(result, kFoldMin,
              mix(vec4(INFINITY), vec4(kAlongRow != 0 ? 4 * i + kLanes : ivec4(i)), equal(X * own.factor, best)));
    result = mix(result, vec4(0), isinf(result));  // a line of NaNs
  } else {
    const int quads = (own.width + 3) / 4;
    FOLD_LINE(result, kFold, kStepsComeFirst != 0 ? run_steps(quad_at(i) / quads, quad_at(i) % quads, vec4(0)) : X);
    result *= own.factor;
  }
  if (team_is_spare() || team_member() != 0) return;
  const int row = team_task() / given.tensors[0].quads, quad = team_task() % given.tensors[0].quads;
  store(row, quad, encode(kStepsComeFirst != 0 ? result : run_steps(row, quad, result)));
}
