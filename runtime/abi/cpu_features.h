// What the CPU and the operating system can run. Halide's own check never asks the OS.
#pragma once

#include <cstdint>
#include <initializer_list>

#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace lull::detail {

/// Each is all that LLVM may emit for the Halide feature of that name.
enum CpuFeature : std::uint32_t {
  kSse41 = 1U << 0U,
  kAvx = 1U << 1U,
  kAvx2 = 1U << 2U,
  kAvx512 = 1U << 3U,
  kCannonlake = 1U << 4U,
  kZen4 = 1U << 5U,
  kZen5 = 1U << 6U,
  kSapphireRapids = 1U << 7U,
  kArmDotProduct = 1U << 8U,
  kArmFp16 = 1U << 9U,
  kRiscvVectors = 1U << 10U,
  kVectors128 = 1U << 11U,
  kVectors256 = 1U << 12U,
  kNeedsDevice = 1U << 31U,  // no CPU has it
};

inline std::uint32_t detect_cpu_features() {
#if defined(__x86_64__) || defined(__i386__)
  struct Leaf {
    explicit Leaf(unsigned leaf, unsigned subleaf = 0) {
      __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx);
    }
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  };
  const auto all = [](unsigned word, unsigned bits) { return (word & bits) == bits; };
  const Leaf basic(1), extended(7), more(7, 1), vendor(0x80000001);

  // The builtin also checks that the OS saves the wide registers.
  __builtin_cpu_init();
  const bool sse41 = all(basic.ecx, bit_SSSE3 | bit_SSE4_1);
  const bool avx = sse41 && __builtin_cpu_supports("avx") && all(basic.ecx, bit_POPCNT);
  const bool avx2 = avx && all(basic.ecx, bit_FMA | bit_F16C | bit_MOVBE) &&
                    all(extended.ebx, bit_AVX2 | bit_BMI | bit_BMI2) && all(vendor.ecx, bit_LZCNT);
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") &&
                      all(extended.ebx, bit_AVX512CD | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL);
  const bool cannonlake =
      avx512 && all(extended.ebx, bit_AVX512IFMA) && all(extended.ecx, bit_AVX512VBMI);
  const bool bf16 = cannonlake && all(more.eax, bit_AVX512BF16) &&
                    all(extended.ecx, bit_AVX512VBMI2 | bit_GFNI | bit_AVX512VNNI |
                                          bit_AVX512BITALG | bit_AVX512VPOPCNTDQ);
  const bool zen4 = bf16 && all(vendor.ecx, bit_SSE4a);
  const bool zen5 =
      zen4 && all(more.eax, bit_AVXVNNI) && all(extended.edx, 1U << 8U);  // vp2intersect
  const bool sapphire_rapids = bf16 && all(extended.edx, bit_AVX512FP16);

  std::uint32_t features = 0;
  unsigned bit = 0;
  for (const bool has : {sse41, avx, avx2, avx512, cannonlake, zen4, zen5, sapphire_rapids}) {
    features |= static_cast<std::uint32_t>(has) << bit++;
  }
  return features;
#elif defined(__aarch64__)
  const auto has = [](unsigned long bit) { return (getauxval(AT_HWCAP) & bit) != 0; };
  return (has(HWCAP_ASIMDDP) ? kArmDotProduct : 0U) | (has(HWCAP_ASIMDHP) ? kArmFp16 : 0U);
#elif defined(__riscv)
  if ((getauxval(AT_HWCAP) >> ('V' - 'A') & 1U) == 0) return 0;
  unsigned long bytes = 0;
  asm volatile("csrr %0, 0xc22" : "=r"(bytes));  // vlenb, for which C++ has no word
  return kRiscvVectors | (bytes == 16 ? kVectors128 : 0U) | (bytes == 32 ? kVectors256 : 0U);
#else
  return 0;
#endif
}

inline bool cpu_has(std::uint32_t features) {
  static const std::uint32_t present = detect_cpu_features();
  return (present & features) == features;
}

}  // namespace lull::detail
