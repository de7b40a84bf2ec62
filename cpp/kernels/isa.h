// The instruction sets that the kernels are built for, and the way to reach one build.
//
// A family of kernels is a struct of function pointers, declared in kernels/<family>.h. Its one source file,
// kernels/simd/<family>.cpp, is compiled once for each instruction set and ends with NNSHIM_EXPORT_KERNELS.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace nnshim::kernels {

// Each architecture has a few vector sets, and some variants of those that add only 8-bit dot products, float16
// arithmetic or permutations of bytes.
#if defined(__x86_64__)
enum class Isa : uint8_t { kSse4, kAvx2, kAvx2Vnni, kAvx512Vnni, kAvx512 };
constexpr auto names(Isa /*tag*/) { return std::array{"sse4", "avx2", "avx2vnni", "avx512vnni", "avx512"}; }
constexpr Isa without_permutations(Isa isa) { return isa == Isa::kAvx512 ? Isa::kAvx512Vnni : isa; }
constexpr Isa vector_set(Isa isa) { return isa == Isa::kAvx2Vnni ? Isa::kAvx2 : without_permutations(isa); }
#elif defined(__aarch64__)
enum class Isa : uint8_t { kNeon, kNeonDot, kNeonI8mm };
constexpr auto names(Isa /*tag*/) { return std::array{"neon", "dot", "i8mm"}; }
constexpr Isa without_permutations(Isa isa) { return isa; }
constexpr Isa vector_set(Isa /*isa*/) { return Isa::kNeon; }
#else
#error "nnshim builds for x86-64 and aarch64"
#endif

// Those that this processor runs, fastest first.
std::vector<Isa> supported_isas();

template <class Family, Isa kIsa>
const Family& built_for();

// A family in kernels/simd/dot/ declares kUsesDotProducts, and is built for the variants too. Only one that also
// declares kPermutesBytes is built for AVX-512's VBMI.
template <class Family>
constexpr Isa build_for(Isa isa) {
  if constexpr (requires { Family::kPermutesBytes; }) return isa;
  if constexpr (requires { Family::kUsesDotProducts; }) return without_permutations(isa);
  return vector_set(isa);
}

template <class Family, int kCandidate = 0>
const Family& family(Isa isa) {
  if constexpr (kCandidate + 1 < names(Isa{}).size()) {
    if (isa != Isa{kCandidate}) return family<Family, kCandidate + 1>(isa);
  }
  return built_for<Family, build_for<Family>(Isa{kCandidate})>();
}

}  // namespace nnshim::kernels
