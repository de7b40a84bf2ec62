#pragma once

#include <cstdint>

namespace nnshim {

// An IEEE binary16 number. Not every supported compiler has a built-in one.
class Half {
 public:
  Half() = default;
  // Rounds to nearest, ties to even.
  explicit Half(float value);
  explicit operator float() const;

 private:
  uint16_t bits_;
};

}  // namespace nnshim
