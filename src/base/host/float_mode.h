/* A program that embeds Heddle may round otherwise than to nearest, or flush denormals, as -Ofast has it do. Kernels
 * must not, so whatever computes for them does so between these two calls. */
#pragma once

#include <fenv.h>
#include <stdbool.h>

struct float_mode {
    bool was_changed;
    fenv_t callers;
};

static inline void float_mode_enter(struct float_mode *mode)
{
#if defined(__x86_64__)
    enum { EXCEPTION_FLAGS = 0x3f, DEFAULT_CONTROL = 0x1f80 };
    mode->was_changed = (__builtin_ia32_stmxcsr() & ~(unsigned)EXCEPTION_FLAGS) != DEFAULT_CONTROL;
#else
    mode->was_changed = true;
#endif
    if (mode->was_changed) {
        fegetenv(&mode->callers);
        fesetenv(FE_DFL_ENV);
    }
}

static inline void float_mode_leave(const struct float_mode *mode)
{
    if (mode->was_changed)
        fesetenv(&mode->callers);
}
