/* cudaHostRegister. The device cannot see a program's own pages, so copies treat registered memory as the pageable
 * memory that it is, which gives the same data without the overlap. Mapping it for kernels is refused. */
#include "cuda/runtime/runtime.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

enum { REGISTER_PORTABLE = 1, REGISTER_READ_ONLY = 8, REGISTER_FLAGS = 15 };

struct region {
    uintptr_t start, end;
};

static struct {
    pthread_mutex_t lock;
    void *regions;
    uint32_t generation;
} registered = {PTHREAD_MUTEX_INITIALIZER};

/* Overlapping regions compare equal. */
static int compare(const void *left, const void *right)
{
    const struct region *a = left, *b = right;
    return (a->start >= b->end) - (a->end <= b->start);
}

static struct region *lock_and_find(const void *start, size_t bytes)
{
    pthread_mutex_lock(&registered.lock);
    if (registered.generation != connection_generation()) {
        tdestroy(registered.regions, free);
        registered.regions = NULL;
        registered.generation = connection_generation();
    }
    struct region **found =
        tfind(&(struct region){(uintptr_t)start, (uintptr_t)start + bytes}, &registered.regions, compare);
    return found ? *found : NULL;
}

bool is_registered(const void *pointer)
{
    bool found = lock_and_find(pointer, 1);
    pthread_mutex_unlock(&registered.lock);
    return found;
}

static enum status add_region(void *start, size_t bytes)
{
    struct region *region = malloc(sizeof *region);
    if (!region)
        return STATUS_OUT_OF_MEMORY;
    *region = (struct region){(uintptr_t)start, (uintptr_t)start + bytes};
    enum status status = lock_and_find(start, bytes)                     ? STATUS_ALREADY_REGISTERED
                         : tsearch(region, &registered.regions, compare) ? STATUS_OK
                                                                         : STATUS_OUT_OF_MEMORY;
    pthread_mutex_unlock(&registered.lock);
    if (status != STATUS_OK)
        free(region);
    return status; // NOLINT(clang-analyzer-unix.Malloc): the tree holds it
}

EXPORT enum status cudaHostRegister(void *start, size_t bytes, unsigned flags)
{
    enum status status = connection_open();
    if (status == STATUS_OK &&
        (!start || !bytes || flags > REGISTER_FLAGS || connection_classify(start) != ADDRESS_PAGEABLE))
        status = STATUS_INVALID_VALUE;
    if (status == STATUS_OK && flags & ~(unsigned)(REGISTER_PORTABLE | REGISTER_READ_ONLY))
        status = unsupported("mapping registered memory for kernels");
    return conclude(status == STATUS_OK ? add_region(start, bytes) : status);
}

EXPORT enum status cudaHostUnregister(void *start)
{
    struct region *region = lock_and_find(start, 1);
    bool known = region && region->start == (uintptr_t)start;
    if (known) {
        tdelete(region, &registered.regions, compare);
        free(region);
    }
    pthread_mutex_unlock(&registered.lock);
    return conclude(known ? STATUS_OK : STATUS_NOT_REGISTERED);
}
