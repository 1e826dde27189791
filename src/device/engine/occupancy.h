/* Occupancy: what one CTA takes of an SM's warps, registers and shared memory, and so how many CTAs fit. These are pure
 * functions of the hardware and the kernel. */
#pragma once

#include "ir/kernel.h"

/* What each CTA of one launch takes of an SM. */
struct footprint {
    uint32_t warps;
    uint32_t warp_registers; /* of its sub-core's file */
    uint32_t shared_bytes;
    uint32_t carve_out_bytes; /* the split of the L1 that the kernel asks for */
    uint32_t ctas_per_sm;     /* 0 if it cannot run */
};

/* The footprint of a kernel's CTAs of `threads` threads. `carve_out_percent` is the program's preference for shared
 * memory, or negative to leave the choice to the device. */
struct footprint footprint_of(const struct sm_config *sm, const struct kernel *kernel, uint64_t threads,
                              uint64_t dynamic_shared_bytes, int carve_out_percent);

/* How many CTAs each of an SM's resources would hold. `shared` is UINT32_MAX for a CTA that takes none. */
struct occupancy_limits {
    uint32_t warps, ctas, registers, shared;
};

/* Works out those limits from what a launch's record says, for a report. `threads` is at least 1. */
struct occupancy_limits occupancy_limits_of(const struct sm_config *sm, uint64_t threads, uint64_t thread_registers,
                                            uint64_t shared_bytes);

/* The CTAs that the whole GPU holds at once, in clusters of `cluster_ctas`, which is 1 where there are none. */
uint64_t footprint_ctas_per_gpu(const struct sm_config *sm, struct footprint footprint, uint64_t cluster_ctas);

/* The largest CTA that a kernel's directives and its cubin's count of registers allow. */
uint32_t max_kernel_threads(const struct sm_config *sm, const struct kernel *kernel);

/* The most threads that any kernel's CTA can have on this SM. */
uint32_t max_cta_threads(const struct sm_config *sm);

/* The most shared memory, static and dynamic together, that a CTA can opt in to. */
uint32_t max_cta_shared_bytes(const struct sm_config *sm);
