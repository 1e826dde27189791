#include "config/quantity.h"

#include "config/hardware.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

/* The units of each kind, smallest first. As in GPU data sheets, KB, MB and GB of capacity are binary. */
static const struct unit {
    enum parameter_kind kind;
    const char
        *spellings; /* separated by |. The first is the one that is written, and an empty one is no unit at all. */
    uint64_t scale; /* in the kind's own unit */
} units[] = {
    {KIND_VERSION, "|", 10},
    {KIND_COUNT, "|", 1},
    {KIND_RATIO, "|x", RATIO_ONE},
    {KIND_CYCLES, "|cycle|cycles", 1},
    {KIND_SIZE, "B||byte|bytes", 1},
    {KIND_SIZE, "KiB|KB|K", KIB},
    {KIND_SIZE, "MiB|MB|M", MIB},
    {KIND_SIZE, "GiB|GB|G", GIB},
    {KIND_SIZE, "TiB|TB|T", 1024 * GIB},
    {KIND_FREQUENCY, "Hz", 1},
    {KIND_FREQUENCY, "kHz", 1000},
    {KIND_FREQUENCY, "MHz", 1000000},
    {KIND_FREQUENCY, "GHz", 1000000000},
    {KIND_TIME, "ps", 1},
    {KIND_TIME, "ns", 1000},
    {KIND_TIME, "us|µs|μs", 1000000},
    {KIND_TIME, "ms", 1000000000},
    {KIND_TIME, "s", PS_PER_SECOND},
    {KIND_BANDWIDTH, "B/s", 1},
    {KIND_BANDWIDTH, "kB/s", 1000},
    {KIND_BANDWIDTH, "MB/s", 1000000},
    {KIND_BANDWIDTH, "MiB/s", MIB},
    {KIND_BANDWIDTH, "GB/s", 1000000000},
    {KIND_BANDWIDTH, "GiB/s", GIB},
    {KIND_BANDWIDTH, "TB/s", PS_PER_SECOND},
    {KIND_ENERGY, "fJ", 1},
    {KIND_ENERGY, "pJ", 1000},
    {KIND_ENERGY, "nJ", 1000000},
    {KIND_POWER, "mW", 1},
    {KIND_POWER, "W", 1000},
};

/* The kind whose units a kind takes. */
static enum parameter_kind unit_kind(enum parameter_kind kind)
{
    if (kind == KIND_SIZES || kind == KIND_ADDRESS)
        return KIND_SIZE;
    return kind == KIND_COUNT_OR_AUTO ? KIND_COUNT : kind;
}

static struct text first_spelling(const struct unit *unit)
{
    struct text spellings = text_of(unit->spellings);
    return text_split(&spellings, '|');
}

static bool has_spelling(const struct unit *unit, struct text typed)
{
    for (struct text rest = text_of(unit->spellings); rest.length;) {
        struct text spelling = text_split(&rest, '|');
        if (spelling.length == typed.length && strncasecmp(spelling.start, typed.start, typed.length) == 0)
            return true;
    }
    return false;
}

static const struct unit *find_unit(enum parameter_kind kind, struct text typed)
{
    for (const struct unit *unit = units; unit < units + COUNT_OF(units); unit++)
        if (unit->kind == kind && has_spelling(unit, typed))
            return unit;
    return NULL;
}

/* Fails with an error that lists the units of a kind. */
static bool refuse_unit(enum parameter_kind kind, struct text typed, struct error *error)
{
    if (typed.length && typed.start[0] == ',')
        return error_set(error, "write a decimal point as \".\", and no separator between thousands");
    if (typed.length)
        error_write(error, "unknown unit \"%.*s\"; give", TEXT_ARGUMENTS(typed));
    else
        error_write(error, "the unit is missing; give");
    const char *separator = " ";
    for (const struct unit *unit = units; unit < units + COUNT_OF(units); unit++) {
        if (unit->kind != kind)
            continue;
        struct text name = first_spelling(unit).length ? first_spelling(unit) : text_of("a plain number");
        error_append(error, "%s%.*s", separator, TEXT_ARGUMENTS(name));
        separator = ", ";
    }
    return false;
}

/* Skips the space after a number. Word processors and data sheets put a no-break space between a number and its unit.
 */
static struct text skip_unit_space(struct text text)
{
    static const char *const spaces[] = {"\u00a0", "\u202f", "\u2009"};
    for (size_t i = 0; i < COUNT_OF(spaces); i++)
        if (text.length >= strlen(spaces[i]) && memcmp(text.start, spaces[i], strlen(spaces[i])) == 0)
            text = text_after(text, strlen(spaces[i]));
    return text_trim(text);
}

