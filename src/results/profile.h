/* A kernel's profile: where the warp schedulers' slots went, operation by operation, over all its timed launches. The
 * work of each arithmetic unit follows from the slots that issued, so the SMs need not count it. A profile lives in its
 * results' arena, and outlasts the kernel's module. */
#pragma once

#include "base/text.h"
#include "config/hardware.h"
#include "results/statistics.h"

struct kernel;

struct op_profile {
    uint64_t slots[SLOT_idle]; /* by their use; the SMs add to these */
    const char *ptx_file;
    const char *source_file; /* null if the PTX names no source line */
    uint32_t ptx_line, source_line;
    uint32_t flops; /* of one execution, for each lane */
    uint8_t unit;   /* that it uses; ARITHMETIC_UNITS if it uses none */
    uint8_t issues; /* slots that one execution takes */
    uint8_t beats;  /* warp operations that one execution gives its unit */
};

/* Some whole lines of a file. */
struct excerpt {
    const char *file;
    uint32_t first_line;
    struct text text;
};

/* What the arithmetic units have done. */
struct unit_work {
    uint64_t operations[ARITHMETIC_UNITS];
    uint64_t flops;
};

struct kernel_profile {
    const char *name;
    /* Where the kernel's code lies for the instruction caches, and how long it is, in their lines. */
    uint64_t first_code_line, code_lines;
    size_t count; /* of operations */
    struct op_profile *ops;
    LIST(struct excerpt) ptx; /* the text of each of its functions */

    /* Launches that overlap each count in a copy of their own, so that their work can be told apart. This is the next
     * of those copies, or null. The whole profile is their sum. */
    struct kernel_profile *next_copy;
    bool is_lent;              /* a launch is counting in this copy */
    struct unit_work credited; /* to the launches that had this copy before */
};

/* Gives the one copy of a name that `names` keeps, and adds it if it is new. */
const char *keep_name(struct arena *arena, struct text_map *names, struct text name);

/* Makes an empty profile of a compiled kernel. The device calls results_add_profile for this. */
struct kernel_profile *profile_create(struct arena *arena, struct text_map *names, const struct kernel *kernel);

/* Finds or adds a copy of the profile in which no launch is counting, and marks it as lent. The device calls
 * results_lend_profile for this. */
struct kernel_profile *profile_lend(struct arena *arena, struct kernel_profile *profile);

/* Takes a copy back when its launch has ended, and sets that launch's counts of operations from it. */
void profile_give_back(struct kernel_profile *profile, struct counters *counters);

/* Scales the counts of operations that `profile_give_back` has set, for a launch that was timed only in part. */
void profile_scale_operations(struct counters *counters, double factor);
