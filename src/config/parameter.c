#include "config/parameter.h"

#include <ctype.h>
#include <libxml/xmlstring.h>
#include <stdlib.h>
#include <strings.h>

const struct parameter parameter_table[PARAMETER_COUNT] = {
#define PARAMETER(path, field, kind, least, most, description) \
    {path, offsetof(struct hardware, field), KIND_##kind, least, most, description},
#include "config/parameters.def"
#undef PARAMETER
};

const struct parameter *parameter_find(struct text path)
{
    for (size_t i = 0; i < PARAMETER_COUNT; i++)
        if (text_is(path, parameter_table[i].path))
            return &parameter_table[i];
    return NULL;
}

struct text path_leaf(struct text path)
{
    const char *dot = memrchr(path.start, '.', path.length);
    return dot ? text_after(path, (size_t)(dot + 1 - path.start)) : path;
}

struct text path_parent(struct text path)
{
    size_t before_leaf = path.length - path_leaf(path).length;
    return (struct text){path.start, before_leaf ? before_leaf - 1 : 0};
}

static bool parse_name(const struct parameter *parameter, struct text value, char *name, struct error *error)
{
    if (value.length == 0 || value.length >= NAME_BYTES)
        return error_set(error, "expected a name of 1 to %d bytes", NAME_BYTES - 1);
    memset(name, 0, NAME_BYTES);
    for (size_t i = 0; i < value.length; i++) {
        unsigned char letter = (unsigned char)value.start[i];
        if (iscntrl(letter))
            return error_set(error, "a name cannot hold a control character");
        name[i] = (char)(parameter->kind == KIND_POLICY ? tolower(letter) : letter);
    }
    return xmlCheckUTF8((const xmlChar *)name) || error_set(error, "a name must be UTF-8");
}

bool parameter_parse_number(const struct parameter *parameter, struct text value, uint64_t *number, struct error *error)
{
    if (!quantity_parse(parameter->kind, value, number, error))
        return false;
    if (*number >= parameter->least && *number <= parameter->most)
        return true;
    char least[VALUE_BYTES], most[VALUE_BYTES];
    quantity_format(parameter->kind, parameter->least, least, sizeof least);
    quantity_format(parameter->kind, parameter->most, most, sizeof most);
    return error_set(error, "it must be from %s to %s", least, most);
}

static int ascending(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static bool parse_sizes(const struct parameter *parameter, struct text value, struct size_list *list,
                        struct error *error)
{
    *list = (struct size_list){0};
    do {
        if (list->count == COUNT_OF(list->bytes))
            return error_set(error, "the list has more than %zu sizes", COUNT_OF(list->bytes));
        uint64_t *size = &list->bytes[list->count++];
        if (!parameter_parse_number(parameter, text_split(&value, ','), size, error))
            return false;
        if (*size % KIB)
            return error_set(error, "each size must be a whole number of KiB, with its own unit");
    } while (value.length);
    qsort(list->bytes, list->count, sizeof list->bytes[0], ascending);
    return true;
}

static bool parse_value(const struct parameter *parameter, struct text value, void *field, struct error *error)
{
    if (parameter->kind == KIND_TEXT || parameter->kind == KIND_POLICY)
        return parse_name(parameter, value, field, error);
    if (parameter->kind == KIND_SIZES)
        return parse_sizes(parameter, value, field, error);
    if (parameter->kind == KIND_COUNT_OR_AUTO && value.length == 4 && strncasecmp(value.start, "auto", 4) == 0) {
        *(uint64_t *)field = 0;
        return true;
    }
    return parameter_parse_number(parameter, value, field, error);
}

bool parameter_assign(struct hardware *hardware, const struct parameter *parameter, struct text value,
                      const char *place, struct error *error)
{
    char before[VALUE_BYTES];
    parameter_format(hardware, parameter, before);
    if (!parse_value(parameter, text_trim(value), (char *)hardware + parameter->offset, error)) {
        error_prepend(error, "%s: %s=\"%.*s\": ", place, parameter->path, TEXT_ARGUMENTS(value));
        return false;
    }
    struct origin *origin = &hardware->origins[parameter - parameter_table];
    /* The end of a long place is the part that names the file and the line. */
    size_t excess = strlen(place) - MIN(strlen(place), sizeof origin->place - 1);
    snprintf(origin->place, sizeof origin->place, "%s", place + excess);
    origin->rank = ++hardware->last_rank;
    if (origin->layer != hardware->layer)
        snprintf(origin->inherited, sizeof origin->inherited, "%.*s", NAME_BYTES - 1, before);
    origin->layer = hardware->layer;
    return true;
}

void parameter_format(const struct hardware *hardware, const struct parameter *parameter, char out[VALUE_BYTES])
{
    const void *field = (const char *)hardware + parameter->offset;
    if (parameter->kind == KIND_TEXT || parameter->kind == KIND_POLICY) {
        snprintf(out, VALUE_BYTES, "%s", (const char *)field);
    } else if (parameter->kind == KIND_SIZES) {
        const struct size_list *list = field;
        out[0] = '\0';
        for (size_t i = 0; i < list->count; i++) {
            char size[32];
            quantity_format(KIND_SIZE, list->bytes[i], size, sizeof size);
            snprintf(out + strlen(out), VALUE_BYTES - strlen(out), "%s%s", i ? ", " : "", size);
        }
    } else if (parameter->kind == KIND_COUNT_OR_AUTO && *(const uint64_t *)field == 0) {
        snprintf(out, VALUE_BYTES, "auto");
    } else {
        quantity_format(parameter->kind, *(const uint64_t *)field, out, VALUE_BYTES);
    }
}

void parameters_describe(const struct hardware *hardware, const char *paths, struct error *message)
{
    for (struct text rest = text_of(paths); rest.length;) {
        const struct parameter *parameter = parameter_find(text_split(&rest, ' '));
        char value[VALUE_BYTES];
        parameter_format(hardware, parameter, value);
        error_append(message, " %s=\"%s\"", parameter->path, value);
    }
}
