#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/half.h"
#include "base/shape.h"

namespace nnshim {

// A quantized element stands for scale * (stored - zero_point). The symmetric types keep zero_point at 0, though a file
// may give qsymm16 another. qsymm4 has two elements to a byte, the first in the low bits.
enum class DType : uint8_t {
  kFloat32,
  kFloat16,
  kInt32,
  kInt64,
  kBool,
  kQUInt8,
  kQInt8,
  kQSymm8,
  kQSymm16,
  kQUInt16,
  kQSymm4
};

struct DTypeTraits {
  enum class Kind : uint8_t { kFloat, kInteger, kBool, kQuantized };

  const char* name;
  Kind kind;
  int bits;
  bool is_signed;
};

// In the order of DType.
inline constexpr auto kDTypeTraits = [] {
  using enum DTypeTraits::Kind;
  return std::to_array<DTypeTraits>({
      {"float32", kFloat, 32, true},
      {"float16", kFloat, 16, true},
      {"int32", kInteger, 32, true},
      {"int64", kInteger, 64, true},
      {"bool", kBool, 8, false},
      {"quint8", kQuantized, 8, false},
      {"qint8", kQuantized, 8, true},
      {"qsymm8", kQuantized, 8, true},
      {"qsymm16", kQuantized, 16, true},
      {"quint16", kQuantized, 16, false},
      {"qsymm4", kQuantized, 4, true},
  });
}();

constexpr const DTypeTraits& traits_of(DType dtype) { return kDTypeTraits[static_cast<size_t>(dtype)]; }

constexpr auto names(DType /*tag*/) {
  std::array<const char*, kDTypeTraits.size()> all{};
  for (size_t i = 0; i < all.size(); ++i) all[i] = kDTypeTraits[i].name;
  return all;
}

constexpr bool is_float(DType dtype) { return traits_of(dtype).kind == DTypeTraits::Kind::kFloat; }
constexpr bool is_integer(DType dtype) { return traits_of(dtype).kind == DTypeTraits::Kind::kInteger; }
constexpr bool is_quantized(DType dtype) { return traits_of(dtype).kind == DTypeTraits::Kind::kQuantized; }
constexpr int bits_of(DType dtype) { return traits_of(dtype).bits; }

// Calls `visit` with a zero of the C++ type in which `dtype` is stored.
constexpr decltype(auto) with_storage(DType dtype, auto&& visit) {
  switch (dtype) {
    case DType::kFloat32: return visit(float{});
    case DType::kFloat16: return visit(Half{});
    case DType::kInt32: return visit(int32_t{});
    case DType::kInt64: return visit(int64_t{});
    case DType::kQInt8:
    case DType::kQSymm8: return visit(int8_t{});
    case DType::kQSymm16: return visit(int16_t{});
    case DType::kQUInt16: return visit(uint16_t{});
    case DType::kBool:
    case DType::kQSymm4:
    case DType::kQUInt8: break;
  }
  return visit(uint8_t{});
}

// The bytes that hold an element, and so its alignment.
constexpr size_t size_of(DType dtype) { return (bits_of(dtype) + 7) / 8; }

// The lowest and the highest stored value.
std::pair<double, double> stored_range(DType dtype);

// One scale for each index along an axis, or for each block of weights within those.
struct ChannelScales {
  int axis = 0;
  std::vector<float> scales;
  int64_t block_size = 0;  // if set, each run of this many elements in memory has a scale, and divides the last axis

  bool operator==(const ChannelScales&) const = default;
};

// How stored elements map to numbers. An int32 may carry a scale, as a bias does; only layers with a bias use it.
struct ElementType {
  DType dtype = DType::kFloat32;
  float scale = 0;
  int32_t zero_point = 0;
  std::shared_ptr<const ChannelScales> channels = nullptr;  // when set, it replaces `scale`
  // Of weights: the float layer that multiplies by them may round its input to 8 bits.
  bool dynamic_range = false;

  int64_t block_size() const { return channels ? channels->block_size : 0; }
  // Such a tensor is a constant, which can only be dequantized or multiplied by.
  bool is_packed() const { return bits_of(dtype) < 8 || block_size() > 0; }
  float scale_of(int64_t channel) const { return channels ? channels->scales[channel] : scale; }

  // The stored value nearest to `real`: rounded half away from zero and saturated, unless the type is float.
  double encode(double real, int64_t channel = 0) const;
  double decode(double stored, int64_t channel = 0) const;
};

// Whether the same bytes mean the same numbers under both.
bool same_encoding(const ElementType& a, const ElementType& b);

struct TensorType : ElementType {
  Shape shape;

  int64_t elements() const { return shape.elements(); }
  size_t bytes() const { return (static_cast<size_t>(elements()) * bits_of(dtype) + 7) / 8; }

  // Throws unless the size is within the limits and the quantization is usable.
  void validate() const;
};

// Equal for types that decode alike, and for no others but by a chance of one in 2^64.
std::string fingerprint(const TensorType& type);

std::string to_string(const ElementType& type);  // "qint8(0.5, -10)"
std::string to_string(const TensorType& type);   // "qint8(0.5, -10)[1, 4]"

}  // namespace nnshim
