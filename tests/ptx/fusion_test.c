/* Which mul and add become one fma. Each case's second text is what nvdisasm lists for the first, from ptxas 13.0. */
#include "support/rig.h"

#include <math.h>

/* The texts compute x and y from a to e, with t and u to spare; p holds in odd lanes, and k is a constant. */
struct fusion_case {
    const char *written, *as_ptxas_has_it;
};

struct float_type {
    const char *name, *bits;
    uint64_t one, fraction_mask; /* of each 64 bits that are filled with it */
};

static const struct float_type types[] = {
    {"f32", "b32", 0x3f8000003f800000, 0x007fffff007fffff},  {"f64", "b64", 0x3ff0000000000000, 0x000fffffffffffff},
    {"f16", "b16", 0x3c003c003c003c00, 0x03ff03ff03ff03ff},  {"f16x2", "b32", 0x3c003c003c003c00, 0x03ff03ff03ff03ff},
    {"bf16", "b16", 0x3f803f803f803f80, 0x007f007f007f007f},
};

enum { THREADS = 128, INPUT_BYTES = 64, OUTPUT_BYTES = 16 };

/* Puts the type for each T, and its bits for each B, that follows a dot. */
static const char *with_type(const char *text, const struct float_type *type)
{
    const char *typed = "";
    for (const char *at = text; *at; at++) {
        bool is_word = at > text && at[-1] == '.' && (*at == 'T' || *at == 'B');
        typed = is_word ? test_format("%s%s", typed, *at == 'T' ? type->name : type->bits)
                        : test_format("%s%c", typed, *at);
    }
    return typed;
}

static const uint32_t *results_of(struct rig *rig, const struct float_type *type, const char *text, struct buffer in)
{
    const char *start =
        with_type(".reg .B a, b, c, d, e, k, t, u, x, y; .reg .pred p; mad.wide.u32 %d0, %i, 64, %in;"
                  "ld.B a, [%d0]; ld.B b, [%d0+8]; ld.B c, [%d0+16]; ld.B d, [%d0+24]; ld.B e, [%d0+32];"
                  "ld.const.B k, [constant]; and.b32 %r3, %i, 1; setp.ne.u32 p, %r3, 0; mov.B y, e;",
                  type);
    const char *end = with_type("mad.wide.u32 %d1, %i, 16, %out; st.B [%d1], x; st.B [%d1+8], y;", type);
    uint64_t constant = type->one | (type->fraction_mask & UINT64_C(0x5555555555555555));
    const char *declaration = test_format(".const .b64 constant = %llu;", (unsigned long long)constant);
    struct buffer out = rig_buffer(rig, (size_t)THREADS * OUTPUT_BYTES);
    const char *ptx = kernel_text(declaration, test_format("%s %s %s", start, with_type(text, type), end));
    CHECK_OK(rig, rig_run(rig, ptx, SHAPE(1, THREADS), out.address, in.address));
    return out.words;
}

static void check_cases(struct rig *rig, const struct float_type *type, const struct fusion_case *cases, size_t count)
{
    struct buffer in = rig_buffer(rig, (size_t)THREADS * INPUT_BYTES);
    for (size_t i = 0; i < (size_t)THREADS * INPUT_BYTES / sizeof(uint64_t); i++)
        ((uint64_t *)in.words)[i] = type->one | (test_random() & type->fraction_mask);
    for (size_t i = 0; i < count; i++) {
        test_case("%s: %s", type->name, cases[i].written);
        const uint32_t *expected = results_of(rig, type, cases[i].as_ptxas_has_it, in);
        CHECK(memcmp(results_of(rig, type, cases[i].written, in), expected, (size_t)THREADS * OUTPUT_BYTES) == 0);
    }
}

#define FUSED "fma.rn.T x, a, b, c;"
#define APART "mul.rn.T t, a, b; add.rn.T x, t, c;"
#define BRANCH "@p bra L; st.u32 [%d0+56], 0; L:"

