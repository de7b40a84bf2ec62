// Lays a weight matrix out in the panels that the GEMM reads.
#pragma once

#include "kernels/gemm.h"
#include "kernels/simd/dot/arithmetic.h"
#include "kernels/simd/transpose.h"

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

constexpr int whole(int count, int unit) { return (count + unit - 1) / unit; }

// Turns up to a vector's worth of rows of words into columns of a panel. Missing rows are zero.
template <class Word = int32_t>
void transpose_words(const std::byte* from, ptrdiff_t row_bytes, int rows, ptrdiff_t words, std::byte* to,
                     ptrdiff_t to_stride) {
  constexpr Tag<Word> kTag;
  constexpr ptrdiff_t kSide = 16 / sizeof(Word);
  const auto is_row = hn::FirstN(kTag, rows);
  const auto column = [=](ptrdiff_t word) { return reinterpret_cast<Word*>(to + word * to_stride); };
  ptrdiff_t word = 0;
  for (; word + kSide <= words; word += kSide) {
    transpose_tile(
        kTag, [=](int row) NNSHIM_INLINE { return from + HWY_MIN(row, rows - 1) * row_bytes + word * sizeof(Word); },
        [=](int i, Vec<Word> x) NNSHIM_INLINE { hn::Store(hn::IfThenElseZero(is_row, x), kTag, column(word + i)); });
  }
  for (; word < words; ++word) {
    for (int row = 0; row < int{hn::MaxLanes(kTag)}; ++row) {
      column(word)[row] = row < rows ? load_scalar<Word>(from + row * row_bytes + word * sizeof(Word)) : 0;
    }
  }
}

int count_no_extra_steps(const PanelSource& /*source*/, std::byte* /*scratch*/) { return 0; }

// T is float, or uint16_t for halves.
template <class T>
void pack_reals(const PanelSource& source, std::byte* panel, std::byte* /*extras*/, int /*extra_steps*/,
                std::byte* /*scratch*/) {
  constexpr Tag<T> kTag;
  constexpr int kWidth = hn::MaxLanes(kTag);
  const ptrdiff_t width = ptrdiff_t{whole(source.rows, kWidth)} * kWidth;
  const ptrdiff_t depth = ptrdiff_t{source.runs} * source.run_length;
  const auto* weights = reinterpret_cast<const T*>(source.weights);
  auto* biases = reinterpret_cast<T*>(panel + sizeof(PanelHeader));
  T* packed = biases + 2 * width;

  std::memset(panel, 0, sizeof(PanelHeader) + 2 * width * sizeof(T));
  if (source.bias != nullptr) std::memcpy(biases, source.bias, source.rows * sizeof(T));
  for (int row = 0; row < source.rows; row += kWidth) {
    const int rows = HWY_MIN(source.rows - row, kWidth);
    if (source.depth_stride == 1) {
      transpose_words<hwy::MakeSigned<T>>(reinterpret_cast<const std::byte*>(weights + row * source.row_stride),
                                          source.row_stride * sizeof(T), rows, depth,
                                          reinterpret_cast<std::byte*>(packed + row), width * sizeof(T));
      continue;
    }
    for (ptrdiff_t k = 0; k < depth; ++k) {
      const T* from = weights + k * source.depth_stride + row;
      hn::Store(rows == kWidth ? hn::LoadU(kTag, from) : load_first(kTag, from, rows), kTag, packed + k * width + row);
    }
  }
}

#if defined(__AVX512F__)
// The last step of a run of odd length starts one input early, so as not to read past the run. Two steps then meet that
// input, and each gets half of its weight: a weight of zero would turn an infinite input into a NaN.
void pack_paired_floats(const PanelSource& source, std::byte* panel, std::byte* /*extras*/, int /*extra_steps*/,
                        std::byte* /*scratch*/) {
  const ptrdiff_t width = ptrdiff_t{whole(source.rows, PairedFloatArithmetic::kChannels)} * kLanes;
  const int length = source.run_length;
  auto* biases = reinterpret_cast<float*>(panel + sizeof(PanelHeader));
  std::memset(panel, 0, sizeof(PanelHeader) + (2 + ptrdiff_t{source.runs} * whole(length, 2)) * width * sizeof(float));
  for (ptrdiff_t row = 0; row < source.rows; ++row) {
    if (source.bias != nullptr) biases[2 * row] = load_scalar<float>(source.bias + row * sizeof(float));
    const float* from = reinterpret_cast<const float*>(source.weights) + row * source.row_stride;
    float* to = biases + 2 * width + 2 * row;
    for (int run = 0; run < source.runs; ++run) {
      for (int k = 0; k < length; k += 2, to += width) {
        if (k + 1 < length) {
          to[0] = *from;
          from += source.depth_stride;
        } else {
          to[0] = to[1 - width] /= 2;
        }
        to[1] = *from;
        from += source.depth_stride;
      }
    }
  }
}
#endif

