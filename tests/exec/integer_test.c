/* Expected values are worked by hand from the PTX ISA's definitions, or computed here in 128-bit arithmetic. */
#include "support/evaluate.h"

#include <inttypes.h>

TEST(instructions, give_the_values_that_the_isa_defines)
{
    static const struct {
        const char *text;
        uint64_t a, b, c, expected;
    } cases[] = {
        {"add.sat.s32 d32, a32, b32", 0x7ffffff0, 0x100, 0, 0x7fffffff},
        {"sub.sat.s32 d32, a32, b32", 0x80000001, 5, 0, 0x80000000},
        {"add.u16x2 d32, a32, b32", 0x0001ffff, 0x00010002, 0, 0x00020001},
        {"max.relu.s16x2 d32, a32, b32", 0xfff00005, 0xffe00007, 0, 0x00000007},
        {"add.cc.u32 %r3, a32, b32; addc.u32 d32, c32, 0", 0xffffffff, 1, 7, 8},
        {"sub.cc.u64 %d4, a64, b64; subc.u64 d64, c64, 0", 1, 2, 7, 6},
        {"sub.cc.u32 %r3, a32, b32; subc.u32 d32, c32, 0", 2, 2, 7, 7},
        {"mad.lo.cc.u32 %r3, a32, b32, c32; madc.hi.u32 d32, a32, b32, 0", 0xffffffff, 0xffffffff, 0xffffffff,
         0xffffffff},
        {"sub.cc.u32 %r3, a32, b32; addc.u32 d32, 0, 0", 3, 2, 0, 1},
        {"mul24.lo.s32 d32, a32, b32", 0x01ffffff, 3, 0, 0xfffffffd},
        {"mul24.hi.u32 d32, a32, b32", 0xffffff, 0xffffff, 0, 0xfffffe00},
        {"sad.s32 d32, a32, b32, c32", 0xfffffffb, 3, 10, 18},
        {"div.s32 d32, a32, b32", 0x80000000, 0xffffffff, 0, 0x80000000},
        {"rem.s32 d32, a32, b32", 0xfffffff9, 2, 0, 0xffffffff},
        {"dp4a.s32.u32 d32, a32, b32, c32", 0xff020304, 0x80010101, 100, (uint32_t)(100 - 128 + 9)},
        {"dp2a.hi.u32.u32 d32, a32, b32, c32", 0x00020003, 0x05040000, 1, 23},
        {"vabsdiff4.u32.u32.u32.add d32, a32, b32, c32", 0x01ff0510, 0x03000508, 1000, 1000 + 2 + 255 + 8},
        {"vadd2.s32.s32.s32.sat d32, a32, b32, c32", 0x7fff8000, 0x0001ffff, 0, 0x7fff8000},
        {"vavrg4.s32.s32.s32 d32, a32, b32, c32", 0x000001ff, 0x000002fe, 0, 0x000002fe},
        {"shl.b32 d32, a32, b32", 1, 32, 0, 0},
        {"shr.s16 d16, a16, b32", 0x8000, 99, 0, 0xffff},
        {"shf.l.wrap.b32 d32, a32, b32, c32", 0x80000000, 1, 33, 3},
        {"shf.r.clamp.b32 d32, a32, b32, c32", 1, 9, 40, 9},
        {"lop3.b32 d32, a32, b32, c32, (0xf0 & 0xcc) ^ 0xaa", 0xc, 0xa, 0x1, 0x9},
        {"popc.b64 d32, a64", 0xf000000000000001, 0, 0, 5},
        {"clz.b32 d32, a32", 0, 0, 0, 32},
        {"clz.b64 d32, a64", 0x10000, 0, 0, 47},
        {"brev.b32 d32, a32", 3, 0, 0, 0xc0000000},
        {"bfind.s32 d32, a32", 0xffffff00, 0, 0, 7},
        {"bfind.shiftamt.u32 d32, a32", 0x100, 0, 0, 23},
        {"bfind.u64 d32, a64", 0, 0, 0, 0xffffffff},
        {"fns.b32 d32, a32, b32, c32", 0xaaaaaaaa, 4, 2, 7},
        {"fns.b32 d32, a32, b32, c32", 0xaaaaaaaa, 2, 0xffffffff, 1},
        {"bfe.s32 d32, a32, b32, c32", 0x00000a00, 8, 4, 0xfffffffa},
        {"bfe.s32 d32, a32, b32, c32", 0x80000000, 40, 4, 0xffffffff},
        {"bfe.u64 d64, a64, b32, c32", 0xf000000000000000, 62, 8, 3},
        {"bfi.b32 d32, a32, b32, c32, 8", 0xabc, 0x11111111, 28, 0xc1111111},
        {"szext.wrap.s32 d32, a32, b32", 0x1f, 37, 0, 0xffffffff},
        {"bmsk.clamp.b32 d32, a32, b32", 30, 40, 0, 0xc0000000},
        {"prmt.b32 d32, a32, b32, c32", 0x03028100, 0x07060504, 0x9741, 0xff070481},
        {"prmt.b32.b4e d32, a32, b32, c32", 0x03020100, 0x07060504, 1, 0x06070001},
        {"mov.b64 {%r3, %r4}, a64; mov.b32 {%h0, _}, %r4; mov.b32 d32, {b16, %h0}", 0x1111222233334444, 0x5555, 0,
         0x22225555},
        {"setp.lo.u32 dp, a32, b32", 1, 0xffffffff, 0, 1},
        {"setp.ne.b32 %p0, c32, 0; setp.lt.and.s32 %p1|dp, a32, b32, !%p0", 5, 3, 0, 1},
        {"setp.ne.f32 dp, a32, b32", 0x7fc00000, 0, 0, 0},
        {"setp.neu.f32 dp, a32, b32", 0x7fc00000, 0, 0, 1},
        {"setp.eq.ftz.f32 dp, a32, b32", 1, 0x80000000, 0, 1},
        {"set.gt.f32.s32 d32, a32, b32", 1, 0xffffffff, 0, 0x3f800000},
        {"set.lt.u32.f16x2 d32, a32, b32", 0x3c004000, 0x40003c00, 0, 0xffff0000},
        {"slct.b32.f32 d32, a32, b32, c32", 1, 2, 0x80000000, 1},
        {"cvt.s32.s8 d32, a32", 0x1280, 0, 0, 0xffffff80},
        {"cvt.s8.u32 d64, a32", 0x1280, 0, 0, 0xffffffffffffff80},
        {"cvt.u64.s32 d64, a32", 0xfffffffe, 0, 0, 0xfffffffffffffffe},
        {"cvt.u16.u32 d32, a32", 0x12345678, 0, 0, 0x5678},
        {"cvt.sat.u8.s32 d32, a32", 0xffffff00, 0, 0, 0},
        {"cvt.rzi.s32.f32 d32, a32", 0x4f000000, 0, 0, 0x7fffffff},
        {"cvt.rzi.s32.f32 d32, a32", 0x7fc00000, 0, 0, 0},
        {"cvt.rzi.s32.f64 d32, a64", 0x7ff8000000000000, 0, 0, 0x80000000},
        {"cvt.rzi.u32.f32 d32, a32", 0xbf800000, 0, 0, 0},
        {"cvt.rni.s32.f32 d32, a32", 0x40200000, 0, 0, 2},
        {"cvt.rmi.f32.f32 d32, a32", 0xbf000000, 0, 0, 0xbf800000},
        {"cvt.sat.f32.f32 d32, a32", 0x7fc00000, 0, 0, 0},
        {"cvt.rna.tf32.f32 d32, a32", 0x3f801000, 0, 0, 0x3f802000},
        {"cvt.rn.f16x2.f32 d32, a32, b32", 0x3f800000, 0xc0000000, 0, 0x3c00c000},
        {"cvt.rn.satfinite.e4m3x2.f32 d16, a32, b32", 0x447a0000, 0x3f800000, 0, 0x7e38},
        {"cvt.pack.sat.s8.s32.b32 d32, a32, b32, c32", 300, 0xfffffffe, 0xabcd, 0xabcd7ffe},
        {"min.f32 d32, a32, b32", 0, 0x80000000, 0, 0x80000000},
        {"max.f32 d32, a32, b32", 0x7fc00000, 0xbf800000, 0, 0xbf800000},
        {"max.NaN.f32 d32, a32, b32", 0x7fc00000, 0xbf800000, 0, 0x7fffffff},
        {"add.f32 d32, a32, b32", 0x7f800000, 0xff800000, 0, 0x7fffffff},
        {"mul.ftz.f32 d32, a32, b32", 0x80800000, 0x3f000000, 0, 0x80000000},
        {"fma.rn.f32 d32, a32, b32, c32", 0x3f800001, 0x3f7fffff, 0xbf800000, 0x337ffffe},
        {"add.f32 d32, a32, -1.5", 0x40000000, 0, 0, 0x3f000000},
        {"div.approx.f32 d32, a32, b32", 0x7e000000, 0x7f000000, 0, 0},
        {"copysign.f32 d32, a32, b32", 0x80000000, 0x3f800000, 0, 0xbf800000},
        {"testp.subnormal.f64 dp, a64", 1, 0, 0, 1},
        {"ex2.approx.ftz.f32 d32, a32", 0x40400000, 0, 0, 0x41000000},
    };
    struct evaluator evaluator = evaluator_open();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sample sample = {cases[i].a, cases[i].b, cases[i].c};
        test_case("%s", cases[i].text);
        evaluate(&evaluator, cases[i].text, &sample, 1);
        CHECK_EQ(sample.d, cases[i].expected);
    }
}

