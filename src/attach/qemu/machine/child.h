/* Programs that Heddle starts for its own use. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

enum { MAX_CHILD_FILES = 16 };

/* Starts a program, and returns its process. Its descriptor N is `files[N]`, or /dev/null for -1. It leads a session,
 * so the terminal's signals pass it by, and it gets `death_signal` when Heddle ends, however that is. Gives -1, with
 * errno set, if it cannot be started.
 */
pid_t child_start(char *const *arguments, const int *files, size_t file_count, int death_signal);
