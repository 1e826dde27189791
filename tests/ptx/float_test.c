/* Every exact floating-point operation, in every format and rounding mode, against MPFR. */
#include "support/evaluate.h"

#include <inttypes.h>
#include <mpfr.h>

static const struct format {
    const char *name;
    unsigned width, fraction_bits;
} formats[] = {{"f64", 64, 52}, {"f32", 32, 23}, {"f16", 16, 10}, {"bf16", 16, 7}};

static const struct mode {
    const char *name;
    mpfr_rnd_t rounding;
} modes[] = {{"rn", MPFR_RNDN}, {"rz", MPFR_RNDZ}, {"rm", MPFR_RNDD}, {"rp", MPFR_RNDU}};

enum { SAMPLES = 960 };

static long bias(const struct format *format)
{
    return (1L << (format->width - format->fraction_bits - 2)) - 1;
}

static void decode(mpfr_t value, const struct format *format, uint64_t bits)
{
    uint64_t fraction = bits & low_bits(format->fraction_bits);
    long exponent = (long)((bits & low_bits(format->width - 1)) >> format->fraction_bits);
    if (exponent <= 2 * bias(format))
        mpfr_set_ui_2exp(value, fraction | (exponent ? bit_at(format->fraction_bits) : 0),
                         MAX(exponent, 1) - bias(format) - format->fraction_bits, MPFR_RNDN);
    else if (fraction)
        mpfr_set_nan(value);
    else
        mpfr_set_inf(value, 1);
    mpfr_setsign(value, value, (int)(bits >> (format->width - 1) & 1), MPFR_RNDN);
}

/* Exponents cluster, so that sums cancel; fractions are often nearly empty or full, so that results tie. */
static uint64_t random_float(const struct format *format)
{
    long top = 2 * bias(format) + 1,
         near[] = {0, bias(format), bias(format), top, (long)(test_random() % (uint64_t)top)};
    long exponent = near[test_random() % COUNT_OF(near)] + (test_random() % 2 ? (long)(test_random() % 31) - 15 : 0);
    uint64_t sparse = bit_at(test_random() % format->fraction_bits);
    sparse |= bit_at(test_random() % format->fraction_bits);
    uint64_t fractions[] = {0, sparse, ~sparse, test_random(), test_random()};
    return (test_random() & 1) << (format->width - 1) | (uint64_t)MAX(0, MIN(exponent, top)) << format->fraction_bits |
           (fractions[test_random() % COUNT_OF(fractions)] & low_bits(format->fraction_bits));
}

enum operation { ADD, SUB, MUL, FMA, DIV, SQRT, RCP, CONVERT };

static int compute(enum operation operation, mpfr_t result, mpfr_t a, mpfr_t b, mpfr_t c, mpfr_rnd_t rounding)
{
    switch (operation) {
    case ADD: return mpfr_add(result, a, b, rounding);
    case SUB: return mpfr_sub(result, a, b, rounding);
    case MUL: return mpfr_mul(result, a, b, rounding);
    case FMA: return mpfr_fma(result, a, b, c, rounding);
    case DIV: return mpfr_div(result, a, b, rounding);
    case SQRT: return mpfr_sqrt(result, a, rounding);
    case RCP: return mpfr_ui_div(result, 1, a, rounding);
    default: return mpfr_set(result, a, rounding);
    }
}

/* A null `from` means a signed 64-bit integer. */
static bool is_right(enum operation operation, const struct format *to, const struct format *from, mpfr_rnd_t rounding,
                     struct sample sample)
{
    mpfr_t a, b, c, got, wanted;
    mpfr_inits2(64, a, b, c, got, (mpfr_ptr)NULL);
    mpfr_init2(wanted, to->fraction_bits + 1);
    if (from)
        decode(a, from, sample.a);
    else
        mpfr_set_si(a, (long)sample.a, MPFR_RNDN);
    decode(b, to, sample.b);
    decode(c, to, sample.c);
    decode(got, to, sample.d);
    int direction = compute(operation, wanted, a, b, c, rounding);
    mpfr_exp_t least = mpfr_get_emin(), most = mpfr_get_emax();
    mpfr_set_emin(2 - bias(to) - to->fraction_bits);
    mpfr_set_emax(bias(to) + 1);
    mpfr_subnormalize(wanted, mpfr_check_range(wanted, direction, rounding), rounding);
    mpfr_set_emin(least);
    mpfr_set_emax(most);
    bool right =
        mpfr_nan_p(wanted) ? mpfr_nan_p(got) : mpfr_equal_p(got, wanted) && !mpfr_signbit(got) == !mpfr_signbit(wanted);
    mpfr_clears(a, b, c, got, wanted, (mpfr_ptr)NULL);
    return right;
}

static void check_against_mpfr(const struct evaluator *evaluator, const char *text, enum operation operation,
                               const struct format *to, const struct format *from, mpfr_rnd_t rounding)
{
    static struct sample samples[SAMPLES];
    for (size_t i = 0; i < SAMPLES; i++)
        samples[i] =
            (struct sample){from ? random_float(from) : (uint64_t)((int64_t)test_random() >> test_random() % 64),
                            random_float(to), random_float(to)};
    evaluate(evaluator, text, samples, SAMPLES);
    for (const struct sample *sample = samples; sample < samples + SAMPLES; sample++)
        CHECK_THAT(is_right(operation, to, from, rounding, *sample),
                   "%s of 0x%" PRIx64 ", 0x%" PRIx64 ", 0x%" PRIx64 " gave 0x%" PRIx64, text, sample->a, sample->b,
                   sample->c, sample->d);
}

TEST(floats, arithmetic_is_correctly_rounded)
{
    static const char *const names[] = {"add", "sub", "mul", "fma", "div", "sqrt", "rcp"};
    struct evaluator evaluator = evaluator_open();
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++)
        for (const struct mode *mode = modes; mode < modes + (format->width > 16 ? COUNT_OF(modes) : 1); mode++)
            for (enum operation operation = ADD; operation <= (format->width > 16 ? RCP : FMA); operation++) {
                unsigned width = format->width;
                const char *text = test_format("%s.%s.%s d%u, a%u%s%s", names[operation], mode->name, format->name,
                                               width, width, operation <= DIV ? test_format(", b%u", width) : "",
                                               operation == FMA ? test_format(", c%u", width) : "");
                check_against_mpfr(&evaluator, text, operation, format, format, mode->rounding);
            }
}

TEST(floats, conversions_are_correctly_rounded)
{
    struct evaluator evaluator = evaluator_open();
    for (const struct format *to = formats; to < formats + COUNT_OF(formats); to++)
        for (const struct mode *mode = modes; mode < modes + COUNT_OF(modes); mode++) {
            check_against_mpfr(&evaluator, test_format("cvt.%s.%s.s64 d%u, a64", mode->name, to->name, to->width),
                               CONVERT, to, NULL, mode->rounding);
            for (const struct format *from = formats; from < to; from++) {
                check_against_mpfr(
                    &evaluator,
                    test_format("cvt.%s.%s.%s d%u, a%u", mode->name, to->name, from->name, to->width, from->width),
                    CONVERT, to, from, mode->rounding);
                if (mode == modes && from->width > to->width)
                    check_against_mpfr(&evaluator,
                                       test_format("cvt.%s.%s d%u, a%u", from->name, to->name, from->width, to->width),
                                       CONVERT, from, to, MPFR_RNDN);
            }
        }
}
