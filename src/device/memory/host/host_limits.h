/* The limits that a cluster puts on a process, as they bear on the memory that the device shares with its clients. */
#pragma once

#include "base/error.h"

/* Makes an empty file in memory, which a client can map but not shrink. Gives -1 and sets errno on failure. */
int shared_file_create(const char *name);

/* Makes such a file at least so long. False, with errno set, on failure; "ulimit -f" raises no signal. */
bool shared_file_grow(int file, uint64_t bytes);

/* Appends an errno's text to a message, and the limit to raise if one is to blame. */
void error_append_cause(struct error *error, int cause);
