// The transforms of Winograd's F(2x2, 3x3), which takes 16 multiplies for four outputs instead of 36.
// Larger tiles would save more, but their rounding error breaks NNAPI's float32 tolerance.
#pragma once

#include <cstddef>

#include "kernels/epilogue.h"
#include "kernels/window.h"

namespace nnshim::kernels {

inline constexpr int kWinogradPoints = 16;

// A tile of 2x2 outputs. At the edge of an image of odd size, it has only one column or row.
struct WinogradTile {
  bool has_second_column = true;
  bool has_second_row = true;
  const std::byte* input = nullptr;  // the corner of its 4x4 inputs
  std::byte* output = nullptr;
  const std::byte* residual = nullptr;
};

struct WinogradLayer {
  Strides input;
  Strides output;
  Strides residual;
  int input_channels = 0;
  int output_channels = 0;  // rounded up to whole vectors
  int writable_channels = 0;
  const std::byte* bias = nullptr;
  const std::byte* scales = nullptr;  // of integers
  const Epilogue* epilogue = nullptr;
};

struct Winograd {
  // One point of one filter: `channels` operands from [3, 3, channels].
  void (*transform_filter)(const std::byte* filter, Encoding encoding, int channels, int point, std::byte* to);
  // Into [point, input channel]. There is at least a vector of channels.
  void (*transform_input)(const WinogradLayer& layer, const WinogradTile& tile, std::byte* to);
  // From [point, output channel]. Returns whether every sum was finite, or else the transforms may have made NaNs.
  bool (*transform_output)(const WinogradLayer& layer, const WinogradTile& tile, const std::byte* from);
};

struct WinogradKernels {
  // The filter's transform halves twice, so integer filters are scaled by this, and their sums must still fit.
  static constexpr int kIntegerGain = 4;

  Winograd floats;
  // Exact on 8-bit data. Its operands are int16: an input's point is within 4 * 255, and a filter's within 9 * 255.
  // Its sums are int32, and may wrap on the way to an output.
  Winograd integers;
};

}  // namespace nnshim::kernels
