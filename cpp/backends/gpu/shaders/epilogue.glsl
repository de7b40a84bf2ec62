// Runs the element-wise layers that follow a shader's own work, and stores the result. The steps are specialization
// constants, so the driver compiles straight code for them.
#include "tensors.glsl"
#include "functions.glsl"

layout(constant_id = kOperandIds + 1) const int kOperand1 = 0;
layout(constant_id = kOperandIds + 2) const int kOperand2 = 0;
layout(constant_id = kOperandIds + 3) const int kOperand3 = 0;
layout(constant_id = kStepIds + 0) const int kStep0 = 0;
layout(constant_id = kStepIds + 1) const int kStep1 = 0;
layout(constant_id = kStepIds + 2) const int kStep2 = 0;
layout(constant_id = kStepIds + 3) const int kStep3 = 0;
layout(constant_id = kStepIds + 4) const int kStep4 = 0;
layout(constant_id = kStepIds + 5) const int kStep5 = 0;
layout(constant_id = kStepIds + 6) const int kStep6 = 0;
layout(constant_id = kStepIds + 7) const int kStep7 = 0;
layout(constant_id = kStepIds + 8) const int kStep8 = 0;
layout(constant_id = kStepIds + 9) const int kStep9 = 0;
layout(constant_id = kStepIds + 10) const int kStep10 = 0;
layout(constant_id = kStepIds + 11) const int kStep11 = 0;

vec4 apply(int operation, vec4 a, vec4 b, vec4 c, float p, float q, int quad) {
  switch (operation) {
    case kOpConstant: return vec4(p);
    case kOpChannels: return table_floats(int(p) + quad);
    case kOpClamp: return limit(a, p, q);
    case kOpLinear: return p * a + q;
    case kOpAbs: return abs(a);
    case kOpFloor: return floor(a);
    case kOpCeil: return ceil(a);
    case kOpTruncate: return trunc(a);
    case kOpSqrt: return sqrt(a);
    case kOpRsqrt: return inversesqrt(a);
    case kOpExp: return exponential(a);
    case kOpLog: return log(a);
    case kOpSigmoid: return sigmoid(a);
    case kOpTanh: return p * hyperbolic_tangent(q * a);
    case kOpSoftRelu: return limit(a, 0, INFINITY) + log(1 + exponential(-abs(a)));
    case kOpElu: return mix(a, p * (exponential(a) - 1), lessThan(a, vec4(0)));
    case kOpHardSwish: return a * clamp(a * (1.0 / 6) + 0.5, 0, 1);
    case kOpGelu: return gelu(a);
    case kOpAdd: return a + b;
    case kOpSub: return a - b;
    case kOpMul: return a * b;
    case kOpDiv: return a / b;
    case kOpMax: return maximum(a, b);
    case kOpMin: return minimum(a, b);
    case kOpPrelu: return mix(a, a * b, lessThan(a, vec4(0)));
    case kOpEqual: return vec4(equal(a, b));
    case kOpNotEqual: return vec4(not(equal(a, b)));
    case kOpLess: return vec4(lessThan(a, b));
    case kOpLessOrEqual: return vec4(lessThanEqual(a, b));
    case kOpSelect: return mix(c, b, notEqual(a, vec4(0)));
  }
  return a;
}

// A result that is never stored still gets the digits that its type would have left it.
vec4 rounded(int step, vec4 x, vec4 to) {
  if ((step & kRoundsToHalf) != 0) return unscaled_of(kAsFloat16, half_words(x), 0);
  if ((step & kRoundsToSteps) != 0) return round_within(x * to.y, to.z, to.w) * to.x;
  return x;
}

#define OPERAND(s)                                                                                       \
  if (kOperand##s != 0 && ((kOperand##s & kIsNarrower) == 0 || quad < given.tensors[s].quads)) {         \
    const int from = (kOperand##s & kBroadcastsRows) != 0 ? broadcast_row(given.broadcasts[s], row) : row; \
    r[s] = (kOperand##s & kBroadcastsLanes) != 0 ? load##s(from).xxxx                                    \
                                                 : load##s(from * given.tensors[s].quads + quad);        \
  } else {                                                                                               \
    r[s] = vec4(0);                                                                                      \
  }

#define STEP(i)                                                                                        \
  if (kStep##i != 0) {                                                                                 \
    x = apply(kStep##i & 0xFF, r[kStep##i >> 8 & 15], r[kStep##i >> 12 & 15], r[kStep##i >> 16 & 15], \
              given.arguments[i].x, given.arguments[i].y, quad);                                       \
    r[kSlots + i] = x = rounded(kStep##i, x, given.roundings[i]);                                      \
  }

// It is long before it is specialized, so no unrolled loop may call it.
vec4 run_steps(int row, int quad, vec4 x) {
  vec4 r[kSlots + kMaxSteps];
  r[0] = x;
  OPERAND(1) OPERAND(2) OPERAND(3)
  STEP(0) STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6) STEP(7) STEP(8) STEP(9) STEP(10) STEP(11)
  return x;
}

void finish(int row, int quad, vec4 x) { store(row, quad, encode(run_steps(row, quad, x))); }
