// Float rows times constant weights that stay as narrow as the model stores them.
//
// The weights lie in panels of a few vectors of output channels, in the order in which the GEMM's arithmetic takes
// them. They are widened to that arithmetic's type just before use, in the L1 cache or in registers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/epilogue.h"

namespace nnshim::kernels {

// A prepared row stands for `scale` times its elements, plus `offset`.
struct RowScale {
  float scale = 1;
  float offset = 0;
  float spikiness = 0;  // the square of its range over that of its length: over 1 if an outlier takes up its steps
};

struct DenseLayout {
  int bits = 32;        // of a weight: 4 and 8 are integers, 16 and 32 floats
  int depth = 0;        // padded with zeros to whole DenseKernel::depth_units
  int block_depth = 0;  // that shares a scale, in whole depth_units; 0 if a channel has one scale
  // A block's scale is kShortScaleBase plus 16 bits shifted by kShortScaleShift, which holds any positive float16.
  bool short_scales = false;
};

inline constexpr uint32_t kShortScaleBase = 96U << 23;
inline constexpr int kShortScaleShift = 13;
// Finding a row's range is one long chain of latencies, so those of a few rows overlap.
inline constexpr int kRowsAtOnce = 4;
// A 4-bit weight is widened to the top of a byte.
inline constexpr float kNibbleGain = 16;

// The weights of one panel's channels, as the model stores them.
struct DenseSource {
  const std::byte* data = nullptr;
  ptrdiff_t first = 0;  // these three count elements
  ptrdiff_t channel_stride = 0;
  ptrdiff_t depth_stride = 0;
  int channels = 0;
  int depth = 0;
};

// Each array has the panel's width. A result is (row * weights) * scale + bias.
struct DensePanel {
  int vectors = 0;
  const std::byte* weights = nullptr;
  const std::byte* block_scales = nullptr;
  const float* weight_sums = nullptr;  // for RowScale::offset
  const float* scales = nullptr;
  const float* biases = nullptr;
};

enum class Curve : uint8_t { kClamp, kHardSwish, kSwish, kGelu, kTanhGelu };

// What happens to a result, in this order.
struct DenseEnding {
  Curve curve = Curve::kClamp;
  Range range = {};       // for kClamp
  bool gates = false;     // the residual multiplies it, and else is added
  Range last_range = {};  // applies only with a residual
};

struct DenseProduct {
  DenseLayout layout;
  DensePanel panel;
  const std::byte* next_panel = nullptr;  // to fetch meanwhile
  std::byte* scratch = nullptr;           // holds the panel, widened
  bool is_repeat = false;                 // the last product had this panel and this scratch, and more than one row

  const std::byte* rows = nullptr;  // prepared
  ptrdiff_t row_bytes = 0;
  // If set, a row comes in runs of this many bytes, in whole depth_units, that start `run_stride` apart.
  ptrdiff_t run_bytes = 0;
  ptrdiff_t run_stride = 0;
  const RowScale* row_scales = nullptr;
  int row_count = 0;
  // If set, the one row is followed by what rounding it left over, whose steps are this share of its own.
  float remainder_share = 0;

  DenseEnding ending = {};
  const float* residual = nullptr;  // laid out like the output
  float* output = nullptr;
  ptrdiff_t output_stride = 0;
  int channels = 0;
};

struct DenseKernel {
  int lanes;
  int max_vectors;
  int block_vectors;  // the most, where each block has a scale
  int depth_unit;
  int element_bytes;  // of a prepared row, and of a widened weight
  int most_bits;      // of the weights that it takes
  bool takes_halves;

  // `scratch` holds twice the widened panel, with a depth that is 64 longer.
  void (*pack)(const DenseLayout& layout, const DenseSource& source, int vectors, std::byte* weights,
               std::byte* scratch);
  // Takes up to kRowsAtOnce rows, and writes whole vectors of each, with zeros past `depth`.
  void (*prepare)(const float* const* rows, int count, int depth, std::byte* prepared, ptrdiff_t row_bytes,
                  RowScale* scales);
  void (*multiply)(const DenseProduct& product);
  // Null if `prepare` is exact. A lone row waits for memory anyway, so this keeps up to 16 bits of it, in the room of
  // two rows. Returns DenseProduct::remainder_share.
  float (*prepare_alone)(const float* row, int depth, std::byte* prepared, ptrdiff_t row_bytes, RowScale* scale);
};

// Some rows of an image, and the zeros to put around them. All count elements.
struct ImageRows {
  const float* data;
  ptrdiff_t rows;
  ptrdiff_t row_length;
  ptrdiff_t zeros_before;
  ptrdiff_t zeros_between;
  ptrdiff_t zeros_after;
};

struct DenseKernels {
  static constexpr bool kUsesDotProducts = true;

  // Rounds each row to 8 bits over its own range, and multiplies integers.
  DenseKernel rounding;
  // Prepares the rows for it over one range, and may write a vector more.
  RowScale (*round_image)(const ImageRows& image, std::byte* prepared);
};

struct ExactDenseKernels {
  DenseKernel exact;
};

}  // namespace nnshim::kernels
