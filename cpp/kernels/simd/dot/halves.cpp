#include "kernels/halves.h"

#include "kernels/simd/pooling.h"
#include "kernels/simd/real_depthwise.h"

namespace nnshim::kernels {

#if defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)

namespace {

constexpr Tag<uint16_t> kBits;
constexpr int kWidth = kLanesOf<Halves>;

HWY_INLINE Halves read(const void* from, size_t at, auto extent, const void* end = nullptr) {
  return as_halves(load(kBits, static_cast<const uint16_t*>(from) + at, extent, end));
}

HWY_INLINE auto clamping_writer(void* to, const Element& element) {
  return [to, low = all_lanes<Halves>(element.low), high = all_lanes<Halves>(element.high)](Halves x, size_t at,
                                                                                            auto extent)
             NNSHIM_INLINE { store(bits_of(clamp(x, low, high)), kBits, static_cast<uint16_t*>(to) + at, extent); };
}

void pack(const DepthwiseFilters& filters, int first_channel, std::byte* packed) {
  const Part channels{static_cast<size_t>(HWY_MIN(kWidth, filters.channels - first_channel))};
  store_reals(filters.bias != nullptr ? read(filters.bias, first_channel, channels) : Halves{}, packed);
  for (ptrdiff_t tap = 0; tap < ptrdiff_t{filters.across.size} * filters.down.size; ++tap) {
    store_reals(read(filters.weights, tap * filters.channels + first_channel, channels),
                packed + (2 + tap) * sizeof(Halves));
  }
}

void max_pool(const Element& /*input*/, const Element& output, const PoolRun& run) {
  pool<kWidth>(
      run, all_lanes<Halves>(-__builtin_inff()),
      [from = run.input, end = run.input_end](Halves best, size_t at, auto extent)
          NNSHIM_INLINE { return maximum(read(from, at, extent, end), best); },
      clamping_writer(run.output, output));
}

// Each term is scaled as it is added, since their sum may not fit a half.
void average_pool(const Element& /*input*/, const Element& output, const PoolRun& run) {
  pool<kWidth>(
      run, Halves{},
      [from = run.input, end = run.input_end, gain = all_lanes<Halves>(run.gain)](Halves sum, size_t at, auto extent)
          NNSHIM_INLINE { return mul_add(read(from, at, extent, end), gain, sum); },
      clamping_writer(run.output, output));
}

template <Binary kOperation>
void map_pairs(const MapParams& params, const void* const* inputs, void* output, size_t count) {
  const auto write = clamping_writer(output, params.output);
  for_each_vector<kWidth>(count, [&, xs = inputs[0], ys = inputs[1]](size_t at, auto extent) NNSHIM_INLINE {
    const Halves x = read(xs, at, extent);
    const Halves y = read(ys, at, extent);
    switch (kOperation) {
      case Binary::kAdd: return write(x + y, at, extent);
      case Binary::kSub: return write(x - y, at, extent);
      case Binary::kMul: return write(x * y, at, extent);
      case Binary::kMax: return write(maximum(x, y), at, extent);
      case Binary::kMin: return write(minimum(x, y), at, extent);
      default: return write(if_negative(x, x * y, x), at, extent);
    }
  });
}

MapKernel arithmetic(Binary operation) {
  switch (operation) {
    case Binary::kAdd: return map_pairs<Binary::kAdd>;
    case Binary::kSub: return map_pairs<Binary::kSub>;
    case Binary::kMul: return map_pairs<Binary::kMul>;
    case Binary::kMax: return map_pairs<Binary::kMax>;
    case Binary::kMin: return map_pairs<Binary::kMin>;
    case Binary::kPrelu: return map_pairs<Binary::kPrelu>;
    default: return nullptr;
  }
}

void clamp_halves(const MapParams& params, const void* const* inputs, void* output, size_t count) {
  const auto write = clamping_writer(output, params.output);
  for_each_vector<kWidth>(count, [&, from = inputs[0]](size_t at, auto extent)
                                     NNSHIM_INLINE { write(read(from, at, extent), at, extent); });
}

}  // namespace

NNSHIM_EXPORT_KERNELS(HalfKernels, .depthwise = {packed_bytes, pack, convolve<Halves>}, .max_pool = max_pool,
                      .average_pool = average_pool, .arithmetic = arithmetic, .clamp = clamp_halves)

#else

NNSHIM_EXPORT_KERNELS(HalfKernels)

#endif

}  // namespace nnshim::kernels
