/* Allocations. The device keeps the list of them, so the driver asks it what a pointer points into. The functions here
 * serve both the program's allocations and the driver's own. free.c has the calls with which a program frees. */
#pragma once

#include "cuda/driver/contexts/ownership.h"

/* What is known of an allocation. */
struct allocation {
    uint64_t kind; /* enum memory_kind, or 0 if the device does not know the pointer */
    char *start;
    uint64_t bytes;
    uint64_t tag; /* pinned memory's flags, or the handle of the pool, texture or graph memory that it belongs to */
};

/* A mask of all the kinds of memory. */
enum { ANY_MEMORY = ~0U >> 1 };

/* CUmemAccessDesc */
struct access {
    struct location location;
    enum { ACCESS_NONE, ACCESS_READ, ACCESS_READ_WRITE = 3 } rights;
};

/* Allocates memory that no context owns. find_allocation gives `tag` back. */
enum status memory_allocate(void **address, size_t bytes, enum memory_kind kind, uintptr_t tag);

/* Allocates memory that the program may use only from this point of a stream on. */
enum status memory_allocate_in_stream(void **address, size_t bytes, enum memory_kind kind, uintptr_t tag,
                                      uint32_t stream);

/* Frees an allocation at once, if it is of one of these kinds. */
enum status memory_free(const void *address, unsigned kinds);

/* Waits for all the process's work, and then frees an allocation, if it is of one of these kinds. */
enum status memory_free_when_idle(const void *address, unsigned kinds);

/* Has the device free an allocation after a stream's earlier work. It does not wait. */
enum status memory_free_in_stream(const void *address, uint32_t stream);

/* Has the device free an allocation after all the work that is queued. It does not wait. */
enum status memory_free_deferred(const void *address);

/* Finds the allocation or the registration that a pointer points into. Finding none is not a failure. */
enum status find_allocation(const void *pointer, struct allocation *allocation);

/* Succeeds if some bytes lie within one allocation, of one of these kinds. */
enum status check_allocated(const void *pointer, size_t bytes, unsigned kinds);

/* Succeeds if some bytes lie within one allocation, or start and end in reserved addresses. */
enum status check_addressable(const char *start, size_t bytes);

/* Succeeds if a location is the device or the host. */
enum status check_location(struct location location);

/* Under which kind a context owns an allocation of this kind of memory. */
enum owned_kind owned_kind_of(uint64_t kind);

/* Sends a command whose data is too large for a payload: its `memory` is set to a temporary copy of `bytes`. If
 * `reply_payload` is not null, the caller frees what it gets. */
enum status send_with_buffer(struct command command, const void *payload, const void *bytes, size_t size,
                             struct reply *reply, void **reply_payload);
