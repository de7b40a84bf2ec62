// How tensors lie on the device: see shaders/interface.h.
#pragma once

#include <optional>

#include "backends/gpu/vulkan/executable.h"
#include "base/math.h"
#include "base/tensor_type.h"

namespace nnshim::gpu {

inline constexpr int64_t kQuad = 4;

constexpr int64_t quads_in(int64_t elements) { return ceil_div(elements, kQuad); }

// One of the kAs... formats. Nothing, if shaders cannot read the type.
std::optional<int> format_of(const ElementType& type);

// It has no shape, so most reshapes cost nothing.
struct DeviceTensor {
  ElementType type;
  int format = kAsFloat32;
  int64_t elements = 0;
  int64_t width = 1;
  StorageId storage = kNoStorage;

  int64_t rows() const { return elements / width; }
  int64_t quads() const { return rows() * quads_in(width); }
  size_t element_bytes() const { return format == kAsRelaxed ? 2 : size_of(type.dtype); }
  uint64_t bytes() const { return static_cast<uint64_t>(quads()) * kQuad * element_bytes(); }
  // Whether the same bytes are also rows of that width.
  bool has_rows_of(int64_t other) const { return other == width || (width % kQuad == 0 && other % kQuad == 0); }

  TensorInfo info() const;
};

// With its type's own format, and no storage yet.
DeviceTensor layout_of(const TensorType& type, int64_t width);

// Between the host's dense elements and the device's padded rows, for a tensor in its type's own format.
void pad_rows(const DeviceTensor& tensor, const std::byte* dense, std::byte* padded);
void unpad_rows(const DeviceTensor& tensor, const std::byte* padded, std::byte* dense);

template <class... Numbers>
ivec4 ints(Numbers... numbers) {
  return {{static_cast<int32_t>(numbers)...}};
}

}  // namespace nnshim::gpu
