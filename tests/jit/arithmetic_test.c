/* The JIT's own code for an operation gives the same bits as the operation's handler. */
#include "ir/float_format.h"
#include "jit/pair.h"
#include "support/spellings.h"

#include <inttypes.h>

enum { MOST_SPELLINGS = 512, SAMPLES = 1536, BLOCK = 48 };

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
    switch (test_random() % 6) {
    case 0: return bits_of_float(ldexpf((float)(int16_t)test_random(), (int)(test_random() % 28) - 6));
    case 1: return bits_of_double(ldexp((int16_t)test_random(), (int)(test_random() % 28) - 6));
    case 2: return test_random();
    case 3: return test_random() >> test_random() % 64;
    default: return edges[test_random() % COUNT_OF(edges)];
    }
}

/* A constant for an operand: often a small one, as shifts, fields and factors have. */
static const char *any_constant(unsigned bits, bool is_float)
{
    uint64_t value = test_random() % 3 ? any_value() : test_random() % 70;
    if (is_float)
        return bits == 64 ? test_format("0d%016" PRIx64, value) : test_format("0f%08" PRIx32, (uint32_t)value);
    return test_format("0x%" PRIx64, value & low_bits(bits));
}

/* Registers are named by their letter and their size, and the result's then goes to d64. The inputs from
 * `first_constant` on are constants, where they can be. */
static const char *with_operands(const struct form *form, const char *opcode, const struct op *op, char first_constant)
{
    const char *text = opcode, *epilogue = "";
    struct text operands = form_operands(form);
    for (char letter = 'd', next = 'a'; operands.length; letter = next, next = (char)(next == 'c' ? 'e' : next + 1)) {
        struct text operand = text_trim(text_split(&operands, ','));
        unsigned bits = bits_of_operand(operand, op);
        bool is_predicate =
            operand.start[0] == 'p' || op->type == TYPE_pred || memmem(operand.start, operand.length, "pred", 4);
        bits = is_predicate ? 1 : MAX(bits, 16);
        bool is_half = type_is_float(op->last_type) && type_bits(ptx_types[op->last_type].element) < 32;
        bool is_constant = letter == 'e' || (letter != 'd' && letter >= first_constant && !is_predicate && !is_half);
        const char *name = is_constant ? any_constant(letter == 'e' ? 8 : bits, type_is_float(op->last_type))
                                       : test_format("%c%u", letter, bits);
        text = test_format("%s%s %s", text, letter == 'd' ? "" : ",", name);
        if (letter == 'd' && bits < 64)
            epilogue = is_predicate ? "selp.b64 d64, 1, 0, d1;" : test_format("cvt.u64.u%u d64, d%u;", bits, bits);
    }
    return test_format("%s; %s", text, epilogue);
}

/* The others that it inlines move data. The random kernels use them, or the last test here. */
static bool is_inlined_arithmetic(const struct op *op)
{
    bool moves = op->opcode == OP_move || op->opcode == OP_to_generic || op->opcode == OP_from_generic ||
                 op->opcode == OP_pack || op->opcode == OP_unpack;
    return op->may_inline && op_has_effect(op, EFFECT_PURE) && !moves;
}

static void add_text(struct spellings *spellings, const char *text)
{
    CHECK(spellings->count < MOST_SPELLINGS);
    spellings->texts[spellings->count++] = text;
}

static void add_spelling(void *subject, const struct form *form, const char *opcode, const struct op *op)
{
    bool has_second_result =
        memchr(form_operands(form).start, '|', form_operands(form).length) && op->opcode == OP_logic_3;
    if (!is_inlined_arithmetic(op) || has_second_result)
        return;
    add_text(subject, with_operands(form, opcode, op, 'z'));
    if (op->opcode != OP_convert)
        add_text(subject, with_operands(form, opcode, op, 'b'));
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

static void compare_spellings(struct pair pair, const struct spellings *spellings)
{
    uint64_t *operands = test_alloc(sizeof *operands * 3 * SAMPLES);
    for (size_t i = 0; i < (size_t)3 * SAMPLES; i++)
        operands[i] = any_value();
    size_t count = 2 * spellings->count * SAMPLES;
    const char *ptx = kernel_for(spellings);
    const uint64_t *expected = results_of(pair.interpreted, ptx, count, operands),
                   *actual = results_of(pair.compiled, ptx, count, operands);
    for (size_t i = 0; i < count; i++)
        CHECK_THAT(actual[i] == expected[i], "%s gives 0x%llx for thread %zu, not 0x%llx",
                   spellings->texts[i / SAMPLES % spellings->count], (unsigned long long)actual[i], i % SAMPLES,
                   (unsigned long long)expected[i]);
}

/* Returns how many spellings it has compared. */
static size_t compare_row(struct pair pair, const struct form *form)
{
    struct spellings spellings = {0};
    test_case("%s", form->syntax);
    for_each_spelling(form, add_spelling, &spellings);
    if (spellings.count)
        compare_spellings(pair, &spellings);
    return spellings.count;
}

TEST(jit, computes_what_the_handler_does_for_each_row_that_it_has_code_for)
{
    size_t compared = 0;
    struct pair pair = open_pair(simd_level_widest());
    for (const struct form *const *table = form_tables; *table; table++)
        for (const struct form *form = *table; form->syntax; form++)
            compared += compare_row(pair, form);
    CHECK(compared > 700);
}

TEST(jit, computes_what_the_handler_does_for_fields_and_for_many_constants)
{
    struct spellings spellings = {0};
    add_text(&spellings, "mov.b64 d64, {a16, b16, c16, a16};");
    add_text(&spellings, "mov.b32 d32, {a16, b16}; mov.b64 d64, {d32, c32};");
    add_text(&spellings, "{ .reg .b16 p<4>; mov.b64 {p0, p1, p2, p3}, a64; mov.b64 d64, {p2, p0, p3, p1}; }");
    add_text(&spellings,
             "{ .reg .b8 p<4>; mov.b32 {p0, p1, p2, p3}, a32; mov.b32 d32, {p3, p0, p2, p1}; } cvt.u64.u32 d64, d32;");
    add_text(&spellings, "{ .reg .b16 p<2>; add.s16 p0, a16, b16; mov.b32 d32, {p0, p0}; } cvt.u64.u32 d64, d32;");
    for (unsigned i = 0; i < 64; i++) {
        const char *widen = "cvt.u64.u32 d64, d32;";
        add_text(&spellings, test_format("prmt.b32 d32, a32, b32, %u; %s", (uint16_t)test_random(), widen));
        add_text(&spellings, test_format("lop3.b32 d32, a32, b32, c32, %u; %s", (uint8_t)test_random(), widen));
        add_text(&spellings, test_format("bfi.b32 d32, a32, b32, %u, %u; %s", i % 37, i * 5 % 36, widen));
        add_text(&spellings, test_format("bfe.u32 d32, a32, %u, %u; %s", i % 37, i * 5 % 36, widen));
        add_text(&spellings,
                 test_format("%s d64, a64, %u;", (const char *[]){"shl.b64", "shr.u64", "shr.s64"}[i % 3], i + 3));
        add_text(&spellings, test_format("mul.wide.%s d64, a32, %u;", i % 2 ? "s32" : "u32", 1U << i / 2));
    }
    compare_spellings(open_pair(simd_level_widest()), &spellings);
}
