/* The arithmetic of the tensor cores, for factors of 4 to 32 bits. They become floats, in which the sums of integers
 * are exact. An instruction's products are summed from the first to the last, and then added to C.
 *
 * A slot is unpacked into planes, one for each element of a register. A row of a block of sums is one vector, with its
 * even columns first. It gains an element of A times a row of B at a time. All is inline, so that a caller's constants
 * unroll the loops. */
#pragma once

#include "exec/ops/lanes/half_pairs.h"
#include "exec/ops/matrix/core.h"

enum { MAX_PLANES = 8, MAX_RESULTS = 128 };

/* How the elements of A and B are unpacked. */
enum factors {
    FACTORS_TF32,
    FACTORS_HALF,
    FACTORS_BFLOAT,
    FACTORS_FP8,
    FACTORS_BYTE,
    FACTORS_BYTE_PAIR, /* not floats, but two 16-bit integers to a term, which x86 multiplies and adds at once */
    FACTORS_NIBBLE
};

/* A row of a block, as one of the host's vectors. */
typedef float eight __attribute__((vector_size(32), aligned(4)));
/* One element of a register, for each lane. */
typedef float plane[WARP_SIZE];
typedef u32 result_slots[MAX_RESULTS][WARP_SIZE];

/* The planes that a slot is unpacked into. */
ALWAYS_INLINE unsigned planes_of(enum factors factors)
{
    switch (factors) {
    case FACTORS_TF32: return 1;
    case FACTORS_FP8:
    case FACTORS_BYTE: return 4;
    case FACTORS_NIBBLE: return 8;
    default: return 2;
    }
}

/* Both types of FP8 are halves with fewer bits, but e4m3 has another bias, and no infinity. */
ALWAYS_INLINE void unpack_fp8(enum ptx_type type, const u32 *restrict slot, plane *restrict to, enum simd_level simd)
{
    for (unsigned i = 0; i < 2; i++) {
        u32 pairs[WARP_SIZE];
        FOR_EACH_LANE(lane) {
            u32 bytes = slot[lane] >> 8 * i & 0x00ff00ff, magnitudes = bytes & 0x007f007f;
            u32 nans = (magnitudes + 0x00010001) & 0x00800080;
            pairs[lane] = type == TYPE_e5m2 ? bytes << 8 : (bytes ^ magnitudes) << 8 | (magnitudes | nans) << 7;
        }
        AT_LEVEL(simd, split_halves, pairs, to[i], to[i + 2]);
    }
    for (unsigned i = 0; type == TYPE_e4m3 && i < 4; i++)
        FOR_EACH_LANE(lane)
            to[i][lane] *= 0x1p8F;
}

/* Widens a register's even bytes to 16 bits in one plane, and its odd bytes in the other. */
ALWAYS_INLINE void unpack_byte_pairs(enum ptx_type type, const u32 *restrict slot, plane *restrict to)
{
    typedef s16 shorts __attribute__((vector_size(32), aligned(4)));
    s16 kept = type == TYPE_s8 ? -1 : 0xff;
    for (unsigned i = 0; i < QUAD; i++) {
        ((shorts *)to[0])[i] = ((const shorts *)slot)[i] << 8 >> 8 & kept;
        ((shorts *)to[1])[i] = ((const shorts *)slot)[i] >> 8 & kept;
    }
}

#define UNPACK(expression)                            \
    for (unsigned i = 0; i < planes_of(factors); i++) \
        FOR_EACH_LANE(lane) {                         \
            to[i][lane] = (expression);               \
        }

