#include "base/text.h"

#include <array>
#include <cstdio>

namespace nnshim {

void append_real(std::string& text, double value) {
  std::array<char, 32> digits{};
  std::snprintf(digits.data(), digits.size(), "%.7g", value);
  text += digits.data();
}

}  // namespace nnshim
