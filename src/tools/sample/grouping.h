/* Sorts a kernel's launches into groups for sampling, by what is known before they run: their shape and their
 * arguments. Pointers do not tell launches apart, since a loop over layers or buffers changes nothing else.
 *
 * The groups lie in the arena that the functions are given, whose escape they take when out of memory. */
#pragma once

#include "exec/launch.h"
#include "protocol/command.h"
#include "tools/sample/schedule.h"

/* The groups of one kernel. A zeroed struct is empty. */
struct grouping {
    struct text_map size_classes;
};

/* A launch's arguments, with the address space that tells which of them are pointers. */
struct launch_arguments {
    struct text bytes;
    const struct address_space *memory;
};

/* Gives the group of a launch that is about to start, which may be a new one. */
struct scheduled_group *grouping_find(struct grouping *grouping, struct arena *arena,
                                      const struct launch_command *shape, struct launch_arguments arguments);

/* Adds a timed launch of that shape, which is over, to its group's samples. If it is the group's first, and agrees with
 * an older group, the two become one. Returns the group that has it. */
struct scheduled_group *grouping_add_sample(struct grouping *grouping, struct arena *arena,
                                            const struct launch_command *shape, struct sampled_launch *sample);

/* A hash of the pointers among some arguments, which is the same for launches that use the same buffers. */
uint64_t hash_of_pointers(struct launch_arguments arguments);
