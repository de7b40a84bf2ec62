// The constants of the 16-bit logistic and tanh. Unless said otherwise, each is a fraction of 2^15.
#pragma once

#include <cstdint>

namespace nnshim::kernels::q15 {

inline constexpr int16_t kOne = 32767;
inline constexpr int16_t kHalf = 16384;
inline constexpr int16_t kThird = 10923;
inline constexpr int16_t kExpOfMinusEighth = 28918;
// exp(-1/4), exp(-1/2), ..., exp(-8). The next rounds to 0.
inline constexpr int kQuarterBits = 6;
inline constexpr int16_t kExpOfQuarters[kQuarterBits] = {25520, 19875, 12055, 4435, 600, 11};

// These are fractions of 2^13. The line 48/17 - 32/17 * d is the best first guess at 1/d on [1/2, 1].
inline constexpr int16_t kOneWithTwoIntegerBits = 8192;
inline constexpr int16_t kNewtonOffset = 23130;
inline constexpr int16_t kNewtonSlope = -15420;

// A gate's sum lies in [-8, 8).
inline constexpr int kGateIntegerBits = 3;

}  // namespace nnshim::kernels::q15
