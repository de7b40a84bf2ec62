#include "base/half.h"

#include <cmath>
#include <cstring>
#include <limits>

namespace nnshim {
namespace {

constexpr uint16_t kSign = 0x8000;
constexpr uint16_t kInfinity = 0x7C00;
constexpr uint16_t kNan = 0x7E00;
constexpr uint16_t kSmallestNormal = 0x0400;
constexpr int kDroppedBits = 23 - 10;
constexpr uint32_t kBiasGap = (127 - 15) << 23;

uint16_t magnitude_bits(float magnitude) {
  if (std::isnan(magnitude)) return kNan;
  if (magnitude >= 65520.0F) return kInfinity;
  if (magnitude < 0x1p-14F) return static_cast<uint16_t>(std::nearbyint(magnitude * 0x1p24F));
  uint32_t bits = 0;
  std::memcpy(&bits, &magnitude, sizeof bits);
  const uint32_t tie_to_even = (1U << (kDroppedBits - 1)) - 1 + ((bits >> kDroppedBits) & 1);
  return static_cast<uint16_t>((bits - kBiasGap + tie_to_even) >> kDroppedBits);
}

float magnitude_of(uint32_t bits) {
  if (bits > kInfinity) return std::numeric_limits<float>::quiet_NaN();
  if (bits == kInfinity) return std::numeric_limits<float>::infinity();
  if (bits < kSmallestNormal) return static_cast<float>(bits) * 0x1p-24F;
  const uint32_t widened = (bits << kDroppedBits) + kBiasGap;
  float magnitude = 0;
  std::memcpy(&magnitude, &widened, sizeof magnitude);
  return magnitude;
}

}  // namespace

Half::Half(float value) : bits_(magnitude_bits(std::abs(value)) | (std::signbit(value) ? kSign : 0)) {}

Half::operator float() const {
  const float magnitude = magnitude_of(bits_ & ~kSign);
  return (bits_ & kSign) != 0 ? -magnitude : magnitude;
}

}  // namespace nnshim
