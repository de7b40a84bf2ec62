// Attention, and the norms along a tensor's last axis.
#pragma once

#include <cstddef>
#include <cstdint>

namespace nnshim::kernels {

// Strides count elements.
struct StridedMatrix {
  const float* data = nullptr;
  ptrdiff_t row_stride = 0;
  ptrdiff_t column_stride = 0;
};

// Heads that share their keys and values. Their queries count as one list, head after head.
struct AttentionGroup {
  float scale = 1;
  int queries = 0;  // of each head
  int keys = 0;
  int depth = 0;
  int value_depth = 0;
  StridedMatrix key = {};
  StridedMatrix value = {};

  // The rest lie at `data` plus a start for each head. The mask's data may be null, and its columns are 1 apart, as are
  // the output's.
  StridedMatrix query = {};
  const int64_t* query_starts = nullptr;
  StridedMatrix mask = {};
  const int64_t* mask_starts = nullptr;
  float* output = nullptr;
  ptrdiff_t output_row_stride = 0;
  const int64_t* output_starts = nullptr;
};

struct AttentionKernel {
  size_t (*scratch_bytes)(int keys, int depth, int value_depth);
  // Holds the scores of a few queries at a time, and skips the last keys where the mask is minus infinity.
  void (*attend)(const AttentionGroup& group, int64_t first_query, int64_t end_query, std::byte* scratch);
};

struct AttentionKernels {
  AttentionKernel exact;
};

struct RoundingAttentionKernels {
  static constexpr bool kUsesDotProducts = true;

  // Rounds the operands of both products to 16 bits. Its functions are null where that is no faster, as on Arm.
  AttentionKernel rounding;
};

struct NormParams {
  bool centres;
  float epsilon;
  const float* gains;
  const float* biases;
  size_t length;
};

struct NormKernels {
  void (*normalize)(const NormParams& params, const float* input, float* output, size_t rows);
};

}  // namespace nnshim::kernels
