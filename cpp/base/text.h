// Builds messages from values: str("axis ", axis, " of ", shape).
//
// A type joins in by defining `std::string to_string(const T&)`; an enum by defining `names(T)`.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

namespace nnshim {

// An enum whose values count up from 0, with `names(value)` giving an array of their names.
template <class T>
concept NamedEnum = std::is_enum_v<T> && requires(T value) {
  names(value);
};

template <NamedEnum T>
constexpr bool is_valid(T value) {
  return static_cast<size_t>(value) < names(value).size();
}

// A float gets the fewest digits that tell it from every other; a double is rounded to seven.
void append_real(std::string& text, float value);
void append_real(std::string& text, double value);

template <class T>
void append(std::string& text, const T& value) {
  if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    text += value;
  } else if constexpr (std::is_same_v<T, bool>) {
    text += value ? "true" : "false";
  } else if constexpr (std::is_same_v<T, char>) {
    text += value;
  } else if constexpr (std::is_integral_v<T>) {
    text += std::to_string(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    append_real(text, value);
  } else if constexpr (NamedEnum<T>) {
    text += is_valid(value) ? names(value)[static_cast<size_t>(value)] : std::to_string(static_cast<int>(value));
  } else if constexpr (requires { to_string(value); }) {
    text += to_string(value);
  } else {
    const char* separator = "";
    text += '[';
    for (const auto& element : value) {
      text += separator;
      append(text, element);
      separator = ", ";
    }
    text += ']';
  }
}

// A value of any type, borrowed for a message. There are thousands of messages, and this lets them share their code.
class Piece {
 public:
  template <class T>
  explicit Piece(const T& value)
      : value_(&value),
        append_([](std::string& text, const void* erased) { append(text, *static_cast<const T*>(erased)); }) {}

  void append_to(std::string& text) const { append_(text, value_); }

 private:
  const void* value_;
  void (*append_)(std::string&, const void*);
};

std::string concatenate(std::initializer_list<Piece> pieces);

// Literals of every length become one type.
template <class T>
using Passed = std::conditional_t<std::is_array_v<T> || std::is_scalar_v<T>, std::decay_t<const T>, const T&>;

template <class... Parts>
[[gnu::noinline]] std::string concatenate_passed(Parts... parts) {
  return concatenate({Piece(parts)...});
}

template <class... Parts>
std::string str(const Parts&... parts) {
  return concatenate_passed<Passed<Parts>...>(parts...);
}

}  // namespace nnshim
