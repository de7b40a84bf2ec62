// The integer arithmetic that defines the quantized LSTMs. Their int16 states are judged to one step, and errors carry
// from step to step, so every rounding here is the one that Android and TFLite make.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "kernels/integer_lstm.h"

namespace nnshim::fixed_point {

template <class T>
constexpr T saturate(int64_t value) {
  return static_cast<T>(std::clamp<int64_t>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

// value / 2^bits, with halves rounded away from zero.
constexpr int64_t round_shift(int64_t value, int bits) {
  return bits == 0 ? value : (value + (int64_t{1} << (bits - 1)) - (value < 0 ? 1 : 0)) >> bits;
}

// The product of two fractions that fill T, with halves rounded up.
template <class T>
constexpr T multiply(T a, T b) {
  constexpr int kBits = std::numeric_limits<T>::digits;
  return saturate<T>((int64_t{a} * b + (int64_t{1} << (kBits - 1))) >> kBits);
}

struct Multiplier : kernels::Multiplier {
  // Past 2^20, which saturates any int16 as it is, the number is cut down to that.
  static Multiplier of(double real);
  static Multiplier inverse_sqrt(int32_t value);

  int32_t operator()(int32_t value) const {
    const auto raised = saturate<int32_t>(value * (int64_t{1} << std::max(exponent, 0)));
    return static_cast<int32_t>(round_shift(multiply(raised, fraction), std::max(-exponent, 0)));
  }

  // With halves rounded up.
  int64_t rounding_once(int32_t value) const {
    const int bits = 31 - exponent;
    return (int64_t{value} * fraction + (int64_t{1} << (bits - 1))) >> bits;
  }
};

// These take `integer_bits` bits ahead of the point, and give a fraction with none.
int16_t logistic(int16_t value, int integer_bits);
int16_t tanh(int16_t value, int integer_bits);

}  // namespace nnshim::fixed_point
