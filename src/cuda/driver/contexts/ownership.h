/* Records which context owns each thing that has no entry in the table of objects, so that it is freed when that
 * context ends. A thing is known by its kind and a key: an address, or a handle on the device. */
#pragma once

#include "cuda/driver_api.h"

struct context;

enum owned_kind {
    OWNS_DEVICE_MEMORY, /* or managed memory */
    OWNS_PINNED_MEMORY,
    OWNS_REGISTRATION,
    OWNS_LIBRARY_COPY, /* its key is the device's handle for that module */
};

/* Records that the current context owns something that has just been made. */
enum status ownership_add(enum owned_kind kind, uintptr_t key);

/* Forgets the owner of something that is being freed. */
void ownership_remove(enum owned_kind kind, uintptr_t key);

/* The handle of the context that owns something, or null. */
void *ownership_find(enum owned_kind kind, uintptr_t key);

/* Forgets all that a context owns, and passes each thing to `destroy` unless that is null. */
void ownership_end(struct context *context, void (*destroy)(enum owned_kind kind, uintptr_t key));