/* Reads what follows "0x". Memory maps group their digits with _ or ', as Verilog and C++ do. */
static bool parse_hexadecimal(struct text digits, uint64_t *value, struct error *error)
{
    static const char expected_digits[] = "expected hexadecimal digits after 0x";
    if (!digits.length)
        return error_set(error, "%s", expected_digits);
    *value = 0;
    for (size_t i = 0; i < digits.length; i++) {
        int digit = tolower((unsigned char)digits.start[i]);
        if (i && (digit == '_' || digit == '\''))
            continue;
        if (!isxdigit(digit))
            return error_set(error, "%s", expected_digits);
        if (*value >> 60)
            return error_set(error, "the number is too large");
        *value = *value << 4 | (unsigned)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return true;
}

static bool parse_flag(struct text text, uint64_t *value, struct error *error)
{
    /* In pairs: a word for false, and then one for true. */
    static const char *const words[] = {"false", "true", "off", "on", "no", "yes", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (text.length == strlen(words[i]) && strncasecmp(text.start, words[i], text.length) == 0) {
            *value = i % 2;
            return true;
        }
    return error_set(error, "expected true or false");
}

/* A number as it was typed, with nothing rounded: 1.25 is 125 over 100. */
struct decimal {
    __uint128_t digits, divisor;
};

/* Takes a number with an optional decimal point off the start of a text. */
static bool take_decimal(struct text *text, struct decimal *number, struct error *error)
{
    enum { MAX_DIGITS = 24 };
    *number = (struct decimal){.digits = 0, .divisor = 1};
    unsigned digit_count = 0;
    bool is_after_point = false;
    for (; text->length; *text = text_after(*text, 1)) {
        char next = text->start[0];
        if (next == '.' && !is_after_point) {
            is_after_point = true;
            continue;
        }
        if (!isdigit((unsigned char)next))
            break;
        digit_count++;
        if (digit_count > MAX_DIGITS)
            return error_set(error, "the number has too many digits");
        number->digits = 10 * number->digits + (unsigned)(next - '0');
        if (is_after_point)
            number->divisor *= 10;
    }
    if (digit_count == 0)
        return error_set(error, "expected a number that is not negative");
    return true;
}

/* Whether a value of the kind may be rounded down to its smallest unit. Counts and sizes must be exact. */
static bool may_round(enum parameter_kind kind)
{
    return kind == KIND_RATIO || kind == KIND_FREQUENCY || kind == KIND_TIME || kind == KIND_BANDWIDTH ||
           kind == KIND_ENERGY || kind == KIND_POWER;
}

static bool parse_with_unit(enum parameter_kind kind, struct text text, uint64_t *value, struct error *error)
{
    struct decimal number;
    if (!take_decimal(&text, &number, error))
        return false;
    struct text typed_unit = skip_unit_space(text);
    /* Zero is the same in every unit, so it needs none. */
    if (number.digits == 0 && typed_unit.length == 0) {
        *value = 0;
        return true;
    }
    const struct unit *unit = find_unit(kind, typed_unit);
    if (!unit)
        return refuse_unit(kind, typed_unit, error);
    __uint128_t scaled = number.digits * unit->scale;
    if (scaled / number.divisor > UINT64_MAX)
        return error_set(error, "the number is too large");
    if (scaled % number.divisor && !may_round(kind))
        return error_set(error, "expected a whole number%s", kind == KIND_SIZE ? " of bytes" : "");
    *value = (uint64_t)(scaled / number.divisor);
    return true;
}

bool quantity_parse(enum parameter_kind kind, struct text text, uint64_t *value, struct error *error)
{
    text = text_trim(text);
    if (kind == KIND_FLAG)
        return parse_flag(text, value, error);
    if (kind == KIND_ADDRESS && text.length >= 2 && strncasecmp(text.start, "0x", 2) == 0)
        return parse_hexadecimal(text_after(text, 2), value, error);
    return parse_with_unit(unit_kind(kind), text, value, error);
}

/* Writes a value in the largest unit of which it is a whole number, and zero in the smallest. */
static void format_with_unit(enum parameter_kind kind, uint64_t value, char *out, size_t size)
{
    struct text name = text_of("");
    uint64_t scale = 0;
    for (const struct unit *unit = units; unit < units + COUNT_OF(units); unit++) {
        bool is_exact = value && value % unit->scale == 0;
        if (unit->kind == kind && (!scale || is_exact)) {
            name = first_spelling(unit);
            scale = unit->scale;
        }
    }
    snprintf(out, size, "%" PRIu64 "%s%.*s", value / MAX(scale, 1), name.length ? " " : "", TEXT_ARGUMENTS(name));
}

void quantity_format(enum parameter_kind kind, uint64_t value, char *out, size_t size)
{
    if (kind == KIND_VERSION)
        snprintf(out, size, "%" PRIu64 ".%" PRIu64, value / 10, value % 10);
    else if (kind == KIND_FLAG)
        snprintf(out, size, "%s", value ? "true" : "false");
    else if (kind == KIND_ADDRESS)
        snprintf(out, size, "0x%" PRIx64, value);
    else if (kind == KIND_RATIO && value % RATIO_ONE)
        snprintf(out, size, "%" PRIu64 ".%02" PRIu64, value / RATIO_ONE, value % RATIO_ONE);
    else
        format_with_unit(unit_kind(kind), value, out, size);
}
