// Asks the processor which of `HONE_FEATURES` it has.
#pragma once

#include "runtime.h"

#define BIT(number) (1U << (number))
#define FEATURE(name, reported, wanted) (((reported) & (wanted)) == (wanted) ? BIT(feature_##name) : 0)

#if defined(__x86_64__)
#include <cpuid.h>

/// The levels are those of the x86-64 psABI, and the bits those of Intel's manual.
static inline unsigned processor_features(void) {
  unsigned basic = 0, extended = 0, leaf7_ebx = 0, leaf7_ecx = 0, leaf7_1 = 0, saved_state = 0, unused;
  __get_cpuid(1, &unused, &unused, &basic, &unused);
  __get_cpuid(0x80000001, &unused, &unused, &extended, &unused);
  __get_cpuid_count(7, 0, &unused, &leaf7_ebx, &leaf7_ecx, &unused);
  __get_cpuid_count(7, 1, &leaf7_1, &unused, &unused, &unused);
  // The system must also save the wide registers when it switches threads.
  if (basic & bit_OSXSAVE) __asm__("xgetbv" : "=a"(saved_state), "=d"(unused) : "c"(0));
  const unsigned ymm_state = BIT(1) | BIT(2), zmm_state = BIT(5) | BIT(6) | BIT(7);
  const unsigned sse4 = bit_SSE3 | bit_SSSE3 | bit_CMPXCHG16B | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT;
  const unsigned avx512 = bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL;
  const unsigned v2 = FEATURE(x86_64_v2, basic, sse4) & FEATURE(x86_64_v2, extended, bit_LAHF_LM);
  const unsigned v3 = FEATURE(x86_64_v3, basic, sse4 | bit_FMA | bit_MOVBE | bit_AVX | bit_F16C) &
                      FEATURE(x86_64_v3, leaf7_ebx, bit_BMI | bit_AVX2 | bit_BMI2) &
                      FEATURE(x86_64_v3, extended, bit_LAHF_LM | bit_LZCNT) &
                      FEATURE(x86_64_v3, saved_state, ymm_state);
  const unsigned v4 = v3 ? FEATURE(x86_64_v4, leaf7_ebx, avx512) & FEATURE(x86_64_v4, saved_state, zmm_state) : 0;
  return v2 | v3 | v4 | FEATURE(avx512vnni, leaf7_ecx, bit_AVX512VNNI) | FEATURE(avxvnni, leaf7_1, BIT(4)) |
         FEATURE(avx512bf16, leaf7_1, BIT(5));
}
#elif defined(__aarch64__)
unsigned long getauxval(unsigned long type);

/// The numbers are those of Linux's <asm/hwcap.h>.
static inline unsigned processor_features(void) {
  enum { at_hwcap = 16, at_hwcap2 = 26 };
  const unsigned long first = getauxval(at_hwcap), second = getauxval(at_hwcap2);
  return FEATURE(dotprod, first, BIT(20)) | FEATURE(fullfp16, first, BIT(9) | BIT(10)) |
         FEATURE(i8mm, second, BIT(13));
}
#else
static inline unsigned processor_features(void) { return 0; }
#endif
