#include "cli/kernel_argument.h"

#include "base/host/file.h"
#include "config/parameter.h"
#include "ir/float_format.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define MAX_FILLED_BYTES (16 * GIB)

/* The type of 8 to 64 bits that has this name, in either case; or TYPE_NONE. */
static enum ptx_type scalar_type_named(struct text name)
{
    char lower[8] = "";
    name = text_trim(name);
    for (size_t i = 0; i < name.length && name.length < sizeof lower; i++)
        lower[i] = (char)tolower((unsigned char)name.start[i]);
    enum ptx_type type = type_named(text_of(lower));
    return type_bits(type) >= 8 && type_bits(type) <= 64 && type_elements(type) == 1 ? type : TYPE_NONE;
}

/* Gives the bits of an integer, and says whether it fits in `width` bits, as a signed or an unsigned one. */
static bool parse_integer(const char *number, unsigned width, uint64_t *bits, char **end)
{
    errno = 0;
    *bits = strtoull(number, end, strcasestr(number, "0x") ? 16 : 10);
    if (errno)
        return false;
    return number[0] == '-' ? -*bits <= bit_at(width - 1) : *bits <= low_bits(width);
}

/* Parses one number of a type. A bit type, such as b32, takes an integer or a float, since compilers declare both so.
 */
static bool parse_value(struct text text, enum ptx_type type, uint8_t *out, struct error *error)
{
    char number[128];
    text = text_trim(text);
    snprintf(number, sizeof number, "%.*s", TEXT_ARGUMENTS(text));
    unsigned width = type_bits(type);
    bool looks_like_float = !strcasestr(number, "0x") && strpbrk(number, ".eEnN");
    if (ptx_types[type].class == CLASS_BITS && width >= 32 && looks_like_float)
        type = width == 32 ? TYPE_f32 : TYPE_f64;
    char *end = NULL;
    uint64_t bits = 0;
    bool fits = true;
    if (type_is_float(type))
        bits = float_encode(type, strtod(number, &end), ROUND_NEAREST_EVEN);
    else
        fits = parse_integer(number, width, &bits, &end);
    if (!number[0] || *end || !fits)
        return error_set(error, "\"%s\" is not a value of type %s", number, ptx_types[type].name);
    memcpy(out, &bits, type_bytes(type));
    return true;
}

static bool allocate_data(struct kernel_argument *argument, struct error *error)
{
    argument->data = argument->bytes <= MAX_FILLED_BYTES ? calloc(argument->bytes + sizeof(uint64_t), 1) : NULL;
    return argument->data || error_set(error, "the host has no memory for %" PRIu64 " bytes", argument->bytes);
}

/* Fills a buffer from "iota", which counts up from 0, or from a list of values, which repeats. */
static bool fill_buffer(struct kernel_argument *argument, struct text contents, struct error *error)
{
    uint64_t size = type_bytes(argument->type), given = 0;
    if (text_is(text_trim(contents), "iota")) {
        for (uint64_t i = 0; i < argument->bytes / size; i++) {
            uint64_t bits =
                type_is_float(argument->type) ? float_from_integer(argument->type, i, false, ROUND_NEAREST_EVEN) : i;
            memcpy(argument->data + i * size, &bits, size);
        }
        return true;
    }
    for (; contents.length; given += size) {
        if (given == argument->bytes)
            return error_set(error, "there are more values than elements");
        if (!parse_value(text_split(&contents, ','), argument->type, argument->data + given, error))
            return false;
    }
    for (uint64_t i = given; i < argument->bytes; i++)
        argument->data[i] = argument->data[i - given];
    return true;
}

static bool parse_buffer(struct text rest, struct kernel_argument *argument, struct error *error)
{
    uint64_t count = 0;
    argument->type = scalar_type_named(text_split(&rest, ':'));
    if (argument->type == TYPE_NONE || !quantity_parse(KIND_COUNT, text_split(&rest, ':'), &count, error) || !count ||
        __builtin_mul_overflow(count, type_bytes(argument->type), &argument->bytes))
        return error_set(error, "expected buffer:TYPE:COUNT, such as buffer:f32:1024");
    return !rest.length || (allocate_data(argument, error) && fill_buffer(argument, rest, error));
}

