/* Which context owns what has no entry in the table of objects, so that it goes when that context ends. */
#pragma once

#include "cuda/driver/driver.h"

struct context;

enum possession_kind {
    OWNS_DEVICE_MEMORY, /* or managed memory */
    OWNS_PINNED_MEMORY,
    OWNS_REGISTRATION,
    OWNS_LIBRARY_COPY, /* named by the device's handle for that module */
};

/* Gives something to the current context. */
enum status own(enum possession_kind kind, uintptr_t name);

/* Says that something has been freed. Returns whether a context had it. */
bool disown(enum possession_kind kind, uintptr_t name);

/* The handle of the context that has it, or null. */
void *owner_of(enum possession_kind kind, uintptr_t name);

/* Frees all that the current context has, objects too. */
void free_possessions(struct context *context);

/* Forgets it instead, for a context that ends with the connection. */
void forget_possessions(struct context *context);

/* Null if that context has none. The copies of contexts that have ended leave the list. Needs the driver's lock. */
struct context_copy *context_copy_find(context_copy_list *copies, uint64_t context);
