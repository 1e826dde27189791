/* The PTX that the card gets for one kernel. It holds only the functions that the kernel reaches. Global and constant
 * variables are not declared: each becomes a register that holds its address in the context's memory, so both sides use
 * the same, and constants are read as global memory. */
#pragma once

#include "ir/kernel.h"

/* A kernel that counts adds the instructions of warp N to tally N modulo this. */
enum { TALLIES = 4096 };

struct tally {
    uint64_t warp_instructions, thread_instructions;
};

struct rewriting {
    const struct module *module;
    const struct kernel *kernel;
    unsigned newest_version;
    uint64_t tallies; /* their address, or 0 for a kernel that does not count */

    struct arena arena; /* the caller frees it; it has the text */
    const char *ptx;
};

/* obstacles.c: why no card can run the kernel, as in "it calls printf"; or null. */
const char *kernel_obstacle(const struct kernel *kernel);

/* For a kernel with no such obstacle. On failure, the error has another. */
bool rewrite_kernel(struct rewriting *rewriting, struct error *error);
