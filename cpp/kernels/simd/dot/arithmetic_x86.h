// x86's arithmetics. A load can broadcast, so each input is spread over a vector and multiplied lane by lane.
#pragma once

#include "kernels/epilogue.h"
#include "kernels/simd/simd.h"

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

constexpr int kRegisters = kLanes == 16 ? 32 : 16;

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
// Adds four products of bytes to each lane. Assembly, because GCC 12 copies the sum about around the intrinsic.
HWY_INLINE Vec<int32_t> dot_quads(Vec<int32_t> input, Vec<int32_t> weights, Vec<int32_t> sum) {
#if defined(__AVX512VNNI__)
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(input.raw), "v"(weights.raw));
#else
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(input.raw), "x"(weights.raw));
#endif
  return sum;
}
#endif

// What the arithmetics share: `Self::multiply_add` for each pixel and vector of a tile.
template <class Self, class SumType>
struct LaneWise {
  using Sum = SumType;
  using Sums = Vec<Sum>;
  static constexpr int kWords = 1;
  static constexpr int kInputBytes = 4;
  static constexpr int kPixelsAtOnce = 1;
  static constexpr int kChannels = kLanes;
  static constexpr int kBurst = 1;

  // Three quarters of the registers hold sums. Past eight pixels, their addresses run out of registers.
  static constexpr int most_pixels(int vectors) { return HWY_MIN(8, kRegisters * 3 / 4 / vectors); }

  template <int kPixels, int kVectors>
  static HWY_INLINE void step(Vec<Sum> (&sums)[kPixels][kVectors], const std::byte* const (&inputs)[kPixels],
                              ptrdiff_t offset, const std::byte* packed) {
    Vec<Sum> weights[kVectors];
    NNSHIM_UNROLL for (int vector = 0; vector < kVectors; ++vector) {
      weights[vector] = hn::Load(Tag<Sum>(), reinterpret_cast<const Sum*>(packed) + vector * kLanes);
    }
    NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
      const auto input = Self::load_input(inputs[pixel] + offset);
      NNSHIM_UNROLL for (int vector = 0; vector < kVectors; ++vector) {
        sums[pixel][vector] = Self::multiply_add(input, weights[vector], sums[pixel][vector]);
      }
    }
  }

  static HWY_INLINE Vec<Sum> load_input(const std::byte* from) { return hn::Set(Tag<Sum>(), load_scalar<Sum>(from)); }
  static HWY_INLINE void exchange(auto& /*sums*/) {}
  static HWY_INLINE void arrange(std::byte* /*packed*/, int /*vectors*/) {}
};

struct FloatArithmetic : LaneWise<FloatArithmetic, float> {
  using Weight = float;
  static constexpr Format kInput = Format::kFloat32;
  static constexpr int kMaxVectors = kRegisters == 32 ? 4 : (kLanes == 8 ? 3 : 2);

  static HWY_INLINE Vec<float> multiply_add(Vec<float> input, Vec<float> weights, Vec<float> sum) {
    return accumulate(input, weights, sum);
  }
};

// Two inputs to a step, and two lanes to a channel, so that 8 or 24 channels leave no lane of a wide vector idle.
struct PairedFloatArithmetic : LaneWise<PairedFloatArithmetic, float> {
  using Weight = float;
  static constexpr Format kInput = Format::kFloat32;
  static constexpr int kMaxVectors = 4;
  static constexpr int kChannels = kLanes / 2;

  static HWY_INLINE Vec<float> load_input(const std::byte* from) {
    return hn::BitCast(kF32, hn::Set(Tag<double>(), load_scalar<double>(from)));
  }
  static HWY_INLINE Vec<float> multiply_add(Vec<float> input, Vec<float> weights, Vec<float> sum) {
    return accumulate(input, weights, sum);
  }

  template <int kPixels, int kVectors, int kFolded>
  static HWY_INLINE void fold(const Vec<float> (&sums)[kPixels][kVectors], Vec<float> (&folded)[kPixels][kFolded]) {
    NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
      NNSHIM_UNROLL for (int vector = 0; vector < kFolded; ++vector) {
        const Vec<float> low = sums[pixel][2 * vector];
        const Vec<float> high = sums[pixel][HWY_MIN(2 * vector + 1, kVectors - 1)];
        folded[pixel][vector] = hn::Add(hn::ConcatEven(kF32, high, low), hn::ConcatOdd(kF32, high, low));
      }
    }
  }
};

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)

struct ByteArithmetic : LaneWise<ByteArithmetic, int32_t> {
  using Weight = int8_t;
  static constexpr Format kInput = Format::kUInt8;
  static constexpr int kMaxVectors = kRegisters == 32 ? 4 : 3;

  static HWY_INLINE Vec<int32_t> multiply_add(Vec<int32_t> input, Vec<int32_t> weights, Vec<int32_t> sum) {
    return dot_quads(input, weights, sum);
  }
};

struct ShortArithmetic : LaneWise<ShortArithmetic, int32_t> {
  using Weight = int16_t;
  static constexpr Format kInput = Format::kInt16;
  static constexpr int kMaxVectors = ByteArithmetic::kMaxVectors;

  static HWY_INLINE Vec<int32_t> multiply_add(Vec<int32_t> input, Vec<int32_t> weights, Vec<int32_t> sum) {
#if defined(__AVX512VNNI__)
    asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(input.raw), "v"(weights.raw));
#else
    asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum.raw) : "x"(input.raw), "x"(weights.raw));
#endif
    return sum;
  }
};

#else

struct ShortArithmetic : LaneWise<ShortArithmetic, int32_t> {
  using Weight = int16_t;
  static constexpr Format kInput = Format::kInt16;
  static constexpr int kMaxVectors = 2;

  static HWY_INLINE Vec<int32_t> multiply_add(Vec<int32_t> input, Vec<int32_t> weights, Vec<int32_t> sum) {
    // Assembly, because GCC 12 hoards products and moves sums about, and there is no register to spare.
#if defined(__AVX2__)
    __m256i products;
    asm("vpmaddwd %3, %2, %1\n vpaddd %1, %0, %0" : "+x"(sum.raw), "=&x"(products) : "x"(input.raw), "x"(weights.raw));
#else
    asm("paddd %1, %0" : "+x"(sum.raw) : "x"(_mm_madd_epi16(input.raw, weights.raw)));
#endif
    return sum;
  }
};

// vpmaddubsw would be quicker, but it saturates.
using ByteArithmetic = ShortArithmetic;

#endif

}  // namespace
}  // namespace nnshim::kernels
