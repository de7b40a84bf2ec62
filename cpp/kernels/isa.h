// The instruction sets that the kernels are built for, and the way to reach one build.
//
// A family of kernels is a struct of function pointers, declared in kernels/<family>.h. Its one source file,
// kernels/simd/<family>.cpp, is compiled once for each instruction set and ends with NNSHIM_EXPORT_KERNELS.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace nnshim::kernels {

// Each architecture has a few vector sets, and some variants of those that add only 8-bit dot products.
#if defined(__x86_64__)
enum class Isa : uint8_t { kSse4, kAvx2, kAvx2Vnni, kAvx512 };
constexpr auto names(Isa /*tag*/) { return std::array{"sse4", "avx2", "avx2vnni", "avx512"}; }
constexpr Isa vector_set(Isa isa) { return isa == Isa::kAvx2Vnni ? Isa::kAvx2 : isa; }
#elif defined(__aarch64__)
enum class Isa : uint8_t { kNeon, kNeonDot, kNeonI8mm };
constexpr auto names(Isa /*tag*/) { return std::array{"neon", "dot", "i8mm"}; }
constexpr Isa vector_set(Isa /*isa*/) { return Isa::kNeon; }
#else
#error "nnshim builds for x86-64 and aarch64"
#endif

// Those that this processor runs, fastest first.
std::vector<Isa> supported_isas();

template <class Family, Isa kIsa>
const Family& built_for();

// A family in kernels/simd/dot/ declares kUsesDotProducts, and is built for the variants too.
template <class Family, int kCandidate = 0>
const Family& family(Isa isa) {
  if constexpr (kCandidate + 1 < names(Isa{}).size()) {
    if (isa != Isa{kCandidate}) return family<Family, kCandidate + 1>(isa);
  }
  constexpr bool kHasVariants = requires { Family::kUsesDotProducts; };
  return built_for<Family, (kHasVariants ? Isa{kCandidate} : vector_set(Isa{kCandidate}))>();
}

}  // namespace nnshim::kernels
