/* What the compiler and lowering are told about where a kernel will run. */
#pragma once

#include "ir/kernel.h"

/* The GPU and the host that a kernel is compiled for. */
struct compile_target {
    const struct hardware *hardware; /* with its plug-ins loaded; it must outlive the kernel */
    enum simd_level simd;
    bool keeps_accesses; /* for the checker: each access stays as it was written, and in its place */
};
