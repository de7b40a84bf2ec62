#pragma once

#include <algorithm>
#include <array>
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
    for (int32_t index = 0; index < kCount; ++index) {
      const auto code = index < kDense ? static_cast<OperandCode>(index) : kSparse[index - kDense];
      if (has(code)) result.push_back(code);
    }
    return result;
  }

  friend constexpr CodeSet operator|(CodeSet a, CodeSet b) {
    a.bits_ |= b.bits_;
    return a;
  }

 private:
  // The first codes are their own bits' numbers. The others follow them.
  static constexpr int32_t kDense = static_cast<int32_t>(OperandCode::kModel) + 1;
  static constexpr std::array kSparse = {OperandCode::kTensorInt64, OperandCode::kTensorQuant4Symm,
                                         OperandCode::kOemScalar, OperandCode::kTensorOemByte};
  static constexpr int32_t kCount = kDense + kSparse.size();

  static constexpr uint32_t bit(OperandCode code) {
    if (static_cast<int32_t>(code) < kDense) return 1U << static_cast<int32_t>(code);
    return 1U << (kDense + (std::find(kSparse.begin(), kSparse.end(), code) - kSparse.begin()));
  }

  uint32_t bits_;
};

}  // namespace nnshim::nnapi
