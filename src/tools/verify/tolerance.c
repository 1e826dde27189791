#include "tools/verify/tolerance.h"

#include "ptx/isa/form.h"

#include <math.h>
#include <stdlib.h>

/* The shares allow for errors that add up over a long sum, and are far below those of a wrong instruction. */
static const struct format {
    const char *word;
    unsigned bytes, fraction_bits;
    double share;
} formats[FORMATS] = {
    {".f64", 8, 52, 0x1p-36}, {".f32", 4, 23, 0x1p-12}, {".f16", 2, 10, 0x1p-7}, {".bf16", 2, 7, 0x1p-5}};

/* ptxas may fuse a product that names no rounding with a sum. */
static bool is_loose(const struct op *op)
{
    bool names_rounding = op_has(op, MOD_rn) || op_has(op, MOD_rz) || op_has(op, MOD_rm) || op_has(op, MOD_rp);
    return opcode_says(op, ".approx") || opcode_says(op, ".full") || op->timing == TIMING_ATOMIC ||
           op->timing == TIMING_TENSOR || op->timing == TIMING_ASYNC_TENSOR || op_has(op, MOD_reduce) ||
           (text_is(form_name(op->form), "mul") && !names_rounding);
}

struct tolerance tolerance_of(const struct kernel *kernel)
{
    struct tolerance tolerance = {0};
    double loosest = 0;
    FOR_EACH_ITEM(op, &kernel->ops) {
        tolerance.has_ordered_atomics |= op->timing == TIMING_ATOMIC && op->out_count;
        bool stores = op->timing == TIMING_STORE || op->timing == TIMING_ATOMIC || op->timing == TIMING_BULK_COPY;
        unsigned width = op->timing == TIMING_BULK_COPY ? sizeof(double) : type_bytes(op->type);
        if (stores && op->space != SPACE_PARAM && op->space != SPACE_LOCAL)
            tolerance.widest_store = MAX(tolerance.widest_store, width);
        for (int i = 0; i < FORMATS; i++) {
            if (!opcode_says(op, formats[i].word))
                continue;
            tolerance.uses[i] = true;
            if (is_loose(op))
                loosest = fmax(loosest, formats[opcode_says(op, ".approx") ? MAX(i, FORMAT_SINGLE) : i].share);
        }
    }
    /* An error carries over into finer formats, and may tip the rounding to coarser ones. */
    for (int i = 0; i < FORMATS && loosest > 0; i++)
        tolerance.share[i] = fmax(loosest, formats[i].share);
    return tolerance;
}

static double value_at(const struct format *format, const uint8_t *place, bool *is_normal)
{
    uint64_t bits = 0;
    memcpy(&bits, place, format->bytes);
    unsigned exponent_bits = 8 * format->bytes - 1 - format->fraction_bits;
    uint64_t fraction = bits & low_bits(format->fraction_bits);
    int exponent = (int)(bits >> format->fraction_bits & low_bits(exponent_bits)), top = (int)low_bits(exponent_bits);
    double size = exponent == top ? fraction ? NAN : INFINITY
                                  : ldexp((double)(fraction | (exponent ? bit_at(format->fraction_bits) : 0)),
                                          MAX(exponent, 1) - top / 2 - (int)format->fraction_bits);
    *is_normal = exponent;
    return bits >> (8 * format->bytes - 1) ? -size : size;
}

