/* Where the scheduler's slots went in one compiled kernel, over all its timed launches. The work of each unit follows
 * from the slots that issued, so the SMs need not count it. A profile lives in its results' arena, and outlasts the
 * module. */
#pragma once

#include "base/text.h"
#include "config/hardware.h"
#include "results/statistics.h"

struct kernel;

struct op_profile {
    uint64_t slots[SLOT_idle];
    const char *ptx_file, *source_file; /* the latter may be null */
    uint32_t ptx_line, source_line;
    uint32_t flops;              /* of one execution, for each lane */
    uint8_t unit, issues, beats; /* as in its cost; the first is ARITHMETIC_UNITS if it takes none */
};

/* Some whole lines of a file. */
struct excerpt {
    const char *file;
    uint32_t first_line;
    struct text text;
};

struct kernel_profile {
    const char *name;
    uint64_t first_code_line; /* its place in the instruction caches */
    size_t count;
    struct op_profile *ops;
    LIST(struct excerpt) ptx; /* of each function */

    /* Launches that overlap each count in a twin, so that their work can be told apart. */
    struct kernel_profile *twin;
    bool is_lent;
    struct unit_work {
        uint64_t operations[ARITHMETIC_UNITS], flops;
    } credited; /* to earlier launches */
};

/* The one copy of a name that `names` keeps. */
const char *keep_name(struct arena *arena, struct text_map *names, struct text name);

struct kernel_profile *profile_create(struct arena *arena, struct text_map *names, const struct kernel *kernel);
struct kernel_profile *profile_lend(struct arena *arena, struct kernel_profile *profile);
/* Sets the launch's counts of operations. */
void profile_give_back(struct kernel_profile *profile, struct counters *counters);
