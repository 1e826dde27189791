/* The memory that the program has registered. */
#pragma once

#include "cuda/driver/driver.h"

/* Among the kinds of a struct allocation, it marks pinned memory that is the program's own. */
enum { MEMORY_REGISTERED = 1 << 16 };

enum { REGISTER_READ_ONLY = 8 };

struct registered {
    char *start;
    size_t bytes;
    unsigned flags;
    uint64_t serial;
};

/* Returns whether the pointer is in registered memory. */
bool registration_find(const void *pointer, struct registered *found);

/* Whether there is any. */
bool registrations_exist(void);
