// Arm's arithmetics. A multiply can take one lane of its operand, so one load of a pixel serves a burst of steps.
//
// Little cores run instructions in the order written. The loads and multiplies are volatile assembly, so that the
// compiler keeps this order and only assigns the registers, of which the largest tile needs all 32.
#pragma once

#include "kernels/epilogue.h"
#include "kernels/simd/reals.h"

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

using Register = int8x16_t;

// Unrolling makes the index a constant, which then needs no register.
HWY_INLINE Register load_weights(const std::byte* packed, ptrdiff_t index) {
  Register loaded;
  asm volatile("ldr %q0, [%1, %2]" : "=w"(loaded) : "r"(packed), "ri"(index * ptrdiff_t{sizeof(Register)}));
  return loaded;
}

// The address is the sum of two registers because that form can issue beside a multiply on a Cortex-A55.
template <int kBytes>
HWY_INLINE Register load(const std::byte* base, ptrdiff_t offset) {
  Register loaded;
  if constexpr (kBytes == 2) asm volatile("ldr %h0, [%1, %2]" : "=w"(loaded) : "r"(base), "r"(offset));
  if constexpr (kBytes == 4) asm volatile("ldr %s0, [%1, %2]" : "=w"(loaded) : "r"(base), "r"(offset));
  if constexpr (kBytes == 8) asm volatile("ldr %d0, [%1, %2]" : "=w"(loaded) : "r"(base), "r"(offset));
  if constexpr (kBytes == 16) asm volatile("ldr %q0, [%1, %2]" : "=w"(loaded) : "r"(base), "r"(offset));
  return loaded;
}

// What the arithmetics share: `Self::multiply` for each register of weights, while the next one loads.
template <class Self, class SumType, int kWordsToAStep = 1>
struct ColumnWise {
  using Sum = SumType;
  using Sums = Vec<Sum>;
  static constexpr int kWords = kWordsToAStep;
  static constexpr int kInputBytes = 4 * kWords;
  static constexpr int kPixelsAtOnce = 1;
  static constexpr int kChannels = kLanes;
  static constexpr int kMaxVectors = 4;
  static constexpr int kBurst = 4 / kWords;

  static constexpr int most_pixels(int vectors) { return vectors > 2 ? 6 : 8; }

  template <int kSteps = 1, class V, int kPixels, int kVectors>
  static HWY_INLINE void step(V (&sums)[kPixels][kVectors], const std::byte* const (&inputs)[kPixels], ptrdiff_t offset,
                              const std::byte* packed) {
    const Register weights = load_weights(packed, 0);
    Register operands[kPixels];
    NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
      operands[pixel] = load<Self::kInputBytes * kSteps>(inputs[pixel], offset);
    }
    Self::template gather<kSteps>(operands);
    steps_from<0, kSteps>(sums, operands, packed, weights);
  }

  template <int kStep, int kSteps, class V, int kPixels, int kVectors>
  static HWY_INLINE void steps_from(V (&sums)[kPixels][kVectors], const Register (&operands)[kPixels],
                                    const std::byte* packed, Register weights) {
    constexpr int kColumns = kVectors * kWords;
    NNSHIM_UNROLL for (int column = 0; column < kColumns; ++column) {
      const bool is_last = kStep + 1 == kSteps && column + 1 == kColumns;
      const Register next = is_last ? weights : load_weights(packed, kStep * kColumns + column + 1);
      Self::template multiply<kStep>(sums, column, operands, weights);
      weights = next;
    }
    if constexpr (kStep + 1 < kSteps) steps_from<kStep + 1, kSteps>(sums, operands, packed, weights);
  }

  // Turns each pixel's inputs into the operands that the multiply wants.
  template <int kSteps>
  static HWY_INLINE void gather(auto& /*operands*/) {}
  static HWY_INLINE void exchange(auto& /*sums*/) {}
  static HWY_INLINE void arrange(std::byte* /*packed*/, int /*vectors*/) {}
};

struct FloatArithmetic : ColumnWise<FloatArithmetic, float> {
  using Weight = float;
  static constexpr Format kInput = Format::kFloat32;

  template <int kStep, int kPixels>
  static HWY_INLINE void multiply(auto& sums, int column, const Register (&operands)[kPixels], Register weights) {
    NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
      asm volatile("fmla %0.4s, %1.4s, %2.s[%3]"
                   : "+w"(sums[pixel][column].raw)
                   : "w"(weights), "w"(operands[pixel]), "i"(kStep));
    }
  }
};

#if defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)
struct HalfArithmetic : ColumnWise<HalfArithmetic, uint16_t> {
  using Sums = Halves;
  using Weight = uint16_t;
  static constexpr Format kInput = Format::kFloat16;
  static constexpr int kInputBytes = sizeof(Weight);
  static constexpr int kChannels = kLanesOf<Halves>;
  static constexpr int kBurst = sizeof(Register) / kInputBytes;

