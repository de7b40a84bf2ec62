#include "base/tensor.h"

#include <algorithm>
#include <array>
#include <bit>
#include <type_traits>

#include "base/error.h"

namespace nnshim {
namespace {

// Calls `visit(first, count, scale's index)` for each run of elements that share a scale.
void for_each_run(const TensorType& type, auto&& visit) {
  if (!type.channels) return visit(0, type.elements(), 0);
  const int64_t run = type.block_size() > 0 ? type.block_size() : type.shape.strides()[type.channels->axis];
  const int64_t scales = std::ssize(type.channels->scales);
  for (int64_t first = 0, end = type.elements(); first < end;) {
    for (int64_t scale = 0; scale < scales; ++scale, first += run) visit(first, run, scale);
  }
}

void for_each_channel(std::vector<double>& elements, const TensorType& type, auto&& visit) {
  for_each_run(type, [&](int64_t first, int64_t count, int64_t channel) {
    for (double& element : std::span(elements).subspan(first, count)) visit(element, channel);
  });
}

int nibble(const void* data, int64_t index) {
  const uint8_t pair = static_cast<const uint8_t*>(data)[index / 2];
  return static_cast<int8_t>(index % 2 == 0 ? pair << 4 : pair) >> 4;
}

// In groups of a fixed size, which compilers vectorize even at -O2.
void fill(float* to, int64_t first, int64_t count, auto element) {
  constexpr int64_t kGroup = 16;
  const int64_t end = first + count;
  for (; first + kGroup <= end; first += kGroup) {
    std::array<float, kGroup> group;  // NOLINT(*-member-init)
    for (int64_t i = 0; i < kGroup; ++i) group[i] = element(first + i);
    std::copy(group.begin(), group.end(), to + first);
  }
  for (; first < end; ++first) to[first] = element(first);
}

// Scaling the shifted bits sets the exponent's bias right, for subnormal numbers too.
float widen_half(uint32_t bits) {
  const float magnitude = std::bit_cast<float>((bits & 0x7FFF) << 13) * 0x1p112F;
  const uint32_t special = (bits & 0x7C00) == 0x7C00 ? 0x7F800000 : 0;
  return std::bit_cast<float>(std::bit_cast<uint32_t>(magnitude) | special | (bits & 0x8000) << 16);
}

}  // namespace

std::vector<double> read_stored(const TensorType& type, const void* data) {
  std::vector<double> stored(type.elements());
  if (type.dtype == DType::kQSymm4) {
    for (int64_t i = 0; i < type.elements(); ++i) stored[i] = nibble(data, i);
    return stored;
  }
  with_storage(type.dtype, [&]<class T>(T /*zero*/) {
    using Number = std::conditional_t<std::is_same_v<T, Half>, float, double>;
    for (size_t i = 0; i < stored.size(); ++i) stored[i] = static_cast<Number>(static_cast<const T*>(data)[i]);
  });
  return stored;
}

void widen(const TensorType& type, const void* data, float* reals) {
  with_storage(type.dtype, [&]<class T>(T /*zero*/) {
    for_each_run(type, [&](int64_t first, int64_t count, int64_t channel) {
      const float scale = type.scale_of(channel);
      const int32_t zero = type.zero_point;
      if constexpr (std::is_same_v<T, Half>) {
        fill(reals, first, count, [=](int64_t i) { return widen_half(static_cast<const uint16_t*>(data)[i]); });
      } else if (type.dtype == DType::kQSymm4) {
        fill(reals, first, count, [=](int64_t i) { return static_cast<float>(nibble(data, i)) * scale; });
      } else if constexpr (sizeof(T) <= 2) {
        fill(reals, first, count,
             [=](int64_t i) { return static_cast<float>(static_cast<const T*>(data)[i] - zero) * scale; });
      }
    });
  });
}

void write_stored(std::span<const double> stored, const TensorType& type, void* data) {
  require(!type.is_packed(), type, " can only be read");
  with_storage(type.dtype, [&]<class T>(T /*zero*/) {
    using Number = std::conditional_t<std::is_same_v<T, Half>, float, double>;
    for (size_t i = 0; i < stored.size(); ++i)
      static_cast<T*>(data)[i] = static_cast<T>(static_cast<Number>(stored[i]));
  });
}

std::vector<double> read_reals(const TensorType& type, const void* data) {
  std::vector<double> values = read_stored(type, data);
  for_each_channel(values, type, [&](double& value, int64_t channel) { value = type.decode(value, channel); });
  return values;
}

void write_reals(std::span<const double> reals, const TensorType& type, void* data) {
  require(std::ssize(reals) == type.elements(), reals.size(), " values do not fill ", type);
  std::vector<double> values(reals.begin(), reals.end());
  for_each_channel(values, type, [&](double& value, int64_t channel) { value = type.encode(value, channel); });
  write_stored(values, type, data);
}

std::vector<int64_t> read_integers(const TensorType& type, const void* data) {
  require(is_integer(type.dtype), "expected integers, not ", type);
  const auto read = [&](const auto* first) { return std::vector<int64_t>(first, first + type.elements()); };
  return type.dtype == DType::kInt32 ? read(static_cast<const int32_t*>(data))
                                     : read(static_cast<const int64_t*>(data));
}

Tensor make_tensor(const TensorType& type, std::span<const double> reals) {
  const Buffer buffer(type.bytes());
  write_reals(reals, type, buffer.data());
  return {type, buffer.bytes()};
}

}  // namespace nnshim
