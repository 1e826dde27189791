/* What a program has told the driver's JIT. These stand in an image, and apply to all of it that follows, so they are
 * stored and linked with it. */
#pragma once

#include <stdint.h>

#define JIT_SETTINGS_MAGIC UINT32_C(0xff4a4448)

struct jit_settings {
    uint32_t magic;
    uint32_t forces_ptx; /* CUDA_FORCE_PTX_JIT: a fat binary's cubins are ignored */
    char options[120];   /* as ptxas's command line, padded with NULs */
};
