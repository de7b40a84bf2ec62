#pragma once

#include <concepts>
#include <type_traits>

namespace nnshim {

// For a non-negative value and a positive divisor.
template <std::integral T>
constexpr T ceil_div(T value, std::type_identity_t<T> divisor) {
  return (value + divisor - 1) / divisor;
}

template <std::integral T>
constexpr T round_up(T value, std::type_identity_t<T> multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace nnshim
