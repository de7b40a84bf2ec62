#pragma once

#include "backends/cpu/choice.h"
#include "kernels/element.h"

namespace nnshim::cpu {

// Whether element_of() can describe the type: it has one scale at most, and is not int64.
bool has_kernel_element(const ElementType& type);

// A bool is a byte of 0 or 1.
kernels::Element element_of(const ElementType& type, const Clamp& clamp = {});

// The same, for a kernel that is to work on the stored values.
inline kernels::Element as_stored(kernels::Element element) {
  element.zero_point = 0;
  return element;
}

// The kernels round ties to even, and the reference away from zero. A hair more on the scale makes them agree.
inline float breaking_ties_outward(double scale) { return static_cast<float>(scale * (1 + 0x1p-23)); }

inline bool is_8_bit(const ElementType& type) { return is_quantized(type.dtype) && size_of(type.dtype) == 1; }

// Why the node's tensors cannot be taken through float32, if they cannot.
std::optional<Choice> decline_unless_real(NodeView node, size_t outputs = 1);

}  // namespace nnshim::cpu
