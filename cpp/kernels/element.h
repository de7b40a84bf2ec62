#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

namespace nnshim::kernels {

// How a tensor's elements lie in memory.
enum class Format : uint8_t { kFloat32, kFloat16, kInt32, kInt16, kUInt16, kInt8, kUInt8 };

constexpr bool is_byte(Format format) { return format == Format::kInt8 || format == Format::kUInt8; }
constexpr bool is_signed(Format format) { return format != Format::kUInt8 && format != Format::kUInt16; }
constexpr ptrdiff_t size_of(Format format) {
  return format == Format::kFloat32 || format == Format::kInt32 ? 4 : (is_byte(format) ? 1 : 2);
}

// What a kernel must know to read or write a tensor's elements.
struct Element {
  Format format = Format::kFloat32;
  int32_t zero_point = 0;
  float scale = 1;
  // A result is clamped to these stored values.
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

}  // namespace nnshim::kernels
