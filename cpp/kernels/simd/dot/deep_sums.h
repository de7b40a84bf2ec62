// Keeps a deep sum of halves within the relaxed tolerance.
//
// A rounding error is as large as the sum that it falls on. So the registers hold only a short run of terms; runs are
// added up in memory, as halves; and those totals go into floats before they grow in turn.
#pragma once

#include "kernels/halves.h"
#include "kernels/simd/epilogue.h"

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

// Floats and integers need no help.
template <class V, int kPixels, int kVectors>
class DeepSums {
 public:
  struct Memory {};

  HWY_INLINE explicit DeepSums(Memory& /*memory*/) {}
  HWY_INLINE void make_room(V (&/*sums*/)[kPixels][kVectors], int /*terms*/) {}
  HWY_INLINE void finish(V (&/*sums*/)[kPixels][kVectors]) {}
};

#if defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)

[[gnu::noinline]] void add_to_floats(const Halves* halves, int count, Vec<float>* floats, bool is_first) {
  for (; count > 0; --count, ++halves, floats += 2) {
    floats[0] = is_first ? lower_floats(*halves) : floats[0] + lower_floats(*halves);
    floats[1] = is_first ? upper_floats(*halves) : floats[1] + upper_floats(*halves);
  }
}

template <int kPixels, int kVectors>
class DeepSums<Halves, kPixels, kVectors> {
 public:
  // Apart from the counters, which can then stay in registers.
  struct Memory {
    Halves recent[kPixels][kVectors];
    Vec<float> earlier[kPixels][kVectors][2];
  };

  HWY_INLINE explicit DeepSums(Memory& memory) : memory_(memory) {}

  // Before each sum gains this many terms.
  HWY_INLINE void make_room(Halves (&sums)[kPixels][kVectors], int terms) {
    room_ -= terms;
    if (room_ >= 0) [[likely]]
      return;
    room_ = kTermsToARun - terms;
    auto& recent = *in_register(&memory_.recent);
    if (runs_++ % kRunsToATotal != 0) {
      NNSHIM_EACH_OF_TILE sums[pixel][vector] = sums[pixel][vector] + recent[pixel][vector];
    }
    NNSHIM_EACH_OF_TILE recent[pixel][vector] = sums[pixel][vector];
    if (runs_ % kRunsToATotal == 0) [[unlikely]] {
      add_to_floats(&recent[0][0], kPixels * kVectors, &memory_.earlier[0][0][0], runs_ == kRunsToATotal);
    }
    NNSHIM_EACH_OF_TILE asm volatile("movi %0.2d, #0" : "=w"(sums[pixel][vector].raw));
  }

  HWY_INLINE void finish(Halves (&sums)[kPixels][kVectors]) {
    if (runs_ == 0) return;
    const auto& [recent, earlier] = *in_register(&memory_);
    if (runs_ % kRunsToATotal != 0) {
      NNSHIM_EACH_OF_TILE sums[pixel][vector] = sums[pixel][vector] + recent[pixel][vector];
    }
    if (runs_ >= kRunsToATotal) {
      NNSHIM_EACH_OF_TILE {
        sums[pixel][vector] = sums[pixel][vector] + to_halves(earlier[pixel][vector][0], earlier[pixel][vector][1]);
      }
    }
  }

 private:
  static constexpr int kTermsToARun = HalfKernels::kLongestSum;
  static constexpr unsigned kRunsToATotal = 8;

  Memory& memory_;
  int room_ = kTermsToARun;
  unsigned runs_ = 0;
};

#endif

}  // namespace
}  // namespace nnshim::kernels
