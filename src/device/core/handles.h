/* A table from handles, which are the integers that commands carry, to the device's objects. Handles start at 1 and are
 * never reused, so a stale one finds nothing. A zeroed struct is an empty table. */
#pragma once

#include "base/util.h"

struct archive;

struct handles {
    void **objects; /* by handle minus 1; null once removed */
    uint32_t count; /* of the handles ever given, and so the latest */
    uint32_t capacity;
};

/* Gives an object the next handle. Returns 0 when out of memory. */
uint32_t handles_add(struct handles *handles, void *object);

/* The object that has a handle, or null. Any number may be given. */
void *handles_find(const struct handles *handles, uint32_t handle);

/* Forgets a handle that is in use. The caller frees its object. */
void handles_remove(struct handles *handles, uint32_t handle);

/* Frees a table. `destroy`, unless it is null, is called on each object that is still there. */
void handles_free(struct handles *handles, void (*destroy)(void *object));

/* Saves the object that it is given, and returns it. Given null it loads one, whose handle is the table's `count`, or
 * returns null on failure. */
typedef void *object_archiver(struct archive *archive, void *owner, void *object);

/* Saves a table's objects, or loads them into an empty table under the handles that they had. */
void handles_archive(struct archive *archive, struct handles *handles, object_archiver *archive_object, void *owner);