/* Gives the path in what follows "file:", and the type of the file's elements. */
static struct text path_of_file(struct text rest, enum ptx_type *type)
{
    struct text path = rest;
    *type = scalar_type_named(text_split(&path, ':'));
    if (*type != TYPE_NONE && path.length)
        return path;
    *type = TYPE_u8;
    return rest;
}

const char *kernel_argument_file(const char *text)
{
    struct text rest = text_of(text);
    enum ptx_type type = TYPE_NONE;
    return text_is(text_split(&rest, ':'), "file") ? path_of_file(rest, &type).start : NULL;
}

static bool parse_file(struct text rest, struct kernel_argument *argument, struct error *error)
{
    struct text path = path_of_file(rest, &argument->type);
    char *data = NULL;
    size_t size = 0;
    bool read = file_read(path.start, &data, &size, error);
    argument->data = (uint8_t *)data;
    argument->bytes = size;
    return read && ((size && size % type_bytes(argument->type) == 0) ||
                    error_set(error, "the file is empty, or not a whole number of elements"));
}

/* Parses a number, or a structure: its members in order, each with its type and at its natural alignment. */
static bool parse_scalars(struct text rest, const struct variable *parameter, struct kernel_argument *argument,
                          struct error *error)
{
    uint64_t end = 0;
    argument->bytes = parameter->bytes;
    if (!allocate_data(argument, error))
        return false;
    do {
        struct text value = text_split(&rest, ',');
        bool is_typed = memchr(value.start, ':', value.length);
        enum ptx_type type = is_typed ? scalar_type_named(text_split(&value, ':')) : parameter->type;
        if (type == TYPE_NONE || type_bits(type) > 64 || (parameter->is_array && !is_typed))
            return error_set(error, "expected %s",
                             parameter->is_array ? "TYPE:VALUE,... for the members of a structure"
                                                 : "VALUE, TYPE:VALUE, buffer:TYPE:COUNT or file:PATH");
        end = round_up(end, type_bytes(type)) + type_bytes(type);
        if (end <= parameter->bytes && !parse_value(value, type, argument->data + end - type_bytes(type), error))
            return false;
    } while (rest.length);
    return round_up(end, parameter->is_array ? parameter->align : 1) == parameter->bytes ||
           error_set(error, "it is %" PRIu64 " bytes, but the parameter is %" PRIu64, end, parameter->bytes);
}

bool kernel_argument_parse(const char *text, const struct variable *parameter, struct kernel_argument *argument,
                           struct error *error)
{
    struct text rest = text_of(text), kind = text_split(&rest, ':');
    *argument = (struct kernel_argument){.is_buffer = text_is(kind, "buffer") || text_is(kind, "file")};
    if (!argument->is_buffer)
        return parse_scalars(text_of(text), parameter, argument, error);
    if (parameter->bytes != sizeof(uint64_t))
        return error_set(error, "the parameter is %" PRIu64 " bytes, so it is not a pointer", parameter->bytes);
    if (text_is(kind, "file"))
        return parse_file(rest, argument, error);
    return parse_buffer(rest, argument, error);
}

void print_elements(enum ptx_type type, const uint8_t *data, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, data + i * type_bytes(type), type_bytes(type));
        if (type_is_float(type))
            printf("%.*g\n", type == TYPE_f64 ? 17 : 9, float_decode(type, bits));
        else if (type_is_signed(type))
            printf("%" PRId64 "\n", (int64_t)type_extend(type, bits));
        else if (ptx_types[type].class == CLASS_BITS)
            printf("0x%0*" PRIx64 "\n", (int)type_bits(type) / 4, bits);
        else
            printf("%" PRIu64 "\n", bits);
    }
}
