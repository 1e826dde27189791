/* Sorts a kernel's launches into groups for sampling, by what is known before they run: their shape and their
 * arguments. Pointers do not tell launches apart, since a loop over layers or buffers changes nothing else. */
#pragma once

#include "exec/launch.h"
#include "protocol/command.h"
#include "tools/sample/projection.h"

/* A group, with what sampling.c needs to decide when its next launch is timed. */
struct scheduled_group {
    struct launch_group group;
    double credit; /* a sample is due at 1 */
    double all_cycles;
    double cycles, doubt;     /* of its recent projections */
    uint64_t latest;          /* the number of its latest launch */
    uint64_t longest_gap;     /* between two of them */
    uint64_t warmed_launches; /* since the L2 last missed a launch of any group */
    bool is_waiting;          /* for the L2 to be warm */
    uint64_t launches;

    /* Launches whose signatures are like no sample's. One is known only once it has run, so the next is guessed. */
    struct {
        const struct kernel_record *latest; /* null once a sample matches it */
        uint64_t latest_place, next_place;  /* among the group's launches, from 1 */
        uint64_t guesses;                   /* launches that were timed on such a guess */
        double doubt_cycles;                /* that they have added since a sample last matched one */
    } unmatched;
};

/* The groups of one kernel. A zeroed struct is empty. The functions take the arena's escape when out of memory. */
struct grouping {
    struct text_map sizes;
};

struct scheduled_group *grouping_find(struct grouping *grouping, struct arena *arena,
                                      const struct launch_command *shape, struct text arguments,
                                      const struct address_space *memory);

/* Takes a timed launch of that shape. If it is its group's first, and agrees with another group, the two become one.
 * Returns the group that has it. */
struct scheduled_group *grouping_add_sample(struct grouping *grouping, struct arena *arena,
                                            const struct launch_command *shape, struct sampled_launch *sample);

/* The same for launches with the same pointers. */
uint64_t hash_of_pointers(struct text arguments, const struct address_space *memory);
