// Swish, GELU and its approximation by tanh. GELU's errors are absolute, and under 4e-7 beyond the result's rounding.
#pragma once

#include "kernels/dense.h"
#include "kernels/simd/functions.h"

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

#if defined(__AVX512F__)

// Each is max(x, 0) - |x| * tail(|x|). A vector holds a table of 16, so a tail comes in that many pieces, each a
// minimax polynomial, and ends in zeros. A row has one power's coefficients.
using Pieces = float[][kLanes];

// Piece i of these two lies around i * kPieceWidth.
constexpr float kPieceWidth = 0.375F;
HWY_ALIGN constexpr Pieces kNormalTail = {
    {0.5F, 0.4999609F, 0.49953038F, 0.5050582F, 0.53891176F, 0.60843796F, 0.6646992F, 0.63574636F, 0.50510746F,
     0.3280277F, 0.1741168F, 0.07594438F, 0.027396683F, 0.0082249185F, 0.0020661335F},
    {-0.39894143F, -0.39832747F, -0.3950384F, -0.41712418F, -0.51883614F, -0.68407744F, -0.7953583F, -0.74993396F,
     -0.5648774F, -0.3422235F, -0.16860873F, -0.06825941F, -0.022904895F, -0.0064156787F, -0.0015086354F},
    {-4.378087e-05F, -0.003747521F, -0.013338023F, 0.019862717F, 0.13490535F, 0.2825482F, 0.36520222F, 0.33850712F,
     0.24011812F, 0.13505964F, 0.061577823F, 0.02309505F, 0.0071999882F, 0.0018801439F, 4.1364098e-04F},
    {0.067197934F, 0.07764392F, 0.09026998F, 0.06800352F, 0.009940764F, -0.04883661F, -0.07615809F, -0.069194175F,
     -0.045924645F, -0.023877295F, -0.010046955F, -0.0034850615F, -0.0010083371F, -2.4530472e-04F, -5.046898e-05F},
    {-0.0045143496F, -0.016452368F, -0.022768972F, -0.01714506F, -0.006111107F, 0.0026854533F, 0.006076477F,
     0.0053961677F, 0.0033305807F, 0.001594307F, 6.176167e-04F, 1.9784403e-04F, 5.3074098e-05F, 1.2021204e-05F,
     2.3118828e-06F}};
HWY_ALIGN constexpr Pieces kTanhTail = {
    {0.5F, 0.49996033F, 0.49956247F, 0.5054481F, 0.5392282F, 0.6053636F, 0.65846443F, 0.63581055F, 0.5163091F,
     0.34022328F, 0.17648289F, 0.07010365F, 0.020808108F, 0.0045155846F, 7.022303e-04F},
    {-0.39894143F, -0.39831823F, -0.3952263F, -0.4188095F, -0.52043265F, -0.6777329F, -0.7826896F, -0.7474132F,
     -0.5782952F, -0.35706884F, -0.17244574F, -0.06369081F, -0.01759862F, -0.0035638628F, -5.187081e-04F},
    {-4.4762408e-05F, -0.0038075168F, -0.0129537955F, 0.022612922F, 0.13770847F, 0.27836204F, 0.35626712F, 0.33570734F,
     0.24587895F, 0.1415779F, 0.06347053F, 0.021757968F, 0.00559084F, 0.0010558659F, 1.437743e-04F},
    {0.067542955F, 0.078166805F, 0.0903515F, 0.066411905F, 0.008243426F, -0.047793858F, -0.07352934F, -0.06821526F,
     -0.04699095F, -0.025120119F, -0.0104255F, -0.003311822F, -7.906186e-04F, -1.391672e-04F, -1.772251e-05F},
    {-0.004616498F, -0.01677214F, -0.022926196F, -0.01685544F, -0.005786182F, 0.0026066308F, 0.0057989024F,
     0.0052850917F, 0.003402889F, 0.0016818953F, 6.4461486e-04F, 1.894777e-04F, 4.1987336e-05F, 6.8848453e-06F,
     8.1969847e-07F}};

// This one is long, so it has four pieces for each doubling of |x| + 2.
constexpr float kLogisticEnd = 18;
HWY_ALIGN constexpr Pieces kLogisticTail = {
    {0.5F, 0.49991828F, 0.4988427F, 0.49921295F, 0.52625775F, 0.59931934F, 0.59514576F, 0.49484152F, 0.30492944F,
     0.11994618F, 0.039103623F, 1.4439602e-04F, 0.0016512567F},
    {-0.24999976F, -0.24931061F, -0.24401176F, -0.24467435F, -0.30726087F, -0.4322381F, -0.43001822F, -0.33011484F,
     -0.17575522F, -0.05715717F, -0.015779058F, 3.5743174e-04F, -4.8016314e-04F},
    {-6.620642e-06F, -0.0023787403F, -0.012960769F, -0.0128423255F, 0.045367733F, 0.13139628F, 0.1318123F, 0.091922775F,
     0.041582763F, 0.011061903F, 0.002572207F, -1.0858875e-04F, 5.6041932e-05F},
    {0.020890173F, 0.02509671F, 0.03581072F, 0.036247976F, 0.009034952F, -0.020745834F, -0.021240078F, -0.013258786F,
     -0.0050245407F, -0.0010841613F, -2.114342e-04F, 1.18621165e-05F, -3.2799694e-06F},
    {-2.0281419e-04F, -0.004086522F, -0.009586645F, -0.009908002F, -0.003510211F, 0.0016728033F, 0.0017847015F,
     9.844502e-04F, 3.0886914e-04F, 5.369904e-05F, 8.753115e-06F, -5.719515e-07F, 9.621938e-08F},
    {-0.0018047162F, -2.9769258e-04F, 8.472007e-04F, 9.141316e-04F, 3.08743e-04F, -5.393124e-05F, -6.211133e-05F,
     -2.9944638e-05F, -7.703014e-06F, -1.0734849e-06F, -1.4585295e-07F, 1.0334663e-08F, -1.1313885e-09F}};