// Packs 8-bit weights, less their zero point, as the operands of ByteArithmetic.
class BytePacker {
 public:
  using Weight = ByteArithmetic::Weight;
  static constexpr int kDepth = kStepDepth<ByteArithmetic>;
  static constexpr int kLowest = sizeof(Weight) == 1 ? INT8_MIN : INT16_MIN;
  static constexpr int kHighest = sizeof(Weight) == 1 ? INT8_MAX : INT16_MAX;

  explicit BytePacker(const PanelSource& source)
      : source_(source),
        flip_(source.encoding.format == Format::kInt8 ? 0x80 : 0),
        zero_(source.encoding.zero + flip_),
        run_steps_(whole(source.run_length, kDepth)),
        width_(whole(source.rows, kLanes) * kLanes) {}

  // Calls `visit(step, pass)` for each extra step. Pass 1 holds what did not fit the first time, pass 2 the rest.
  void each_extra_step(std::byte* scratch, auto visit) const {
    const ptrdiff_t depth = ptrdiff_t{source_.runs} * source_.run_length;
    if (passes_for(0, UINT8_MAX) == 1) return;
    auto* lowest = reinterpret_cast<uint8_t*>(scratch);
    uint8_t* highest = lowest + depth;
    std::memset(lowest, source_.weights != nullptr ? zero_ : 0, depth);
    std::memset(highest, source_.weights != nullptr ? zero_ : UINT8_MAX, depth);
    const bool is_known = source_.weights != nullptr;
    for (ptrdiff_t k = 0; k < depth && is_known && is_side_by_side(); ++k) {
      Vec<int32_t> low = hn::Zero(kI32);
      Vec<int32_t> high = low;
      for (int first = 0; first < source_.rows; first += kLanes) {
        low = hn::Min(low, across_rows(first, k));
        high = hn::Max(high, across_rows(first, k));
      }
      lowest[k] = static_cast<uint8_t>(zero_ + hn::GetLane(hn::MinOfLanes(kI32, low)));
      highest[k] = static_cast<uint8_t>(zero_ + hn::GetLane(hn::MaxOfLanes(kI32, high)));
    }
    for (int row = 0; row < source_.rows && is_known && !is_side_by_side(); ++row) {
      each_weight(row, 0, depth, [=](ptrdiff_t k, auto tag, auto bytes) {
        hn::StoreU(hn::Min(bytes, hn::LoadU(tag, lowest + k)), tag, lowest + k);
        hn::StoreU(hn::Max(bytes, hn::LoadU(tag, highest + k)), tag, highest + k);
      });
    }
    for (int step = 0; step < source_.runs * run_steps_; ++step) {
      int passes = 1;
      each_of_step(step, [&](int /*i*/, ptrdiff_t k) { passes = HWY_MAX(passes, passes_for(lowest[k], highest[k])); });
      for (int pass = 1; pass < passes; ++pass) visit(step, pass);
    }
  }

  void pack(std::byte* panel, std::byte* extras, int extra_steps, std::byte* scratch) const {
    const ptrdiff_t step_bytes = ptrdiff_t{width_} * kDepth * sizeof(Weight);
    const int steps = source_.runs * run_steps_;
    auto* biases = reinterpret_cast<uint32_t*>(panel + sizeof(PanelHeader));
    auto* packed = reinterpret_cast<std::byte*>(biases + ptrdiff_t{2} * width_);
    std::memset(biases, 0, packed - reinterpret_cast<std::byte*>(biases));
    if (source_.bias != nullptr) std::memcpy(biases, source_.bias, source_.rows * sizeof(int32_t));
    if (source_.scales != nullptr) std::memcpy(biases + width_, source_.scales, source_.rows * sizeof(float));

    const ptrdiff_t row_length = ptrdiff_t{steps} * kDepth;
    for (int first = 0; first < source_.rows; first += kLanes) {
      const int rows = HWY_MIN(kLanes, source_.rows - first);
      if (is_side_by_side()) {
        pack_side_by_side(first, reinterpret_cast<int32_t*>(packed) + first, biases + first);
        continue;
      }
      for (int row = 0; row < rows; ++row) {
        const uint32_t sum = convert_row(first + row, reinterpret_cast<Weight*>(scratch) + row * row_length);
        biases[first + row] -= sum * source_.input_zero;  // modulo 2^32, as the kernel's sums are
      }
      transpose_words(scratch, row_length * sizeof(Weight), rows, ptrdiff_t{steps} * ByteArithmetic::kWords,
                      packed + ptrdiff_t{first} * 4, ptrdiff_t{width_} * 4);
    }
    for (int step = 0; step < steps; ++step) ByteArithmetic::arrange(packed + step * step_bytes, width_ / kLanes);

    auto* repeated = reinterpret_cast<int32_t*>(extras + extra_steps * step_bytes);
    int count = 0;
    each_extra_step(scratch, [&](int step, int pass) {
      if (count == extra_steps) return;  // the caller's weights changed after they were counted
      pack_extra_step(step, pass, extras + count * step_bytes);
      repeated[count++] = step;
    });
    const PanelHeader header{count, repeated, extras};
    std::memcpy(panel, &header, sizeof header);
  }

