/* mma on random bits, with infinities, NaNs and subnormals, against the sums that docs/reference/ptx.md promises. */
#include "exec/matrices.h"
#include "ir/float_format.h"
#include "support/evaluate.h"

/* A warp's fragments are A, B, C and the metadata, each in its own part of the input. */
enum { WARPS = 8 * RANDOM_KINDS, PART_WORDS = 256, WARP_WORDS = 4 * PART_WORDS };

struct product_case {
    unsigned k;
    const char *a, *b, *sums;
    bool is_sparse, saturates;
};

static uint32_t bits_in(const struct element *element, const uint32_t *part, unsigned lane, unsigned index)
{
    size_t bit = fragment_place(element, lane, index) * element->bits;
    return part[bit / 32] >> bit % 32 & (uint32_t)low_bits(element->bits);
}

static double value_in(const struct element *element, const uint32_t *part, unsigned lane, unsigned index)
{
    uint32_t bits = bits_in(element, part, lane, index);
    enum ptx_type type = type_named(text_of(element->name));
    if (type == TYPE_tf32)
        return float_of_bits(bits & 0xffffe000);
    return element->exponent_bits ? float_decode(type, bits) : (double)(int64_t)type_extend(type, bits);
}

/* The metadata keeps the second and the fourth of each four places, or of tf32 the second of each two. */
static unsigned depth_of_stored(const struct element *factors, unsigned stored)
{
    return factors->bits == 4 ? stored / 2 * 4 + 2 + stored % 2 : 2 * stored + 1;
}

static uint32_t expected_sum(struct product_case shape, const uint32_t *in, unsigned lane, unsigned index)
{
    const struct element *a = element_named(shape.a), *b = element_named(shape.b), *sums = element_named(shape.sums);
    unsigned each = 32 / a->bits, column = lane % 4 * 2 + index % 2;
    float sum = 0;
    for (unsigned i = 0; i < shape.k >> shape.is_sparse; i++) {
        unsigned k = shape.is_sparse ? depth_of_stored(a, i) : i;
        sum += (float)(value_in(a, in, lane / 4 * 4 + i / each % 4, (i / each / 4 * 2 + index / 2) * each + i % each) *
                       value_in(b, in + PART_WORDS, column * 4 + k / each % 4, k / each / 4 * each + k % each));
    }
    double c = value_in(sums, in + 2 * PART_WORDS, lane, index);
    if (sums->exponent_bits)
        return (uint32_t)float_encode(type_named(text_of(shape.sums)), sum + (float)c, ROUND_NEAREST_EVEN);
    return (uint32_t)(int64_t)(shape.saturates ? fmax(INT32_MIN, fmin(sum + c, INT32_MAX)) : sum + c);
}

static void fill_part(uint32_t *part, const struct element *element, enum random_kind kind)
{
    for (unsigned bit = 0; bit < 32 * PART_WORDS; bit += element->bits)
        part[bit / 32] |= element_random(element, kind) << bit % 32;
}

static void fill_warp(struct product_case shape, uint32_t *in, unsigned warp)
{
    fill_part(in, element_named(shape.a), warp % RANDOM_KINDS);
    fill_part(in + PART_WORDS, element_named(shape.b), warp % RANDOM_KINDS);
    fill_part(in + 2 * PART_WORDS, element_named(shape.sums), warp / RANDOM_KINDS % RANDOM_KINDS);
    for (unsigned i = 0; i < PART_WORDS; i++) {
        if (shape.saturates)
            in[2 * PART_WORDS + i] = in[2 * PART_WORDS + i] % 100000 - 50000 + 0x80000000;
        in[3 * PART_WORDS + i] = element_named(shape.a)->bits == 32 ? 0xeeeeeeee : 0xdddddddd;
    }
}

