#include "kernels/maps.h"
#include "kernels/simd/functions.h"

namespace nnshim::kernels {
namespace {

using Integers = Vec<int32_t>;

// The operations that are written alike for floats and integers.
template <Binary kOperation, class V>
HWY_INLINE V apply_common(V x, V y) {
  switch (kOperation) {
    case Binary::kAdd: return x + y;
    case Binary::kSub: return x - y;
    case Binary::kMul: return x * y;
    case Binary::kMax: return hn::Max(x, y);
    case Binary::kMin: return hn::Min(x, y);
    default: return (x - y) * (x - y);
  }
}

template <Binary kOperation>
HWY_INLINE Floats apply(Floats x, Floats y) {
  switch (kOperation) {
    case Binary::kDiv: return x / y;
    case Binary::kFloorDiv: return hn::Floor(x / y);
    case Binary::kMax: return maximum(x, y);
    case Binary::kMin: return minimum(x, y);
    case Binary::kAtan2: return map_lanes(kF32, x, y, [](float a, float b) { return __builtin_atan2f(a, b); });
    case Binary::kExactFloorDiv:
      return map_lanes(kF32, x, y, [](double a, double b) { return static_cast<float>(__builtin_floor(a / b)); });
    case Binary::kPrelu: return hn::IfThenElse(x < splat(0), x * y, x);
    case Binary::kPower: return pow(x, y);
    default: return apply_common<kOperation>(x, y);
  }
}

template <Binary kOperation>
HWY_INLINE Integers apply(Integers x, Integers y) {
  if constexpr (kOperation == Binary::kDiv || kOperation == Binary::kFloorDiv) {
    // A double's quotient of two int32s is never rounded as far as the next integer.
    return map_lanes(kI32, x, y, [](double dividend, double divisor) {
      const double quotient = divisor == 0 ? 0 : dividend / divisor;
      return static_cast<int32_t>(
          static_cast<int64_t>(kOperation == Binary::kDiv ? quotient : __builtin_floor(quotient)));
    });
  } else if constexpr (kOperation == Binary::kXor) {
    return x ^ y;
  } else if constexpr (kOperation == Binary::kRightShift) {
    return x >> hn::Min(hn::Max(y, hn::Zero(kI32)), hn::Set(kI32, 31));
  } else {
    return apply_common<kOperation>(x, y);
  }
}

template <class T>
HWY_INLINE void for_each_pair(const void* const* inputs, const auto* output, size_t count, auto visit) {
  const auto* x = static_cast<const T*>(inputs[0]);
  const auto* y = static_cast<const T*>(inputs[1]);
  for_each_vector(count, output, [&](size_t at, auto extent) NNSHIM_INLINE {
    visit(load(Tag<T>(), x + at, extent), load(Tag<T>(), y + at, extent), at, extent);
  });
}

template <Binary kOperation>
void of_floats(const MapParams& params, const void* const* inputs, void* output, size_t count) {
  const auto* xs = static_cast<const float*>(inputs[0]);
  const auto* ys = static_cast<const float*>(inputs[1]);
  auto* to = static_cast<float*>(output);
  size_t done = 0;
  if constexpr (kOperation <= Binary::kMul) {
    // Within a tile that is in the cache, clamping would take longer than the rest.
    if (params.output.low == -kInfinity && params.output.high == kInfinity) {
      done = store_in_fours(to, count, [&](size_t at) NNSHIM_INLINE {
        return apply<kOperation>(hn::LoadU(kF32, xs + at), hn::LoadU(kF32, ys + at));
      });
      if (done == count) return;
    }
  }
  const void* rest[] = {xs + done, ys + done};
  const Writer<float> write(to + done, params.output);
  for_each_pair<float>(rest, to + done, count - done, [&](Floats x, Floats y, size_t at, auto extent) NNSHIM_INLINE {
    write(apply<kOperation>(x, y), at, extent);
  });
}

template <Binary kOperation>
void of_integers(const MapParams& /*params*/, const void* const* inputs, void* output, size_t count) {
  for_each_pair<int32_t>(inputs, static_cast<int32_t*>(output), count,
                         [&](Integers x, Integers y, size_t at, auto extent) NNSHIM_INLINE {
                           store(apply<kOperation>(x, y), kI32, static_cast<int32_t*>(output) + at, extent);
                         });
}

template <Binary kOperation>
void of_quantized(const MapParams& params, const void* const* inputs, void* output, size_t count) {
  const Reader<uint8_t> read_x(inputs[0], params.x);
  const Reader<uint8_t> read_y(inputs[1], params.y);
  const Writer<uint8_t> write(output, params.output);
  const float x_gain = params.x.scale / params.output.scale;
  const Floats gain = splat(kOperation == Binary::kMul ? x_gain * params.y.scale : x_gain);
  const Floats ratio = splat((kOperation == Binary::kSub ? -1 : 1) * params.y.scale / params.x.scale);
  const Floats y_scale = splat(params.y.scale);
  for_each_vector(count, [&](size_t at, auto extent) NNSHIM_INLINE {
    const Floats x = read_x(at, extent);
    const Floats y = read_y(at, extent);
    if constexpr (kOperation == Binary::kMul) {
      write.scaled(x * y, gain, at, extent);
    } else if constexpr (kOperation == Binary::kPrelu) {
      write.scaled(apply<kOperation>(x, y * y_scale), gain, at, extent);
    } else {
      write.scaled(hn::MulAdd(y, ratio, x), gain, at, extent);
    }
  });
}

template <Binary kOperation>
MapKernel arithmetic_in(Format format) {
  if constexpr (kOperation <= Binary::kMul || kOperation == Binary::kPrelu) {
    if (is_byte(format)) return of_quantized<kOperation>;
  }
  if constexpr (kOperation < Binary::kPower) {
    if (format == Format::kInt32) return of_integers<kOperation>;
  }
  if constexpr (kOperation != Binary::kXor && kOperation != Binary::kRightShift) {
    if (format == Format::kFloat32) return of_floats<kOperation>;
  }
  return nullptr;
}

template <int kCandidate = 0>
MapKernel arithmetic(Binary operation, Format format) {
  if constexpr (Binary{kCandidate} != Binary::kPrelu) {
    if (operation != Binary{kCandidate}) return arithmetic<kCandidate + 1>(operation, format);
  }
  return arithmetic_in<Binary{kCandidate}>(format);
}

template <Binary kOperation>
void pick(const MapParams& params, const void* const* inputs, void* output, size_t count) {
  const ByteOrder order(params.x, params.output);
  const void* xs = inputs[0];
  const void* ys = inputs[1];
  for_each_vector<ByteOrder::kLanes>(count, static_cast<uint8_t*>(output), [&](size_t at, auto extent) NNSHIM_INLINE {
    const Vec<uint8_t> x = order.read(xs, at, extent);
    const Vec<uint8_t> y = order.read(ys, at, extent);
    order.write(kOperation == Binary::kMax ? hn::Max(x, y) : hn::Min(x, y), output, at, extent);
  });
}

MapKernel pick_bytes(Binary operation) { return operation == Binary::kMax ? pick<Binary::kMax> : pick<Binary::kMin>; }

template <Relation kRelation, class V>
HWY_INLINE auto relate(V x, V y) {
  switch (kRelation) {
    case Relation::kEqual: return x == y;
    case Relation::kNotEqual: return hn::Not(x == y);
    case Relation::kLess: return x < y;
    case Relation::kLessOrEqual: break;
  }
  return hn::Or(x < y, x == y);
}

template <Relation kRelation, class T>
void compare_as(const MapParams& /*params*/, const void* const* inputs, void* output, size_t count) {
  constexpr Tag<uint32_t> kU32;
  for_each_pair<T>(
      inputs, static_cast<uint8_t*>(output), count, [&](Vec<T> x, Vec<T> y, size_t at, auto extent) NNSHIM_INLINE {
        const auto truth = hn::IfThenElseZero(hn::RebindMask(kU32, relate<kRelation>(x, y)), hn::Set(kU32, 1));
        store(narrowed<uint8_t>(truth), Narrow<uint8_t>(), static_cast<uint8_t*>(output) + at, extent);
      });
}

template <int kCandidate = 0>
MapKernel compare(Relation relation, Format format) {
  constexpr Relation kRelation{kCandidate};
  if constexpr (kRelation != Relation::kLessOrEqual) {
    if (relation != kRelation) return compare<kCandidate + 1>(relation, format);
  }
  return format == Format::kInt32 ? compare_as<kRelation, int32_t> : compare_as<kRelation, float>;
}

template <class T>
void select_as(const MapParams& /*params*/, const void* const* inputs, void* output, size_t count) {
  constexpr Tag<T> kTag;
  const auto* conditions = static_cast<const uint8_t*>(inputs[0]);
  const auto* x = static_cast<const T*>(inputs[1]);
  const auto* y = static_cast<const T*>(inputs[2]);
  for_each_vector<hn::MaxLanes(kTag)>(count, [&](size_t at, auto extent) NNSHIM_INLINE {
    const auto bytes = load(hn::Rebind<uint8_t, Tag<T>>(), conditions + at, extent);
    Vec<T> condition;
    if constexpr (sizeof(T) == 1) {
      condition = bytes;
    } else {
      condition = hn::PromoteTo(kTag, bytes);
    }
    const Vec<T> chosen =
        hn::IfThenElse(condition == hn::Zero(kTag), load(kTag, y + at, extent), load(kTag, x + at, extent));
    store(chosen, kTag, static_cast<T*>(output) + at, extent);
  });
}

MapKernel select(size_t element_size) {
  if (element_size == 1) return select_as<uint8_t>;
  return element_size == 2 ? select_as<uint16_t> : select_as<uint32_t>;
}

}  // namespace

NNSHIM_EXPORT_KERNELS(BinaryKernels, .arithmetic = arithmetic<>, .pick_bytes = pick_bytes, .compare = compare<>,
                      .select = select)

}  // namespace nnshim::kernels
