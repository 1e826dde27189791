/* Whether an access lies within an allocation, a variable, or its CTA's or thread's memory, to the byte. The first one
 * of a step that does not is noted, and reported once the step has been performed. */
#pragma once

#include "tools/check/accesses/lane_access.h"

/* Before a step's accesses: drops the launch's cached objects if anything has been freed. */
static inline void forget_freed_objects(struct checked_grid *grid)
{
    if (grid->object_cache.frees_seen != grid->process->frees)
        grid->object_cache = (struct object_cache){.frees_seen = grid->process->frees};
}

/* The object that holds all of a global access, whose lifetime is checked too. Null if it is out of bounds. */
const struct object *find_accessed_object(const struct checked_step *step, const struct lane_access *access);

/* Whether a shared or local access at `offset` ends by `limit`. If not, it is noted as out of bounds. */
bool check_within_limit(const struct checked_step *step, const struct lane_access *access, uint64_t offset,
                        uint64_t limit);

/* Notes an access as out of bounds, since it has left the object that it was meant for. */
void note_overrun(const struct checked_step *step, const struct lane_access *access, const struct object *meant);

/* After a step that has noted an access. Reports it, or if the step has faulted, makes it the fault's explanation. */
void report_out_of_bounds(const struct checked_step *step);
