// The multiply-accumulate at the heart of the GEMM: one for floats, and each instruction set's best exact one for
// bytes.
//
// A step takes 32 bits of one pixel's input, and multiplies them by 32 bits of weights in each lane.
#pragma once

#include "kernels/epilogue.h"
#include "kernels/simd/simd.h"

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = 16;
#endif

template <class T>
HWY_INLINE T load_scalar(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(__ARM_FEATURE_DOTPROD)
// Adds four products of bytes to each lane. Assembly, because GCC 12 copies the sum about around the intrinsic.
HWY_INLINE Vec<int32_t> dot_quads(Vec<int32_t> input, Vec<int32_t> weights, Vec<int32_t> sum) {
#if defined(__AVX512VNNI__)
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(input.raw), "v"(weights.raw));
#elif defined(__AVXVNNI__)
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(input.raw), "x"(weights.raw));
#else
  asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum.raw) : "w"(input.raw), "w"(weights.raw));
#endif
  return sum;
}
#endif

// What most arithmetics share: `Self::multiply_add` for each pixel and vector of a tile.
template <class Self, class SumType>
struct LaneWise {
  using Sum = SumType;
  static constexpr int kWords = 1;  // of 32 bits, to a lane and step
  static constexpr int kPixelsAtOnce = 1;
  static constexpr int kChannels = kLanes;  // to a vector of sums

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
  // Turns a tile between one channel to a lane and the order in which step() keeps it.
  static HWY_INLINE void exchange(auto& /*sums*/) {}
  // Reorders one step's packed weights.
  static HWY_INLINE void arrange(std::byte* /*packed*/, int /*vectors*/) {}
};

struct FloatArithmetic : LaneWise<FloatArithmetic, float> {
  using Weight = float;
  static constexpr Storage kInput = Storage::kFloat;
  static constexpr int kMaxVectors = kRegisters == 32 ? 4 : (kLanes == 8 ? 3 : 2);

  static HWY_INLINE Vec<float> multiply_add(Vec<float> input, Vec<float> weights, Vec<float> sum) {
    return accumulate(input, weights, sum);
  }
};

// Two inputs to a step, and two lanes to a channel, so that 8 or 24 channels leave no lane of a wide vector idle.
struct PairedFloatArithmetic : LaneWise<PairedFloatArithmetic, float> {
  using Weight = float;
  static constexpr Storage kInput = Storage::kFloat;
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
  static constexpr Storage kInput = Storage::kUInt8;
  static constexpr int kMaxVectors = kRegisters == 32 ? 4 : 3;

  static HWY_INLINE Vec<int32_t> multiply_add(Vec<int32_t> input, Vec<int32_t> weights, Vec<int32_t> sum) {
    return dot_quads(input, weights, sum);
  }
};

#elif defined(__x86_64__)

// vpmaddubsw would be quicker, but it saturates.
struct ByteArithmetic : LaneWise<ByteArithmetic, int32_t> {
  using Weight = int16_t;
  static constexpr Storage kInput = Storage::kInt16;
  static constexpr int kMaxVectors = 2;

  static HWY_INLINE Vec<int32_t> multiply_add(Vec<int32_t> input, Vec<int32_t> weights, Vec<int32_t> sum) {
#if defined(__AVX2__)
    // Assembly, because GCC 12 hoards products and moves sums about, and there is no register to spare.
    __m256i products;
    asm("vpmaddwd %3, %2, %1\n vpaddd %1, %0, %0" : "+x"(sum.raw), "=&x"(products) : "x"(input.raw), "x"(weights.raw));
#else
    sum = hn::Add(sum, Vec<int32_t>{_mm_madd_epi16(input.raw, weights.raw)});
    asm("" : "+x"(sum.raw));
#endif
    return sum;
  }
};

#elif defined(__ARM_FEATURE_MATMUL_INT8)