/* Unpacks a slot into its planes. */
ALWAYS_INLINE void unpack(enum factors factors, enum ptx_type type, const u32 *restrict slot, plane *restrict to,
                          enum simd_level simd)
{
    u32 sign = type == TYPE_s8 || type == TYPE_s4 ? (u32)bit_at(type == TYPE_s8 ? 7 : 3) : 0;
    switch (factors) {
    case FACTORS_TF32: UNPACK(float_of_bits(slot[lane] & 0xffffe000)); break;
    case FACTORS_HALF: AT_LEVEL(simd, split_halves, slot, to[0], to[1]); break;
    case FACTORS_BFLOAT: UNPACK(float_of_bits(i ? slot[lane] & 0xffff0000 : slot[lane] << 16)); break;
    case FACTORS_FP8: unpack_fp8(type, slot, to, simd); break;
    case FACTORS_BYTE: UNPACK((float)(s32)(((slot[lane] >> 8 * i & 0xff) ^ sign) - sign)); break;
    case FACTORS_NIBBLE: UNPACK((float)(s32)(((slot[lane] >> 4 * i & 0xf) ^ sign) - sign)); break;
    case FACTORS_BYTE_PAIR: unpack_byte_pairs(type, slot, to);
    }
}

/* Unpacks a slot of A. Its halves stay in their order instead of making planes, which is quicker to convert. */
ALWAYS_INLINE void unpack_a(enum factors factors, enum ptx_type type, const u32 *restrict slot, plane *restrict to,
                            enum simd_level simd)
{
    if (factors == FACTORS_HALF)
        AT_LEVEL(simd, widen_halves, slot, (float *)to);
    else
        unpack(factors, type, slot, to, simd);
}

/* Where unpack_a has put one element of a lane's register. */
ALWAYS_INLINE const float *element_of_a(enum factors factors, const float *unpacked, size_t lane, size_t index)
{
    return unpacked + (factors == FACTORS_HALF ? 2 * lane + index : index * WARP_SIZE + lane);
}

