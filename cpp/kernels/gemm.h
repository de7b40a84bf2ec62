// Pixels times packed weights: the one kernel behind convolution, fully connected layers and matrix products.
//
// Nothing is gathered first. A table gives each pixel's address, and another the offset from there of each step along
// the depth, so one loop serves any window, stride and dilation. The weights are packed in panels of a few vectors of
// output channels, and a call multiplies one panel.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/epilogue.h"

namespace nnshim::kernels {

// Byte offsets from a PanelProduct's three addresses.
struct Pixel {
  ptrdiff_t input = 0;
  ptrdiff_t output = 0;
  ptrdiff_t residual = 0;
};

// A panel is this header, a vector row of biases, one of scales, and the weights of each step. Where an 8-bit weight
// less its zero point does not fit the instruction's operand, the excess goes in extra steps.
struct alignas(64) PanelHeader {
  int32_t extra_steps = 0;
  const int32_t* repeated_steps = nullptr;  // the step whose inputs each extra one reads
  const std::byte* extra_weights = nullptr;
};

// Stores sums as they are: floats, or whole vectors of int32.
inline constexpr Epilogue kPlainSums;

struct PanelProduct {
  const std::byte* panel = nullptr;
  int vectors = 0;
  int first_channel = 0;
  int channels = 0;  // to write: may count padding, where the output has room for it

  const ptrdiff_t* step_offsets = nullptr;
  int steps = 0;
  int run_steps = 0;  // they come in runs of this many, whose inputs lie side by side

  const Pixel* pixels = nullptr;
  int pixel_count = 0;
  const std::byte* input = nullptr;
  std::byte* output = nullptr;  // at the panel's first channel, as is the residual
  const std::byte* residual = nullptr;
  const Epilogue* epilogue = nullptr;
};

// The rows of a weight matrix that go into one panel. A row is a few runs, each padded to a whole number of steps.
struct PanelSource {
  const std::byte* weights = nullptr;
  Encoding encoding = {};  // may be kInt16 where the Gemm's input is, for one run of even length
  int rows = 0;
  ptrdiff_t row_stride = 0;  // in elements; either this or the next is 1
  ptrdiff_t depth_stride = 0;
  int runs = 0;
  int run_length = 0;

  const std::byte* bias = nullptr;  // in the format of the sums; may be null
  const float* scales = nullptr;    // null for plain sums
  int32_t input_zero = 0;
};

// What a GEMM multiplies. kInt8 stands for any 8-bit encoding.
struct Operands {
  Format input;
  Format weights;
  Format sums;

  bool operator==(const Operands&) const = default;
};

inline constexpr Operands kFloatOperands{Format::kFloat32, Format::kFloat32, Format::kFloat32};
inline constexpr Operands kHalfOperands{Format::kFloat16, Format::kFloat16, Format::kFloat16};
inline constexpr Operands kByteOperands{Format::kInt8, Format::kInt8, Format::kInt32};

struct Gemm {
  Operands operands;
  Format input;  // the storage that it reads
  int lanes;     // channels to a vector of sums
  int vector_bytes;
  int max_vectors;
  int step_depth;   // inputs to a step
  int step_bytes;   // of weights, for each vector
  bool reads_runs;  // in one load; if not, each step's inputs may lie anywhere

  // With null weights, the most that any could need.
  int (*count_extra_steps)(const PanelSource& source, std::byte* scratch);
  // `extras` has room for the extra steps' weights followed by their indices. `scratch` holds a vector's rows, packed.
  void (*pack)(const PanelSource& source, std::byte* panel, std::byte* extras, int extra_steps, std::byte* scratch);
  void (*multiply)(const PanelProduct& product);
};

struct GemmKernels {
  static constexpr bool kUsesDotProducts = true;

  // Of those with the same operands, the first takes any matrix. The others have fewer channels to a vector, and need
  // runs of at least a step.
  std::span<const Gemm> all;

  // Null if this instruction set has none.
  const Gemm* find(Operands operands) const {
    const auto found =
        std::find_if(all.begin(), all.end(), [&](const Gemm& gemm) { return gemm.operands == operands; });
    return found == all.end() ? nullptr : &*found;
  }
  // Every instruction set has these two.
  const Gemm& floats() const { return *find(kFloatOperands); }
  const Gemm& bytes() const { return *find(kByteOperands); }
};

}  // namespace nnshim::kernels
