// The multiply-accumulate at the heart of the GEMM: FloatArithmetic, and ByteArithmetic, which is each instruction
// set's best exact one for 8 bits. Arm cores with float16 arithmetic have HalfArithmetic too.
//
// A step takes a word or two of one pixel's input, and multiplies them by as many words of weights in each lane.
// An arithmetic has:
//
//   Sum, Weight, kInput    what it adds up, what it multiplies by, and the storage that it reads
//   Sums                   a vector of sums
//   kWords                 of 32 bits, to a lane and step
//   kInputBytes            of a pixel, to a lane and step
//   kChannels              to a vector of sums
//   kMaxVectors            to a tile, which has up to most_pixels(vectors) pixels, in multiples of kPixelsAtOnce
//   step()                 one step for a tile; step<kBurst>() does that many, if their inputs lie side by side
//   exchange()             turns a tile between one channel to a lane and the order in which step() keeps it
//   arrange()              reorders one step's packed weights
#pragma once

#if defined(__aarch64__)
#include "kernels/simd/dot/arithmetic_arm.h"
#else
#include "kernels/simd/dot/arithmetic_x86.h"
#endif

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

// Unless a tile's sums are hidden from what follows its steps, GCC 12 keeps a second copy of each in x86's loops.
template <class Sums, int kPixels, int kVectors>
HWY_INLINE void end_steps([[maybe_unused]] Sums (&sums)[kPixels][kVectors]) {
#if defined(__x86_64__)
  NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
    NNSHIM_UNROLL for (int vector = 0; vector < kVectors; ++vector) finish_here(sums[pixel][vector]);
  }
#endif
}

template <class Arithmetic>
constexpr int kStepDepth = HWY_MAX(kLanes / Arithmetic::kChannels, 1) * Arithmetic::kInputBytes /
                           sizeof(typename Arithmetic::Weight);
template <class Arithmetic>
constexpr int kStepBytes = Arithmetic::kWords * 4 * kLanes;

}  // namespace
}  // namespace nnshim::kernels
