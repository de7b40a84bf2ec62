// What lets one kernel serve vectors of floats and, on cores with float16 arithmetic, vectors of halves.
#pragma once

#include "kernels/element.h"
#include "kernels/simd/simd.h"

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

template <class V>
constexpr Format kFormatOf = Format::kFloat32;
template <class V>
constexpr int kLanesOf = sizeof(V) / size_of(kFormatOf<V>);

template <class V>
HWY_INLINE V load_reals(const std::byte* from) {
  return hn::LoadU(kF32, reinterpret_cast<const float*>(from));
}
// As many floats as V has lanes.
template <class V>
HWY_INLINE V from_floats(const float* from) {
  return hn::LoadU(kF32, from);
}
template <class V>
HWY_INLINE V all_lanes(float value) {
  return hn::Set(kF32, value);
}

HWY_INLINE void store_reals(Vec<float> x, std::byte* to) { hn::StoreU(x, kF32, reinterpret_cast<float*>(to)); }
HWY_INLINE Vec<float> mul_add(Vec<float> a, Vec<float> b, Vec<float> sum) { return hn::MulAdd(a, b, sum); }

HWY_INLINE Vec<float> if_negative(Vec<float> x, Vec<float> yes, Vec<float> no) {
  return hn::IfThenElse(hn::Lt(x, hn::Zero(kF32)), yes, no);
}

// Lanes past `channels` are zero.
HWY_INLINE Vec<float> keep_first(int channels, Vec<float> x) {
  return hn::IfThenElseZero(hn::FirstN(kF32, channels < kLanes ? channels : kLanes), x);
}

// The lower half of clamp().
HWY_INLINE Vec<float> at_least(Vec<float> x, Vec<float> low) {
#if defined(__aarch64__)
  return maximum(low, x);
#else
  return hn::Max(low, x);
#endif
}

#if defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)

// Highway 1.0 only stores float16.
struct Halves {
  float16x8_t raw;
};
template <>
constexpr Format kFormatOf<Halves> = Format::kFloat16;

HWY_INLINE Halves as_halves(Vec<uint16_t> bits) { return {vreinterpretq_f16_u16(bits.raw)}; }
HWY_INLINE Vec<uint16_t> bits_of(Halves x) { return Vec<uint16_t>(vreinterpretq_u16_f16(x.raw)); }

template <>
HWY_INLINE Halves load_reals(const std::byte* from) {
  return as_halves(hn::LoadU(Tag<uint16_t>(), reinterpret_cast<const uint16_t*>(from)));
}
template <>
HWY_INLINE Halves from_floats(const float* from) {
  return {vcvt_high_f16_f32(vcvt_f16_f32(vld1q_f32(from)), vld1q_f32(from + kLanes))};
}
template <>
HWY_INLINE Halves all_lanes(float value) {
  return {vdupq_n_f16(static_cast<float16_t>(value))};
}

HWY_INLINE void store_reals(Halves x, std::byte* to) {
  hn::StoreU(bits_of(x), Tag<uint16_t>(), reinterpret_cast<uint16_t*>(to));
}
HWY_INLINE Vec<float> lower_floats(Halves x) { return Vec<float>(vcvt_f32_f16(vget_low_f16(x.raw))); }
HWY_INLINE Vec<float> upper_floats(Halves x) { return Vec<float>(vcvt_high_f32_f16(x.raw)); }
HWY_INLINE Halves to_halves(Vec<float> lower, Vec<float> upper) {
  return {vcvt_high_f16_f32(vcvt_f16_f32(lower.raw), upper.raw)};
}

HWY_INLINE Halves operator+(Halves a, Halves b) { return {vaddq_f16(a.raw, b.raw)}; }
HWY_INLINE Halves operator-(Halves a, Halves b) { return {vsubq_f16(a.raw, b.raw)}; }
HWY_INLINE Halves operator*(Halves a, Halves b) { return {vmulq_f16(a.raw, b.raw)}; }
HWY_INLINE Halves mul_add(Halves a, Halves b, Halves sum) { return {vfmaq_f16(sum.raw, a.raw, b.raw)}; }
HWY_INLINE Halves maximum(Halves a, Halves b) { return {vmaxq_f16(a.raw, b.raw)}; }
HWY_INLINE Halves minimum(Halves a, Halves b) { return {vminq_f16(a.raw, b.raw)}; }
HWY_INLINE Halves at_least(Halves x, Halves low) { return maximum(low, x); }
HWY_INLINE Halves clamp(Halves x, Halves low, Halves high) { return minimum(high, maximum(low, x)); }

HWY_INLINE Halves in_register(Halves x) {
  asm("" : "+w"(x.raw));
  return x;
}
HWY_INLINE Halves accumulate(Halves a, Halves b, Halves sum) { return in_register(mul_add(a, b, sum)); }

HWY_INLINE Halves if_negative(Halves x, Halves yes, Halves no) {
  return {vbslq_f16(vcltzq_f16(x.raw), yes.raw, no.raw)};
}

HWY_INLINE Halves keep_first(int channels, Halves x) {
  return as_halves(hn::IfThenElseZero(hn::FirstN(Tag<uint16_t>(), HWY_MIN(channels, kLanesOf<Halves>)), bits_of(x)));
}

#endif

}  // namespace
}  // namespace nnshim::kernels
