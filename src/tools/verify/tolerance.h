/* Which differences between two runs of a kernel its instructions allow. Memory has no types, so two values count as
 * equal if they are close in a floating-point format that the kernel computes in, and that the data may be in. */
#pragma once

#include "ir/kernel.h"

/* The formats, finest first. */
enum tolerated_format { FORMAT_F64, FORMAT_F32, FORMAT_F16, FORMAT_BF16, TOLERATED_FORMATS };

struct tolerance {
    bool uses[TOLERATED_FORMATS]; /* some instruction of the kernel names the format */
    /* The difference that is allowed, as a fraction of the value or of its typical neighbour. With 0, only NaNs may
     * differ. */
    double relative_error[TOLERATED_FORMATS];
    unsigned widest_store_bytes; /* of one element */
    bool uses_atomic_results;    /* so what it computes may depend on the order of its atomics */
};

/* Works out a kernel's tolerance from its operations. */
struct tolerance tolerance_of(const struct kernel *kernel);

/* The offset of the first byte at which two buffers differ by more than the tolerance, or `bytes` if there is none.
 * Both must stand for the same address, which is a multiple of 8. */
size_t find_intolerable_difference(const struct tolerance *tolerance, const uint8_t *expected, const uint8_t *actual,
                                   size_t bytes);
