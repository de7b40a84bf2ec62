// Functions within NNAPI's tolerance, where Vulkan's own need not be.

// exp() may be off by 3 + 2|x| ulp. This splits off a power of two, and sums the series of what is left.
vec4 exponential(vec4 x) {
  const vec4 bounded = clamp(x, -104, 89);
  const vec4 n = roundEven(bounded * 1.44269504);
  precise vec4 r = (bounded - n * 0.693359375) + n * 2.12194440e-4;
  const vec4 tail = 1.0 / 24 + r * (1.0 / 120 + r * (1.0 / 720 + r * (1.0 / 5040)));
  const vec4 series = 1 + r * (1 + r * (0.5 + r * (1.0 / 6 + r * tail)));
  // In two factors, since the whole power may be past a float's range.
  const ivec4 first = ivec4(n) >> 1, second = ivec4(n) - first;
  precise vec4 result = series * intBitsToFloat((first + 127) << 23) * intBitsToFloat((second + 127) << 23);
  return mix(result, x, isnan(x));
}

vec4 sigmoid(vec4 x) {
  const vec4 small = exponential(-abs(x));
  return mix(vec4(1), small, lessThan(x, vec4(0))) / (1 + small);
}

// Near zero, the quotient would lose its digits to cancellation.
vec4 hyperbolic_tangent(vec4 x) {
  const vec4 small = exponential(-2 * abs(x)), square = x * x;
  const vec4 series = x + x * square * (-1.0 / 3 + square * (2.0 / 15 - square * (17.0 / 315)));
  return mix(sign(x) * (1 - small) / (1 + small), series, lessThan(abs(x), vec4(0.125)));
}

// With erfc as in Abramowitz and Stegun, 7.1.26.
vec4 gelu(vec4 x) {
  const vec4 distance = min(abs(x), 16), t = 1 / (1 + 0.3275911 * 0.70710678 * distance);
  const vec4 series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  return limit(x, 0, INFINITY) - 0.5 * distance * series * exponential(-0.5 * distance * distance);
}

// These two keep a NaN.
vec4 maximum(vec4 a, vec4 b) { return mix(mix(a, b, lessThan(a, b)), b, isnan(b)); }
vec4 minimum(vec4 a, vec4 b) { return mix(mix(a, b, lessThan(b, a)), b, isnan(b)); }

float identity(int how) { return how == kFoldProduct ? 1 : how == kFoldMax ? -INFINITY : how == kFoldMin ? INFINITY : 0; }

vec4 fold(int how, vec4 a, vec4 b) {
  if (how == kFoldProduct) return a * b;
  if (how == kFoldMax) return maximum(a, b);
  if (how == kFoldMin) return minimum(a, b);
  return a + b;
}
