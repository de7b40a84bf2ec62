#include "kernels/isa.h"

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace nnshim::kernels {

#if defined(__x86_64__)

namespace {

// For the features that some supported compiler has no name for.
std::array<unsigned, 4> cpuid(unsigned leaf, unsigned subleaf) {
  std::array<unsigned, 4> registers{};
  auto& [eax, ebx, ecx, edx] = registers;
  __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx);
  return registers;
}

}  // namespace

std::vector<Isa> supported_isas() {
  __builtin_cpu_init();
  const bool sse4 = __builtin_cpu_supports("sse4.2");
  const bool avx2 = sse4 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2") && (cpuid(1, 0)[2] & bit_F16C) != 0;
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
  constexpr unsigned kAvxVnniBit = 1U << 4;

  std::vector<Isa> isas;
  if (avx512 && __builtin_cpu_supports("avx512vbmi")) isas.push_back(Isa::kAvx512);
  if (avx512) isas.push_back(Isa::kAvx512Vnni);
  if (avx2 && (cpuid(7, 1)[0] & kAvxVnniBit) != 0) isas.push_back(Isa::kAvx2Vnni);
  if (avx2) isas.push_back(Isa::kAvx2);
  if (sse4) isas.push_back(Isa::kSse4);
  return isas;
}

#else

std::vector<Isa> supported_isas() {
  // Dot products and float16 arithmetic came together, with Armv8.2.
  constexpr unsigned long kBoth = HWCAP_ASIMDDP | HWCAP_FPHP | HWCAP_ASIMDHP;
  const bool dot = (getauxval(AT_HWCAP) & kBoth) == kBoth;
  std::vector<Isa> isas;
  if (dot && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0) isas.push_back(Isa::kNeonI8mm);
  if (dot) isas.push_back(Isa::kNeonDot);
  isas.push_back(Isa::kNeon);
  return isas;
}

#endif

}  // namespace nnshim::kernels
