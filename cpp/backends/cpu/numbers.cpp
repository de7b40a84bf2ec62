#include "backends/cpu/numbers.h"

namespace nnshim::cpu {
namespace {

kernels::Format format_of(DType dtype) {
  if (is_float(dtype)) return dtype == DType::kFloat32 ? kernels::Format::kFloat32 : kernels::Format::kFloat16;
  if (is_integer(dtype)) return kernels::Format::kInt32;
  return size_of(dtype) == 1 ? kernels::Format::kInt8 : kernels::Format::kInt16;
}

}  // namespace

bool has_numbers(const ElementType& type) { return !type.channels && type.dtype != DType::kInt64; }

kernels::Numbers numbers_of(const ElementType& type, const Clamp& clamp) {
  const DType dtype = type.dtype;
  if (dtype == DType::kBool) return {.format = kernels::Format::kInt8, .low = 0, .high = 1};
  return {.format = format_of(dtype),
          .is_signed = dtype == DType::kQInt8 || dtype == DType::kQSymm8 || dtype == DType::kQSymm16,
          .zero_point = is_quantized(dtype) ? type.zero_point : 0,
          .scale = is_quantized(dtype) ? type.scale : 1,
          .low = static_cast<float>(type.encode(clamp.low)),
          .high = static_cast<float>(type.encode(clamp.high))};
}

std::optional<Choice> decline_unless_real(NodeView node, size_t outputs) {
  for (size_t i = 0; i <= outputs; ++i) {
    const ElementType& type = i == 0 ? node.input(0) : node.output(i - 1);
    if (type.channels || is_integer(type.dtype)) return decline("no kernel for ", type);
  }
  return std::nullopt;
}

}  // namespace nnshim::cpu