static const char *const operations[] = {"add", "sub", "mul.lo", "mul.hi", "min", "max", "div", "rem"};

static __uint128_t reference(size_t operation, __int128_t a, __int128_t b, unsigned bits)
{
    __uint128_t product = (__uint128_t)a * (__uint128_t)b;
    const __uint128_t results[COUNT_OF(operations)] = {a + b,     a - b,     product, product >> bits,
                                                       MIN(a, b), MAX(a, b), a / b,   a % b};
    return results[operation];
}

static __int128_t value_of(uint64_t bits, unsigned width, bool is_signed)
{
    __int128_t value = bits & low_bits(width);
    return is_signed && value >> (width - 1) ? value - ((__int128_t)1 << width) : value;
}

static uint64_t edgy_value(void)
{
    uint64_t near = bit_at(test_random() % 64) + test_random() % 3 - 1;
    return test_random() % 2 ? test_random() : test_random() % 2 ? near : -near;
}

TEST(instructions, integer_arithmetic_agrees_with_wider_arithmetic_in_every_type)
{
    struct evaluator evaluator = evaluator_open();
    struct sample samples[200];
    for (unsigned type = 0; type < 6; type++)
        for (size_t operation = 0; operation < COUNT_OF(operations); operation++) {
            unsigned width = 16U << type / 2;
            bool is_signed = type % 2;
            const char *text = test_format("%s.%c%u d%u, a%u, b%u", operations[operation], "us"[is_signed], width,
                                           width, width, width);
            for (size_t i = 0; i < COUNT_OF(samples); i++)
                samples[i] = (struct sample){edgy_value(), edgy_value() | bit_at(test_random() % 16)};
            evaluate(&evaluator, text, samples, COUNT_OF(samples));
            for (const struct sample *sample = samples; sample < samples + COUNT_OF(samples); sample++) {
                test_case("%s of 0x%" PRIx64 ", 0x%" PRIx64, text, sample->a, sample->b);
                __int128_t a = value_of(sample->a, width, is_signed), b = value_of(sample->b, width, is_signed);
                CHECK_EQ(sample->d, (uint64_t)reference(operation, a, b, width) & low_bits(width));
            }
        }
}

