/* What pointers.c needs of the other files, and they of it. */
#pragma once

#include "cuda/driver/driver.h"

/* Memory that cuMemMap has put at reserved addresses. */
struct mapped_memory {
    char *start;
    size_t bytes;
    unsigned rights;
    const void *backing_start;
    uint64_t handle_types;
};

/* Returns whether the pointer is in such memory (virtual_memory.c). */
bool mapping_find(const void *pointer, struct mapped_memory *found);

/* Whether the program has asked, for any memory, that blocking copies and fills always wait. */
bool blocking_calls_always_wait(void);
