/* The device memory that a context's kernels get for themselves: the heap behind their malloc, and the strings that the
 * device runtime gives them. While kernels run, a caller holds the system's `services_lock`. */
#pragma once

#include "device/core/context.h"

struct archive;

/* Gives a new context its heap, which takes no device memory until it is used. Returns false when out of memory. */
bool heap_create(struct context *context);

/* Frees a heap's bookkeeping, with its context. */
void heap_destroy(struct context *context);

/* Saves a heap's allocations, or loads them into a context that has its memory. */
void heap_archive(struct archive *archive, struct context *context);

/* Whether a heap has its device memory, so that its size can no longer change. */
bool heap_is_in_use(const struct context *context);

/* The allocator that holds the blocks which malloc has given. */
const struct ranges *heap_blocks(const struct context *context);

/* Performs a kernel's malloc. Returns 0 when there is no room. */
uint64_t heap_allocate(struct context *context, uint64_t bytes);

/* Performs a kernel's free. Returns false unless malloc gave that address. */
bool heap_release(struct context *context, uint64_t address);

/* The address of a copy in device memory of a string, which must be a constant. Returns 0 when there is no room. */
uint64_t heap_constant_string(struct context *context, const char *text);
