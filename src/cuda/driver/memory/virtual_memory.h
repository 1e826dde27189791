/* Virtual memory management, in which a program reserves addresses, creates physical memory (a "backing"), and maps one
 * to the other. A backing's pages move to the first mapping that is given access, and back when the last loses it.
 * Further mappings are aliases of those pages. */
#pragma once

#include "cuda/driver_api.h"

/* Memory that cuMemMap has put at reserved addresses. */
struct mapped_memory {
    char *start;
    size_t bytes;
    unsigned rights;
    const void *backing_start; /* the address under which the device allocated the backing */
    uint64_t handle_types;
};

/* Finds the mapping that a pointer points into. Returns whether there is one. */
bool mapping_find(const void *pointer, struct mapped_memory *found);
