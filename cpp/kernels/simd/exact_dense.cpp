#include "kernels/simd/dense.h"

namespace nnshim::kernels {
namespace {

void copy_rows(const float* const* rows, int count, int depth, std::byte* prepared, ptrdiff_t row_bytes,
               RowScale* /*scales*/) {
  for (int row = 0; row < count; ++row) {
    auto* to = reinterpret_cast<float*>(prepared + row * row_bytes);
    int at = 0;
    for (; at + kLanes <= depth; at += kLanes) hn::Store(hn::LoadU(kF32, rows[row] + at), kF32, to + at);
    if (at < depth) hn::Store(load_part(kF32, rows[row] + at, static_cast<size_t>(depth) % kLanes), kF32, to + at);
  }
}

}  // namespace

NNSHIM_EXPORT_KERNELS(ExactDenseKernels, .exact = dense_kernel<FloatArithmetic>(copy_rows, nullptr))

}  // namespace nnshim::kernels
