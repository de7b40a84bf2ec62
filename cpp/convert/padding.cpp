#include "convert/padding.h"

#include <algorithm>

#include "base/math.h"
#include "convert/operands.h"

namespace nnshim {

PaddingScheme read_padding_scheme(OperationReader& op) {
  const int64_t code = op.integer();
  require(code == 1 || code == 2, "input ", op.position() - 1, ": the padding scheme is ", code,
          ", but must be 1 (same) or 2 (valid)");
  return static_cast<PaddingScheme>(code);
}

AxisPads pads_of(PaddingScheme scheme, int64_t input, int64_t window, int64_t stride, int64_t dilation) {
  if (scheme == PaddingScheme::kValid) return {};
  const int64_t covered = (ceil_div(input, stride) - 1) * stride + (window - 1) * dilation + 1;
  const uint32_t total = checked_size(std::max<int64_t>(covered - input, 0), "the padding");
  return {total / 2, total - total / 2};
}

bool has_explicit_padding(const OperationReader& op, size_t index) {
  return index < op.input_count() && op.declared_input(index).code != nnapi::OperandCode::kBool;
}

Padding::Padding(OperationReader& op, size_t index) {
  if (!has_explicit_padding(op, index)) {
    scheme_ = read_padding_scheme(op);
    return;
  }
  for (uint32_t* pad : {&pads_.left, &pads_.right, &pads_.top, &pads_.bottom}) *pad = read_size(op, "the padding");
}

Pads Padding::resolve(const ImageDims& image, Size2d window, Size2d stride, Size2d dilation) const {
  if (!scheme_) return pads_;
  const AxisPads across = pads_of(*scheme_, image.width, window.width, stride.width, dilation.width);
  const AxisPads down = pads_of(*scheme_, image.height, window.height, stride.height, dilation.height);
  return {across.before, across.after, down.before, down.after};
}

}  // namespace nnshim
