/* The process's view of the pinned and managed memory that it shares with the device. The connection owns it. Pages
 * are mapped only as they are allocated, since clusters limit a process's addresses and valgrind reads all that is
 * mapped. Device memory is never mapped. */
#pragma once

#include "protocol/ring.h"

#include <pthread.h>

struct shared_pages {
    pthread_mutex_t lock; /* over `mapped` */
    int file;             /* that holds the pages, or -1 */
    uint64_t base, page_count;
    uint64_t *mapped; /* a bit for each page; null until one is mapped */
};

/* Returns where the shared pages must start, if this process cannot have the usual addresses; or else 0. */
uint64_t shared_pages_wanted_base(void);

/* Takes over the descriptor of a new context's shared memory. */
void shared_pages_open(struct shared_pages *pages, int file, const struct greeting *greeting);

/* Closes the descriptor, and unmaps the pages unless they are to be kept, as in the child of a fork. */
void shared_pages_close(struct shared_pages *pages, bool keeps_pages);

/* Maps the allocation that a successful reply reports, if it reports one and that is shared. */
enum status shared_pages_map_reply(struct shared_pages *pages, const struct command *command,
                                   const struct reply *reply);

/* Unmaps the pages that lie wholly within an allocation which is about to be freed. */
void shared_pages_unmap(struct shared_pages *pages, const void *start, size_t bytes);
