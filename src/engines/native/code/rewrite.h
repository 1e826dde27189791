/* Writes the PTX that a real GPU gets for one kernel. It holds only the functions that the kernel reaches. Global and
 * constant variables are not declared: each becomes a register that holds its address in the process's memory, so both
 * sides use the same variable, and constants are read as global memory.
 *
 * The PTX may also count the instructions that the kernel executes, which sampling and replays need. */
#pragma once

#include "ir/kernel.h"

/* A kernel that counts adds the instructions of warp N to counter N, modulo this. */
enum { WARP_COUNTERS = 4096 };

struct warp_counter {
    uint64_t warp_instructions, thread_instructions;
};

struct rewriting {
    /* Set by the caller. */
    const struct module *module;
    const struct kernel *kernel;
    unsigned newest_version; /* of PTX, that the driver reads */
    uint64_t counters;       /* the address of the warps' counters, or 0 for a kernel that does not count */

    /* The result. The caller frees the arena, which holds the text, whether or not there is one. */
    struct arena arena;
    const char *ptx;
};

/* Writes the PTX of a kernel for which `kernel_why_not_native` is null. On failure the error has another such reason.
 */
bool rewrite_kernel(struct rewriting *rewriting, struct error *error);