TEST(fusion, follows_ptxas_in_every_type)
{
    static const struct fusion_case cases[] = {
        {"mul.T t, a, b; add.T x, c, t;", FUSED},
        {"mul.T t, a, b; sub.T x, t, c;", "neg.T c, c;" FUSED},
        {"mul.T t, a, b; sub.T x, c, t;", "neg.T a, a;" FUSED},
        {"mul.T t, a, b; neg.T u, t; sub.T x, c, u;", FUSED},
        {"mul.T a, a, b; mov.B u, a; mov.B b, d; add.T x, u, c;", FUSED},
        {"mul.T t, a, b; add.T x, t, c; mul.T u, t, d;", FUSED},
        {"mul.T t, a, b; mov.B x, d; @p add.T x, t, c;", "mov.B x, d; @p " FUSED},
        {"mul.rn.T t, a, b; add.T x, t, c;", APART},
        {"mul.T t, a, b; add.rn.T x, t, c;", APART},
        {"mov.B t, d; @p mul.T t, a, b; add.T x, t, c;", "mov.B t, d; @p " APART},

        /* Several uses, and several products */
        {"mul.T t, a, b; add.T x, t, c; add.T y, t, d;", FUSED "fma.rn.T y, a, b, d;"},
        {"mul.T t, a, b; add.T x, t, c; mov.B y, t;", APART "mov.B y, t;"},
        {"mul.T t, a, b; add.T x, t, c; add.T y, t, t;", APART "add.rn.T y, t, t;"},
        {"mul.T t, c, d; mul.T u, a, b; add.T x, u, t;", "mul.rn.T c, c, d;" FUSED},
        {"mul.T t, c, d; mul.T u, a, b; add.T y, t, e; add.T x, t, u;", "mul.rn.T c, c, d; add.rn.T y, c, e;" FUSED},
        {"mul.T t, a, b; mul.T u, c, d; add.T x, t, u; sub.T y, u, t;",
         "mul.rn.T c, c, d; neg.T t, a; fma.rn.T y, t, b, c;" FUSED},

        /* Across branches */
        {"mul.T t, a, b; bra.uni L; L: bar.sync 0; add.T x, t, c;", FUSED},
        {"mul.T t, a, b;" BRANCH "add.T x, t, c;", APART},
        {"mul.T t, a, b; @p st.u32 [%d0+56], 0; add.T x, t, c;", APART},
        {"mul.T t, a, b; membar.cta; add.T x, t, c;", APART},
        {"mul.T t, a, b; fence.acq_rel.gpu; add.T x, t, c;", APART},
        {"mul.T t, a, b; fence.release.gpu; add.T x, t, c;", FUSED},
        {"mul.T t, a, b; fence.proxy.alias; add.T x, t, c;", FUSED},
        {"mul.T t, a, b; rem.s32 %r4, %i, 7; add.T x, t, c; st.u32 [%d0+56], %r4;", APART},
        {"mul.T t, a, b; div.u32 %r4, 7, %i; add.T x, t, c; st.u32 [%d0+56], %r4;", FUSED},
        {"mul.T t, a, k; mov.B a, d;" BRANCH "add.T x, t, c;", "fma.rn.T x, a, k, c;"},
        {"mul.T t, a, b; add.T x, t, c; @p bra L; mul.T t, d, d; L: mov.B y, t;",
         APART "@!p mul.rn.T t, d, d; mov.B y, t;"},
        {"mov.B t, d; mov.B x, c; add.u32 %r3, %r3, 2; L: add.T x, x, t; mul.T t, x, k; sub.u32 %r3, %r3, 1;"
         "setp.ne.u32 %p0, %r3, 0; @%p0 bra L;",
         "add.rn.T x, c, d; mul.rn.T t, x, k; add.rn.T x, x, t; mul.rn.T t, x, k; @p add.rn.T x, x, t;"},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        check_cases(rig_open(SMALL_GPU, i ? ONE_THREAD : TIMED), &types[i], cases, COUNT_OF(cases));
}

TEST(fusion, heeds_flushing_saturation_literals_and_divisions)
{
    static const struct fusion_case cases[] = {
        {"mul.ftz.T t, a, b; sub.ftz.T x, t, c;", "neg.T c, c; fma.rn.ftz.T x, a, b, c;"},
        {"mul.ftz.T t, a, b; add.T x, t, c;", APART},
        {"mul.T t, a, b; sub.sat.T x, t, c;", "neg.T c, c; fma.rn.sat.T x, a, b, c;"},
        {"mul.sat.T t, a, b; add.T x, t, c;", "add.rn.T x, c, 1.0;"},
        {"mul.T t, a, 1.1; sub.T x, 1.3, t;", "fma.rn.T x, a, -1.1, 1.3;"},
        {"mov.T u, 1.1; mul.T t, u, u; sub.T x, t, c;", "mov.T u, 1.1; mul.rn.T t, u, u; sub.rn.T x, t, c;"},
        {"mul.T t, a, b; div.rn.T c, c, d; add.T x, t, c;", "div.rn.T c, c, d;" APART},
        {"mov.T u, 1.1; add.T %f0, u, u; mul.T t, %f0, u; sub.T x, t, c;",
         "mov.T u, 1.1; add.T %f0, u, u; mul.rn.T t, %f0, u; sub.rn.T x, t, c;"},
        {"mul.T t, a, b; mul.T u, 1.0, t; add.T x, u, c;", FUSED},
        {"mul.T t, a, b; mul.rn.T u, t, -1.0; sub.T x, c, u;", FUSED},
        {"mul.T t, a, b; mul.T u, t, 2.0; add.T x, u, c;", "mul.rn.T t, a, b; fma.rn.T x, t, 2.0, c;"},
    };
    check_cases(rig_open(SMALL_GPU, ONE_THREAD), &types[0], cases, COUNT_OF(cases));
}

#define HALF_OF(value) "cvt.rn.f16.f32 u, " value ";"

TEST(fusion, sees_through_the_packs_and_the_literals_of_half_precision_code)
{
    static const struct fusion_case halves[] = {
        {"mul.T t, a, b; mov.b32 %r4, {d, t}; mov.b32 {y, u}, %r4; add.T x, u, c;", FUSED "mov.B y, d;"},
        {"mul.T t, a, b; mov.b32 %r4, {d, t}; mov.b32 {u, y}, %r4; add.T x, t, c;", APART "mov.B y, t;"},
        {"mul.T t, a, b; mov.b32 %r4, {t, t}; add.f16x2 %r4, %r4, %r4; mov.b32 {x, y}, %r4;",
         "mul.rn.T t, a, b; add.rn.T x, t, t; mov.B y, x;"},
        {HALF_OF("-1.0") "mul.T t, a, b; mul.T d, t, u; sub.T x, c, d;", FUSED},
        {HALF_OF("1.3") "mul.T t, a, u;" BRANCH "add.T x, t, c;", HALF_OF("1.3") "fma.rn.T x, a, u, c;"},
        {HALF_OF("1.3") "mul.T t, u, u; sub.T x, c, t;", HALF_OF("1.3") "neg.T t, u; fma.rn.T x, t, u, c;"},
    };
    static const struct fusion_case pairs[] = {
        {"mul.T t, a, b; mov.B {%h0, %h1}, t; mov.B u, {%h0, %h1}; add.T x, u, c;", FUSED},
        {"mul.T t, a, b; mov.B {%h0, %h1}, t; mov.B u, {%h1, %h0}; add.T x, u, c;",
         "mul.rn.T t, a, b; mov.B {%h0, %h1}, t; mov.B u, {%h1, %h0}; add.rn.T x, u, c;"},
        {"mov.b16 %h0, 0x3c00; mov.B u, {%h0, %h0}; mul.T t, a, b; mul.T d, t, u; add.T x, d, c;", APART},
        {"mov.B u, 0xbc003c00; mul.T t, a, b; mul.T d, t, u; add.T x, d, c;",
         "mov.B u, 0xbc003c00; mul.rn.T t, a, b; fma.rn.T x, t, u, c;"},
    };
    struct rig *rig = rig_open(SMALL_GPU, ONE_THREAD);
    check_cases(rig, &types[2], halves, COUNT_OF(halves));
    check_cases(rig, &types[3], pairs, COUNT_OF(pairs));
}

TEST(fusion, rounds_once_in_every_engine)
{
    const float near_one = 1 + 0x1p-13F, rounded_square = 1 + 0x1p-12F;
    const char *body = "ld.v2.f32 {%f0, %f1}, [%in]; mul.f32 %f2, %f0, %f0; sub.f32 %f3, %f2, %f1; st.f32 [%out], %f3;";
    FOR_EACH_ENGINE(rig) {
        struct buffer data = rig_buffer(rig, 8);
        memcpy(data.words, (float[]){near_one, rounded_square}, 8);
        CHECK_OK(rig, rig_run(rig, kernel_text("", body), SHAPE(1, 1), data.address, data.address));
        CHECK(*(float *)data.words == 0x1p-26F);
    }
}
