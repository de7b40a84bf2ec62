#include "backends/shared/fixed_point.h"

#include <bit>
#include <cmath>

#include "kernels/fixed_point_constants.h"

namespace nnshim::fixed_point {
namespace {

using namespace kernels::q15;

int16_t times(int a, int b) { return multiply(static_cast<int16_t>(a), static_cast<int16_t>(b)); }

// exp(x) for x in [-1/4, 0): four terms of the series around -1/8.
int16_t exp_near_zero(int value) {
  const int x = value + kHalf / 4;
  const int x2 = times(x, x);
  const int x3 = times(x2, x);
  const auto x4_over_4 = static_cast<int>(round_shift(times(x2, x2), 2));
  const auto higher_terms = static_cast<int>(round_shift(times(x4_over_4 + x3, kThird) + x2, 1));
  return saturate<int16_t>(kExpOfMinusEighth + times(kExpOfMinusEighth, x + higher_terms));
}

// exp(x) for a negative x: the series takes what lies below a quarter, and each higher bit is a factor.
int16_t exp_of_negative(int value, int integer_bits) {
  const int quarter = 1 << (13 - integer_bits);
  const int fraction = (value & (quarter - 1)) - quarter;
  const int quarters = (fraction - value) / quarter;
  if (quarters >> kQuarterBits != 0) return 0;
  int16_t result = exp_near_zero(fraction * (1 << integer_bits));
  for (int bit = 0; bit < kQuarterBits; ++bit) {
    if ((quarters >> bit & 1) != 0) result = times(result, kExpOfQuarters[bit]);
  }
  return result;
}

// 2 / (1 + x) for x in [0, 1], with two integer bits, by Newton's method.
int two_over_one_plus(int16_t value) {
  const auto half_sum = static_cast<int>(round_shift(value + kOne, 1));
  int x = kNewtonOffset + times(half_sum, kNewtonSlope);
  for (int step = 0; step < 3; ++step) x += 4 * times(x, kOneWithTwoIntegerBits - times(half_sum, x));
  return x;
}

}  // namespace

Multiplier Multiplier::of(double real) {
  if (!(real >= 0x1p-32)) return {};
  int exponent = 0;
  const double fraction = std::frexp(std::min(real, 0x1p20), &exponent);
  const int64_t rounded = std::llround(fraction * 0x1p31);
  if (rounded > INT32_MAX) return {{1 << 30, exponent + 1}};
  return {{static_cast<int32_t>(rounded), exponent}};
}

Multiplier Multiplier::inverse_sqrt(int32_t value) {
  if (value <= 1) return {{INT32_MAX, 0}};
  // Powers of four bring the value into [2^27, 2^29), where five of Newton's steps from 1 converge.
  const int pairs = (std::countl_zero(static_cast<uint32_t>(value)) - 1) / 2 - 1;
  const int32_t scaled = pairs < 0 ? value / 4 : value << (2 * pairs);
  const auto half_value = static_cast<int32_t>(round_shift(scaled / 2, 1));
  constexpr int32_t kUnit = 1 << 28;
  int32_t x = kUnit;
  for (int step = 0; step < 5; ++step) {
    const auto cube = saturate<int32_t>(int64_t{multiply(multiply(x, x), x)} * 64);
    x = saturate<int32_t>(int64_t{multiply(kUnit + kUnit / 2, x) - multiply(half_value, cube)} * 8);
  }
  constexpr int32_t kHalfSqrt2 = 1518500250;
  const int exponent = pairs - 11;
  return {{multiply(x, kHalfSqrt2) << std::max(exponent, 0), std::min(exponent, 0)}};
}

int16_t logistic(int16_t value, int integer_bits) {
  if (value == 0) return kHalf;
  const auto positive =
      saturate<int16_t>(int64_t{2} * two_over_one_plus(exp_of_negative(-std::abs(value), integer_bits)));
  return static_cast<int16_t>(value > 0 ? positive : kOne - positive);
}

int16_t tanh(int16_t value, int integer_bits) {
  if (value == 0) return 0;
  const int quotient = two_over_one_plus(exp_of_negative(-std::abs(value), integer_bits + 1));
  const auto positive = saturate<int16_t>(int64_t{4} * (quotient - kOneWithTwoIntegerBits));
  return static_cast<int16_t>(value > 0 ? positive : -positive);
}

}  // namespace nnshim::fixed_point
