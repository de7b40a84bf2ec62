// Kernels that compute in float16, on the cores that can. The GEMM's is among GemmKernels.
#pragma once

#include "kernels/depthwise.h"
#include "kernels/images.h"
#include "kernels/isa.h"
#include "kernels/maps.h"

namespace nnshim::kernels {

// All null on other cores.
struct HalfKernels {
  static constexpr bool kUsesDotProducts = true;
  // A float16 sum of more terms than this may leave the relaxed tolerance.
  static constexpr int kLongestSum = 32;
  static constexpr int kLongestAverage = 9;

  Depthwise depthwise;
  PoolKernel max_pool;
  PoolKernel average_pool;
  // Null where there is none. They clamp their result.
  MapKernel (*arithmetic)(Binary operation);
  MapKernel clamp;  // to the output's bounds
};

inline bool computes_in_halves(Isa isa) { return family<HalfKernels>(isa).clamp != nullptr; }

}  // namespace nnshim::kernels
