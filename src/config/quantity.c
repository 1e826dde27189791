#include "config/quantity.h"

#include "config/hardware.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

/* The first spelling of a unit is the one written. As in GPU data sheets, KB, MB and GB of capacity are binary. */
static const struct unit {
    enum parameter_kind kind;
    const char *spellings;
    uint64_t scale;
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

static enum parameter_kind unit_kind(enum parameter_kind kind)
{
    return kind == KIND_SIZES || kind == KIND_ADDRESS ? KIND_SIZE : kind == KIND_COUNT_OR_AUTO ? KIND_COUNT : kind;
}

static struct text first_spelling(const struct unit *unit)
{
    struct text spellings = text_of(unit->spellings);
    return text_split(&spellings, '|');
}

static const struct unit *find_unit(enum parameter_kind kind, struct text typed)
{
    for (const struct unit *unit = units; unit < units + COUNT_OF(units); unit++)
        for (struct text rest = text_of(unit->spellings); unit->kind == kind && rest.length;) {
            struct text spelling = text_split(&rest, '|');
            if (spelling.length == typed.length && strncasecmp(spelling.start, typed.start, typed.length) == 0)
                return unit;
        }
    return NULL;
}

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

/* Word processors and data sheets put a no-break space between a number and its unit. */
static struct text skip_unit_space(struct text text)
{
    static const char *const spaces[] = {"\u00a0", "\u202f", "\u2009"};
    for (size_t i = 0; i < COUNT_OF(spaces); i++)
        if (text.length >= strlen(spaces[i]) && memcmp(text.start, spaces[i], strlen(spaces[i])) == 0)
            text = text_after(text, strlen(spaces[i]));
    return text_trim(text);
}

/* Memory maps group their digits, as Verilog or C++ does. */
static bool parse_hexadecimal(struct text digits, uint64_t *value, struct error *error)
{
    *value = 0;
    for (size_t i = 0; i < MAX(digits.length, 1); i++) {
        int digit = i < digits.length ? tolower((unsigned char)digits.start[i]) : 0;
        if (i && (digit == '_' || digit == '\''))
            continue;
        if (!isxdigit(digit))
            return error_set(error, "expected hexadecimal digits after 0x");
        if (*value >> 60)
            return error_set(error, "the number is too large");
        *value = *value << 4 | (unsigned)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return true;
}

static bool parse_flag(struct text text, uint64_t *value, struct error *error)
{
    static const char *const words[] = {"false", "true", "off", "on", "no", "yes", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (text.length == strlen(words[i]) && strncasecmp(text.start, words[i], text.length) == 0) {
            *value = i % 2;
            return true;
        }
    return error_set(error, "expected true or false");
}

bool quantity_parse(enum parameter_kind kind, struct text text, uint64_t *value, struct error *error)
{
    enum { MAX_DIGITS = 24 };
    text = text_trim(text);
    if (kind == KIND_FLAG)
        return parse_flag(text, value, error);
    if (kind == KIND_ADDRESS && text.length >= 2 && strncasecmp(text.start, "0x", 2) == 0)
        return parse_hexadecimal(text_after(text, 2), value, error);
    kind = unit_kind(kind);
    __uint128_t digits = 0, divisor = 1;
    unsigned digit_count = 0;
    for (bool after_point = false; text.length; text = text_after(text, 1)) {
        char next = text.start[0];
        if (next == '.' && !after_point) {
            after_point = true;
        } else if (isdigit((unsigned char)next)) {
            if (++digit_count > MAX_DIGITS)
                return error_set(error, "the number has too many digits");
            digits = 10 * digits + (unsigned)(next - '0');
            divisor *= after_point ? 10 : 1;
        } else {
            break;
        }
    }
    if (digit_count == 0)
        return error_set(error, "expected a number that is not negative");
    text = skip_unit_space(text);
    const struct unit *unit = find_unit(kind, text);
    if (!unit && digits == 0 && text.length == 0)
        unit = units;
    if (!unit)
        return refuse_unit(kind, text, error);
    __uint128_t scaled = digits * unit->scale;
    if (scaled / divisor > UINT64_MAX)
        return error_set(error, "the number is too large");
    bool may_round = kind == KIND_RATIO || kind == KIND_FREQUENCY || kind == KIND_TIME || kind == KIND_BANDWIDTH ||
                     kind == KIND_ENERGY || kind == KIND_POWER;
    if (scaled % divisor && !may_round)
        return error_set(error, "expected a whole number%s", kind == KIND_SIZE ? " of bytes" : "");
    *value = (uint64_t)(scaled / divisor);
    return true;
}

void quantity_format(enum parameter_kind kind, uint64_t value, char *out, size_t size)
{
    if (kind == KIND_VERSION) {
        snprintf(out, size, "%" PRIu64 ".%" PRIu64, value / 10, value % 10);
        return;
    }
    if (kind == KIND_FLAG) {
        snprintf(out, size, "%s", value ? "true" : "false");
        return;
    }
    if (kind == KIND_RATIO) {
        snprintf(out, size, value % RATIO_ONE ? "%" PRIu64 ".%02" PRIu64 : "%" PRIu64, value / RATIO_ONE,
                 value % RATIO_ONE);
        return;
    }
    if (kind == KIND_ADDRESS) {
        snprintf(out, size, "0x%" PRIx64, value);
        return;
    }
    const struct unit *best = NULL;
    for (const struct unit *unit = units; unit < units + COUNT_OF(units); unit++)
        if (unit->kind == unit_kind(kind) && (!best || (value && value % unit->scale == 0)))
            best = unit;
    struct text name = best ? first_spelling(best) : text_of("");
    snprintf(out, size, "%" PRIu64 "%s%.*s", best ? value / best->scale : value, name.length ? " " : "",
             TEXT_ARGUMENTS(name));
}
