/* Two GPUs that are alike, but that one interprets its kernels and the other compiles them. */
#pragma once

#include "support/evaluate.h"

struct pair {
    struct rig *interpreted, *compiled;
};

/* Opens them, each with one host thread, or skips the test on a host that has no JIT. */
static inline struct pair open_pair(enum simd_level simd)
{
    need_jit();
    return (struct pair){rig_at_level(simd, (struct simulator_options){.threads = 1, .jit = JIT_OFF}),
                         rig_at_level(simd, (struct simulator_options){.threads = 1, .jit = JIT_ALWAYS})};
}