 private:
  int passes_for(int lowest, int highest) const {
    return HWY_MAX(1, HWY_MAX(whole(zero_ - lowest, -kLowest), whole(highest - zero_, kHighest)));
  }

  uint8_t byte_at(int row, ptrdiff_t k) const {
    return static_cast<uint8_t>(source_.weights[row * source_.row_stride + k * source_.depth_stride]) ^ flip_;
  }

  // Calls `visit(index from first, tag, unsigned bytes)` on `count` weights of a row, a vector at a time if it can.
  void each_weight(int row, ptrdiff_t first, ptrdiff_t count, auto visit) const {
    ptrdiff_t k = 0;
    const auto* bytes = reinterpret_cast<const uint8_t*>(source_.weights) + row * source_.row_stride + first;
    const auto sweep = [&](auto tag) {
      for (const ptrdiff_t lanes = hn::MaxLanes(tag); source_.depth_stride == 1 && k + lanes <= count; k += lanes) {
        visit(k, tag, hn::Xor(hn::LoadU(tag, bytes + k), hn::Set(tag, flip_)));
      }
    };
    sweep(hn::Rebind<uint8_t, Tag<int16_t>>());
    sweep(hn::FixedTag<uint8_t, 8>());
    constexpr hn::FixedTag<uint8_t, 1> kOne;
    for (; k < count; ++k) visit(k, kOne, hn::Set(kOne, byte_at(row, first + k)));
  }

  void each_of_step(int step, auto visit) const {
    const int start = step % run_steps_ * kDepth;
    for (int i = 0; i < kDepth && start + i < source_.run_length; ++i) {
      visit(i, ptrdiff_t{step / run_steps_} * source_.run_length + start + i);
    }
  }

  // Writes the first pass of a row, and returns the sum of its whole weights.
  uint32_t convert_row(int row, Weight* to) const {
    uint64_t sum = 0;
    Vec<uint64_t> sums = hn::Zero(Tag<uint64_t>());
    for (int run = 0; run < source_.runs; ++run, to += ptrdiff_t{run_steps_} * kDepth) {
      std::memset(to + ptrdiff_t{run_steps_ - 1} * kDepth, 0, kDepth * sizeof(Weight));
      each_weight(
          row, ptrdiff_t{run} * source_.run_length, source_.run_length, [&]<class D>(ptrdiff_t k, D, auto bytes) {
            constexpr hn::Rebind<int16_t, D> kWide;
            const auto weights = hn::Sub(hn::PromoteTo(kWide, bytes), hn::Set(kWide, static_cast<int16_t>(zero_)));
            if constexpr (sizeof(Weight) == 1) {
              hn::StoreU(hn::DemoteTo(hn::Rebind<int8_t, D>(), weights), hn::Rebind<int8_t, D>(),
                         reinterpret_cast<int8_t*>(to) + k);
            } else {
              hn::StoreU(weights, kWide, reinterpret_cast<int16_t*>(to) + k);
            }
            if constexpr (hn::MaxLanes(D()) == 1) {
              sum += hn::GetLane(bytes);
            } else if constexpr (hn::MaxLanes(D()) == 8) {
              sum += hn::GetLane(hn::SumsOf8(bytes));
            } else {
              sums = hn::Add(sums, hn::SumsOf8(hn::ZeroExtendVector(hn::Twice<D>(), bytes)));
            }
          });
    }
    sum += hn::GetLane(hn::SumOfLanes(Tag<uint64_t>(), sums));
    return static_cast<uint32_t>(sum - static_cast<uint64_t>(zero_) * source_.runs * source_.run_length);
  }

