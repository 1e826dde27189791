#include "exec/matrices.h"
#include "support/evaluate.h"

/* Small whole numbers, whose products and sums are exact in every format. */
static uint16_t half_of(int value)
{
    static const uint16_t magnitudes[] = {0, 0x3c00, 0x4000, 0x4200, 0x4400};
    return (uint16_t)(magnitudes[value < 0 ? -value : value] | (value < 0 ? 0x8000 : 0));
}

/* A is 16 × 16 and B is 16 × 8, both stored by rows; ldmatrix transposes B into its fragment. */
TEST(matrix, ldmatrix_and_mma_multiply_two_matrices_even_after_a_lock_has_parted_the_lanes)
{
    const char *body =
        ".shared .align 16 .b8 s[768]; mad.lo.u32 %r3, %i, 24, s; mad.wide.u32 %d0, %i, 24, %in;"
        "ld.b64 %d1, [%d0]; ld.b64 %d2, [%d0+8]; ld.b64 %d3, [%d0+16];"
        "st.shared.b64 [%r3], %d1; st.shared.b64 [%r3+8], %d2; st.shared.b64 [%r3+16], %d3; bar.sync 0;"
        "TRY: atom.cas.b32 %r3, [%in+768], 0, 1; setp.ne.u32 %p0, %r3, 0; @%p0 bra TRY; st.volatile.u32 [%in+768], 0;"
        "and.b32 %r3, %i, 15; and.b32 %r4, %i, 16; mad.lo.u32 %r5, %r3, 32, s; add.u32 %r5, %r5, %r4;"
        "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r6, %r7, %r8, %r9}, [%r5]; mad.lo.u32 %r5, %i, 16, s;"
        "ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%r10, %r11}, [%r5+512]; mov.f32 %f0, 0.5;"
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%f1, %f2, %f3, %f4}, {%r6, %r7, %r8, %r9}, {%r10, %r11},"
        "{%f0, %f0, %f0, %f0}; mad.wide.u32 %d0, %i, 8, %out; st.v2.f32 [%d0], {%f1, %f2}; st.v2.f32 [%d0+256], {%f3, "
        "%f4};";
    FOR_EACH_ENGINE(rig) {
        struct buffer in = rig_buffer(rig, 1024), out = rig_buffer(rig, 512);
        int values[384];
        for (size_t i = 0; i < COUNT_OF(values); i++)
            ((uint16_t *)in.words)[i] = half_of(values[i] = (int)(test_random() % 9) - 4);
        CHECK_OK(rig, rig_run(rig, kernel_text("", body), SHAPE(1, 32), out.address, in.address));
        for (int i = 0; i < 16 * 8; i++) {
            int expected = 0;
            for (int k = 0; k < 16; k++)
                expected += values[i / 8 * 16 + k] * values[256 + k * 8 + i % 8];
            CHECK_BETWEEN(((float *)out.words)[i], expected + 0.5, expected + 0.5);
        }
    }
}

TEST(matrix, eight_bit_products_take_each_operands_own_sign)
{
    FOR_EACH_ENGINE(rig) {
        const uint32_t *out = rig_result(
            rig, "",
            "mov.b32 %r3, -1; mma.sync.aligned.m8n8k16.row.col.s32.s8.u8.s32 {%r4, %r5}, {%r3}, {%r3}, {%i, %i};"
            "st.u32 [%mine], %r5;",
            SHAPE(1, 32));
        for (uint32_t i = 0; i < 32; i++)
            CHECK_EQ(out[i], i - 16 * 255);
    }
}

static unsigned registers_for(const struct element *element, unsigned elements)
{
    return elements * element->bits / MAX(element->bits, 32) / 32;
}

struct product_case {
    unsigned m, n, k;
    const char *factors, *sums;
    bool is_sparse;
    unsigned selector;
};

