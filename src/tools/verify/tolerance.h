/* Which differences between two runs of a kernel its instructions allow. Memory has no types, so a value is excused if
 * it is near in a format that the kernel computes in, and that the data may be in. */
#pragma once

#include "ir/kernel.h"

enum { FORMAT_DOUBLE, FORMAT_SINGLE, FORMAT_HALF, FORMAT_BRAIN, FORMATS };

struct tolerance {
    bool uses[FORMATS];
    double share[FORMATS]; /* of a value, or of its typical neighbour; 0 if only NaNs may differ */
    unsigned widest_store; /* in bytes, of one element */
    bool has_ordered_atomics;
};

struct tolerance tolerance_of(const struct kernel *kernel);

/* The offset of the first byte that differs without excuse, or `bytes`. Both start at the same multiple of 8. */
size_t first_inexcusable(const struct tolerance *tolerance, const uint8_t *a, const uint8_t *b, size_t bytes);
