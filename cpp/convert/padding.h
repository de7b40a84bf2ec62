// The padding of a convolution or a pool: four numbers, or a scheme from which they follow.
#pragma once

#include <optional>

#include "convert/operation_reader.h"

namespace nnshim {

struct AxisPads {
  uint32_t before = 0;
  uint32_t after = 0;
};

// NNAPI's PaddingCode.
enum class PaddingScheme : uint8_t { kSame = 1, kValid = 2 };
PaddingScheme read_padding_scheme(OperationReader& op);

// SAME pads so that there are ceil(input / stride) windows, with the odd element after.
AxisPads pads_of(PaddingScheme scheme, int64_t input, int64_t window, int64_t stride, int64_t dilation = 1);

// The two forms can have as many operands. The implicit one has the layout at `index`, or has ended.
bool has_explicit_padding(const OperationReader& op, size_t index);

class Padding {
 public:
  // Reads either form. `index` is has_explicit_padding()'s.
  Padding(OperationReader& op, size_t index);

  Pads resolve(const ImageDims& image, Size2d window, Size2d stride, Size2d dilation = {1, 1}) const;

 private:
  std::optional<PaddingScheme> scheme_;
  Pads pads_;
};

}  // namespace nnshim
