#include "kernels/simd/dense.h"

namespace nnshim::kernels {
namespace {

RowScale copy_row(const float* row, int depth, std::byte* prepared) {
  auto* to = reinterpret_cast<float*>(prepared);
  int at = 0;
  for (; at + kLanes <= depth; at += kLanes) hn::Store(hn::LoadU(kF32, row + at), kF32, to + at);
  if (at < depth) hn::Store(load_part(kF32, row + at, static_cast<size_t>(depth) % kLanes), kF32, to + at);
  return {};
}

}  // namespace

NNSHIM_EXPORT_KERNELS(ExactDenseKernels, .exact = dense_kernel<FloatArithmetic>(copy_row))

}  // namespace nnshim::kernels