// In step, since the processor cannot look far enough ahead to overlap such long chains by itself.
template <Curve kCurve, int kCount>
HWY_INLINE void apply_curve(Floats (&xs)[kCount]) {
  constexpr bool kIsSwish = kCurve == Curve::kSwish;
  constexpr int kDegree = kIsSwish ? 5 : 4;
  const auto* pieces = kIsSwish ? kLogisticTail : (kCurve == Curve::kTanhGelu ? kTanhTail : kNormalTail);
  Floats sizes[kCount];
  Floats tails[kCount];
  hn::Indices512<float> indices[kCount];  // only their low four bits count
  NNSHIM_UNROLL for (int i = 0; i < kCount; ++i) {
    sizes[i] = hn::Min(hn::Abs(xs[i]), splat(kIsSwish ? kLogisticEnd : (kLanes - 1) * kPieceWidth));
  }
  NNSHIM_UNROLL for (int i = 0; i < kCount; ++i) {
    indices[i] = {kIsSwish ? hn::ShiftRight<21>(hn::BitCast(kI32, sizes[i] + splat(2))).raw
                           : hn::BitCast(kI32, hn::MulAdd(sizes[i], splat(1 / kPieceWidth), splat(0x1.8p23F))).raw};
  }
  NNSHIM_UNROLL for (int power = kDegree; power >= 0; --power) {
    NNSHIM_UNROLL for (int i = 0; i < kCount; ++i) {
      const Floats coefficient = hn::TableLookupLanes(hn::Load(kF32, pieces[power]), indices[i]);
      tails[i] = in_register(power == kDegree ? coefficient : hn::MulAdd(tails[i], sizes[i], coefficient));
    }
  }
  NNSHIM_UNROLL for (int i = 0; i < kCount; ++i) xs[i] = hn::NegMulAdd(sizes[i], tails[i], hn::Max(splat(0), xs[i]));
}

#else

// The normal distribution is 1/2 + x * p(x^2) / q(x^2) within this distance of 0. The lowest power comes first.
constexpr float kReach = 5.5F;
constexpr float kNumerator[] = {0.398942262F,    0.0334590487F,   0.0046514906F,
                                0.000164575191F, 6.30158638e-06F, 2.29309389e-08F};
constexpr float kDenominator[] = {1.0F, 0.250535786F, 0.0284162164F, 0.00186065421F, 7.21674223e-05F, 1.19902165e-06F};

// In step, since the processor cannot look far enough ahead to overlap such long chains by itself.
template <int kTerms, int kCount>
HWY_INLINE void polynomials(const float (&coefficients)[kTerms], const Floats (&xs)[kCount], Floats (&ys)[kCount]) {
  NNSHIM_UNROLL for (int power = kTerms - 1; power >= 0; --power) {
    const Floats coefficient = splat(coefficients[power]);
    NNSHIM_UNROLL for (int i = 0; i < kCount; ++i) {
      ys[i] = power == kTerms - 1 ? coefficient : hn::MulAdd(ys[i], xs[i], coefficient);
      if (kCount > 1 && power < kTerms - 1) finish_here(ys[i]);
    }
  }
}

template <Curve kCurve, int kCount>
HWY_INLINE void apply_curve(Floats (&xs)[kCount]) {
  if constexpr (kCurve == Curve::kSwish) {
    NNSHIM_UNROLL for (Floats& x : xs) x = x * sigmoid(x);
    return;
  }
  Floats shares[kCount];
  if constexpr (kCurve == Curve::kTanhGelu) {
    NNSHIM_UNROLL for (int i = 0; i < kCount; ++i) {
      shares[i] = polynomial(tanh(xs[i] * polynomial(xs[i] * xs[i], 0.797884561F, 0.0356774081F)), 0.5F, 0.5F);
    }
  } else {
    Floats near[kCount];
    Floats squares[kCount];
    Floats p[kCount];
    Floats q[kCount];
    NNSHIM_UNROLL for (int i = 0; i < kCount; ++i) {
      near[i] = clamp(xs[i], splat(-kReach), splat(kReach));
      squares[i] = near[i] * near[i];
    }
    polynomials(kNumerator, squares, p);
    polynomials(kDenominator, squares, q);
    NNSHIM_UNROLL for (int i = 0; i < kCount; ++i) shares[i] = hn::MulAdd(near[i], p[i] / q[i], splat(0.5F));
  }
  NNSHIM_UNROLL for (int i = 0; i < kCount; ++i) xs[i] = hn::IfThenZeroElse(xs[i] < splat(-kReach), xs[i] * shares[i]);
}

#endif

HWY_INLINE Floats gelu(Floats x) {
  Floats one[] = {x};
  apply_curve<Curve::kGelu>(one);
  return one[0];
}

}  // namespace
}  // namespace nnshim::kernels
