// Narrows four vectors of quantized results at once, and stores the parts.
#pragma once

#include "kernels/epilogue.h"
#include "kernels/simd/simd.h"

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

constexpr int kQuarters = 4;

// A packable result has the origin added, which leaves an int16 in the low half of each lane. On x86 it is negated too,
// so that the high half saturates to zero and needs no masking.
#if defined(__aarch64__)
using PackableBits = int32_t;
HWY_INLINE Vec<float> packable(Vec<float> with_origin) { return with_origin; }
HWY_INLINE Vec<float> packable(Vec<float> sum, Vec<float> scale, Vec<float> origin) {
  return hn::MulAdd(sum, scale, origin);
}
#else
using PackableBits = uint32_t;
HWY_INLINE Vec<float> packable(Vec<float> with_origin) { return hn::Neg(with_origin); }
HWY_INLINE Vec<float> packable(Vec<float> sum, Vec<float> scale, Vec<float> origin) {
  return hn::NegMulSub(sum, scale, origin);
}
#endif

// Saturates packable results to kPackedBytes. Each vector makes a quarter of the result.
HWY_INLINE Vec<uint8_t> pack_quarters(Vec<float> a, Vec<float> b, Vec<float> c, Vec<float> d) {
  const auto words = [](Vec<float> x) NNSHIM_INLINE { return hn::BitCast(Tag<int16_t>(), x).raw; };
#if defined(__aarch64__)
  const int8x16_t bytes = vqmovn_high_s16(vqmovn_s16(vuzp1q_s16(words(a), words(b))), vuzp1q_s16(words(c), words(d)));
  return Vec<uint8_t>(vreinterpretq_u8_s8(bytes));
#elif defined(__AVX512F__)
  const __m512i bytes =
      _mm512_packus_epi16(_mm512_packus_epi16(words(a), words(b)), _mm512_packus_epi16(words(c), words(d)));
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  return {_mm512_maskz_permutexvar_epi32(0xFFFF, order, bytes)};
#elif defined(__AVX2__)
  const __m256i bytes =
      _mm256_packus_epi16(_mm256_packus_epi16(words(a), words(b)), _mm256_packus_epi16(words(c), words(d)));
  return {_mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
#else
  return {_mm_packus_epi16(_mm_packus_epi16(words(a), words(b)), _mm_packus_epi16(words(c), words(d)))};
#endif
}

// Stores `count` quarters from `first` on: 1, 2 or 4, and `first` is a multiple of that. Both must fold to constants.
HWY_INLINE void store_quarters(Vec<uint8_t> packed, int first, int count, std::byte* to) {
  constexpr Tag<uint8_t> kWhole;
  constexpr hn::Half<Tag<uint8_t>> kHalf;
  constexpr Narrow<uint8_t> kQuarter;
  auto* bytes = reinterpret_cast<uint8_t*>(to);
  if (count == kQuarters) return hn::StoreU(packed, kWhole, bytes);
#if defined(__aarch64__)
  // A lane can be stored from where it is.
  static_cast<void>(kHalf), static_cast<void>(kQuarter);
  if (count == 2) {
    const uint64_t half = vreinterpretq_u64_u8(packed.raw)[first / 2];
    std::memcpy(bytes, &half, sizeof half);
  } else {
    const uint32_t quarter = vreinterpretq_u32_u8(packed.raw)[first];
    std::memcpy(bytes, &quarter, sizeof quarter);
  }
#else
  const auto half = first < 2 ? hn::LowerHalf(kHalf, packed) : hn::UpperHalf(kHalf, packed);
  if (count == 2) return hn::StoreU(half, kHalf, bytes);
#if defined(__AVX512F__)
  if (first == 2)
    return _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_maskz_extracti32x4_epi32(0xF, packed.raw, 2));
  if (first == 3)
    return _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_maskz_extracti32x4_epi32(0xF, packed.raw, 3));
#endif
  hn::StoreU(first % 2 == 0 ? hn::LowerHalf(kQuarter, half) : hn::UpperHalf(kQuarter, half), kQuarter, bytes);
#endif
}

// Writes kRows rows of kColumns packable results, which lie side by side in memory in spans of kSpan.
template <int kRows, int kColumns, int kSpan>
HWY_INLINE void store_packed(uint8_t flip, auto result, auto address) {
  constexpr int kCount = kRows * kColumns;
  const Vec<uint8_t> sign = hn::Set(Tag<uint8_t>(), flip);
  NNSHIM_UNROLL for (int group = 0; group < kCount; group += kQuarters) {
    const auto nth = [&](int i) NNSHIM_INLINE {
      const int index = HWY_MIN(group + i, kCount - 1);
      return result(index / kColumns, index % kColumns);
    };
    const Vec<uint8_t> packed = pack_quarters(nth(0), nth(1), nth(2), nth(3)) ^ sign;
    const auto are_together = [=](int first, int count) NNSHIM_INLINE {
      return (group + first) % kSpan + count <= kSpan && group + first + count <= kCount;
    };
    NNSHIM_UNROLL for (int i = 0; i < kQuarters; ++i) {
      const int count = are_together(0, kQuarters) ? kQuarters : (are_together(i / 2 * 2, 2) ? 2 : 1);
      const int index = group + i;
      if (i % count == 0 && index < kCount)
        store_quarters(packed, i, count, address(index / kColumns, index % kColumns));
    }
  }
}

}  // namespace
}  // namespace nnshim::kernels
