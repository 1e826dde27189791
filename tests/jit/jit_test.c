/* Compiled code does just what the interpreter does, whose own results other tests take from the specification. */
#include "jit/random_kernel.h"
#include "support/evaluate.h"
#include "support/spellings.h"

#include <stdlib.h>

#define INTERPRETED ((struct simulator_options){.threads = 1, .jit = JIT_OFF})
#define COMPILED ((struct simulator_options){.threads = 1, .jit = JIT_ALWAYS})

struct pair {
    struct rig *interpreted, *compiled;
};

static struct pair open_pair(enum simd_level simd)
{
    need_jit();
    return (struct pair){rig_at_level(simd, INTERPRETED), rig_at_level(simd, COMPILED)};
}

TEST(jit, agrees_with_the_interpreter_and_the_timed_engine_on_random_kernels)
{
    struct pair pairs[SIMD_LEVELS];
    for (enum simd_level simd = 0; simd <= simd_level_widest(); simd++)
        pairs[simd] = open_pair(simd);
    struct rig *timed = rig_open(SMALL_GPU, TIMED);
    long rounds = strtol(getenv("HEDDLE_TEST_ROUNDS") ?: "60", NULL, 10);
    for (long round = 0; round < rounds; round++) {
        struct random_kernel kernel = any_kernel();
        enum simd_level simd = (enum simd_level)(round % (simd_level_widest() + 1));
        struct effects expected = effects_of(pairs[simd].interpreted, kernel);
        check_same_effects(effects_of(pairs[simd].compiled, kernel), expected);
        CHECK(rig_record(pairs[simd].compiled, 0)->used_jit && !rig_record(pairs[simd].interpreted, 0)->used_jit);
        if (simd == simd_level_widest())
            check_same_effects(effects_of(timed, kernel), expected);
    }
}

/* Every spelling of every row that names a native operation */

enum { MOST_SPELLINGS = 128, SAMPLES = 1536, BLOCK = 48 };

struct spellings {
    const char *texts[MOST_SPELLINGS];
    size_t count;
};

static unsigned bits_of_operand(struct text operand, const struct op *op)
{
    struct text name = text_split(&operand, ':');
    return name.start[0] == 'p'       ? type_bits(TYPE_pred)
           : !operand.length          ? type_bits(op->type)
           : text_is(operand, "wide") ? 2 * type_bits(op->type)
           : text_is(operand, "last") ? type_bits(op->last_type)
                                      : type_bits(type_named(operand));
}

/* Registers are named by their letter and their size, and the result's then goes to d64. */
static const char *with_operands(const struct form *form, const char *opcode, const struct op *op)
{
    const char *text = opcode, *epilogue = "";
    struct text operands = form_operands(form);
    for (char letter = 'd'; operands.length; letter = (char)(letter == 'd' ? 'a' : letter + 1)) {
        struct text operand = text_trim(text_split(&operands, ','));
        unsigned bits = bits_of_operand(operand, op);
        bool is_predicate =
            operand.start[0] == 'p' || op->type == TYPE_pred || memmem(operand.start, operand.length, "pred", 4);
        bits = is_predicate ? 1 : MAX(bits, 16);
        text = test_format("%s%s %c%u", text, letter == 'd' ? "" : ",", letter, bits);
        if (letter == 'd' && bits < 64)
            epilogue = is_predicate ? "selp.b64 d64, 1, 0, d1;" : test_format("cvt.u64.u%u d64, d%u;", bits, bits);
    }
    return test_format("%s; %s", text, epilogue);
}

/* The others that it inlines move data, and the random kernels use them. */
static bool is_inlined_arithmetic(const struct op *op)
{
    bool moves = op->opcode == OP_move || op->opcode == OP_to_generic || op->opcode == OP_from_generic;
    return op->may_inline && op_has_effect(op, EFFECT_PURE) && !moves;
}

static void add_spelling(void *subject, const struct form *form, const char *opcode, const struct op *op)
{
    struct spellings *found = subject;
    if (!is_inlined_arithmetic(op))
        return;
    CHECK(found->count < MOST_SPELLINGS);
    found->texts[found->count++] = with_operands(form, opcode, op);
}

static uint64_t any_value(void)
{
    static const uint64_t edges[] = {0,
                                     1,
                                     15,
                                     16,
                                     31,
                                     32,
                                     63,
                                     64,
                                     255,
                                     0x8000,
                                     0x7fffff,
                                     0x800000,
                                     0x3f800000,
                                     0x7f800000,
                                     0x7fffffff,
                                     0x80000000,
                                     0xff800000,
                                     UINT64_MAX,
                                     INT64_MAX,
                                     UINT64_C(1) << 63,
                                     UINT64_C(0x7ff) << 52,
                                     UINT64_C(0xfff) << 52,
                                     UINT64_C(0x3ff) << 52};
    return test_random() % 2 ? edges[test_random() % COUNT_OF(edges)]
                             : test_random() >> test_random() % 2 * (test_random() % 64);
}

