/* For the tensor cores' tests: their formats, and matrices of small whole numbers, whose products and sums are exact.
 */
#pragma once

#include "support/rig.h"

struct element {
    const char *name;
    unsigned bits;
    unsigned exponent_bits; /* 0 for an integer */
};

const struct element *element_named(const char *name);

/* Element `index` of an array in memory. */
void element_put(const struct element *element, void *array, size_t index, int value);
bool element_is(const struct element *element, const void *array, size_t index, int value);

/* The bits of an element of up to 32. A float is of this kind, apart from the odd zero. */
enum random_kind {
    NEAR_ONE,
    NEAR_ONE_OR_SPECIAL,
    TINY,
    PRODUCT_IS_TINY,
    PRODUCT_IS_HUGE,
    ZERO,
    ANY_BITS,
    RANDOM_KINDS
};
uint32_t element_random(const struct element *element, enum random_kind kind);

enum { MAX_SIDE = 256 };

/* d = a × b + c, where a is m × k. A sparse a has two of each four places filled, as its `metadata` says. */
struct matrices {
    unsigned m, n, k;
    int a[64][MAX_SIDE], b[MAX_SIDE][MAX_SIDE], c[64][MAX_SIDE], d[64][MAX_SIDE];
    int stored_a[64][MAX_SIDE]; /* without a sparse one's zeros */
    uint8_t metadata[64][16];   /* four bits for each chunk of a row */
};

struct matrices *random_matrices(unsigned m, unsigned n, unsigned k, const struct element *factors, bool is_sparse);

/* A thread's metadata operand, where `row` is that of its quad and only the threads that `selector` picks have one. */
uint32_t metadata_operand(const struct matrices *matrices, const struct element *factors, unsigned row,
                          unsigned in_quad, unsigned selector);

/* "{a0, a1, a2}" */
const char *register_list(const char *prefix, unsigned count);

/* Moves each register of a list to or from `[base + 256 × its index + 8 × lane]`, given `base + 8 × lane`. */
const char *move_registers(bool stores, const char *prefix, unsigned count, unsigned bits, const char *base);

/* Where that puts element `index` of a lane's fragment, in elements. */
size_t fragment_place(const struct element *element, unsigned lane, unsigned index);
