// Each algorithm is written once, for a `line` that is either a Row, whose vectors lie along it, or a bundle of
// Columns, with a lane for each.
#include "kernels/reductions.h"

#include "kernels/simd/functions.h"

namespace nnshim::kernels {
namespace {

template <Fold kFold>
HWY_INLINE Floats identity() {
  constexpr float kIdentities[] = {0, -kInfinity, kInfinity, 1, -kInfinity, kInfinity};
  return splat(kIdentities[static_cast<int>(kFold)]);
}

template <Fold kFold>
HWY_INLINE Floats combine(Floats x, Floats so_far) {
  switch (kFold) {
    case Fold::kSum: return x + so_far;
    case Fold::kMax: return maximum(x, so_far);
    case Fold::kMin: return minimum(x, so_far);
    case Fold::kMaxNumber: return hn::Max(x, so_far);
    case Fold::kMinNumber: return hn::Min(x, so_far);
    case Fold::kProduct: break;
  }
  return x * so_far;
}

// Folds the results of blocks of terms. Kahan's compensation keeps a long sum accurate.
template <Fold kFold>
struct Total {
  static constexpr size_t kBlock = 64;

  Floats value;
  Floats excess;

  static HWY_INLINE Total empty() { return {identity<kFold>(), splat(0)}; }

  HWY_INLINE void take(Floats block) {
    if constexpr (kFold == Fold::kSum) {
      const Floats corrected = block - excess;
      const Floats next = value + corrected;
      excess = hn::IfThenElseZero(hn::Abs(next) < splat(kInfinity), next - value - corrected);
      value = next;
    } else {
      value = combine<kFold>(block, value);
    }
  }
};

// In four chains, to hide the latency.
template <Fold kFold>
HWY_INLINE Floats fold_steps(size_t steps, auto term, auto keep) {
  auto total = Total<kFold>::empty();
  size_t step = 0;
  while (steps - step >= 4) {
    Floats parts[4] = {identity<kFold>(), identity<kFold>(), identity<kFold>(), identity<kFold>()};
    for (const size_t stop = HWY_MIN(steps - 3, step + total.kBlock); step < stop; step += 4) {
      const Floats terms[4] = {term(step), term(step + 1), term(step + 2), term(step + 3)};
      NNSHIM_UNROLL for (int i = 0; i < 4; ++i) parts[i] = combine<kFold>(keep(step + i, terms[i]), parts[i]);
    }
    total.take(combine<kFold>(combine<kFold>(parts[0], parts[1]), combine<kFold>(parts[2], parts[3])));
  }
  for (; step < steps; ++step) total.value = combine<kFold>(keep(step, term(step)), total.value);
  return total.value;
}

// Highway's Iota goes through the stack every time.
HWY_INLINE Vec<int32_t> lane_numbers() {
  alignas(64) static constexpr int32_t kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return hn::Load(kI32, kNumbers);
}

HWY_INLINE Floats keep(Floats term, std::nullptr_t /*kept*/, size_t /*offset*/, auto /*extent*/) { return term; }
HWY_INLINE Floats keep(Floats term, float* /*kept*/, size_t /*offset*/, Part /*extent*/) { return term; }
HWY_INLINE Floats keep(Floats term, float* kept, size_t offset, Whole /*extent*/) {
  hn::StoreU(term, kF32, kept + offset);
  return term;
}

// Both kinds of line call back with an offset in the tensor and an extent. A fold gives each lane its line's result.
// It writes the terms of whole vectors to `kept`, unless that is null.
struct Row {
  size_t line;
  size_t length;

  HWY_INLINE Part results() const { return {1}; }
  HWY_INLINE Floats positions(size_t step) const {
    return hn::ConvertTo(kF32, lane_numbers() + hn::Set(kI32, static_cast<int32_t>(step * kLanes)));
  }

  HWY_INLINE void for_each(auto visit) const {
    size_t at = 0;
    for (; at + kLanes <= length; at += kLanes) visit(line * length + at, Whole{});
    if (at < length) visit(line * length + at, Part{length - at});
  }

