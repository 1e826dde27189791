/* Registered memory: the program's own pages, after cuMemHostRegister. They stay where they are, and the device reaches
 * into the process for them, at the program's own addresses. So this module only checks them and keeps a list. */
#pragma once

#include "cuda/driver_api.h"

/* Among the kinds of a struct allocation, this bit marks pinned memory that is registered. */
enum { MEMORY_REGISTERED = 1 << 16 };

/* CU_MEMHOSTREGISTER_READ_ONLY */
enum { REGISTER_READ_ONLY = 8 };

struct registration {
    char *start;
    size_t bytes;
    unsigned flags;  /* of cuMemHostRegister */
    uint64_t serial; /* its buffer ID, which nothing else has had */
};

/* Finds the registration that a pointer points into. Returns whether there is one. */
bool registration_find(const void *pointer, struct registration *found);

/* Whether any memory is registered. */
bool registrations_exist(void);

/* Forgets all registrations, when the connection closes. The device forgets them by itself. */
void registrations_end(void);
