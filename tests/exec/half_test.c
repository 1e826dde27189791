/* The vector loops of f16 and bf16, bit for bit against the general way of rounding, which float_test.c checks. */
#include "exec/matrices.h"
#include "ir/float_format.h"
#include "support/evaluate.h"

#include <inttypes.h>

enum { SAMPLES = 1 << 16 };
enum operation { ADD, SUB, MUL, LEAST, GREATEST, FMA, NEG, ABS, OPERATIONS };

static const enum ptx_type formats[] = {TYPE_f16, TYPE_bf16};
static const char *const format_names[] = {"f16", "bf16"};
static struct sample samples[SAMPLES];

static double compute(enum operation operation, double a, double b, double c)
{
    switch (operation) {
    case ADD: return a + b;
    case SUB: return a - b;
    case MUL: return a * b;
    case LEAST: return a == b && signbit(a) ? a : a == b ? b : fmin(a, b);
    case GREATEST: return a == b && signbit(a) ? b : a == b ? a : fmax(a, b);
    case FMA: return fused_for_narrowing(a, b, c, ROUND_NEAREST_EVEN);
    case NEG: return -a;
    default: return fabs(a);
    }
}

static uint64_t random_pair(const struct element *element, enum random_kind kind)
{
    uint64_t low = element_random(element, kind);
    return element_random(element, kind) << 16 | low;
}

static void check_operation(const struct evaluator *evaluator, size_t format, enum operation operation, unsigned bits)
{
    static const char *const names[OPERATIONS] = {"add", "sub", "mul", "min", "max", "fma.rn", "neg", "abs"};
    const char *text = test_format(
        "%s.%s%s d%u, a%u%s%s", names[operation], format_names[format], bits == 32 ? "x2" : "", bits, bits,
        operation <= FMA ? test_format(", b%u", bits) : "", operation == FMA ? test_format(", c%u", bits) : "");
    evaluate(evaluator, text, samples, SAMPLES);
    enum ptx_type type = formats[format];
    for (const struct sample *x = samples; x < samples + SAMPLES; x++) {
        uint64_t expected = 0;
        for (unsigned shift = 0; shift < bits; shift += 16) {
            double value =
                compute(operation, float_decode(type, x->a >> shift & 0xffff),
                        float_decode(type, x->b >> shift & 0xffff), float_decode(type, x->c >> shift & 0xffff));
            expected |= float_encode(type, value, ROUND_NEAREST_EVEN) << shift;
        }
        CHECK_THAT(x->d == expected, "%s of 0x%" PRIx64 ", 0x%" PRIx64 ", 0x%" PRIx64 " gave 0x%" PRIx64, text, x->a,
                   x->b, x->c, x->d);
    }
}

TEST(halves, arithmetic_on_one_or_on_a_pair_gives_the_general_result)
{
    struct evaluator evaluator = evaluator_open();
    for (size_t format = 0; format < COUNT_OF(formats); format++) {
        const struct element *element = element_named(format_names[format]);
        for (size_t i = 0; i < SAMPLES; i++) {
            samples[i].a = random_pair(element, i % RANDOM_KINDS);
            samples[i].b = random_pair(element, i % RANDOM_KINDS);
            samples[i].c = random_pair(element, i / RANDOM_KINDS % RANDOM_KINDS);
        }
        for (enum operation operation = ADD; operation < OPERATIONS; operation++) {
            check_operation(&evaluator, format, operation, 16);
            check_operation(&evaluator, format, operation, 32);
        }
    }
}

/* The floats to narrow lie half way between two values, or a place to either side, or anywhere. */
TEST(halves, conversions_give_the_general_result_for_every_value_and_tie)
{
    struct evaluator evaluator = evaluator_open();
    for (size_t format = 0; format < COUNT_OF(formats); format++) {
        enum ptx_type type = formats[format];
        for (uint64_t i = 0; i < SAMPLES; i++) {
            double middle = (float_decode(type, i) + float_decode(type, (i + 1) % SAMPLES)) / 2;
            samples[i].a = (uint32_t)(bits_of_float((float)middle) + test_random() % 3 - 1);
            samples[i].b = (uint32_t)test_random();
            samples[i].c = i;
        }
        evaluate(&evaluator, test_format("cvt.f32.%s d32, c16", format_names[format]), samples, SAMPLES);
        for (uint64_t i = 0; i < SAMPLES; i++)
            CHECK_EQ(samples[i].d, float_encode(TYPE_f32, float_decode(type, i), ROUND_NEAREST_EVEN));
        evaluate(&evaluator, test_format("cvt.rn.%s.f32 d16, a32", format_names[format]), samples, SAMPLES);
        for (const struct sample *x = samples; x < samples + SAMPLES; x++)
            CHECK_EQ(x->d, float_encode(type, float_decode(TYPE_f32, x->a), ROUND_NEAREST_EVEN));
        evaluate(&evaluator, test_format("cvt.rn.%sx2.f32 d32, a32, b32", format_names[format]), samples, SAMPLES);
        for (const struct sample *x = samples; x < samples + SAMPLES; x++)
            CHECK_EQ(x->d, float_encode(type, float_decode(TYPE_f32, x->a), ROUND_NEAREST_EVEN) << 16 |
                               float_encode(type, float_decode(TYPE_f32, x->b), ROUND_NEAREST_EVEN));
    }
}
