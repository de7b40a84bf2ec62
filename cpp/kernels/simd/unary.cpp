#include "base/half.h"
#include "kernels/maps.h"
#include "kernels/simd/curves.h"

namespace nnshim::kernels {
namespace {

template <Unary kFunction>
HWY_INLINE Floats apply(Floats x, Floats a, Floats b) {
  const Floats zero = splat(0);
  switch (kFunction) {
    case Unary::kAbs: return hn::Abs(x);
    case Unary::kCeil: return hn::Ceil(x);
    case Unary::kClamp: return clamp(x, b, a);
    case Unary::kElu: return hn::IfThenElse(x < zero, a * expm1_of_negative(x), x);
    case Unary::kExp: return exp(x);
    case Unary::kFloor: return hn::Floor(x);
    case Unary::kGelu: return gelu(x);
    case Unary::kHardSwish: return x * clamp(hn::MulAdd(x, splat(1.0F / 6), splat(0.5F)), zero, splat(1));
    case Unary::kLeakyRelu: return hn::IfThenElse(x < zero, a * x, x);
    case Unary::kLinear: return hn::MulAdd(a, x, b);
    case Unary::kLog: return log(x);
    case Unary::kNeg: return hn::Neg(x);
    case Unary::kNonZero: return hn::IfThenZeroElse(x == zero, splat(1));
    case Unary::kRsqrt: return rsqrt(x);
    case Unary::kSigmoid: return sigmoid(x);
    case Unary::kSin: return sin(x);
    case Unary::kSoftRelu:
      return clamp(x, zero, splat(kInfinity)) + log_of_normal(splat(1) + exp_of_negative(hn::Neg(hn::Abs(x))), zero);
    case Unary::kSqrt: return hn::Sqrt(x);
    case Unary::kSquare: return x * x;
    case Unary::kTanh: return tanh(x);
    case Unary::kTrunc: break;
  }
  return hn::Trunc(x);
}

// For a function from a vector of `From` to one of `To`, with as many lanes as `From` has in the tag `d`.
template <class To, class D>
HWY_INLINE void map(D d, const void* const* inputs, void* output, size_t count, auto function) {
  const auto* from = static_cast<const hn::TFromD<D>*>(inputs[0]);
  for_each_vector<hn::MaxLanes(D())>(count, static_cast<To*>(output), [&](size_t at, auto extent) NNSHIM_INLINE {
    store(function(load(d, from + at, extent)), hn::Rebind<To, D>(), static_cast<To*>(output) + at, extent);
  });
}

constexpr bool is_long(Unary function) {
  return function == Unary::kExp || function == Unary::kGelu || function == Unary::kSigmoid || function == Unary::kTanh;
}

template <Unary kFunction>
void map_floats(const MapParams& params, const void* const* inputs, void* output, size_t count) {
  const Floats a = splat(params.a);
  const Floats b = splat(params.b);
  const auto function = [&](Floats x) NNSHIM_INLINE { return apply<kFunction>(x, a, b); };
  const auto* from = static_cast<const float*>(inputs[0]);
  auto* to = static_cast<float*>(output);
  const auto result = [&](size_t at) NNSHIM_INLINE { return function(hn::LoadU(kF32, from + at)); };
  size_t done = 0;
  if constexpr (is_long(kFunction)) done = store_in_fours(to, count, result);
  const void* rest = from + done;
  if (done < count) map<float>(kF32, &rest, to + done, count - done, function);
}

template <int kCandidate = 0>
MapKernel of_floats(Unary function) {
  if constexpr (Unary{kCandidate} != Unary::kTrunc) {
    if (function != Unary{kCandidate}) return of_floats<kCandidate + 1>(function);
  }
  return map_floats<Unary{kCandidate}>;
}

template <class T>
void dequantize(const MapParams& params, const void* const* inputs, void* output, size_t count) {
  const Reader<T> read(inputs[0], params.x);
  const Floats scale = splat(params.x.scale);
  for_each_vector(count, static_cast<float*>(output), [&](size_t at, auto extent) NNSHIM_INLINE {
    store(read(at, extent) * scale, kF32, static_cast<float*>(output) + at, extent);
  });
}

HWY_INLINE Floats zero_if_nan(Floats x) { return hn::IfThenElseZero(x == x, x); }  // NOLINT(misc-redundant-expression)

template <class T>
void quantize(const MapParams& params, const void* const* inputs, void* output, size_t count) {
  const Reader<float> read(inputs[0], params.x);
  const Writer<T> write(output, params.output);
  const Floats gain = splat(1 / params.output.scale);
  for_each_vector(count, [&](size_t at, auto extent)
                             NNSHIM_INLINE { write.scaled(zero_if_nan(read(at, extent)), gain, at, extent); });
}

void decode_integers(const MapParams& /*params*/, const void* const* inputs, void* output, size_t count) {
  map<float>(kI32, inputs, output, count, [](Vec<int32_t> x) NNSHIM_INLINE { return hn::ConvertTo(kF32, x); });
}

void encode_integers(const MapParams& /*params*/, const void* const* inputs, void* output, size_t count) {
  map<int32_t>(kF32, inputs, output, count, [](Floats x) NNSHIM_INLINE { return hn::NearestInt(zero_if_nan(x)); });
}

// Highway's stand-in for F16C neither rounds nor keeps infinities.
#if HWY_TARGET == HWY_SSE4
template <class From, class To>
void convert(const MapParams& /*params*/, const void* const* inputs, void* output, size_t count) {
  for (size_t i = 0; i < count; ++i) static_cast<To*>(output)[i] = To(static_cast<const From*>(inputs[0])[i]);
}
constexpr MapKernel decode_halves = convert<Half, float>;
constexpr MapKernel encode_halves = convert<float, Half>;
#else
void decode_halves(const MapParams& /*params*/, const void* const* inputs, void* output, size_t count) {
  const auto widen = [](auto bits)
                         NNSHIM_INLINE { return hn::PromoteTo(kF32, hn::BitCast(Narrow<hwy::float16_t>(), bits)); };
  const auto* from = static_cast<const uint16_t*>(inputs[0]);
  auto* to = static_cast<float*>(output);
  const size_t done = store_in_fours(
      to, count, [&](size_t at) NNSHIM_INLINE { return widen(hn::LoadU(Narrow<uint16_t>(), from + at)); });
  const void* rest = from + done;
  if (done < count) map<float>(Narrow<uint16_t>(), &rest, to + done, count - done, widen);
}

void encode_halves(const MapParams& /*params*/, const void* const* inputs, void* output, size_t count) {
  const auto narrow = [](Floats x) NNSHIM_INLINE {
    return hn::BitCast(Narrow<uint16_t>(), hn::DemoteTo(Narrow<hwy::float16_t>(), x));
  };
  const auto* from = static_cast<const float*>(inputs[0]);
  auto* to = static_cast<uint16_t*>(output);
  for (; count >= 4 * kLanes; count -= 4 * kLanes, from += 4 * kLanes, to += 4 * kLanes) {
    NNSHIM_UNROLL for (int at = 0; at < 4 * kLanes; at += kLanes) {
      hn::StoreU(narrow(hn::LoadU(kF32, from + at)), Narrow<uint16_t>(), to + at);
    }
  }
  const void* rest = from;
  if (count > 0) map<uint16_t>(kF32, &rest, to, count, narrow);
}
#endif

MapKernel decode(Format format) {
  switch (format) {
    case Format::kFloat16: return decode_halves;
    case Format::kInt32: return decode_integers;
    case Format::kUInt8:
    case Format::kInt8: return dequantize<uint8_t>;
    case Format::kUInt16:
    case Format::kInt16: return dequantize<uint16_t>;
    case Format::kFloat32: break;
  }
  return nullptr;
}

MapKernel encode(Format format) {
  switch (format) {
    case Format::kFloat16: return encode_halves;
    case Format::kInt32: return encode_integers;
    case Format::kUInt8:
    case Format::kInt8: return quantize<uint8_t>;
    case Format::kUInt16:
    case Format::kInt16: return quantize<uint16_t>;
    case Format::kFloat32: break;
  }
  return nullptr;
}

void clamp_bytes(const MapParams& params, const void* const* inputs, void* output, size_t count) {
  const ByteOrder order(params.x, params.output);
  const void* input = inputs[0];
  for_each_vector<ByteOrder::kLanes>(count, static_cast<uint8_t*>(output), [&](size_t at, auto extent) NNSHIM_INLINE {
    order.write(order.read(input, at, extent), output, at, extent);
  });
}

void abs_integers(const MapParams& /*params*/, const void* const* inputs, void* output, size_t count) {
  map<int32_t>(kI32, inputs, output, count, [](Vec<int32_t> x) NNSHIM_INLINE { return hn::Abs(x); });
}

void negate_integers(const MapParams& /*params*/, const void* const* inputs, void* output, size_t count) {
  map<int32_t>(kI32, inputs, output, count, [](Vec<int32_t> x) NNSHIM_INLINE { return hn::Neg(x); });
}

}  // namespace

NNSHIM_EXPORT_KERNELS(UnaryKernels, .of_floats = of_floats<>, .decode = decode, .encode = encode,
                      .clamp_bytes = clamp_bytes, .abs_integers = abs_integers, .negate_integers = negate_integers)

}  // namespace nnshim::kernels
