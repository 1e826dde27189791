/* The log in which a point's processes note the files that they use. Each line is one use:
 *
 *     KIND BYTES MODIFIED PATH
 *
 * The path is absolute. The size and the time of the last change, in nanoseconds, are as the process found them. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

/* Names the log. `heddle run` preloads the recorder into its program if this is set. */
#define USED_FILES_VARIABLE "HEDDLE_USED_FILES"

enum { USE_READ = 'r', USE_WRITE = 'w' };

/* When a file was last changed, in nanoseconds. */
static inline uint64_t modified_ns(const struct stat *status)
{
    return (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec;
}