  // A 16-bit lane can be taken only from the first 16 registers, which is what "x" asks for.
  template <int kStep, int kPixels>
  static HWY_INLINE void multiply(auto& sums, int column, const Register (&operands)[kPixels], Register weights) {
    NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
      asm volatile("fmla %0.8h, %1.8h, %2.h[%3]"
                   : "+w"(sums[pixel][column].raw)
                   : "w"(weights), "x"(operands[pixel]), "i"(kStep));
    }
  }
};
#endif

#if defined(__ARM_FEATURE_DOTPROD)
// Adds four products of bytes to each lane.
HWY_INLINE Vec<int32_t> dot_quads(Vec<int32_t> input, Vec<int32_t> weights, Vec<int32_t> sum) {
  asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum.raw) : "w"(input.raw), "w"(weights.raw));
  return sum;
}
#endif

#if defined(__ARM_FEATURE_MATMUL_INT8)

// smmla takes 64 bits of two pixels and of two channels, and gives their four sums.
struct ByteArithmetic : ColumnWise<ByteArithmetic, int32_t, 2> {
  using Weight = int8_t;
  static constexpr Format kInput = Format::kInt8;
  static constexpr int kPixelsAtOnce = 2;

  // From a register for each pixel of a pair, to one for each step.
  template <int kSteps, int kPixels>
  static HWY_INLINE void gather(Register (&operands)[kPixels]) {
    NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; pixel += 2) {
      const Register first = operands[pixel];
      Register& second = operands[pixel + 1];
      asm volatile("zip1 %0.2d, %1.2d, %2.2d" : "=w"(operands[pixel]) : "w"(first), "w"(second));
      if constexpr (kSteps > 1) asm volatile("zip2 %0.2d, %1.2d, %0.2d" : "+w"(second) : "w"(first));
    }
  }

  template <int kStep, int kPixels>
  static HWY_INLINE void multiply(auto& sums, int column, const Register (&operands)[kPixels], Register weights) {
    NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; pixel += 2) {
      asm volatile("smmla %0.4s, %1.16b, %2.16b"
                   : "+w"(sums[pixel + column % 2][column / 2].raw)
                   : "w"(operands[pixel + kStep]), "w"(weights));
    }
  }

  template <class V, int kPixels, int kVectors>
  static HWY_INLINE void exchange(V (&sums)[kPixels][kVectors]) {
    NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; pixel += 2) {
      NNSHIM_UNROLL for (int vector = 0; vector < kVectors; ++vector) {
        const V first = sums[pixel][vector];
        const V second = sums[pixel + 1][vector];
        sums[pixel][vector] = hn::ConcatLowerLower(hn::DFromV<V>(), second, first);
        sums[pixel + 1][vector] = hn::ConcatUpperUpper(hn::DFromV<V>(), second, first);
      }
    }
  }

  // From a row of each channel's first word and a row of its second, to both words side by side.
  static HWY_INLINE void arrange(std::byte* packed, int vectors) {
    auto* words = reinterpret_cast<int32_t*>(packed);
    int32_t rows[2 * kMaxVectors * kLanes];
    const int channels = vectors * kLanes;
    std::memcpy(rows, words, sizeof(int32_t) * 2 * channels);
    for (int word = 0; word < 2 * channels; ++word) words[word] = rows[word % 2 * channels + word / 2];
  }
};

#elif defined(__ARM_FEATURE_DOTPROD)

struct ByteArithmetic : ColumnWise<ByteArithmetic, int32_t> {
  using Weight = int8_t;
  static constexpr Format kInput = Format::kInt8;

  template <int kStep, int kPixels>
  static HWY_INLINE void multiply(auto& sums, int column, const Register (&operands)[kPixels], Register weights) {
    NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
      asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]"
                   : "+w"(sums[pixel][column].raw)
                   : "w"(weights), "w"(operands[pixel]), "i"(kStep));
    }
  }
};

#else

struct ByteArithmetic : ColumnWise<ByteArithmetic, int32_t> {
  using Weight = int16_t;
  static constexpr Format kInput = Format::kInt16;

  template <int kStep, int kPixels>
  static HWY_INLINE void multiply(auto& sums, int column, const Register (&operands)[kPixels], Register weights) {
    // A 16-bit lane can be taken only from the first 16 registers, which is what "x" asks for.
    NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
      asm volatile("smlal %0.4s, %1.4h, %2.h[%3]"
                   : "+w"(sums[pixel][column].raw)
                   : "w"(weights), "x"(operands[pixel]), "i"(2 * kStep));
    }
    NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
      asm volatile("smlal2 %0.4s, %1.8h, %2.h[%3]"
                   : "+w"(sums[pixel][column].raw)
                   : "w"(weights), "x"(operands[pixel]), "i"(2 * kStep + 1));
    }
  }

  // Each vector holds its four channels' first weights, then their second.
  static HWY_INLINE void arrange(std::byte* packed, int vectors) {
    auto* weights = reinterpret_cast<int16_t*>(packed);
    for (int vector = 0; vector < vectors; ++vector, weights += 8) {
      const int16x4x2_t apart = vld2_s16(weights);
      vst1q_s16(weights, vcombine_s16(apart.val[0], apart.val[1]));
    }
  }
};

#endif

}  // namespace
}  // namespace nnshim::kernels