static void check_mma(struct rig *rig, struct product_case shape)
{
    const struct element *factors = element_named(shape.factors), *sums = element_named(shape.sums);
    const struct matrices *x = random_matrices(shape.m, shape.n, shape.k, factors, shape.is_sparse);
    unsigned depth = shape.k >> shape.is_sparse, each = MAX(32 / factors->bits, 1), bits = MAX(factors->bits, 32);
    unsigned as = registers_for(factors, shape.m * depth), bs = registers_for(factors, 8 * shape.k),
             cs = registers_for(sums, shape.m * 8);
    struct buffer in = rig_buffer(rig, 8192), out = rig_buffer(rig, 2048);
    FOR_EACH_LANE(lane) {
        unsigned group = lane / 4, in_quad = lane % 4, row_blocks = shape.m / 8;
        for (unsigned i = 0; i < as * each; i++)
            element_put(factors, in.words, fragment_place(factors, lane, i),
                        x->stored_a[group + i / each % row_blocks * 8]
                                   [(i / each / row_blocks * 4 + in_quad) * each + i % each]);
        for (unsigned i = 0; i < bs * each; i++)
            element_put(factors, in.words + 512, fragment_place(factors, lane, i),
                        x->b[(i / each * 4 + in_quad) * each + i % each][group]);
        for (unsigned i = 0; i < 2 * row_blocks; i++)
            element_put(sums, in.words + 1024, fragment_place(sums, lane, i),
                        x->c[group + i / 2 * 8][2 * in_quad + i % 2]);
        in.words[1536 + 2 * lane] = shape.is_sparse ? metadata_operand(x, factors, group, in_quad, shape.selector) : 0;
    }
    const char *opcode = test_format("mma%s.sync.aligned.m%un8k%u.row.col.%s.%s.%s.%s%s",
                                     shape.is_sparse ? ".sp::ordered_metadata" : "", shape.m, shape.k, shape.sums,
                                     shape.factors, shape.factors, shape.sums, factors->bits == 1 ? ".and.popc" : "");
    const char *body = test_format(
        ".reg .b%u a<8>, b<4>, c<4>, d<4>; mad.wide.u32 %%d0, %%i, 8, %%in; mad.wide.u32 %%d1, %%i, 8, %%out; %s %s %s"
        "ld.b32 %%r3, [%%d0+6144]; %s %s, %s, %s, %s%s; %s",
        bits, move_registers(false, "a", as, bits, "%d0"), move_registers(false, "b", bs, bits, "%d0+2048"),
        move_registers(false, "c", cs, bits, "%d0+4096"), opcode, register_list("d", cs), register_list("a", as),
        register_list("b", bs), register_list("c", cs),
        shape.is_sparse ? test_format(", %%r3, %u", shape.selector) : "", move_registers(true, "d", cs, bits, "%d1"));
    test_case("%s", opcode);
    CHECK_OK(rig, rig_run(rig, kernel_text("", body), SHAPE(1, 32), out.address, in.address));
    FOR_EACH_LANE(lane)
        for (unsigned i = 0; i < shape.m / 4; i++)
            CHECK(element_is(sums, out.words, fragment_place(sums, lane, i),
                             x->d[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2]));
}

TEST(matrix, mma_multiplies_in_every_shape_and_type_dense_and_sparse)
{
    static const struct product_case cases[] = {{16, 8, 8, "f16", "f16"},
                                                {16, 8, 8, "f16", "f32"},
                                                {16, 8, 16, "f16", "f16"},
                                                {16, 8, 8, "bf16", "f32"},
                                                {16, 8, 16, "bf16", "f32"},
                                                {16, 8, 4, "tf32", "f32"},
                                                {16, 8, 8, "tf32", "f32"},
                                                {16, 8, 16, "e4m3", "f16"},
                                                {16, 8, 32, "e4m3", "f32"},
                                                {16, 8, 32, "e5m2", "f32"},
                                                {8, 8, 4, "f64", "f64"},
                                                {16, 8, 4, "f64", "f64"},
                                                {16, 8, 8, "f64", "f64"},
                                                {16, 8, 16, "f64", "f64"},
                                                {8, 8, 16, "u8", "s32"},
                                                {16, 8, 16, "s8", "s32"},
                                                {16, 8, 32, "s8", "s32"},
                                                {8, 8, 32, "s4", "s32"},
                                                {16, 8, 32, "u4", "s32"},
                                                {16, 8, 64, "s4", "s32"},
                                                {8, 8, 128, "b1", "s32"},
                                                {16, 8, 128, "b1", "s32"},
                                                {16, 8, 256, "b1", "s32"},
                                                {16, 8, 16, "f16", "f16", true, 3},
                                                {16, 8, 32, "f16", "f32", true, 1},
                                                {16, 8, 32, "bf16", "f32", true},
                                                {16, 8, 8, "tf32", "f32", true, 2},
                                                {16, 8, 16, "tf32", "f32", true, 1},
                                                {16, 8, 64, "e4m3", "f32", true},
                                                {16, 8, 32, "s8", "s32", true, 1},
                                                {16, 8, 64, "u8", "s32", true},
                                                {16, 8, 64, "s4", "s32", true, 1},
                                                {16, 8, 128, "u4", "s32", true}};
    struct evaluator levels = evaluator_open();
    for (size_t level = 0; level <= levels.count; level++) {
        struct rig *rig = level < levels.count ? levels.rigs[level] : rig_open(SMALL_GPU, TIMED);
        for (size_t i = 0; i < COUNT_OF(cases); i++)
            check_mma(rig, cases[i]);
    }
}

