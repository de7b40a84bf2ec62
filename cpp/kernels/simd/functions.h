// Elementary functions of vectors of floats, each good to a few units in the last place.
// The coefficients are minimax fits of the relative error, unless they are plainly a Taylor series'.
#pragma once

#include "kernels/simd/streams.h"

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

constexpr float kInfinity = __builtin_inff();

// c0 + c1 x + c2 x^2 + ...
HWY_INLINE Floats polynomial(Floats /*x*/, float c0) { return splat(c0); }
HWY_INLINE Floats polynomial(Floats x, float c0, float c1, auto... rest) {
  return hn::MulAdd(polynomial(x, c1, rest...), x, splat(c0));
}

// For what has no vector form.
template <class D>
[[gnu::noinline]] hn::Vec<D> map_lanes(D d, hn::Vec<D> a, hn::Vec<D> b, auto function) {
  HWY_ALIGN hn::TFromD<D> lanes[2][kLanes];
  hn::Store(a, d, lanes[0]);
  hn::Store(b, d, lanes[1]);
  for (int lane = 0; lane < kLanes; ++lane) lanes[0][lane] = function(lanes[0][lane], lanes[1][lane]);
  return hn::Load(d, lanes[0]);
}

// e^x is 2^n * (1 + excess).
struct Exponential {
  Vec<int32_t> biased;  // n + 127 in its low nine bits
  Floats excess;

  // The error of a rough one grows with x, to a few more units in the last place, but is never much beside e^0.
  enum class Care { kRough, kFull };

  HWY_INLINE Exponential(Floats x, Care care) {
    const Floats origin = splat(0x1.8p23F + 127);
    const Floats shifted = hn::MulAdd(x, splat(1.44269504F), origin);
    const Floats n = shifted - origin;
    // With full care, ln 2 comes in two parts, so that the first product is exact.
    const Floats r = care == Care::kRough
                         ? hn::NegMulAdd(n, splat(0.693147181F), x)
                         : hn::MulAdd(n, splat(2.12194440e-4F), hn::MulAdd(n, splat(-0.693359375F), x));
    biased = hn::BitCast(kI32, shifted);
    excess = r * polynomial(r, 1.0F, 0.499992311F, 0.166671157F, 0.0418902896F, 0.00831251778F);
  }

  static HWY_INLINE Floats power_of_two(Vec<int32_t> exponent) {
    return hn::BitCast(kF32, hn::ShiftLeft<23>(exponent));
  }
};

// Below this, e^x is no longer a normal float.
constexpr float kLeastExponent = -87.3F;

HWY_INLINE Floats exp_of_negative(Floats x) {
  const Exponential e(x, Exponential::Care::kRough);
  const Floats scale = Exponential::power_of_two(e.biased);
  return hn::IfThenZeroElse(x < splat(kLeastExponent), hn::MulAdd(e.excess, scale, scale));
}

// `gain` times e^x, for a weight in a sum whose largest has x = 0. Unless `kIsRough`, its error beside that one is a
// unit in the last place; else 1e-4 of itself.
template <bool kIsRough>
HWY_INLINE Floats softmax_weight(Floats x, float gain) {
  const Floats y = x * splat(1.44269504F);
#if defined(__AVX512F__)
  const Floats r{_mm512_maskz_reduce_ps(0xFFFF, y.raw, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)};
#else
  const Floats whole = hn::Floor(y);
  const Floats r = y - whole;
#endif
  const Floats power = kIsRough ? polynomial(r, gain, gain * 0.695116818F, gain * 0.227644935F, gain * 0.0770670921F)
                                : polynomial(r, gain, gain * 0.693151295F, gain * 0.240164444F, gain * 0.0557999127F,
                                             gain * 0.00901702885F, gain * 0.00186713086F);
#if defined(__AVX512F__)
  const __mmask16 is_normal = _mm512_cmp_ps_mask(x.raw, splat(kLeastExponent).raw, _CMP_NLT_UQ);
  return Floats{_mm512_maskz_scalef_ps(is_normal, power.raw, y.raw)};
#else
  const Floats scale = Exponential::power_of_two(hn::BitCast(kI32, whole + splat(0x1.8p23F + 127)));
  return hn::IfThenZeroElse(x < splat(kLeastExponent), power * scale);
#endif
}

HWY_INLINE Floats expm1_of_negative(Floats x) {
  const Exponential e(clamp(x, splat(kLeastExponent), splat(0)), Exponential::Care::kRough);
  const Floats scale = Exponential::power_of_two(e.biased);
  return hn::MulAdd(e.excess, scale, scale - splat(1));
}

HWY_INLINE Floats exp(Floats x) {
  const Exponential e(clamp(x, splat(-104), splat(89)), Exponential::Care::kFull);
  // 2^n may be out of a float's range, so it comes in two factors.
  const Vec<int32_t> both = e.biased + hn::Set(kI32, 127);
  const Vec<int32_t> half = hn::ShiftRight<1>(both);
  const Floats scale = Exponential::power_of_two(half);
  return hn::MulAdd(e.excess, scale, scale) * Exponential::power_of_two(both - half);
}

HWY_INLINE auto is_positive_normal(Floats x) { return hn::And(x >= splat(0x1p-126F), x < splat(kInfinity)); }

HWY_INLINE Floats rsqrt(Floats x) {
  // Each of Newton's steps doubles the good bits of an estimate that has 8 on Arm, and at least 12 on x86.
  Floats y = hn::ApproximateReciprocalSqrt(x);
  NNSHIM_UNROLL for (int step = 0; step < (HWY_ARCH_X86 ? 1 : 2); ++step) {
    y = hn::MulAdd(hn::NegMulAdd(x * y, y, splat(1)), y * splat(0.5F), y);
  }
  const auto is_usual = is_positive_normal(x);
  return hn::AllTrue(kF32, is_usual) ? y : hn::IfThenElse(is_usual, y, splat(1) / hn::Sqrt(x));
}