// smmla takes 64 bits of two pixels and of two channels, and gives their four sums.
struct ByteArithmetic {
  using Sum = int32_t;
  using Weight = int8_t;
  static constexpr Storage kInput = Storage::kInt8;
  static constexpr int kMaxVectors = 3;
  static constexpr int kWords = 2;
  static constexpr int kPixelsAtOnce = 2;
  static constexpr int kChannels = kLanes;

  template <int kPixels, int kVectors>
  static HWY_INLINE void step(Vec<Sum> (&sums)[kPixels][kVectors], const std::byte* const (&inputs)[kPixels],
                              ptrdiff_t offset, const std::byte* packed) {
    const auto load = [&](int pixel) { return vld1_s8(reinterpret_cast<const int8_t*>(inputs[pixel] + offset)); };
    int8x16_t pairs[kPixels / 2];
    NNSHIM_UNROLL for (int pair = 0; pair < kPixels / 2; ++pair) pairs[pair] =
        vcombine_s8(load(2 * pair), load(2 * pair + 1));
    NNSHIM_UNROLL for (int half = 0; half < 2 * kVectors; ++half) {
      const int8x16_t weights = vld1q_s8(reinterpret_cast<const int8_t*>(packed) + 16 * half);
      NNSHIM_UNROLL for (int pair = 0; pair < kPixels / 2; ++pair) {
        auto& sum = sums[2 * pair + half % 2][half / 2].raw;
        asm("smmla %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(pairs[pair]), "w"(weights));
      }
    }
  }

  template <int kPixels, int kVectors>
  static HWY_INLINE void exchange(Vec<Sum> (&sums)[kPixels][kVectors]) {
    NNSHIM_UNROLL for (int pixel = 0; pixel < kPixels; pixel += 2) {
      NNSHIM_UNROLL for (int vector = 0; vector < kVectors; ++vector) {
        const Vec<Sum> first = sums[pixel][vector];
        const Vec<Sum> second = sums[pixel + 1][vector];
        sums[pixel][vector] = hn::ConcatLowerLower(kI32, second, first);
        sums[pixel + 1][vector] = hn::ConcatUpperUpper(kI32, second, first);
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

struct ByteArithmetic : LaneWise<ByteArithmetic, int32_t> {
  using Weight = int8_t;
  static constexpr Storage kInput = Storage::kInt8;
  static constexpr int kMaxVectors = 4;

  // A scalar load and a by-lane multiply keep the vector pipes free of broadcasts.
  static HWY_INLINE float load_input(const std::byte* from) { return load_scalar<float>(from); }
  static HWY_INLINE Vec<int32_t> multiply_add(float input, Vec<int32_t> weights, Vec<int32_t> sum) {
    asm("sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(sum.raw) : "w"(weights.raw), "w"(input));
    return sum;
  }
};

#else

struct ByteArithmetic : LaneWise<ByteArithmetic, int32_t> {
  using Weight = int16_t;
  static constexpr Storage kInput = Storage::kInt16;
  static constexpr int kMaxVectors = 4;

  static HWY_INLINE int16x4_t load_input(const std::byte* from) {
    return vld1_s16(reinterpret_cast<const int16_t*>(from));  // the upper two are not used
  }
  static HWY_INLINE Vec<int32_t> multiply_add(int16x4_t input, Vec<int32_t> weights, Vec<int32_t> sum) {
    const int16x8_t halves = vreinterpretq_s16_s32(weights.raw);
    return Vec<int32_t>(vmlal_high_lane_s16(vmlal_lane_s16(sum.raw, vget_low_s16(halves), input, 0), halves, input, 1));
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

template <class Arithmetic>
constexpr int kStepDepth = kLanes / Arithmetic::kChannels* Arithmetic::kWords * 4 / sizeof(typename Arithmetic::Weight);
template <class Arithmetic>
constexpr int kStepBytes = Arithmetic::kWords * 4 * kLanes;

}  // namespace
}  // namespace nnshim::kernels