TEST(matrix, integer_sums_saturate_or_wrap_and_xor_counts_differing_bits)
{
    const uint32_t *out = rig_result(
        rig_open(SMALL_GPU, ONE_THREAD), "",
        "mma.sync.aligned.m8n8k16.row.col.satfinite.s32.u8.u8.s32 {%r4, %r5}, {0x01010101}, {0x01010101}, {0x7ffffff8, "
        "5};"
        "mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {%r6, %r7}, {0x01010101}, {0x01010101}, {0x7ffffff8, 5};"
        "mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.xor.popc {%r7, %r8}, {0xff}, {0x0f}, {1, 1};"
        "st.v4.u32 [%out], {%r4, %r5, %r6, %r7};",
        SHAPE(1, 32));
    CHECK(memcmp(out, (uint32_t[]){0x7fffffff, 21, 0x80000008, 17}, 16) == 0);
}

/* Each quad pair has the same matrices but for a factor, so that they cannot be mixed up. */
TEST(matrix, voltas_mma_makes_four_products_in_each_layout)
{
    const struct element *f16 = element_named("f16"), *f32 = element_named("f32");
    struct rig *rig = rig_open(SMALL_GPU, TIMED);
    for (unsigned layouts = 0; layouts < 4; layouts++) {
        const struct matrices *x = random_matrices(8, 8, 4, f16, false);
        struct buffer in = rig_buffer(rig, 2048), out = rig_buffer(rig, 2048);
        FOR_EACH_LANE(lane)
            for (unsigned i = 0, high = lane / 16 * 4, own = lane % 4 + high, factor = lane / 4 % 4 + 1; i < 8; i++) {
                int a = layouts & 1 ? x->a[i % 4 + high][lane % 4] : x->a[own][i % 4];
                int b = layouts & 2 ? x->b[i % 4][own] : x->b[lane % 4][i % 4 + high];
                element_put(f16, in.words, fragment_place(f16, lane, i), i < 4 ? a * (int)factor : b);
                element_put(f16, in.words, fragment_place(f16, lane, 8 + i), x->c[own][i] * (int)factor);
            }
        const char *body =
            test_format(".reg .b32 x<8>, d<8>; mad.wide.u32 %%d0, %%i, 8, %%in; mad.wide.u32 %%d1, %%i, 8, %%out; %s"
                        "mma.sync.aligned.m8n8k4.%s.%s.f32.f16.f16.f16 %s, {x0, x1}, {x2, x3}, {x4, x5, x6, x7}; %s",
                        move_registers(false, "x", 8, 32, "%d0"), layouts & 1 ? "col" : "row",
                        layouts & 2 ? "col" : "row", register_list("d", 8), move_registers(true, "d", 8, 32, "%d1"));
        CHECK_OK(rig, rig_run(rig, kernel_text("", body), SHAPE(1, 32), out.address, in.address));
        FOR_EACH_LANE(lane)
            for (unsigned i = 0; i < 8; i++)
                CHECK(element_is(f32, out.words, fragment_place(f32, lane, i),
                                 x->d[(lane & 1) + (i & 2) + lane / 16 * 4][(i & 4) + (lane & 2) + (i & 1)] *
                                     (int)(lane / 4 % 4 + 1)));
    }
}

