/* Allocations that begin or end in a stream's order: those of cudaMallocAsync, cudaFreeAsync and graphs. The simulator
 * gives their memory at once, so a use that is not ordered after the allocation, or before the free, works here and
 * fails on a GPU. */
#pragma once

#include "tools/check/streams/timeline.h"

/* Forgets the lifetimes and the shadow of addresses that have just been allocated. */
void lifetimes_note_allocation(struct checked_process *process, const struct range *allocation);

/* Frees all of a process's lifetimes, with the process. */
void lifetimes_destroy(struct checked_process *process);

/* Notes that a request has made an allocation in its stream, and queues empty work there to stand for that. */
void lifetime_note_async_allocation(struct checked_process *process, struct request *request, uint64_t address);

/* Begins or ends a lifetime if the stream's first work, which has just started, allocates or frees. */
void lifetime_note_work_started(struct checked_process *process, const struct stream *stream);

/* Ends the lifetime of an allocation that the program has passed to cudaFree. */
void lifetime_note_host_free(struct checked_process *process, uint64_t address);

/* Notes that a task uses the allocation at an address. If it may not, `problem` gets the end of a sentence on why. */
bool lifetime_allows_use(struct checked_process *process, const struct checked_work *work, uint64_t address,
                         struct error *problem);
