/* What the sampler remembers of one kernel and of its launches. It lies in the arena that the functions are given,
 * whose escape they take when out of memory. */
#pragma once

#include "ir/kernel.h"
#include "tools/sample/grouping.h"

struct kernel_history {
    struct grouping grouping;
    struct text_map buffer_uses;       /* by the hash of a launch's pointers */
    struct text_map repeated_launches; /* by the hash of its shape and all its arguments */
    uint64_t ctas_launched;
    bool is_always_timed;   /* its launches cannot be projected */
    bool waits_by_spinning; /* its instruction counts depend on timing, so a launch is timed whole or not at all */
    bool reads_atomics;     /* it uses what its atomics return, so what it does may depend on the order of its CTAs */
    bool depends_on_data;   /* see data_dependence.h */
};

/* The launches of one shape and one set of arguments, of a kernel that does not depend on its data. They all have the
 * same demands, but for the first, which may find its buffers cold. */
struct repeated_launch {
    uint64_t hash;
    uint32_t times_metered;
    struct launch_demands demands; /* of the latest that was metered */
};

/* Makes the history of a kernel, at its first sampled launch. */
struct kernel_history *kernel_history_create(struct arena *arena, const struct kernel *kernel);

/* Notes that the launch of some number uses the buffers that its arguments point to. Returns the number of the kernel's
 * last launch with the same buffers, or 0. */
uint64_t kernel_history_note_buffers(struct kernel_history *history, struct arena *arena,
                                     struct launch_arguments arguments, uint64_t number);

/* What a launch shares with those that repeat it exactly; null if the kernel depends on its data. */
struct repeated_launch *kernel_history_find_repetitions(struct kernel_history *history, struct arena *arena,
                                                        const struct launch_command *shape, struct text arguments);