/* D takes the registers of A, which the product must have finished with by then. */
static const char *product_kernel(struct product_case shape)
{
    unsigned bits = element_named(shape.a)->bits, bs = shape.k * bits / 128, as = 2 * bs >> shape.is_sparse;
    unsigned cs = element_named(shape.sums)->bits / 8;
    return kernel_text(
        "",
        test_format(
            ".reg .b32 a<4>, b<4>, c<4>; mov.u32 %%r3, %%ctaid.x; shl.b32 %%r3, %%r3, 12; mad.lo.u32 %%r3, %%laneid, "
            "8, %%r3;"
            "mad.wide.u32 %%d0, %%r3, 1, %%in; mad.wide.u32 %%d1, %%r3, 1, %%out; %s %s %s ld.b32 %%r4, [%%d0+3072];"
            "mma%s.sync.aligned.m16n8k%u.row.col%s.%s.%s.%s.%s %s, %s, %s, %s%s; %s",
            move_registers(false, "a", as, 32, "%d0"), move_registers(false, "b", bs, 32, "%d0+1024"),
            move_registers(false, "c", cs, 32, "%d0+2048"), shape.is_sparse ? ".sp" : "", shape.k,
            shape.saturates ? ".satfinite" : "", shape.sums, shape.a, shape.b, shape.sums, register_list("a", cs),
            register_list("a", as), register_list("b", bs), register_list("c", cs), shape.is_sparse ? ", %r4, 0" : "",
            move_registers(true, "a", cs, 32, "%d1")));
}

static void check_product(struct rig *rig, struct product_case shape)
{
    struct buffer in = rig_buffer(rig, 4 * WARPS * WARP_WORDS), out = rig_buffer(rig, 4 * WARPS * WARP_WORDS);
    for (unsigned warp = 0; warp < WARPS; warp++)
        fill_warp(shape, in.words + warp * WARP_WORDS, warp);
    test_case("k%u.%s.%s.%s%s", shape.k, shape.sums, shape.a, shape.b, shape.is_sparse ? ", sparse" : "");
    CHECK_OK(rig, rig_run(rig, product_kernel(shape), SHAPE(WARPS, 32), out.address, in.address));
    for (unsigned warp = 0; warp < WARPS; warp++)
        for (unsigned i = 0; i < 16 * 8; i++)
            CHECK_EQ(bits_in(element_named(shape.sums), out.words + warp * WARP_WORDS, i / 4, i % 4),
                     expected_sum(shape, in.words + warp * WARP_WORDS, i / 4, i % 4));
}

TEST(product, rounds_each_term_and_each_sum_in_order_at_every_simd_level)
{
    static const struct product_case cases[] = {{16, "f16", "f16", "f32"},
                                                {8, "f16", "f16", "f32"},
                                                {16, "f16", "f16", "f16"},
                                                {8, "f16", "f16", "f16"},
                                                {16, "bf16", "bf16", "f32"},
                                                {8, "bf16", "bf16", "f32"},
                                                {8, "tf32", "tf32", "f32"},
                                                {4, "tf32", "tf32", "f32"},
                                                {32, "e4m3", "e5m2", "f32"},
                                                {16, "e5m2", "e4m3", "f16"},
                                                {32, "s8", "u8", "s32"},
                                                {16, "u8", "s8", "s32"},
                                                {32, "u8", "u8", "s32", .saturates = true},
                                                {32, "s8", "s8", "s32", .saturates = true},
                                                {64, "s4", "u4", "s32"},
                                                {32, "f16", "f16", "f32", true},
                                                {16, "bf16", "bf16", "f32", true},
                                                {16, "tf32", "tf32", "f32", true},
                                                {64, "e4m3", "e4m3", "f32", true},
                                                {64, "u8", "s8", "s32", true},
                                                {128, "u4", "s4", "s32", true}};
    struct evaluator levels = evaluator_open();
    for (size_t level = 0; level < levels.count; level++)
        for (size_t i = 0; i < COUNT_OF(cases); i++)
            check_product(levels.rigs[level], cases[i]);
}
