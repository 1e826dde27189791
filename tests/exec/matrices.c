#include "exec/matrices.h"

#include <stdlib.h>

const struct element *element_named(const char *name)
{
    static const struct element elements[] = {{"f64", 64, 11}, {"f32", 32, 8}, {"tf32", 32, 8}, {"f16", 16, 5},
                                              {"bf16", 16, 8}, {"e4m3", 8, 4}, {"e5m2", 8, 5},  {"s32", 32},
                                              {"s8", 8},       {"u8", 8},      {"s4", 4},       {"u4", 4},
                                              {"b1", 1}};
    const struct element *element = elements;
    while (strcmp(element->name, name) != 0)
        element++;
    return element;
}

static uint64_t encode(const struct element *element, int value)
{
    if (!element->exponent_bits || !value)
        return (uint64_t)value & low_bits(element->bits);
    unsigned fraction_bits = element->bits - 1 - element->exponent_bits, top = 31 - (unsigned)__builtin_clz(abs(value));
    uint64_t fraction = (uint64_t)((__uint128_t)abs(value) << fraction_bits >> top) & low_bits(fraction_bits);
    return (uint64_t)(value < 0) << (element->bits - 1) |
           (low_bits(element->exponent_bits - 1) + top) << fraction_bits | fraction;
}

void element_put(const struct element *element, void *array, size_t index, int value)
{
    uint64_t *word = (uint64_t *)array + index * element->bits / 64, shift = index * element->bits % 64;
    *word = (*word & ~(low_bits(element->bits) << shift)) | encode(element, value) << shift;
}

bool element_is(const struct element *element, const void *array, size_t index, int value)
{
    uint64_t word = ((const uint64_t *)array)[index * element->bits / 64];
    uint64_t bits = word >> index * element->bits % 64 & low_bits(element->bits);
    return bits == encode(element, value) || (element->exponent_bits && !value && bits == bit_at(element->bits - 1));
}

uint32_t element_random(const struct element *element, enum random_kind kind)
{
    uint32_t bits = (uint32_t)(test_random() & low_bits(element->bits));
    if (!element->exponent_bits || kind == ANY_BITS)
        return bits;
    unsigned fraction_bits = element->bits - 1 - element->exponent_bits;
    uint32_t sign = bits & (uint32_t)bit_at(element->bits - 1), fraction = bits & (uint32_t)low_bits(fraction_bits);
    uint32_t top = (uint32_t)low_bits(element->exponent_bits), bias = top / 2;
    if (kind == ZERO || test_random() % 16 == 0)
        return sign;
    if (kind == NEAR_ONE_OR_SPECIAL && test_random() % 32 == 0)
        return sign | top << fraction_bits | (test_random() % 2 ? fraction : 0);
    uint32_t middle = kind == TINY              ? 2
                      : kind == PRODUCT_IS_TINY ? bias / 2
                      : kind == PRODUCT_IS_HUGE ? bias + bias / 2
                                                : bias;
    return sign | (middle - 2 + (uint32_t)(test_random() % 4)) << fraction_bits | fraction;
}

static int random_factor(const struct element *element)
{
    return element->bits == 1 ? (int)(test_random() % 2) : (int)(test_random() % 7) - (element->name[0] == 'u' ? 0 : 3);
}

/* A chunk is 2 tf32, 8 elements of four bits, or 4 of any other type, and half of it is stored. */
static void fill_sparse_row(struct matrices *matrices, unsigned row, const struct element *factors)
{
    static const uint8_t patterns[] = {0x4, 0xe, 0x8, 0x9, 0xc, 0xd};
    unsigned width = factors->bits == 32 ? 2 : factors->bits == 4 ? 8 : 4;
    for (unsigned chunk = 0; chunk < matrices->k / width; chunk++) {
        unsigned pattern = matrices->metadata[row][chunk] = patterns[test_random() % (width == 2 ? 2 : 6)];
        for (unsigned i = 0; i < width / 2; i++) {
            unsigned place = width == 2   ? pattern == 0xe
                             : width == 4 ? pattern >> 2 * i & 3
                                          : (pattern >> i / 2 * 2 & 3) * 2 + i % 2;
            matrices->a[row][chunk * width + place] = matrices->stored_a[row][chunk * width / 2 + i] =
                random_factor(factors);
        }
    }
}

struct matrices *random_matrices(unsigned m, unsigned n, unsigned k, const struct element *factors, bool is_sparse)
{
    struct matrices *matrices = memset(test_alloc(sizeof *matrices), 0, sizeof *matrices);
    matrices->m = m, matrices->n = n, matrices->k = k;
    for (unsigned i = 0; i < k * n; i++)
        matrices->b[i / n][i % n] = random_factor(factors);
    for (unsigned row = 0; row < m; row++) {
        if (is_sparse)
            fill_sparse_row(matrices, row, factors);
        for (unsigned i = 0; i < k && !is_sparse; i++)
            matrices->a[row][i] = matrices->stored_a[row][i] = random_factor(factors);
        for (unsigned column = 0; column < n; column++) {
            matrices->d[row][column] = matrices->c[row][column] = (int)(test_random() % 201) - 100;
            for (unsigned i = 0; i < k; i++)
                matrices->d[row][column] += matrices->a[row][i] * matrices->b[i][column];
        }
    }
    return matrices;
}

/* The ISA gives these layouts only as figures; CuTe's traits for sparse GMMA state the same. */
uint32_t metadata_operand(const struct matrices *matrices, const struct element *factors, unsigned row,
                          unsigned in_quad, unsigned selector)
{
    unsigned holders = matrices->k * factors->bits / (factors->bits >= 16 ? 256 : 128), own = in_quad % holders;
    uint32_t word = 0;
    for (unsigned i = 0; i < 8 && in_quad / holders == selector; i++)
        word |= (uint32_t)(factors->bits >= 16 ? matrices->metadata[row + i / 4 * 8][own * 4 + i % 4]
                                               : matrices->metadata[row + own % 2 * 8][own / 2 * 8 + i])
                << 4 * i;
    return word;
}

const char *register_list(const char *prefix, unsigned count)
{
    const char *list = "";
    for (unsigned i = 0; i < count; i++)
        list = test_format("%s%s%s%u", list, i ? ", " : "", prefix, i);
    return test_format("{%s}", list);
}

const char *move_registers(bool stores, const char *prefix, unsigned count, unsigned bits, const char *base)
{
    const char *text = "";
    for (unsigned i = 0; i < count; i++)
        text = stores ? test_format("%s st.b%u [%s+%u], %s%u;", text, bits, base, 256 * i, prefix, i)
                      : test_format("%s ld.b%u %s%u, [%s+%u];", text, bits, prefix, i, base, 256 * i);
    return text;
}

size_t fragment_place(const struct element *element, unsigned lane, unsigned index)
{
    unsigned each = MAX(32 / element->bits, 1);
    return (index / each * 256 + lane * 8) * 8 / element->bits + index % each;
}
