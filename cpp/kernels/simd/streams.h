// Reads and writes arrays of any Format as vectors of floats, without touching memory outside them.
#pragma once

#include "kernels/element.h"
#include "kernels/simd/simd.h"

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

using Floats = Vec<float>;

// How much of a vector lies within an array.
struct Whole {};
struct Part {
  size_t count;
};

HWY_INLINE Floats splat(float value) { return hn::Set(kF32, value); }

// Out of line where it takes many instructions, as a copy is in every kernel.
template <class D>
#if defined(__AVX512F__)
HWY_INLINE
#else
[[gnu::noinline]]
#endif
    hn::Vec<D>
    load_part(D d, const hn::TFromD<D>* from, size_t count) {
  return load_first(d, from, count);
}

// `end` is where readable memory stops. The lanes past a Part hold anything.
template <class D>
HWY_INLINE hn::Vec<D> load(D d, const hn::TFromD<D>* from, Whole /*extent*/, const void* /*end*/ = nullptr) {
  return hn::LoadU(d, from);
}

template <class D>
HWY_INLINE hn::Vec<D> load(D d, const hn::TFromD<D>* from, Part part, [[maybe_unused]] const void* end = nullptr) {
#if !defined(__AVX512F__)
  // Without masks, a partial load goes through the stack and stalls.
  if (reinterpret_cast<uintptr_t>(from) + hn::MaxLanes(d) * sizeof *from <= reinterpret_cast<uintptr_t>(end))
      [[likely]] {
    return hn::LoadU(d, from);
  }
#endif
  return load_part(d, from, part.count);
}

template <class D>
HWY_INLINE void store(hn::Vec<D> vector, D d, hn::TFromD<D>* to, Whole /*extent*/) {
  hn::StoreU(vector, d, to);
}

template <class D>
HWY_INLINE void store(hn::Vec<D> vector, D d, hn::TFromD<D>* to, Part part) {
  store_first(vector, d, to, part.count);
}

// Covers [0, count) with calls of `visit(offset, extent)`. The last vector overlaps the one before it. So does the
// second, if that makes the stores to `output` aligned: one that straddles two cache lines costs double.
template <size_t kStep = kLanes, class T = float>
HWY_INLINE void for_each_vector(size_t count, const T* output, auto visit) {
  if (count < kStep) return visit(size_t{0}, Part{count});
  const size_t last = count - kStep;
  size_t next = kStep - reinterpret_cast<uintptr_t>(output) / sizeof(T) % kStep;
  for (size_t offset = 0; offset < last; offset = next, next += kStep) visit(offset, Whole{});
  visit(last, Whole{});
}

template <size_t kStep = kLanes>
HWY_INLINE void for_each_vector(size_t count, auto visit) {
  for_each_vector<kStep, float>(count, nullptr, visit);
}

// Stores `result(offset)` for four vectors at a time, as far as that goes, and returns how far. That spares a short
// computation the loop's cost, and lets the compiler interleave long ones.
HWY_INLINE size_t store_in_fours(float* output, size_t count, auto result) {
  size_t at = 0;
  for (; at + 4 * kLanes <= count; at += 4 * kLanes) {
    const Floats results[4] = {result(at), result(at + kLanes), result(at + 2 * kLanes), result(at + 3 * kLanes)};
    NNSHIM_UNROLL for (size_t i = 0; i < 4; ++i) hn::StoreU(results[i], kF32, output + at + i * kLanes);
  }
  return at;
}

// Reads float, or uint8_t or uint16_t for the narrow integers, which it gives in steps from the zero point.
template <class T>
class Reader {
 public:
  HWY_INLINE Reader(const void* data, const Element& element, const void* end = nullptr)
      : data_(static_cast<const T*>(data)), end_(end) {
    // A small integer in the low bits of 2^23 is added to it, and flipping a sign bit adds half the range.
    const int32_t flip = is_signed(element.format) ? 1 << (8 * sizeof(T) - 1) : 0;
    bits_ = hn::Set(kI32, 0x4B000000 | flip);
    zero_ = splat(0x1p23F + static_cast<float>(flip + element.zero_point));
  }