TEST(instructions, wide_products_keep_every_bit)
{
    struct evaluator evaluator = evaluator_open();
    struct sample samples[200];
    for (int is_signed = 0; is_signed < 2; is_signed++) {
        for (size_t i = 0; i < COUNT_OF(samples); i++)
            samples[i] = (struct sample){edgy_value(), edgy_value()};
        evaluate(&evaluator, is_signed ? "mul.wide.s32 d64, a32, b32" : "mul.wide.u32 d64, a32, b32", samples,
                 COUNT_OF(samples));
        for (size_t i = 0; i < COUNT_OF(samples); i++)
            CHECK_EQ(samples[i].d,
                     (uint64_t)(value_of(samples[i].a, 32, is_signed) * value_of(samples[i].b, 32, is_signed)));
    }
}

static void check_samples(const struct evaluator *evaluator, const char *text, unsigned width,
                          __int128_t (*expect)(struct sample sample, int variant), int variant)
{
    struct sample samples[200];
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        uint64_t a = edgy_value(), choices[] = {edgy_value(), test_random() % 70, a, a ^ bit_at(test_random() % 64)};
        samples[i] = (struct sample){a, choices[i % 4], i % 3 ? test_random() % 40 : edgy_value()};
    }
    evaluate(evaluator, text, samples, COUNT_OF(samples));
    for (const struct sample *sample = samples; sample < samples + COUNT_OF(samples); sample++) {
        test_case("%s of 0x%" PRIx64 ", 0x%" PRIx64 ", 0x%" PRIx64, text, sample->a, sample->b, sample->c);
        CHECK_EQ(sample->d, (uint64_t)expect(*sample, variant) & low_bits(width));
    }
}

