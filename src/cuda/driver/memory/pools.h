/* Pools, from which cuMemAllocAsync allocates. Memory that is there early serves as well as memory that comes in the
 * stream's order, so a pool caches nothing, and only counts what is in use. */
#pragma once

#include "cuda/driver/memory/memory.h"

/* Whether an allocation comes from a pool that still exists. */
bool allocation_is_pooled(const struct allocation *allocation);

/* Takes an allocation that has been freed off its pool's counts, if it has a pool. */
void pool_note_free(const struct allocation *allocation);
