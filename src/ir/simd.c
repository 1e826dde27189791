/* Chooses the vector instructions that a kernel's handlers use on this host. */
#include "ir/kernel.h"

#include <stdlib.h>
#include <strings.h>

enum simd_level simd_level_widest(void)
{
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2"))
        return SIMD_PORTABLE;
    bool has_avx512 =
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
    return has_avx512 ? SIMD_AVX512 : SIMD_AVX2;
#else
    return SIMD_PORTABLE;
#endif
}

bool simd_level_choose(enum simd_level *level, struct error *error)
{
    static const char *const names[SIMD_LEVELS] = {"portable", "avx2", "avx512"};
    const char *wanted = getenv("HEDDLE_SIMD");
    *level = simd_level_widest();
    if (!wanted || !wanted[0])
        return true;
    for (enum simd_level candidate = 0; candidate < SIMD_LEVELS; candidate++) {
        if (strcasecmp(wanted, names[candidate]) != 0)
            continue;
        if (candidate > *level)
            return error_set(error, "HEDDLE_SIMD=%s: this host has at most %s", wanted, names[*level]);
        *level = candidate;
        return true;
    }
    return error_set(error, "HEDDLE_SIMD=%s: expected portable, avx2 or avx512", wanted);
}