/* Bits 0, 1 and 2 of `layouts` store A, B and the accumulators by columns. */
static void check_wmma(struct rig *rig, struct product_case shape, unsigned layouts)
{
    enum { STRIDE = 256, MATRIX_WORDS = 16384 };
    static const char *const names[] = {"row", "col"};
    const struct element *factors = element_named(shape.factors), *sums = element_named(shape.sums);
    const struct matrices *x = random_matrices(shape.m, shape.n, shape.k, factors, false);
    struct buffer in = rig_buffer(rig, 3 * 4 * MATRIX_WORDS), out = rig_buffer(rig, 4 * MATRIX_WORDS);
    for (unsigned i = 0; i < 128 * 128; i++) {
        unsigned row = i / 128, column = i % 128, places[] = {row * STRIDE + column, column * STRIDE + row};
        if (row < shape.m && column < shape.k)
            element_put(factors, in.words, places[layouts & 1], x->a[row][column]);
        if (row < shape.k && column < shape.n)
            element_put(factors, in.words + MATRIX_WORDS, places[layouts >> 1 & 1], x->b[row][column]);
        if (row < shape.m && column < shape.n)
            element_put(sums, in.words + 2 * MATRIX_WORDS, places[layouts >> 2], x->c[row][column]);
    }
    bool is_half = strcmp(shape.factors, "f16") == 0;
    const char *a = register_list("a", is_half ? 8 : registers_for(factors, shape.m * shape.k));
    const char *b = register_list("b", is_half ? 8 : registers_for(factors, shape.n * shape.k));
    const char *c = register_list("c", registers_for(sums, shape.m * shape.n));
    const char *words = test_format("sync.aligned.m%un%uk%u", shape.m, shape.n, shape.k),
               *bit_words = factors->bits == 1 ? ".and.popc" : "";
    const char *types = is_half ? "" : test_format(".%s.%s", shape.factors, shape.factors);
    const char *body = test_format(".reg .b%u a<8>, b<8>, c<8>; wmma.load.a.%s.%s.%s %s, [%%in], 256; "
                                   "wmma.load.b.%s.%s.global.%s %s, [%%in+65536], 256;"
                                   "wmma.load.c.%s.%s.%s %s, [%%in+131072], 256; wmma.mma%s.%s.%s.%s.%s%s.%s %s, %s, "
                                   "%s, %s; wmma.store.d.%s.%s.%s [%%out], %s;",
                                   MAX(factors->bits, 32), words, names[layouts & 1], shape.factors, a, words,
                                   names[layouts >> 1 & 1], shape.factors, b, words, names[layouts >> 2], shape.sums, c,
                                   bit_words, words, names[layouts & 1], names[layouts >> 1 & 1], shape.sums, types,
                                   shape.sums, c, a, b, c, words, names[layouts & 1], shape.sums, c);
    test_case("%s", body);
    CHECK_OK(rig, rig_run(rig, kernel_text("", body), SHAPE(1, 32), out.address, in.address));
    for (unsigned i = 0; i < shape.m * shape.n; i++)
        CHECK(element_is(sums, out.words, i,
                         layouts & 1 ? x->d[i % shape.m][i / shape.m] : x->d[i / shape.n][i % shape.n]));
}

TEST(matrix, wmma_multiplies_in_every_shape_type_and_layout)
{
    static const struct product_case cases[] = {
        {16, 16, 16, "f16", "f32"}, {8, 32, 16, "f16", "f16"},  {32, 8, 16, "f16", "f32"}, {16, 16, 16, "bf16", "f32"},
        {8, 32, 16, "bf16", "f32"}, {16, 16, 8, "tf32", "f32"}, {8, 8, 4, "f64", "f64"},   {16, 16, 16, "s8", "s32"},
        {32, 8, 16, "u8", "s32"},   {8, 32, 16, "s8", "s32"},   {8, 8, 32, "s4", "s32"},   {8, 8, 128, "b1", "s32"}};
    struct rig *rigs[] = {rig_open(SMALL_GPU, ONE_THREAD), rig_open(SMALL_GPU, TIMED)};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (unsigned layouts = 0; layouts < 8; layouts++)
            if (element_named(cases[i].factors)->bits >= 8 || layouts % 4 == 2)
                check_wmma(rigs[layouts / 4], cases[i], layouts);
    CHECK_EQ(rig_record(rigs[1], 0)->counters.l1_writes, 8 * 8 * 4 / SECTOR_BYTES);
}

TEST(matrix, stmatrix_and_movmatrix_transpose_when_asked)
{
    const char *body = ".shared .align 16 .b8 s[256]; mad.lo.u32 %r3, %i, 0x20002, 0x10000; mad.lo.u32 %r4, %i, 16, s;"
                       "movmatrix.sync.aligned.m8n8.trans.b16 %r5, %r3; stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 "
                       "[%r4], {%r3, %r5};"
                       "mad.lo.u32 %r4, %i, 4, s; ld.shared.u32 %r6, [%r4]; ld.shared.u32 %r7, [%r4+128];"
                       "st.u32 [%mine], %r5; st.u32 [%mine+128], %r6; st.u32 [%mine+256], %r7;";
    FOR_EACH_ENGINE(rig) {
        const uint16_t *out = (const uint16_t *)rig_result(rig, "", body, SHAPE(1, 32));
        for (unsigned i = 0; i < 192; i++)
            CHECK_EQ(out[i], i < 128 ? i % 8 * 8 + i / 8 % 8 : i % 64);
    }
}

