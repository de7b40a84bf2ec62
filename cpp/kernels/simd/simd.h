// What every file that is compiled once for each instruction set starts from.
//
// Such a file keeps all its code in an unnamed namespace, and calls nothing from the standard library that might be
// left out of line: the linker would keep one copy for all instruction sets.
#pragma once

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "kernels/isa.h"

// Ends a file, inside namespace nnshim::kernels: NNSHIM_EXPORT_KERNELS(PoolKernels, .max = max_pool, ...).
#define NNSHIM_EXPORT_KERNELS(Family, ...)             \
  template <>                                          \
  const Family& built_for<Family, Isa::NNSHIM_ISA>() { \
    static constexpr Family kKernels{__VA_ARGS__};     \
    return kKernels;                                   \
  }

// Before a loop with constant bounds over an array of vectors, to keep the array in registers.
#define NNSHIM_UNROLL _Pragma("GCC unroll 32")

// On a lambda that handles vectors, which would otherwise be passed through memory.
#define NNSHIM_INLINE __attribute__((always_inline))

namespace nnshim::kernels {
namespace {  // NOLINT(google-build-namespaces): each instruction set needs a copy of its own

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vec = hn::Vec<Tag<T>>;
// As many elements of T as a vector has floats.
template <class T>
using Narrow = hn::Rebind<T, Tag<float>>;

constexpr Tag<float> kF32;
constexpr Tag<int32_t> kI32;
constexpr int kLanes = hn::MaxLanes(kF32);

// Highway falls back to a narrower target without a word if a compiler flag is missing.
#if defined(__AVX512F__)
static_assert(kLanes == 16);
#elif defined(__AVX2__)
static_assert(kLanes == 8);
#else
static_assert(kLanes == 4 && HWY_TARGET != HWY_EMU128);
#endif

template <class T>
HWY_INLINE T load_scalar(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// Hides where a value came from, so that the compiler neither loads it again nor works it out afresh.
HWY_INLINE Vec<float> in_register(Vec<float> x) {
#if defined(__aarch64__)
  asm("" : "+w"(x.raw));
#else
  asm("" : "+v"(x.raw));
#endif
  return x;
}

// Keeps the compiler from putting off the work on a value, which would keep its operands in registers meanwhile.
template <class V>
HWY_INLINE void finish_here(V& x) {
#if defined(__aarch64__)
  asm volatile("" : "+w"(x.raw));
#else
  asm volatile("" : "+v"(x.raw));
#endif
}

// a * b + sum, in the sum's own register. Given the choice, GCC 12 moves sums about and spills them.
HWY_INLINE Vec<float> accumulate(Vec<float> a, Vec<float> b, Vec<float> sum) {
#if defined(__FMA__)
  asm("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
#else
  return in_register(hn::MulAdd(a, b, sum));
#endif
}

template <class T>
HWY_INLINE T* in_register(T* address) {
  asm("" : "+r"(address));
  return address;
}

// Copies fewer than 2 * kChunk bytes, without a call.
template <size_t kChunk>
HWY_INLINE void copy_short(void* to, const void* from, size_t bytes) {
  if (bytes >= kChunk) {
    const size_t last = bytes - kChunk;
    std::memcpy(to, from, kChunk);
    std::memcpy(static_cast<char*>(to) + last, static_cast<const char*>(from) + last, kChunk);
  } else if constexpr (kChunk > 1) {
    copy_short<kChunk / 2>(to, from, bytes);
  }
}

// The first `count` lanes, at most all of them, touching no other memory. The other lanes are zero.
template <class D>
HWY_INLINE hn::Vec<D> load_first(D d, const hn::TFromD<D>* from, size_t count) {
#if defined(__AVX512F__)
  return hn::MaskedLoad(hn::FirstN(d, count), d, from);
#else
  HWY_ALIGN hn::TFromD<D> lanes[hn::MaxLanes(d)] = {};
  copy_short<sizeof lanes>(lanes, from, count * sizeof *from);
  return hn::Load(d, lanes);
#endif
}

template <class D>
HWY_INLINE void store_first(hn::Vec<D> vector, D d, hn::TFromD<D>* to, size_t count) {
#if defined(__AVX512F__)
  hn::BlendedStore(vector, hn::FirstN(d, count), d, to);
#else
  HWY_ALIGN hn::TFromD<D> lanes[hn::MaxLanes(d)];
  hn::Store(vector, d, lanes);
  copy_short<sizeof lanes>(to, lanes, count * sizeof *to);
#endif
}

// These two give a NaN if either operand is one. Highway's leave that open.
HWY_INLINE Vec<float> maximum(Vec<float> a, Vec<float> b) {
#if defined(__aarch64__)
  return Vec<float>(vmaxq_f32(a.raw, b.raw));
#else
  return hn::IfThenElse(hn::IsNaN(a), a, hn::Max(a, b));
#endif
}

HWY_INLINE Vec<float> minimum(Vec<float> a, Vec<float> b) {
#if defined(__aarch64__)
  return Vec<float>(vminq_f32(a.raw, b.raw));
#else
  return hn::IfThenElse(hn::IsNaN(a), a, hn::Min(a, b));
#endif
}

// A NaN stays a NaN: x86 returns the second operand when either is one, and Arm's FMIN and FMAX pass it on.
HWY_INLINE Vec<float> clamp(Vec<float> x, Vec<float> low, Vec<float> high) {
#if defined(__aarch64__)
  return Vec<float>(vminq_f32(high.raw, vmaxq_f32(low.raw, x.raw)));
#else
  return hn::Min(high, hn::Max(low, x));
#endif
}

}  // namespace
}  // namespace nnshim::kernels
