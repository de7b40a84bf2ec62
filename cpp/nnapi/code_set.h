#pragma once

#include <concepts>
#include <cstdint>
#include <vector>

#include "nnapi/codes.h"

namespace nnshim::nnapi {

// A set of operand codes.
class CodeSet {
 public:
  template <std::same_as<OperandCode>... Codes>
  constexpr CodeSet(Codes... codes) : bits_((0U | ... | bit(codes))) {}  // NOLINT(google-explicit-constructor)

  constexpr bool has(OperandCode code) const { return (bits_ & bit(code)) != 0; }

  std::vector<OperandCode> codes() const {
    std::vector<OperandCode> result;
    for (int32_t index = 0; index <= kInt64Index; ++index) {
      const auto code = index == kInt64Index ? OperandCode::kTensorInt64 : static_cast<OperandCode>(index);
      if (has(code)) result.push_back(code);
    }
    return result;
  }

  friend constexpr CodeSet operator|(CodeSet a, CodeSet b) {
    a.bits_ |= b.bits_;
    return a;
  }

 private:
  static constexpr int32_t kInt64Index = static_cast<int32_t>(OperandCode::kModel) + 1;

  static constexpr uint32_t bit(OperandCode code) {
    return 1U << (code == OperandCode::kTensorInt64 ? kInt64Index : static_cast<int32_t>(code));
  }

  uint32_t bits_;
};

}  // namespace nnshim::nnapi