static __int128_t compared(struct sample sample, int variant)
{
    __int128_t a = value_of(sample.a, 64, variant >= 10), b = value_of(sample.b, 64, variant >= 10);
    const bool results[] = {a == b, a != b, (a < b), a <= b, (a > b), a >= b, (a < b), a <= b, (a > b), a >= b};
    return results[variant % 10];
}

TEST(instructions, comparisons_of_64_bits_see_both_halves)
{
    static const char *const words[] = {"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs"};
    struct evaluator evaluator = evaluator_open();
    for (int i = 0; i < 16; i++)
        check_samples(&evaluator, test_format("setp.%s.%c64 dp, a64, b64", words[i % 10], "us"[i / 10]), 1, compared,
                      i);
}

static __int128_t shifted(struct sample sample, int variant)
{
    uint32_t a = (uint32_t)sample.a, b = (uint32_t)sample.b, c = (uint32_t)sample.c;
    __uint128_t both = (uint64_t)b << 32 | a;
    switch (variant) {
    case 0: return (__int128_t)sample.a << MIN(b, 64);
    case 1: return (__int128_t)sample.a >> MIN(b, 64);
    case 2: return (__int128_t)(int64_t)sample.a >> MIN(b, 64);
    case 3: return (__int128_t)(both << c % 32 >> 32);
    case 4: return (__int128_t)(both >> c % 32);
    case 5: return (__int128_t)(both << MIN(c, 32) >> 32);
    case 6: return (__int128_t)(both >> MIN(c, 32));
    case 7: return (uint64_t)a >> MIN(b & 0xff, 32) & low_bits(c & 0xff);
    default: return value_of(a, 24, variant == 8) * value_of(b, 24, variant == 8) + c;
    }
}

TEST(instructions, shifts_and_fields_take_any_amount)
{
    static const char *const texts[] = {"shl.b64 d64, a64, b32",
                                        "shr.u64 d64, a64, b32",
                                        "shr.s64 d64, a64, b32",
                                        "shf.l.wrap.b32 d32, a32, b32, c32",
                                        "shf.r.wrap.b32 d32, a32, b32, c32",
                                        "shf.l.clamp.b32 d32, a32, b32, c32",
                                        "shf.r.clamp.b32 d32, a32, b32, c32",
                                        "bfe.u32 d32, a32, b32, c32",
                                        "mad24.lo.s32 d32, a32, b32, c32",
                                        "mad24.lo.u32 d32, a32, b32, c32"};
    struct evaluator evaluator = evaluator_open();
    for (int i = 0; i < (int)COUNT_OF(texts); i++)
        check_samples(&evaluator, texts[i], i < 3 ? 64 : 32, shifted, i);
}
