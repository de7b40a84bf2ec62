// A tile of sums over plain rows and a panel of weights, for any of the GEMM's arithmetics.
#pragma once

#include "kernels/simd/dot/arithmetic.h"

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

template <class Arithmetic, int kRows, int kVectors>
struct Tile {
  using Sum = typename Arithmetic::Sum;
  static constexpr ptrdiff_t kInputBytes = 4 * Arithmetic::kWords;  // of a row, for each step
  static constexpr ptrdiff_t kWeightBytes = kVectors * kStepBytes<Arithmetic>;

  Vec<Sum> sums[kRows][kVectors];

  static HWY_INLINE void each(auto visit) {
    NNSHIM_UNROLL for (int row = 0; row < kRows; ++row) {
      NNSHIM_UNROLL for (int vector = 0; vector < kVectors; ++vector) visit(row, vector);
    }
  }

  HWY_INLINE void clear() {
    each([&](int row, int vector) NNSHIM_INLINE { sums[row][vector] = hn::Zero(Tag<Sum>()); });
  }

  HWY_INLINE void finish() {
    Arithmetic::exchange(sums);
    end_steps(sums);
  }

  HWY_INLINE Vec<float> real(int row, int vector) const {
    if constexpr (std::is_same_v<Sum, float>) {
      return sums[row][vector];
    } else {
      return hn::ConvertTo(kF32, sums[row][vector]);
    }
  }

  // `kSteps` steps, whose inputs start at `offset` in each row.
  template <int kSteps>
  HWY_INLINE void add(const std::byte* const (&rows)[kRows], ptrdiff_t offset, const std::byte* weights) {
    if constexpr (Arithmetic::kBurst > 1 && kSteps == Arithmetic::kBurst) {
      Arithmetic::template step<kSteps>(sums, rows, offset, weights);
    } else {
      NNSHIM_UNROLL for (int step = 0; step < kSteps; ++step) {
        Arithmetic::step(sums, rows, offset + step * kInputBytes, weights + step * kWeightBytes);
      }
    }
  }
};

// Arm's arithmetics load in assembly, which the compiler does not know to read what has just been stored.
HWY_INLINE void finish_stores([[maybe_unused]] const void* memory) {
#if defined(__aarch64__)
  asm volatile("" : : "r"(memory) : "memory");
#endif
}

// Calls `visit.template operator()<count>()`.
template <int kMost>
HWY_INLINE void with_count(int count, auto visit) {
  if constexpr (kMost > 1) {
    if (count < kMost) return with_count<kMost - 1>(count, visit);
  }
  visit.template operator()<kMost>();
}

}  // namespace
}  // namespace nnshim::kernels
