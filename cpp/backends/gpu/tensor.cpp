#include "backends/gpu/tensor.h"

#include <algorithm>
#include <cstring>
#include <limits>

namespace nnshim::gpu {
namespace {

// These move whole quads, even past the end of a dense row, since an image's rows are too short to pay for a memcpy.
// Only the last few rows, whose quads would leave the tensor, are moved exactly.

int64_t rows_with_room(int64_t rows, int64_t width) {
  return rows - std::min(rows, ceil_div(kQuad - width % kQuad, width));
}

template <class Word>
void pad(int64_t rows, int64_t width, Word zero, const Word* dense, Word* padded) {
  using Quad [[gnu::vector_size(kQuad * sizeof(Word))]] = Word;
  const int64_t head = width - width % kQuad;
  Quad is_spare{};
  for (int64_t i = width - head; i < kQuad; ++i) is_spare[i] = std::numeric_limits<Word>::max();
  const int64_t roomy = rows_with_room(rows, width);
  for (int64_t row = 0; row < roomy; ++row, dense += width, padded += head + kQuad) {
    if (head > 0) std::memcpy(padded, dense, head * sizeof(Word));
    Quad last;
    std::memcpy(&last, dense + head, sizeof last);
    last = (last & ~is_spare) | (zero & is_spare);
    std::memcpy(padded + head, &last, sizeof last);
  }
  for (int64_t row = roomy; row < rows; ++row, dense += width, padded += head + kQuad) {
    std::fill(std::copy_n(dense, width, padded), padded + head + kQuad, zero);
  }
}

template <class Word>
void unpad(int64_t rows, int64_t width, const Word* padded, Word* dense) {
  const int64_t head = width - width % kQuad;
  const int64_t roomy = rows_with_room(rows, width);
  for (int64_t row = 0; row < roomy; ++row, dense += width, padded += head + kQuad) {
    if (head > 0) std::memcpy(dense, padded, head * sizeof(Word));
    std::memcpy(dense + head, padded + head, kQuad * sizeof(Word));
  }
  for (int64_t row = roomy; row < rows; ++row, dense += width, padded += head + kQuad)
    std::copy_n(padded, width, dense);
}

void with_word(size_t bytes, auto visit) {
  bytes == 1 ? visit(uint8_t{}) : bytes == 2 ? visit(uint16_t{}) : visit(uint32_t{});
}

}  // namespace

std::optional<int> format_of(const ElementType& type) {
  switch (type.dtype) {
    case DType::kFloat32: return kAsFloat32;
    case DType::kFloat16: return kAsFloat16;
    case DType::kInt32: return kAsInt32;
    case DType::kBool: return kAsBool;
    case DType::kQUInt8: return kAsUint8;
    case DType::kQInt8:
    case DType::kQSymm8: return kAsInt8;
    case DType::kQSymm16: return kAsInt16;
    case DType::kQUInt16: return kAsUint16;
    default: return std::nullopt;
  }
}

TensorInfo DeviceTensor::info() const {
  const bool is_scaled = is_quantized(type.dtype);
  const float scale = is_scaled && !type.channels ? type.scale : 1;
  const int32_t zero = is_scaled ? type.zero_point : 0;
  const uint32_t word = element_bytes() == 1 ? (zero & 0xFFU) * 0x01010101U : (zero & 0xFFFFU) * 0x00010001U;
  return {.width = static_cast<int>(width),
          .quads = static_cast<int>(quads_in(width)),
          .zero_point = zero,
          .zero_word = static_cast<int>(word),
          .scale = scale,
          .inverse_scale = 1 / scale};
}

DeviceTensor layout_of(const TensorType& type, int64_t width) {
  return {.type = type, .format = format_of(type).value(), .elements = type.elements(), .width = width};
}

void pad_rows(const DeviceTensor& tensor, const std::byte* dense, std::byte* padded) {
  if (tensor.width % kQuad == 0) return void(std::memcpy(padded, dense, tensor.bytes()));
  with_word(tensor.element_bytes(), [&]<class Word>(Word /*tag*/) {
    pad(tensor.rows(), tensor.width, static_cast<Word>(tensor.info().zero_word), reinterpret_cast<const Word*>(dense),
        reinterpret_cast<Word*>(padded));
  });
}

void unpad_rows(const DeviceTensor& tensor, const std::byte* padded, std::byte* dense) {
  if (tensor.width % kQuad == 0) return void(std::memcpy(dense, padded, tensor.bytes()));
  with_word(tensor.element_bytes(), [&]<class Word>(Word /*tag*/) {
    unpad(tensor.rows(), tensor.width, reinterpret_cast<const Word*>(padded), reinterpret_cast<Word*>(dense));
  });
}

}  // namespace nnshim::gpu
