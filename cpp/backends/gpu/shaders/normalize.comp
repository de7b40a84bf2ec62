// Shifts and scales each line by its own statistics. For a softmax, `factor` is beta.
#version 450
#include "lines.glsl"

OPTION(0, kNorm);

vec4 square(vec4 x) { return x * x; }

void main() {
  vec4 centre = vec4(0), sum;
  if (kNorm == kNormSoftmax || kNorm == kNormLogSoftmax) {
    const float side = own.factor < 0 ? -1 : 1;
    FOLD_LINE(centre, kFoldMax, X * side);
    centre *= side;
    FOLD_LINE(sum, kFoldSum, exponential((X - centre) * own.factor));
  } else {
    if (kNorm == kNormStandard) {
      FOLD_LINE(centre, kFoldSum, X);
      centre /= own.elements;
    }
    FOLD_LINE(sum, kFoldSum, square(X - centre));
  }
  if (team_is_spare()) return;

  const vec4 scale = kNorm == kNormSoftmax ? 1 / sum
                     : kNorm == kNormL2    ? inversesqrt(maximum(sum, vec4(own.epsilon)))
                                           : inversesqrt(sum / own.elements + own.epsilon);
  EACH_QUAD(i) {
    const int at = quad_at(i);
    const vec4 x = load1(at) - centre;
    const vec4 result = kNorm == kNormSoftmax      ? exponential(x * own.factor) * scale
                        : kNorm == kNormLogSoftmax ? x * own.factor - log(sum)
                                                   : x * scale;
    finish(at / given.tensors[0].quads, at % given.tensors[0].quads, result);
  }
}
