/* The host's floating-point mode. A program that embeds Heddle may have changed the rounding, or flush denormals as
 * -Ofast does. Kernels must not inherit that, so code that computes for them runs between float_mode_enter and
 * float_mode_leave. */
#pragma once

#include <fenv.h>
#include <stdbool.h>

/* What float_mode_enter saves for float_mode_leave. */
struct float_mode {
    bool was_changed;
    fenv_t callers;
};

/* Puts this thread in the default floating-point mode, if it is not in it already. */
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

/* Restores the mode that the thread had before float_mode_enter. */
static inline void float_mode_leave(const struct float_mode *mode)
{
    if (mode->was_changed)
        fesetenv(&mode->callers);
}
