// The one pass of the detection post-processor that reads every score.
#pragma once

#include <cstddef>

#include "kernels/epilogue.h"

namespace nnshim::kernels {

struct ScoreKernels {
  // The highest number stored in each row, its first column and NaNs aside. Takes floats and bytes.
  void (*best_of_rows)(const std::byte* scores, Format format, ptrdiff_t rows, ptrdiff_t columns, float* best);
};

}  // namespace nnshim::kernels