static int by_size(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

/* A sum that cancels has the error of its terms, for which the values around it stand. */
static double typical_size(const struct format *format, const uint8_t *data, size_t at, size_t bytes)
{
    enum { EACH_SIDE = 4 };
    double sizes[2 * EACH_SIDE + 1] = {0};
    size_t count = 0, reach = (size_t)EACH_SIDE * format->bytes;
    for (size_t place = at - MIN(at, reach); place <= at + reach && place + format->bytes <= bytes;
         place += format->bytes) {
        sizes[count] = fabs(value_at(format, data + place, &(bool){false}));
        count += isfinite(sizes[count]);
    }
    qsort(sizes, count, sizeof *sizes, by_size);
    return count ? sizes[(count - 1) / 2] : 0;
}

/* Any other might be a negative integer. */
static bool is_canonical_nan(const struct format *format, const uint8_t *place)
{
    uint64_t bits = 0, all_but_sign = low_bits(8 * format->bytes - 1);
    memcpy(&bits, place, format->bytes);
    return bits == all_but_sign || (format->bytes == 8 && (bits & all_but_sign) == UINT64_C(0xfff) << 51);
}

/* A small integer looks like a subnormal number of the wider formats, and is never excused as one. */
static bool are_near(const struct format *format, double share, const uint8_t *a, const uint8_t *b, size_t at,
                     size_t bytes)
{
    bool is_normal[2];
    double left = value_at(format, a + at, &is_normal[0]), right = value_at(format, b + at, &is_normal[1]);
    if (!isfinite(left) || !isfinite(right))
        return isnan(left) && isnan(right) && (is_canonical_nan(format, a + at) || is_canonical_nan(format, b + at));
    if (share == 0 || !(is_normal[0] || is_normal[1] || left == right || format == &formats[FORMAT_HALF]))
        return false;
    double gap = fabs(left - right);
    return gap <= share * fmax(fabs(left), fabs(right)) || gap <= share * typical_size(format, a, at, bytes);
}

/* Neighbours in an array mostly have like sizes, which the two halves of a wider number seldom seem to. */
static bool looks_like_array_of(const struct format *format, const uint8_t *data, size_t bytes)
{
    enum { SAMPLES = 512 };
    const double most_ratio = format == &formats[FORMAT_HALF] ? 8 : 65536;
    size_t pair = 2 * (size_t)format->bytes, pairs = 0, alike = 0;
    for (size_t at = 0; at + pair <= bytes && pairs < SAMPLES; at += pair) {
        bool is_normal[2];
        double low = fabs(value_at(format, data + at, &is_normal[0]));
        double high = fabs(value_at(format, data + at + format->bytes, &is_normal[1]));
        pairs += is_normal[0] && is_normal[1];
        alike += is_normal[0] && is_normal[1] && low < most_ratio * high && high < most_ratio * low;
    }
    return pairs >= 8 && 5 * alike >= 3 * pairs;
}

/* Taken as the low half of a wider number, any value would be excused. */
static unsigned widest_element(const struct tolerance *tolerance, const uint8_t *data, size_t bytes)
{
    unsigned widest = tolerance->widest_store;
    for (const struct format *format = formats; format < formats + FORMATS; format++)
        if (tolerance->uses[format - formats] && format->bytes < widest && format->bytes < sizeof(double) &&
            looks_like_array_of(format, data, bytes))
            widest = format->bytes;
    return widest;
}

/* The end of the value that is excused, or 0. */
static size_t excuse(const struct tolerance *tolerance, unsigned widest, const uint8_t *a, const uint8_t *b,
                     size_t offset, size_t bytes)
{
    for (int i = 0; i < FORMATS; i++) {
        size_t start = offset - offset % formats[i].bytes, end = start + formats[i].bytes;
        if (tolerance->uses[i] && formats[i].bytes <= widest && end <= bytes &&
            are_near(&formats[i], tolerance->share[i], a, b, start, bytes))
            return end;
    }
    return 0;
}

size_t first_inexcusable(const struct tolerance *tolerance, const uint8_t *a, const uint8_t *b, size_t bytes)
{
    if (memcmp(a, b, bytes) == 0)
        return bytes;
    unsigned widest = widest_element(tolerance, a, bytes);
    for (size_t offset = 0, next = 0; offset < bytes; offset = next)
        if (!(next = a[offset] == b[offset] ? offset + 1 : excuse(tolerance, widest, a, b, offset, bytes)))
            return offset;
    return bytes;
}
