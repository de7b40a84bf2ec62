#include "kernels/integer_lstm.h"

#include "kernels/fixed_point_constants.h"
#include "kernels/simd/streams.h"

namespace nnshim::kernels {
namespace {

using namespace q15;
using Words = Vec<int32_t>;
using Halves = Vec<int16_t>;
constexpr Tag<int16_t> kI16;

HWY_INLINE Halves constant(int value) { return hn::Set(kI16, static_cast<int16_t>(value)); }

// With halves rounded away from zero.
template <class V>
HWY_INLINE V round_shift(V x, int bits) {
  using T = hn::TFromV<V>;
  constexpr Tag<T> kTag;
  const auto mask = static_cast<T>((int64_t{1} << bits) - 1);
  const V threshold = hn::Sub(hn::Set(kTag, static_cast<T>(mask >> 1)), hn::BroadcastSignBit(x));
  return hn::Sub(hn::ShiftRightSame(x, bits),
                 hn::VecFromMask(kTag, hn::Gt(hn::And(x, hn::Set(kTag, mask)), threshold)));
}

HWY_INLINE Words clamp(Words x, Bounds bounds) {
  return hn::Min(hn::Max(x, hn::Set(kI32, bounds.low)), hn::Set(kI32, bounds.high));
}

// Exact up to twice the range of an int16, past which it saturates, so that adding one cannot overflow.
HWY_INLINE Words scale(Words x, Multiplier multiplier) {
  if (const int bits = multiplier.exponent; bits > 0)
    x = hn::ShiftLeftSame(clamp(x, {INT32_MIN >> bits, INT32_MAX >> bits}), bits);
  constexpr Tag<uint64_t> kU64;
  const auto rounded_product = [&](Words even_lanes) {
    return hn::Add(hn::BitCast(kU64, hn::MulEven(even_lanes, hn::Set(kI32, multiplier.fraction))),
                   hn::Set(kU64, 1 << 30));
  };
  const auto even = hn::ShiftRight<31>(rounded_product(x));
  const auto odd = hn::ShiftLeft<1>(rounded_product(hn::BitCast(kI32, hn::ShiftRight<32>(hn::BitCast(kU64, x)))));
  const Words product = hn::OddEven(hn::BitCast(kI32, odd), hn::BitCast(kI32, even));
  return clamp(round_shift(product, multiplier.exponent < 0 ? -multiplier.exponent : 0),
               {2 * INT16_MIN, -2 * INT16_MIN});
}

HWY_INLINE Words widen(const int16_t* from, auto extent) {
  return hn::PromoteTo(kI32, load(Narrow<int16_t>(), from, extent));
}

HWY_INLINE Words scale(const ScaledSums& from, size_t at, auto extent) {
  return scale(load(kI32, from.sums + at, extent), from.multiplier);
}

// Saturates.
template <class T>
HWY_INLINE void narrow(Words x, T* to, auto extent) {
  store(hn::DemoteTo(Narrow<T>(), x), Narrow<T>(), to, extent);
}

HWY_INLINE Halves times(Halves a, Halves b) { return hn::MulFixedPoint15(a, b); }
HWY_INLINE Halves twice(Halves x) { return hn::SaturatedAdd(x, x); }

HWY_INLINE Halves exp_near_zero(Halves value) {
  const Halves x = hn::Add(value, constant(kHalf / 4));
  const Halves x2 = times(x, x);
  const Halves cubic_and_quartic = hn::Add(round_shift(times(x2, x2), 2), times(x2, x));
  const Halves higher_terms = round_shift(hn::Add(times(cubic_and_quartic, constant(kThird)), x2), 1);
  return hn::SaturatedAdd(constant(kExpOfMinusEighth), times(constant(kExpOfMinusEighth), hn::Add(x, higher_terms)));
}

// 2 / (1 + exp(-|value|)), with two integer bits.
HWY_INLINE Halves twice_logistic_of_magnitude(Halves value, int integer_bits) {
  const Halves negative = hn::Min(value, hn::Neg(value));
  const int quarter_bits = 13 - integer_bits;
  const Halves fraction = hn::Sub(hn::And(negative, constant((1 << quarter_bits) - 1)), constant(1 << quarter_bits));
  const Halves quarters = hn::ShiftRightSame(hn::Sub(fraction, negative), quarter_bits);
  Halves exp = exp_near_zero(hn::ShiftLeftSame(fraction, integer_bits));
  NNSHIM_UNROLL for (int bit = 0; bit < kQuarterBits; ++bit) {
    exp = hn::IfThenElse(hn::TestBit(quarters, constant(1 << bit)), times(exp, constant(kExpOfQuarters[bit])), exp);
  }
  exp = hn::IfThenElseZero(hn::Lt(quarters, constant(1 << kQuarterBits)), exp);

  const Halves half_sum = hn::Add(hn::ShiftRight<1>(exp), constant(kHalf));
  Halves x = hn::Add(constant(kNewtonOffset), times(half_sum, constant(kNewtonSlope)));
  NNSHIM_UNROLL for (int step = 0; step < 3; ++step) {
    x = hn::Add(x, hn::ShiftLeft<2>(times(x, hn::Sub(constant(kOneWithTwoIntegerBits), times(half_sum, x)))));
  }
  return x;
}

// A function that is `at_zero` at 0, and whose values at x and -x add up to `sum`.
HWY_INLINE void map_symmetric(const int16_t* from, int16_t* to, size_t count, int at_zero, int sum, auto of_magnitude) {
  for_each_vector<hn::MaxLanes(kI16)>(count, [&](size_t at, auto extent) NNSHIM_INLINE {
    const Halves x = load(kI16, from + at, extent);
    const Halves positive = of_magnitude(x);
    const Halves y = hn::IfThenElse(hn::Lt(x, constant(0)), hn::Sub(constant(sum), positive), positive);
    store(hn::IfThenElse(hn::Eq(x, constant(0)), constant(at_zero), y), kI16, to + at, extent);
  });
}

void logistic(const int16_t* from, int integer_bits, int16_t* to, size_t count) {
  map_symmetric(from, to, count, kHalf, kOne,
                [=](Halves x) NNSHIM_INLINE { return twice(twice_logistic_of_magnitude(x, integer_bits)); });
}

void tanh(const int16_t* from, int integer_bits, int16_t* to, size_t count) {
  map_symmetric(from, to, count, 0, 0, [=](Halves x) NNSHIM_INLINE {
    return twice(twice(hn::Sub(twice_logistic_of_magnitude(x, integer_bits + 1), constant(kOneWithTwoIntegerBits))));
  });
}

void add_terms(const IntegerGateTerms& shared, int16_t* gate, size_t count) {
  const IntegerGateTerms terms = shared;  // a copy, which no store can alias
  constexpr Bounds kInt16 = {INT16_MIN, INT16_MAX};
  for_each_vector(count, [&](size_t at, auto extent) NNSHIM_INLINE {
    Words sum = hn::Add(clamp(scale(terms.from_input, at, extent), kInt16), scale(terms.from_state, at, extent));
    if (terms.peephole != nullptr) {
      const Words product = hn::Mul(widen(terms.peephole + at, extent), widen(terms.cell + at, extent));
      sum = hn::Add(clamp(sum, kInt16), scale(product, terms.peephole_multiplier));
    }
    narrow(sum, gate + at, extent);
  });
}

void update_cell(const int16_t* admit, const int16_t* forget, const int16_t* update, const int16_t* cell,
                 int cell_integer_bits, Bounds bounds, int16_t* next_cell, size_t count) {
  for_each_vector(count, [&](size_t at, auto extent) NNSHIM_INLINE {
    const Words kept = widen(forget + at, extent);
    const Words admitted = admit != nullptr ? widen(admit + at, extent) : hn::Sub(hn::Set(kI32, kOne), kept);
    const Words sum = hn::Add(round_shift(hn::Mul(kept, widen(cell + at, extent)), 15),
                              round_shift(hn::Mul(admitted, widen(update + at, extent)), 15 + cell_integer_bits));
    narrow(clamp(sum, bounds), next_cell + at, extent);
  });
}

void multiply(const int16_t* a, const int16_t* b, Multiplier multiplier, int32_t zero_point, int8_t* to, size_t count) {
  for_each_vector(count, [&](size_t at, auto extent) NNSHIM_INLINE {
    narrow(hn::Add(scale(hn::Mul(widen(a + at, extent), widen(b + at, extent)), multiplier), hn::Set(kI32, zero_point)),
           to + at, extent);
  });
}

void requantize(ScaledSums from, int32_t zero_point, Bounds bounds, int8_t* to, size_t count) {
  for_each_vector(count, [&](size_t at, auto extent) NNSHIM_INLINE {
    narrow(clamp(hn::Add(scale(from, at, extent), hn::Set(kI32, zero_point)), bounds), to + at, extent);
  });
}

}  // namespace

NNSHIM_EXPORT_KERNELS(IntegerLstmKernels, .add_terms = add_terms, .logistic = logistic, .tanh = tanh,
                      .update_cell = update_cell, .multiply = multiply, .requantize = requantize)

}  // namespace nnshim::kernels
