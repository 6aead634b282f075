#include "kernel_set.h"

#include <array>

namespace npl {

// Each is kernels/kernels.cpp, compiled with other flags.
extern const KernelSet kernels_scalar, kernels_baseline, kernels_avx2, kernels_avx512, kernels_neon;

const KernelSet* const* usable_kernel_sets() {
  static const auto usable = [] {
    std::array<const KernelSet*, 5> sets{};
    auto next = sets.begin();
#if defined(__x86_64__)
    // Every processor with AVX2 and FMA has F16C, for which older compilers have no query.
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    const bool avx512 =
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    if (avx2 && avx512) *next++ = &kernels_avx512;
    if (avx2) *next++ = &kernels_avx2;
#endif
#if defined(__aarch64__)
    *next++ = &kernels_neon;
#else
    *next++ = &kernels_baseline;
#endif
    *next = &kernels_scalar;
    return sets;
  }();
  return usable.data();
}

}  // namespace npl
