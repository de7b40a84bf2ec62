// What happens to a convolution's sums before they leave the registers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "kernels/element.h"

namespace nnshim::kernels {

// How numbers lie in memory. An 8-bit tensor may be held in any Format, as `zero` plus its count of steps from zero.
struct Encoding {
  Format format = Format::kFloat32;
  int32_t zero = 0;

  bool operator==(const Encoding&) const = default;
};

struct Range {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

// Adding this to a small float rounds it, and leaves the integer in the low bits.
inline constexpr float kRounder = 0x1.8p23F;

// Quantized results are narrowed to bytes of this signedness, which the dot-product instructions read.
#if defined(__aarch64__)
inline constexpr Format kPackedBytes = Format::kInt8;
#else
inline constexpr Format kPackedBytes = Format::kUInt8;
#endif

enum class FusedActivation : uint8_t { kNone, kHardSwish, kPrelu };

// Up to three stages. When quantized, each counts in steps of its own layer's output, and rounds and clamps as that
// layer would alone.
struct Epilogue {
  bool quantized = false;
  Encoding output = {};
  // From one vector of the output's channels to the next, if it is planar; only bytes can be. Else 0.
  ptrdiff_t plane_stride = 0;

  // A quantized sum becomes sum * scale + origin, where origin is kRounder + output.zero. Bytes are made as
  // kPackedBytes, with the zero to match, and then given the output's signedness by an exclusive or with `flip`.
  float origin = 0;
  uint8_t flip = 0;
  bool clamps = false;  // a quantized sum always is
  Range range = {};     // with the origin added
  // The range is a whole byte's, and no result passes 16 bits. Narrowing with saturation is then all the clamp needed.
  bool saturates = false;

  // x * own_scale + residual * residual_scale. Floats are not scaled.
  int32_t residual_channels = 0;  // the channels past these add nothing
  Encoding residual = {};
  float own_scale = 1;
  float residual_scale = 1;
  bool clamps_sum = false;
  Range sum_range = {};

  // HardSwish is x * clamp(x * slope + gain / 2, 0, gain). Prelu is x * (x < 0 ? slopes[channel] : gain).
  FusedActivation activation = FusedActivation::kNone;
  float gain = 1;
  float slope = 0;
  const float* slopes = nullptr;  // followed by a vector of padding
  Range activation_range = {};

  // From a pixel's first channel to a later one, which in a planar output must start a vector.
  ptrdiff_t output_offset(int channel, int lanes) const {
    return plane_stride != 0 ? channel / lanes * plane_stride : channel * size_of(output.format);
  }
};

}  // namespace nnshim::kernels