// A positive, normal x is 2^exponent * m, with m within a factor of sqrt(2) of 1.
struct Factored {
  Vec<int32_t> exponent;
  Floats m;

  HWY_INLINE explicit Factored(Floats x)
      : exponent(hn::ShiftRight<23>(hn::BitCast(kI32, x) - hn::BitCast(kI32, splat(0.707106781F)))),
        m(hn::BitCast(kF32, hn::BitCast(kI32, x) - hn::ShiftLeft<23>(exponent))) {}
};

// log m is 2 atanh((m - 1) / (m + 1)).
HWY_INLINE Floats log_of_normal(Floats x, Floats extra_exponent) {
  const auto [exponent, m] = Factored(x);
  const Floats s = (m - splat(1)) / (m + splat(1));
  const Floats n = hn::ConvertTo(kF32, exponent) + extra_exponent;
  return hn::MulAdd(n, splat(0.693147181F), s * polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7));
}

HWY_INLINE Floats log(Floats x) {
  const auto is_usual = is_positive_normal(x);
  const Floats usual = log_of_normal(x, splat(0));
  if (hn::AllTrue(kF32, is_usual)) [[likely]]
    return usual;
  Floats other = hn::IfThenElse(x < splat(1), log_of_normal(x * splat(0x1p24F), splat(-24)), x);
  other = hn::IfThenElse(x < splat(0), splat(__builtin_nanf("")), other);
  other = hn::IfThenElse(x == splat(0), splat(-kInfinity), other);
  return hn::IfThenElse(is_usual, usual, other);
}

// 2^(y log2 x). An error in that product grows with its size, so it is formed in doubles, and only its fraction
// rounded.
HWY_INLINE Floats pow(Floats x, Floats y) {
  constexpr hn::Half<Tag<float>> kHalf;
  constexpr Tag<double> kF64;
  const Factored factored(x);
  const Floats exponent = hn::ConvertTo(kF32, factored.exponent);
  hn::Vec<decltype(kHalf)> wholes[2];
  hn::Vec<decltype(kHalf)> fractions[2];
  NNSHIM_UNROLL for (int half = 0; half < 2; ++half) {
    const auto widen = [&](Floats v) NNSHIM_INLINE {
      return hn::PromoteTo(kF64, half == 0 ? hn::LowerHalf(kHalf, v) : hn::UpperHalf(kHalf, v));
    };
    const Vec<double> s = widen(factored.m - splat(1)) / (widen(factored.m) + hn::Set(kF64, 1));
    Vec<double> series = hn::Zero(kF64);
    NNSHIM_UNROLL for (int odd = 11; odd > 0; odd -= 2) {
      series = hn::MulAdd(series, s * s, hn::Set(kF64, 2 / 0.6931471805599453 / odd));
    }
    const Vec<double> product = widen(y) * hn::MulAdd(series, s, widen(exponent));
    wholes[half] = hn::DemoteTo(kHalf, hn::Round(product));
    fractions[half] = hn::DemoteTo(kHalf, product - hn::Round(product));
  }
  const Floats whole = hn::Combine(kF32, wholes[1], wholes[0]);
  const Floats scale = Exponential::power_of_two(hn::BitCast(kI32, whole + splat(0x1.8p23F + 127)));
  const Floats usual = exp(hn::Combine(kF32, fractions[1], fractions[0]) * splat(0.693147181F)) * scale;
  const auto is_usual = hn::And(is_positive_normal(x), hn::Abs(whole) < splat(126));
  if (hn::AllTrue(kF32, is_usual)) return usual;
  return hn::IfThenElse(is_usual, usual, map_lanes(kF32, x, y, [](float a, float b) { return __builtin_powf(a, b); }));
}

HWY_INLINE Floats sigmoid(Floats x) {
  const Floats e = exp_of_negative(x | splat(-0.0F));
  return hn::IfThenElse(x < splat(0), e, splat(1)) / (e + splat(1));
}

HWY_INLINE Floats tanh(Floats x) {
  x = clamp(x, splat(-9), splat(9));
  const Floats z = x * x;
  const Floats p = polynomial(z, 1.0F, 0.133810192F, 0.00349558122F, 2.0608968e-05F, 1.33545042e-08F);
  const Floats q = polynomial(z, 1.0F, 0.467143357F, 0.0258769561F, 0.000328562339F, 7.77649348e-07F);
  return clamp(x * p / q, splat(-1), splat(1));
}

HWY_INLINE Floats sin(Floats x) {
  const Floats origin = splat(0x1.8p23F);
  const Floats shifted = hn::MulAdd(x, splat(0.318309886F), origin);
  const Floats turns = shifted - origin;
  // Pi comes in parts so short that their products with up to 2^12 half turns are exact.
  Floats r = hn::NegMulAdd(turns, splat(0x1.92p1F), x);
  r = hn::NegMulAdd(turns, splat(0x1.fb4p-11F), r);
  r = hn::NegMulAdd(turns, splat(0x1.4442d2p-23F), r);
  r = r ^ hn::BitCast(kF32, hn::ShiftLeft<31>(hn::BitCast(kI32, shifted)));
  const Floats near = r * polynomial(r * r, 1.0F, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880, -1.0F / 39916800);
  const auto is_far = hn::Abs(x) > splat(12000);
  if (hn::AllFalse(kF32, is_far)) [[likely]]
    return near;
  return hn::IfThenElse(is_far, map_lanes(kF32, x, x, [](float v, float /*same*/) { return __builtin_sinf(v); }), near);
}

}  // namespace
}  // namespace nnshim::kernels
