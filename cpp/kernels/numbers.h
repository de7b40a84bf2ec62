#pragma once

#include <cstdint>
#include <limits>

namespace nnshim::kernels {

// How a tensor's elements lie in memory. The two narrow integers may be signed or not.
enum class Format : uint8_t { kFloat32, kFloat16, kInt32, kInt8, kInt16 };

// What a kernel must know to read or write a tensor's elements.
struct Numbers {
  Format format = Format::kFloat32;
  bool is_signed = false;
  int32_t zero_point = 0;
  float scale = 1;
  // A result is clamped to these stored values.
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

}  // namespace nnshim::kernels
