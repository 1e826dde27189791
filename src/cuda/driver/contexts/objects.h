/* The table of the objects to which a program has handles. A handle is a number in this table, and not an address, so
 * that a stale or wild one is an error and not a crash. The table owns each object's struct. */
#pragma once

#include "cuda/driver_api.h"

enum object_kind {
    OBJECT_NONE,
    /* These outlast a reset of the device. */
    OBJECT_CONTEXT,
    OBJECT_LIBRARY,
    OBJECT_KERNEL,
    OBJECT_LINKER,
    OBJECT_GRAPH,
    OBJECT_NODE,
    OBJECT_USER,
    /* These go with the connection in which they were made. */
    OBJECT_MODULE,
    OBJECT_STREAM,
    OBJECT_EVENT,
    OBJECT_ARRAY,
    OBJECT_MIPMAP,
    OBJECT_TEXTURE,
    OBJECT_POOL,
    OBJECT_BACKING,
    OBJECT_EXECUTABLE,
    OBJECT_CONDITION,
    OBJECT_GRAPH_MEMORY,
};

/* Puts a copy of `contents` in the table, and sets `*handle`. Returns the copy, or null when out of memory. */
void *object_create(void **handle, enum object_kind kind, const void *contents, size_t bytes);

/* Returns the object that a handle names, or null if it names none of that kind. */
void *object_find(const void *handle, enum object_kind kind);

/* Frees the object that a valid handle names. The handle is never used again. */
void object_destroy(const void *handle);

/* The id of the context in which an object was made, or 0 if there is no such object. */
uint64_t object_context(const void *handle);

/* How many objects have ever been made. */
size_t objects_count(void);

/* Visits a context's objects, skipping the `first` objects that the process made. The visitor may destroy any. */
void objects_visit(uint64_t context, size_t first, void (*visit)(void *handle, enum object_kind kind));

/* Takes the driver's lock, which covers the objects that refer to each other: modules, stream captures, graphs and
 * pools. It is recursive, and must not be held while waiting for work. */
void driver_lock(void);

/* Releases the driver's lock, and returns `status` unchanged. */
enum status driver_unlock(enum status status);

/* Evaluates a status with the driver's lock held. */
#define LOCKED(body) (driver_lock(), driver_unlock(body))