  // The rows' weights for each input lie together, as attention's values do.
  bool is_side_by_side() const { return source_.row_stride == 1 && source_.depth_stride != 1 && source_.runs == 1; }

  // Weight k of a vector of such rows, less the zero point. Missing rows have zeros.
  HWY_INLINE Vec<int32_t> across_rows(int first, ptrdiff_t k) const {
    const auto* from = reinterpret_cast<const uint8_t*>(source_.weights) + first + k * source_.depth_stride;
    const int rows = HWY_MIN(kLanes, source_.rows - first);
    const auto bytes = rows == kLanes ? hn::LoadU(Narrow<uint8_t>(), from)
                                      : load_first(Narrow<uint8_t>(), from, static_cast<size_t>(rows) % kLanes);
    return hn::IfThenElseZero(hn::FirstN(kI32, rows),
                              (hn::PromoteTo(kI32, bytes) ^ hn::Set(kI32, flip_)) - hn::Set(kI32, zero_));
  }

  // The first pass of a vector of such rows.
  void pack_side_by_side(int first, int32_t* to, uint32_t* biases) const {
    constexpr int kBits = 8 * sizeof(Weight);
    Vec<int32_t> sums = hn::Zero(kI32);
    for (int k = 0, words = run_steps_ * ByteArithmetic::kWords; words > 0; --words, to += width_) {
      Vec<int32_t> word = hn::Zero(kI32);
      for (int shift = 0; shift < 32 && k < source_.run_length; shift += kBits, ++k) {
        const Vec<int32_t> weights = across_rows(first, k);
        const Vec<int32_t> fitting = hn::Min(hn::Max(weights, hn::Set(kI32, kLowest)), hn::Set(kI32, kHighest));
        word = word | hn::ShiftLeftSame(fitting & hn::Set(kI32, (1 << kBits) - 1), shift);
        sums = sums + weights;
      }
      hn::Store(word, kI32, to);
    }
    auto* bias = reinterpret_cast<int32_t*>(biases);
    hn::StoreU(hn::LoadU(kI32, bias) - hn::Mul(sums, hn::Set(kI32, source_.input_zero)), kI32, bias);
  }

  void pack_extra_step(int step, int pass, std::byte* to) const {
    constexpr int kPerWord = 4 / sizeof(Weight);
    std::memset(to, 0, ptrdiff_t{width_} * kDepth * sizeof(Weight));
    each_of_step(step, [&](int i, ptrdiff_t k) {
      Weight* column = reinterpret_cast<Weight*>(to) + ptrdiff_t{i / kPerWord} * width_ * kPerWord + i % kPerWord;
      for (int row = 0; row < source_.rows; ++row) {
        const int weight = byte_at(row, k) - zero_;
        const auto after = [weight](int passes) {
          return HWY_MIN(HWY_MAX(weight, passes * kLowest), passes * kHighest);
        };
        column[ptrdiff_t{row} * kPerWord] = static_cast<Weight>(after(pass + 1) - after(pass));
      }
    });
    ByteArithmetic::arrange(to, width_ / kLanes);
  }

  const PanelSource source_;
  uint8_t flip_;  // makes int8 unsigned
  int zero_;
  int run_steps_;
  int width_;
};

int count_extra_steps(const PanelSource& source, std::byte* scratch) {
  int count = 0;
  BytePacker(source).each_extra_step(scratch, [&](int /*step*/, int /*pass*/) { ++count; });
  return count;
}

// Weights that are operands already: a pair of them moves as a float does.
void pack_operands(PanelSource source, std::byte* panel) {
  source.row_stride /= 2;
  source.run_length /= 2;
  pack_reals<float>(source, panel, nullptr, 0, nullptr);
  const int vectors = whole(source.rows, kLanes);
  for (ptrdiff_t step = 0; step < source.run_length; ++step) {
    ByteArithmetic::arrange(panel + sizeof(PanelHeader) + (2 + step) * vectors * sizeof(Vec<float>), vectors);
  }
}

void pack_bytes(const PanelSource& source, std::byte* panel, std::byte* extras, int extra_steps, std::byte* scratch) {
  if (source.encoding.format == Format::kInt16) {
    return pack_operands(source, panel);
  }
  BytePacker(source).pack(panel, extras, extra_steps, scratch);
}

}  // namespace
}  // namespace nnshim::kernels