/* A slot of B has a column in each quad. This gives eight lanes to each place in a quad, so that planes hold rows. */
ALWAYS_INLINE void gather_rows(const u32 *restrict slot, u32 *restrict gathered)
{
    const eight *from = (const eight *)slot;
    eight mixed[QUAD], *to = (eight *)gathered;
    for (unsigned i = 0; i < QUAD; i += 2) {
        mixed[i] = __builtin_shufflevector(from[i], from[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
        mixed[i + 1] = __builtin_shufflevector(from[i], from[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    }
    for (unsigned i = 0; i < 2; i++) {
        to[2 * i] = __builtin_shufflevector(mixed[i], mixed[i + 2], 0, 1, 8, 9, 4, 5, 12, 13);
        to[2 * i + 1] = __builtin_shufflevector(mixed[i], mixed[i + 2], 2, 3, 10, 11, 6, 7, 14, 15);
    }
}

/* Where row `k` of B lies among the floats of its planes. */
ALWAYS_INLINE u32 row_place(u32 k, unsigned planes)
{
    return (k / (QUAD * planes) * planes + k % planes) * WARP_SIZE + k / planes % QUAD * CORE_ROWS;
}

/* The place of the row of B that each element of a slot of a sparse A meets. Two bits of metadata place 16 bits of A,
 * or 8 of a narrower type, among four such places. A lane has half a word for each of two rows of a wide type, and a
 * whole word for one row of a narrow one. */
ALWAYS_INLINE void place_sparse_elements(const struct product *product, unsigned block, unsigned step, unsigned planes,
                                         u32 (*restrict places)[WARP_SIZE])
{
    bool is_wide = planes <= 2;
    unsigned holder = product->selector * product->a_steps + step, fields = is_wide ? 8 : 16, depth = QUAD * planes;
    const u32 *holders = product->metadata + (is_wide ? holder : 2 * holder + block) % QUAD;
    u32 words[WARP_SIZE];
    for (unsigned row = 0; row < CORE_ROWS; row++)
        for (unsigned i = 0; i < QUAD; i++)
            words[row * QUAD + i] = holders[row * QUAD] >> (is_wide ? 16 * block : 0);
    for (unsigned i = 0; i < planes; i++)
        FOR_EACH_LANE(lane) {
            u32 field = (lane % QUAD * planes + i) * fields / depth;
            u32 place = field / 2 * 4 + (words[lane] >> 2 * field & 3);
            places[i][lane] =
                row_place(2 * step * depth + place * depth / fields + (depth > fields ? i % 2 : 0), planes);
        }
}

/* Adds one element of A times a row of B to a row of sums. */
ALWAYS_INLINE void add_term_portable(enum factors factors, const float *a, const eight *b, eight *sums)
{
    const s16 *a_pair = (const s16 *)a, *b_pairs = (const s16 *)b;
#pragma omp simd
    for (size_t i = 0; i < CORE_ROWS; i++)
        if (factors == FACTORS_BYTE_PAIR)
            ((s32 *)sums)[i] += a_pair[0] * b_pairs[2 * i] + a_pair[1] * b_pairs[2 * i + 1];
        else
            ((float *)sums)[i] += *a * ((const float *)b)[i];
}

#if defined(__x86_64__)
/* Fusing changes nothing where a product is exact, but one of bf16 or tf32 may be beyond a float's range. The assembly
 * keeps each row in its register and the terms in their order; GCC otherwise spills, and finishes one row at a time. */
TARGET_AVX2 static inline void add_term_avx2(enum factors factors, const float *a, const eight *b, eight *sums)
{
    __m256 spread = _mm256_set1_ps(*a);
    if (factors == FACTORS_BYTE_PAIR)
        *sums = (eight)_mm256_add_epi32((__m256i)*sums, _mm256_madd_epi16((__m256i)spread, (__m256i)*b));
    else if (factors == FACTORS_BFLOAT || factors == FACTORS_TF32)
        *sums += spread * *b;
    else
        __asm__("vfmadd231ps %2, %1, %0" : "+x"(*sums) : "x"(spread), "x"(*b));
    __asm__ volatile("" : "+x"(*sums));
}
#endif

/* Adds one step's terms to the rows of a block. `places` is null unless A is sparse. */
ALWAYS_INLINE void add_terms(enum factors factors, const float *a, const float *b, u32 (*places)[WARP_SIZE],
                             eight *rows, enum simd_level simd)
{
    for (size_t in_quad = 0; in_quad < QUAD; in_quad++)
        for (unsigned i = 0; i < planes_of(factors); i++)
            for (unsigned row = 0; row < CORE_ROWS; row++) {
                size_t lane = row * QUAD + in_quad;
                size_t place = places ? places[i][lane] : i * WARP_SIZE + in_quad * CORE_ROWS;
                AT_LEVEL(simd, add_term, factors, element_of_a(factors, a, lane, i), (const eight *)(b + place),
                         &rows[row]);
            }
}

/* Adds C to one block of sums of integers, which `are_floats` unless the factors were pairs of bytes. */
ALWAYS_INLINE void add_to_integers(const struct warp *warp, const struct op *op, const struct product *product,
                                   unsigned block, plane *sums, bool are_floats, u32 (*restrict results)[WARP_SIZE])
{
    bool saturates = op_has(op, MOD_satfinite);
    u32 keeps = predicate_bits(!product->ignores_c);
    for (unsigned odd = 0; odd < 2; odd++) {
        const u32 *c = input(warp, op, product->c_input + 2 * block + odd);
        FOR_EACH_LANE(lane) {
            s32 more = are_floats ? (s32)sums[odd][lane] : ((const s32 *)sums[odd])[lane];
            s32 old = (s32)(c[lane] & keeps), sum = old + more;
            bool overflows = ((old ^ sum) & (more ^ sum)) < 0;
            results[2 * block + odd][lane] = (u32)(saturates && overflows ? (old >> 31) ^ INT32_MAX : sum);
        }
    }
}

/* A slot of sums plus one of C. To ignore C is to add -0, which changes no number. */
ALWAYS_INLINE void add_slot(const struct product *product, const float *sums, const void *c, void *restrict to)
{
    const u32 sign = 0x80000000, flips = product->negates ? sign : 0, keeps = predicate_bits(!product->ignores_c);
    FOR_EACH_LANE(lane) {
        float old = float_of_bits((((const u32 *)c)[lane] & keeps) | (sign & ~keeps));
        put_float(to, lane, float_of_bits(bits_of_float(sums[lane]) ^ flips) + old);
    }
}

/* Adds C to one block of sums of floats, and rounds them to D's type. */
ALWAYS_INLINE void add_to_floats(const struct warp *warp, const struct op *op, const struct product *product,
                                 unsigned block, plane *sums, enum simd_level simd, u32 (*restrict results)[WARP_SIZE])
{
    _Alignas(32) plane c[2], d[2];
    bool from_halves = product->c_type == TYPE_f16, to_halves = product->d_type == TYPE_f16;
    if (from_halves)
        AT_LEVEL(simd, split_halves, input(warp, op, product->c_input + block), c[0], c[1]);
    for (unsigned odd = 0; odd < 2; odd++)
        add_slot(product, sums[odd],
                 from_halves ? (const void *)c[odd] : input(warp, op, product->c_input + 2 * block + odd),
                 to_halves ? (void *)d[odd] : results[2 * block + odd]);
    if (to_halves)
        AT_LEVEL(simd, join_halves, d[0], d[1], results[block]);
}

/* From rows to the lanes of two registers: the even columns, and the odd ones. */
ALWAYS_INLINE void scatter_rows(const eight *rows, plane *sums)
{
    for (unsigned i = 0; i < QUAD; i++) {
        ((eight *)sums[0])[i] = __builtin_shufflevector(rows[2 * i], rows[2 * i + 1], 0, 1, 2, 3, 8, 9, 10, 11);
        ((eight *)sums[1])[i] = __builtin_shufflevector(rows[2 * i], rows[2 * i + 1], 4, 5, 6, 7, 12, 13, 14, 15);
    }
}

/* Computes a product into `results`. `factors` and `simd` must be constants. */
ALWAYS_INLINE void multiply_narrow(const struct warp *warp, const struct op *op, const struct product *product,
                                   enum factors factors, enum simd_level simd, u32 (*restrict results)[WARP_SIZE])
{
    unsigned planes = planes_of(factors);
    _Alignas(64) plane a[MAX_A_CORES * MAX_PLANES], b[MAX_STEPS * MAX_PLANES], sums[2];
    _Alignas(64) u32 places[MAX_A_CORES * MAX_PLANES][WARP_SIZE], gathered[WARP_SIZE];
    bool is_sparse = product->metadata && factors != FACTORS_BYTE_PAIR;
    for (unsigned step = 0, core = 0; step < product->a_steps; step++)
        for (unsigned block = 0; block < product->row_blocks; block++, core++) {
            unpack_a(factors, product->a_type, product->a[core], a + core * planes, simd);
            if (is_sparse)
                place_sparse_elements(product, block, step, planes, places + core * planes);
        }
    for (unsigned column = 0; column < product->column_blocks; column++) {
        for (unsigned step = 0; step < product->b_steps; step++) {
            gather_rows(product->b[column * product->b_steps + step], gathered);
            unpack(factors, product->b_type, gathered, b + step * planes, simd);
        }
        for (unsigned block = 0; block < product->row_blocks; block++) {
            eight rows[CORE_ROWS] = {0};
            for (unsigned step = 0, core = block; step < product->a_steps; step++, core += product->row_blocks)
                if (is_sparse)
                    add_terms(factors, a[core * planes], b[0], places + core * planes, rows, simd);
                else
                    add_terms(factors, a[core * planes], b[step * planes], NULL, rows, simd);
            scatter_rows(rows, sums);
            unsigned index = column * product->row_blocks + block;
            if (factors == FACTORS_BYTE || factors == FACTORS_BYTE_PAIR || factors == FACTORS_NIBBLE)
                add_to_integers(warp, op, product, index, sums, factors != FACTORS_BYTE_PAIR, results);
            else
                add_to_floats(warp, op, product, index, sums, simd, results);
        }
    }
}
