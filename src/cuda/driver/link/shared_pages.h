/* The process's view of the memory that it shares with the device. Pages are mapped as they are allocated, since
 * clusters limit a process's addresses and valgrind reads all that is mapped. Device addresses are never mapped. */
#pragma once

#include "protocol/ring.h"

/* Where this process needs the shared pages to start, if it cannot have them at the usual addresses; else 0. */
uint64_t addresses_wanted(void);

/* Takes the descriptor of a new context's shared memory. */
void addresses_open(int file, const struct greeting *greeting);

/* Closes it, and unmaps the pages unless they are to be kept, as by the child of a fork. */
void addresses_close(bool keeps_pages);

/* Maps the allocation that a successful reply tells of, if there is one and it is shared. */
enum status addresses_follow_reply(const struct command *command, const struct reply *reply);

/* Unmaps the pages that lie wholly within an allocation which is about to be freed. */
void addresses_give_up(const void *start, size_t bytes);