  template <Fold kFold, class Kept = std::nullptr_t>
  HWY_INLINE Floats fold(auto term, Kept kept = nullptr) const {
    const size_t steps = length / kLanes;
    const size_t first = line * length;
    Floats total = fold_steps<kFold>(
        steps, [&](size_t step) NNSHIM_INLINE { return term(first + step * kLanes, Whole{}, step); },
        [&](size_t step, Floats x) NNSHIM_INLINE { return keep(x, kept, first + step * kLanes, Whole{}); });
    if (const size_t rest = length % kLanes; rest != 0) {
      const Floats last = term(first + steps * kLanes, Part{rest}, steps);
      total = hn::IfThenElse(hn::RebindMask(kF32, lane_numbers() < hn::Set(kI32, static_cast<int32_t>(rest))),
                             combine<kFold>(last, total), total);
    }
    NNSHIM_UNROLL for (int distance = kLanes / 2; distance > 0; distance /= 2) {
      const auto partners = hn::IndicesFromVec(kF32, lane_numbers() ^ hn::Set(kI32, distance));
      total = combine<kFold>(hn::TableLookupLanes(total, partners), total);
    }
    return total;
  }
};

template <class Extent>
struct Columns {
  size_t line;
  size_t length;
  size_t stride;
  Extent extent;

  HWY_INLINE Extent results() const { return extent; }
  HWY_INLINE Floats positions(size_t step) const {
    return hn::ConvertTo(kF32, hn::Set(kI32, static_cast<int32_t>(step)));
  }

  HWY_INLINE void for_each(auto visit) const {
    for (size_t step = 0; step < length; ++step) visit(line + step * stride, extent);
  }

