/* The options of ptxas that change what a kernel computes or how it runs. A fat binary and a cubin record them as the
 * text of a command line. */
#pragma once

#include "base/text.h"

/* Where loads from global memory are cached. */
enum load_cache { LOAD_CACHE_UNSPECIFIED, LOAD_CACHE_L1, LOAD_CACHE_L2_ONLY };

/* A zeroed struct has ptxas's defaults. */
struct ptxas_options {
    bool forbids_fusion;                /* --fmad false */
    bool is_level_zero;                 /* -O0 */
    bool compiles_fastest;              /* -Ofc max */
    bool has_debug_info;                /* -g */
    bool skips_optimisation;            /* for any of those three, or for ".target debug" */
    enum load_cache default_load_cache; /* -dlcm, for loads that name no cache */
    enum load_cache forced_load_cache;  /* -flcm, for all of them */
    /* For kernels that have no such directive; 0 if not given. */
    uint32_t max_registers, max_threads, min_ctas;
};

/* Applies a command line to the options, and ignores the words that it does not know. An option that is given
 * twice has its last value. */
void ptxas_options_read(struct ptxas_options *options, struct text command_line);