/* Each spelling runs on the thread's own operands, and then on the CTA's first thread's, which are scalars. */
static const char *kernel_for(const struct spellings *spellings)
{
    const char *body =
        test_format(".reg .pred a1, b1, c1, d1; .reg .b16 a16, b16, c16, d16; .reg .b32 a32, b32, c32, d32;"
                    ".reg .b64 a64, b64, c64, d64; mad.wide.u32 %%d1, %%i, 8, %%out;");
    for (size_t pass = 0, stored = 0; pass < 2; pass++) {
        body = test_format("%s mad.wide.u32 %%d0, %s, 24, %%in;", body, pass ? "%r0" : "%i");
        for (int i = 0; i < 3; i++)
            body = test_format(
                "%1$s ld.global.b64 %2$c64, [%%d0+%3$d]; cvt.u32.u64 %2$c32, %2$c64; cvt.u16.u64 %2$c16, %2$c64;"
                "setp.lt.s16 %2$c1, %2$c16, 0;",
                body, 'a' + i, 8 * i);
        for (size_t i = 0; i < spellings->count; i++)
            body = test_format("%s %s st.global.b64 [%%d1+%zu], d64;", body, spellings->texts[i],
                               sizeof(uint64_t) * SAMPLES * stored++);
    }
    return kernel_text("", body);
}

static const uint64_t *results_of(struct rig *rig, const char *ptx, size_t count, const uint64_t *operands)
{
    struct buffer in = rig_buffer(rig, sizeof *operands * 3 * SAMPLES), out = rig_buffer(rig, count * sizeof *operands);
    memcpy(in.words, operands, sizeof *operands * 3 * SAMPLES);
    CHECK_OK(rig, rig_run(rig, ptx, SHAPE(SAMPLES / BLOCK, BLOCK), out.address, in.address));
    return (const uint64_t *)out.words;
}

/* Returns how many spellings it has compared. */
static size_t compare_row(struct pair pair, const struct form *form)
{
    struct spellings spellings = {0};
    test_case("%s", form->syntax);
    for_each_spelling(form, add_spelling, &spellings);
    if (!spellings.count)
        return 0;
    uint64_t *operands = test_alloc(sizeof *operands * 3 * SAMPLES);
    /* A NaN from f64 sends the whole warp to the interpreter, so half the warps have tame operands. */
    for (size_t i = 0; i < (size_t)3 * SAMPLES; i++)
        operands[i] = any_value() & (i / 3 / BLOCK % 2 ? ~(UINT64_C(3) << 62) : UINT64_MAX);
    size_t count = 2 * spellings.count * SAMPLES;
    const char *ptx = kernel_for(&spellings);
    const uint64_t *expected = results_of(pair.interpreted, ptx, count, operands),
                   *actual = results_of(pair.compiled, ptx, count, operands);
    for (size_t i = 0; i < count; i++)
        CHECK_THAT(actual[i] == expected[i], "%s gives 0x%llx for thread %zu, not 0x%llx",
                   spellings.texts[i / SAMPLES % spellings.count], (unsigned long long)actual[i], i % SAMPLES,
                   (unsigned long long)expected[i]);
    return spellings.count;
}

TEST(jit, computes_what_the_handler_does_for_each_row_that_it_has_code_for)
{
    size_t compared = 0;
    struct pair pair = open_pair(simd_level_widest());
    for (const struct form *const *table = form_tables; *table; table++)
        for (const struct form *form = *table; form->syntax; form++)
            compared += compare_row(pair, form);
    CHECK(compared > 250);
}

TEST(jit, merges_paths_as_the_interpreter_does_after_a_nested_exit)
{
    const char *body = "and.b32 %r3, %i, 1; setp.eq.u32 %p0, %r3, 0; @%p0 bra J; setp.eq.u32 %p0, %i, 31; @%p0 bra E;"
                       "and.b32 %r3, %i, 2; setp.eq.u32 %p0, %r3, 0; @%p0 bra J; st.global.u32 [%mine+128], %i;"
                       "J: activemask.b32 %r4; st.global.u32 [%mine], %r4; E:";
    struct pair pair = open_pair(simd_level_widest());
    const uint32_t *expected = rig_result(pair.interpreted, "", body, SHAPE(1, 32));
    const uint32_t *actual = rig_result(pair.compiled, "", body, SHAPE(1, 32));
    for (size_t i = 0; i < 31; i++)
        CHECK_EQ(actual[i], expected[i]);
}