  template <Fold kFold, class Kept = std::nullptr_t>
  HWY_INLINE Floats fold(auto term, Kept kept = nullptr) const {
    return fold_steps<kFold>(
        length, [&](size_t step) NNSHIM_INLINE { return term(line + step * stride, extent, step); },
        [&](size_t step, Floats x) NNSHIM_INLINE { return keep(x, kept, line + step * stride, extent); });
  }
};

HWY_INLINE void for_each_line(const AxisRows lines, auto visit) {
  if (lines.stride == 1) {
    for (size_t line = 0; line < lines.count; ++line) visit(Row{line, lines.length});
  } else if (lines.count < kLanes) {
    visit(Columns<Part>{0, lines.length, lines.stride, {lines.count}});
  } else {
    for (size_t line = 0; line < lines.count; line += kLanes) {
      visit(Columns<Whole>{HWY_MIN(line, lines.count - kLanes), lines.length, lines.stride, {}});
    }
  }
}

// Folds `function` of each element.
template <Fold kFold>
HWY_INLINE Floats fold(const auto& line, const auto& read, auto function) {
  return line.template fold<kFold>([&](size_t at, auto extent, size_t /*step*/)
                                       NNSHIM_INLINE { return function(read(at, extent)); });
}

HWY_INLINE void map(const auto& line, const Reader<float>& read, float* output, auto function) {
  line.for_each([&](size_t at, auto extent)
                    NNSHIM_INLINE { store(function(read(at, extent)), kF32, output + at, extent); });
}

constexpr auto kItself = [](Floats x) NNSHIM_INLINE { return x; };

// Calls `visit(line, read, output)` for a kernel of floats.
HWY_INLINE void for_each_float_line(const AxisRows& lines, auto visit) {
  const Reader<float> read(lines.input, {}, lines.input_end);
  auto* output = static_cast<float*>(lines.output);
  for_each_line(lines, [&](const auto& line) NNSHIM_INLINE { visit(line, read, output); });
}

// Goes across many bundles for a block of rows at a time, so that each cache line is fetched once.
template <Fold kFold>
HWY_INLINE void reduce_columns(const AxisRows lines, const Reader<float>& read, auto extent, auto finish) {
  constexpr size_t kBundles = 16;
  const size_t last = lines.count - HWY_MIN(lines.count, kLanes);
  for (size_t first = 0; first < lines.count; first += kBundles * kLanes) {
    const size_t bundles = HWY_MIN(kBundles, (lines.count - first + kLanes - 1) / kLanes);
    const auto line = [&](size_t bundle) { return HWY_MIN(first + bundle * kLanes, last); };
    Total<kFold> totals[kBundles];
    for (size_t bundle = 0; bundle < bundles; ++bundle) totals[bundle] = Total<kFold>::empty();
    for (size_t row = 0; row < lines.length; row += Total<kFold>::kBlock) {
      const size_t rows = HWY_MIN(Total<kFold>::kBlock, lines.length - row);
      for (size_t bundle = 0; bundle < bundles; ++bundle) {
        const Columns<decltype(extent)> block = {row * lines.stride + line(bundle), rows, lines.stride, extent};
        totals[bundle].take(fold<kFold>(block, read, kItself));
      }
    }
    for (size_t bundle = 0; bundle < bundles; ++bundle) finish(totals[bundle].value, line(bundle), extent);
  }
}

template <Fold kFold>
void reduce_floats(const AxisParams& params, const AxisRows& shared) {
  const AxisRows lines = shared;
  const Reader<float> read(lines.input, {}, lines.input_end);
  const Floats divisor = splat(params.divisor);
  const auto finish = [&](Floats total, size_t line, auto extent) NNSHIM_INLINE {
    store(total / divisor, kF32, static_cast<float*>(lines.output) + line, extent);
  };
  if (lines.stride == 1) {
    for (size_t line = 0; line < lines.count; ++line)
      finish(fold<kFold>(Row{line, lines.length}, read, kItself), line, Part{1});
  } else if (lines.count < kLanes) {
    reduce_columns<kFold>(lines, read, Part{lines.count}, finish);
  } else {
    reduce_columns<kFold>(lines, read, Whole{}, finish);
  }
}

AxisKernel reduce(Fold fold) {
  switch (fold) {
    case Fold::kSum: return reduce_floats<Fold::kSum>;
    case Fold::kMax: return reduce_floats<Fold::kMax>;
    case Fold::kMin: return reduce_floats<Fold::kMin>;
    default: return reduce_floats<Fold::kProduct>;
  }
}

template <Fold kFold, class T>
void find_extreme(const AxisParams& params, const AxisRows& lines) {
  const Reader<T> read(lines.input, params.input, lines.input_end);
  void* output = lines.output;
  for_each_line(lines, [&](const auto& line) NNSHIM_INLINE {
    const Floats best = fold<kFold>(line, read, kItself);
    const Floats none = splat(kInfinity);
    const Floats first = line.template fold<Fold::kMinNumber>([&](size_t at, auto extent, size_t step) NNSHIM_INLINE {
      return hn::IfThenElse(read(at, extent) == best, line.positions(step), none);
    });
    store(hn::ConvertTo(kI32, hn::IfThenZeroElse(first == none, first)), kI32,
          static_cast<int32_t*>(output) + line.line, line.results());
  });
}

AxisKernel find(Fold fold, Format format) {
  if (is_byte(format))
    return fold == Fold::kMax ? find_extreme<Fold::kMaxNumber, uint8_t> : find_extreme<Fold::kMinNumber, uint8_t>;
  return fold == Fold::kMax ? find_extreme<Fold::kMaxNumber, float> : find_extreme<Fold::kMinNumber, float>;
}

void softmax(const AxisParams& params, const AxisRows& lines) {
  const Floats beta = splat(params.beta);
  for_each_float_line(lines, [&](const auto& line, const auto& read, float* output) NNSHIM_INLINE {
    const Floats largest = fold<Fold::kMaxNumber>(line, read, kItself);
    // Whole vectors wait in the output for their divisor. The rest are quicker to compute again than to read back.
    const auto weight = [&](size_t at, auto extent)
                            NNSHIM_INLINE { return exp_of_negative((read(at, extent) - largest) * beta); };
    const Floats sum = line.template fold<Fold::kSum>(
        [&](size_t at, auto extent, size_t /*step*/) NNSHIM_INLINE { return weight(at, extent); }, output);
    const Floats gain = splat(1) / sum;
    line.for_each([&]<class E>(size_t at, E extent) NNSHIM_INLINE {
      store((hwy::IsSame<E, Whole>() ? hn::LoadU(kF32, output + at) : weight(at, extent)) * gain, kF32, output + at,
            extent);
    });
  });
}

void log_softmax(const AxisParams& params, const AxisRows& lines) {
  const Floats beta = splat(params.beta);
  for_each_float_line(lines, [&](const auto& line, const auto& read, float* output) NNSHIM_INLINE {
    const Floats largest = fold<Fold::kMaxNumber>(line, read, kItself);
    const Floats sum =
        fold<Fold::kSum>(line, read, [&](Floats x) NNSHIM_INLINE { return exp_of_negative((x - largest) * beta); });
    const Floats log_sum = hn::IfThenElse(hn::IsNaN(sum), sum, log_of_normal(sum, splat(0)));
    map(line, read, output, [&](Floats x) NNSHIM_INLINE { return hn::MulSub(x - largest, beta, log_sum); });
  });
}

void l2_normalize(const AxisParams& params, const AxisRows& lines) {
  const Floats epsilon = splat(params.epsilon);
  for_each_float_line(lines, [&](const auto& line, const auto& read, float* output) NNSHIM_INLINE {
    const Floats squares = fold<Fold::kSum>(line, read, [](Floats x) NNSHIM_INLINE { return x * x; });
    const Floats gain = splat(1) / hn::Sqrt(clamp(squares, epsilon, splat(kInfinity)));
    map(line, read, output, [&](Floats x) NNSHIM_INLINE { return x * gain; });
  });
}

void standardize(const AxisParams& params, const AxisRows& lines) {
  const Floats count = splat(static_cast<float>(lines.length));
  const Floats epsilon = splat(params.epsilon);
  const Floats gamma = splat(params.gamma);
  const Floats beta = splat(params.beta);
  for_each_float_line(lines, [&](const auto& line, const auto& read, float* output) NNSHIM_INLINE {
    const Floats mean = fold<Fold::kSum>(line, read, kItself) / count;
    const Floats squares =
        fold<Fold::kSum>(line, read, [&](Floats x) NNSHIM_INLINE { return (x - mean) * (x - mean); });
    const Floats gain = gamma / hn::Sqrt(squares / count + epsilon);
    map(line, read, output, [&](Floats x) NNSHIM_INLINE { return hn::MulAdd(x - mean, gain, beta); });
  });
}

void normalize_response(const ResponseParams& shared, const float* input, float* output, size_t planes, size_t size,
                        float* scratch) {
  const ResponseParams params = shared;
  const size_t margin = params.radius * params.stride;
  std::memset(scratch, 0, (size + 2 * margin) * sizeof(float));
  for (size_t plane = 0; plane < planes; ++plane, input += size, output += size) {
    for_each_vector(size, [&](size_t at, auto extent) NNSHIM_INLINE {
      const Floats x = load(kF32, input + at, extent);
      store(x * x, kF32, scratch + margin + at, extent);
    });
    for_each_vector(size, [&](size_t at, auto extent) NNSHIM_INLINE {
      Floats sum = splat(0);
      for (size_t tap = 0; tap <= 2 * margin; tap += params.stride) sum += load(kF32, scratch + at + tap, extent);
      const Floats base = hn::MulAdd(sum, splat(params.alpha), splat(params.bias));
      store(load(kF32, input + at, extent) * exp(log(base) * splat(-params.beta)), kF32, output + at, extent);
    });
  }
}

}  // namespace

NNSHIM_EXPORT_KERNELS(AxisKernels, .find = find, .reduce = reduce, .softmax = softmax, .log_softmax = log_softmax,
                      .l2_normalize = l2_normalize, .standardize = standardize,
                      .normalize_response = normalize_response)

}  // namespace nnshim::kernels
