/* How both ends of the shared folder tell one content of a file from another. */
#pragma once

#include "base/util.h"

#include <string.h>
#include <unistd.h>

/* Adds data to a digest. Data may come in parts, if all but the last are multiples of 8 bytes. */
static inline uint64_t digest(uint64_t sum, const void *data, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += sizeof(uint64_t)) {
        uint64_t word = 0;
        if (bytes - done >= sizeof word)
            memcpy(&word, (const char *)data + done, sizeof word);
        else
            memcpy(&word, (const char *)data + done, bytes - done);
        sum = scramble(sum + word + 1);
    }
    return sum;
}

/* The digest of what an open file holds, as far as it can be read. */
static inline uint64_t digest_of_file(int file)
{
    char block[1 << 16];
    uint64_t sum = 0;
    for (ssize_t bytes = 0; (bytes = read(file, block, sizeof block)) > 0;)
        sum = digest(sum, block, (size_t)bytes);
    return sum;
}