TEST(matrix, a_matrix_that_runs_off_its_memory_faults)
{
    FOR_EACH_ENGINE(rig) {
        const char *body =
            ".shared .align 32 .b8 s[512]; wmma.load.a.sync.aligned.row.m8n8k4.shared.f64 {%d0}, [s], 4096;";
        CHECK_EQ(rig_run(rig, kernel_text("", body), SHAPE(1, 32), 0, 0), STATUS_ILLEGAL_ADDRESS);
        CHECK_CONTAINS(rig->messages.message, "of a matrix at 0x8000 are outside the CTA's shared memory");
    }
}

/* Generic addresses take the long way to the same rows. The load overwrites the register that holds its address. */
TEST(matrix, ldmatrix_takes_rows_from_anywhere_and_ignores_the_lanes_that_it_does_not_need)
{
    struct evaluator levels = evaluator_open();
    for (unsigned i = 0; i < 12 * levels.count; i++) {
        unsigned count = 1U << i % 3, transposes = i / 3 % 2, is_generic = i / 6 % 2;
        struct rig *rig = levels.rigs[i / 12];
        struct buffer in = rig_buffer(rig, 1024), out = rig_buffer(rig, 1024);
        for (unsigned word = 0; word < 128; word++)
            in.words[word] = (uint32_t)test_random();
        FOR_EACH_LANE(lane)
            in.words[128 + lane] = lane < 8 * count ? test_random() % 32 * 16 : 0x7fff0001;
        const char *body = test_format(
            ".shared .align 16 .b8 s[512]; .reg .b32 x<4>; mad.wide.u32 %%d0, %%i, 16, %%in; mad.lo.u32 %%r3, %%i, 16, "
            "s;"
            "cp.async.cg.shared.global [%%r3], [%%d0], 16; cp.async.wait_all; bar.sync 0;"
            "mad.wide.u32 %%d0, %%i, 4, %%in; ld.u32 x0, [%%d0+512]; mov.u32 %%r3, s; add.u32 x0, x0, %%r3;"
            "cvt.u64.u32 %%d0, x0; cvta.shared.u64 %%d0, %%d0; ldmatrix.sync.aligned.m8n8.x%u%s%s.b16 %s, [%s];"
            "mad.wide.u32 %%d1, %%i, 8, %%out; %s",
            count, transposes ? ".trans" : "", is_generic ? "" : ".shared", register_list("x", count),
            is_generic ? "%d0" : "x0", move_registers(true, "x", count, 32, "%d1"));
        CHECK_OK(rig, rig_run(rig, kernel_text("", body), SHAPE(1, 32), out.address, in.address));
        for (unsigned j = 0; j < 64 * count; j++) {
            unsigned matrix = j / 64, row = transposes ? j % 8 : j / 8 % 8, column = transposes ? j / 8 % 8 : j % 8;
            CHECK_EQ(((uint16_t *)out.words)[fragment_place(element_named("f16"), j / 2 % 32, 2 * matrix + j % 2)],
                     ((uint16_t *)in.words)[in.words[128 + 8 * matrix + row] / 2 + column]);
        }
    }
}

TEST(matrix, one_stray_row_in_shared_memory_faults)
{
    static const char *const instructions[] = {"ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r4}, [%r3];",
                                               "stmatrix.sync.aligned.m8n8.x1.shared.b16 [%r3], {%i};",
                                               "cp.async.cg.shared.global [%r3], [%in], 16;"};
    static const uint32_t strays[] = {8, 1 << 20, 0xfffffff0};
    for (size_t i = 0; i < COUNT_OF(instructions); i++)
        for (size_t j = 0; j < COUNT_OF(strays); j++) {
            struct rig *rig = rig_open(SMALL_GPU, ONE_THREAD);
            const char *body = test_format(".shared .align 16 .b8 s[512]; mad.lo.u32 %%r3, %%i, 16, s;"
                                           "setp.eq.u32 %%p0, %%i, 7; @%%p0 mov.u32 %%r3, %u; %s",
                                           strays[j], instructions[i]);
            test_case("%s", body);
            CHECK_EQ(rig_run(rig, kernel_text("", body), SHAPE(1, 32), 0, rig_buffer(rig, 16).address),
                     strays[j] % 16 ? STATUS_MISALIGNED : STATUS_ILLEGAL_ADDRESS);
        }
}
