// The transforms of Winograd's F(2x2, 3x3), which takes 16 multiplies for four outputs instead of 36, and of
// F(4x4, 3x3), which takes 36 for sixteen. The larger one's rounding error fits only the relaxed tolerance.
#pragma once

#include <cstddef>

#include "kernels/epilogue.h"
#include "kernels/window.h"

namespace nnshim::kernels {

// For tiles of `side` by `side` outputs.
constexpr int winograd_points(int side) { return (side + 2) * (side + 2); }

struct WinogradTile {
  // Of outputs. A tile at the image's edge may have fewer than the rest.
  int columns = 0;
  int rows = 0;
  const std::byte* input = nullptr;  // the corner of its inputs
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
  // The same from sums that need no transform: [row, column, output channel], for a whole tile.
  bool (*store_sums)(const WinogradLayer& layer, const WinogradTile& tile, const std::byte* from);
};

struct WinogradKernels {
  // The filter's transform halves twice, so integer filters are scaled by this, and their sums must still fit.
  static constexpr int kIntegerGain = 4;

  Winograd floats;
  Winograd large_floats;  // F(4x4, 3x3)
  // Exact on 8-bit data. Its operands are int16: an input's point is within 4 * 255, and a filter's within 9 * 255.
  // Its sums are int32, and may wrap on the way to an output.
  Winograd integers;
};

}  // namespace nnshim::kernels