  HWY_INLINE Floats operator()(size_t offset, auto extent) const {
    const auto stored = load(Narrow<T>(), data_ + offset, extent, end_);
    if constexpr (sizeof(T) == sizeof(float)) {
      return stored;
    } else {
      return hn::BitCast(kF32, hn::PromoteTo(kI32, stored) ^ bits_) - zero_;
    }
  }

 private:
  Vec<int32_t> bits_;
  Floats zero_;
  const T* data_;
  const void* end_;
};

// The low bits of each lane.
template <class T>
HWY_INLINE auto narrowed(Vec<uint32_t> lanes) {
#if defined(__AVX512F__)
  if constexpr (sizeof(T) == 1) {
    return hn::Vec<Narrow<T>>{_mm512_maskz_cvtepi32_epi8(0xFFFF, lanes.raw)};
  } else
#endif
    return hn::TruncateTo(Narrow<T>(), lanes);
}

// The inverse of a Reader. It clamps and rounds.
template <class T>
class Writer {
 public:
  HWY_INLINE Writer(void* data, const Element& element) : data_(static_cast<T*>(data)) {
    // Adding this to a small float rounds it, and leaves the integer in the low bits.
    constexpr float kOrigin = sizeof(T) == sizeof(float) ? -0.0F : 0x1.8p23F;
    zero_ = splat(kOrigin + static_cast<float>(element.zero_point));
    low_ = splat(kOrigin + element.low);
    high_ = splat(kOrigin + element.high);
  }

  HWY_INLINE void operator()(Floats value, size_t offset, auto extent) const {
    static_assert(sizeof(T) == sizeof(float), "integers have a scale");
    store(clamp(value, low_, high_), kF32, data_ + offset, extent);
  }

  HWY_INLINE void scaled(Floats value, Floats gain, size_t offset, auto extent) const {
    if constexpr (sizeof(T) == sizeof(float)) {
      (*this)(value * gain, offset, extent);
    } else {
      // The addition rounds ties to even. The least rise in the gain sends them away from zero, as NNAPI does.
      const Floats shifted = clamp(hn::MulAdd(value, gain * splat(1 + 0x1p-23F), zero_), low_, high_);
      store(narrowed<T>(hn::BitCast(Tag<uint32_t>(), shifted)), Narrow<T>(), data_ + offset, extent);
    }
  }

 private:
  Floats zero_;
  Floats low_;
  Floats high_;
  T* data_;
};

// Orders bytes of either signedness as unsigned ones, a whole vector of them at a time.
class ByteOrder {
 public:
  static constexpr Tag<uint8_t> kTag = {};
  static constexpr size_t kLanes = hn::MaxLanes(kTag);

  HWY_INLINE ByteOrder(const Element& input, const Element& output)
      : input_flip_(hn::Set(kTag, flip(input))),
        output_flip_(hn::Set(kTag, flip(output))),
        low_(hn::Set(kTag, static_cast<uint8_t>(static_cast<int>(output.low) ^ flip(output)))),
        high_(hn::Set(kTag, static_cast<uint8_t>(static_cast<int>(output.high) ^ flip(output)))) {}

  HWY_INLINE Vec<uint8_t> read(const void* data, size_t offset, auto extent, const void* end = nullptr) const {
    return load(kTag, static_cast<const uint8_t*>(data) + offset, extent, end) ^ input_flip_;
  }

  HWY_INLINE void write(Vec<uint8_t> ranks, void* data, size_t offset, auto extent) const {
    store(hn::Min(hn::Max(ranks, low_), high_) ^ output_flip_, kTag, static_cast<uint8_t*>(data) + offset, extent);
  }

 private:
  static uint8_t flip(const Element& element) { return is_signed(element.format) ? 0x80 : 0; }

  Vec<uint8_t> input_flip_;
  Vec<uint8_t> output_flip_;
  Vec<uint8_t> low_;
  Vec<uint8_t> high_;
};

}  // namespace
}  // namespace nnshim::kernels