TEST(jit, reports_a_fault_just_as_the_interpreter_does)
{
    static const char *const bodies[] = {
        "ld.global.u32 %r3, [%mine+0x1fff40]; st.u32 [%mine], %r3;",
        "st.global.u32 [%mine+0x1fff40], %i;",
        "st.global.u32 [%mine+-8], %i;",
        "st.u32 [%mine], 1; ld.global.u32 %r3, [%mine+2]; st.u32 [%mine], %r3;",
        "ld.global.u32 %r3, [%in]; mul.wide.u32 %d0, %r3, 4; ld.global.u32 %r3, [%d0]; st.u32 [%mine], %r3;",
        "rem.u32 %r3,%i,61; mad.wide.u32 %d0,%r3,35000,%in; ld.global.b32 %r4,[%d0]; ld.global.b32 %r5,[%d0+40000];",
        ".shared .u32 s[32]; mad.lo.u32 %r3, %i, 4, s; st.shared.u32 [%r3], 1; st.shared.u32 [%r3+1024], 2;",
        ".shared .u32 s[32]; mad.lo.u32 %r3, %i, 4, s; ld.shared.u32 %r4, [%r3+-4]; st.u32 [%mine], %r4;",
        "setp.eq.u32 %p0, %i, 37; @%p0 trap;",
        "L: ld.volatile.u32 %r3, [%in]; setp.eq.u32 %p0, %r3, 0; @%p0 bra L;",
        "mov.u32 %r3, 0; L: st.u32 [%mine], 1; xor.b32 %r3, %r3, 1; bra L;",
    };
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        struct pair pair = open_pair(simd_level_widest());
        struct rig *rigs[] = {pair.interpreted, pair.compiled};
        enum status statuses[2];
        test_case("%s", bodies[i]);
        for (size_t which = 0; which < 2; which++) {
            uint64_t address = rig_buffer(rigs[which], 256).address;
            statuses[which] = rig_run(rigs[which], kernel_text("", bodies[i]), SHAPE(1, 64), address, address + 252);
        }
        CHECK(statuses[0] != STATUS_OK && statuses[1] == statuses[0]);
        CHECK_SAME_TEXT(pair.compiled->messages.message, pair.interpreted->messages.message);
    }
}

TEST(jit, does_not_fault_for_lanes_that_a_guard_keeps_from_going_too_far)
{
    struct rig *rig = open_pair(simd_level_widest()).compiled;
    struct buffer page = rig_buffer(rig, PAGE_BYTES);
    const char *body = "setp.lt.u32 %p0, %i, 40; @%p0 ld.global.u32 %r3, [%mine]; add.u32 %r3, %r3, %i; @%p0 "
                       "st.global.u32 [%mine], %r3;";
    CHECK_OK(rig, rig_run(rig, kernel_text("", body), SHAPE(1, 64), page.address + PAGE_BYTES - 160, 0));
    for (uint32_t i = 0; i < 40; i++)
        CHECK_EQ(page.words[PAGE_BYTES / 4 - 40 + i], i);
}

TEST(jit, takes_over_from_the_interpreter_in_the_middle_of_a_hot_kernel)
{
    need_jit();
    struct rig *rig = rig_open(SMALL_GPU, (struct simulator_options){.threads = 2, .jit = JIT_AUTO});
    CHECK_EQ(rig_result(rig, "", "st.u32 [%mine], 7;", SHAPE(1, 32))[0], 7);
    CHECK(!rig_record(rig, 0)->used_jit);

    enum { TURNS = 200000, THREADS = 256 };
    uint32_t kernel = 0, launches = 0;
    struct buffer out = rig_buffer(rig, sizeof(uint32_t) * THREADS);
    const char *body =
        test_format("ld.u32 %%r3, [%%mine]; mov.u32 %%r4, 0; L: add.u32 %%r3, %%r3, %%i; add.u32 %%r4, %%r4, 1;"
                    "setp.lt.u32 %%p0, %%r4, %d; @%%p0 bra L; st.u32 [%%mine], %%r3;",
                    TURNS);
    CHECK_OK(rig, rig_compile(rig, kernel_text("", body), &kernel));
    do {
        CHECK_OK(rig, rig_queue(rig, kernel, SHAPE(4, THREADS / 4), out.address, 0) ?: rig_wait(rig));
        CHECK(++launches < 5000);
    } while (!rig_record(rig, 0)->used_jit);
    for (uint32_t i = 0; i < THREADS; i++)
        CHECK_EQ(out.words[i], (uint32_t)(i * TURNS * launches));
}
