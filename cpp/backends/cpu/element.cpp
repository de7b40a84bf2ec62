#include "backends/cpu/element.h"

namespace nnshim::cpu {
namespace {

kernels::Format format_of(DType dtype) {
  using enum kernels::Format;
  const DTypeTraits& traits = traits_of(dtype);
  if (is_float(dtype)) return traits.bits == 32 ? kFloat32 : kFloat16;
  if (is_integer(dtype)) return kInt32;
  if (traits.bits == 16) return traits.is_signed ? kInt16 : kUInt16;
  return traits.is_signed ? kInt8 : kUInt8;
}

}  // namespace

bool has_kernel_element(const ElementType& type) {
  return !type.channels && !type.is_packed() && type.dtype != DType::kInt64;
}

kernels::Element element_of(const ElementType& type, const Clamp& clamp) {
  const DType dtype = type.dtype;
  if (dtype == DType::kBool) return {.format = kernels::Format::kUInt8, .low = 0, .high = 1};
  return {.format = format_of(dtype),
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
