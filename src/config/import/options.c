/* The options that were read, and the bookkeeping by which none is dropped in silence. */
#include "config/import/internal.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

char *import_format(struct importer *importer, const char *format, ...)
{
    struct error text = {""};
    va_list arguments;
    va_start(arguments, format);
    error_append_list(&text, format, arguments);
    va_end(arguments);
    return arena_string(&importer->arena, text.message, strlen(text.message));
}

static struct text lower_case(struct text name, char buffer[NAME_BYTES])
{
    size_t length = MIN(name.length, NAME_BYTES);
    for (size_t i = 0; i < length; i++)
        buffer[i] = (char)tolower((unsigned char)name.start[i]);
    return (struct text){buffer, length};
}

struct option *option_find(const struct importer *importer, const char *name)
{
    char buffer[NAME_BYTES];
    return text_map_find(&importer->by_name, lower_case(text_of(name), buffer));
}

struct option *option_add(struct importer *importer, struct text name, struct text value, const char *place)
{
    struct arena *arena = &importer->arena;
    struct text key = lower_case(name, ARENA_NEW(arena, char, NAME_BYTES));
    struct option *option = text_map_find(&importer->by_name, key);
    if (!option) {
        option = *LIST_PUSH(arena, &importer->options) = ARENA_NEW(arena, struct option, 1);
        text_map_put(&importer->by_name, arena, key, option);
    }
    *option = (struct option){arena_string(arena, name.start, name.length),
                              arena_string(arena, value.start, value.length), place};
    return option;
}

struct option *take(struct importer *importer, const char *name, const char *default_value)
{
    struct option *option = option_find(importer, name);
    if (!option) {
        option = option_add(importer, text_of(name), text_of(default_value), importer->path);
        option->is_default = true;
    }
    option->is_used = true;
    return option;
}

void option_refuse(struct importer *importer, const struct option *option, const char *expected)
{
    escape_with(&importer->escape, "%s: %s \"%.200s\": expected %s", option->place, option->name, option->value,
                expected);
}

size_t numbers_of(struct importer *importer, const struct option *option, uint64_t *numbers, size_t least, size_t most)
{
    /* GPGPU-Sim reads a lone number as C does, and those of a list as decimal. No product of three can overflow. */
    const uint64_t largest = most == 1 ? UINT32_MAX : 1000000;
    size_t count = 0;
    for (char *at = (char *)option->value; count < most; at++) {
        at += strspn(at, " ");
        if (!isdigit((unsigned char)*at) || (numbers[count++] = strtoull(at, &at, most == 1 ? 0 : 10)) > largest)
            break;
        at += strspn(at, " ");
        if (!*at && count >= least)
            return count;
        if (*at != ',' && *at != ':')
            break;
    }
    option_refuse(importer, option,
                  most == 1 ? "a whole number" : import_format(importer, "%zu to %zu whole numbers", least, most));
}

uint64_t number_of(struct importer *importer, const struct option *option)
{
    uint64_t number = 0;
    numbers_of(importer, option, &number, 1, 1);
    return number;
}

void lose(struct importer *importer, struct option *option, const char *format, ...)
{
    struct error loss = {""};
    if (option->loss)
        error_write(&loss, "%s; ", option->loss);
    va_list arguments;
    va_start(arguments, format);
    error_append_list(&loss, format, arguments);
    va_end(arguments);
    option->loss = import_format(importer, "%s", loss.message);
}

void carry_text(struct importer *importer, struct option *option, const char *path, const char *value)
{
    const struct parameter *parameter = parameter_find(text_of(path));
    char before[VALUE_BYTES];
    struct error error, ignored;
    parameter_format(importer->hardware, parameter, before);
    importer->sources[parameter - parameter_table] = option;
    if (parameter_assign(importer->hardware, parameter, text_of(value), option->place, &error))
        return;
    parameter_assign(importer->hardware, parameter, text_of(before), option->place, &ignored);
    lose(importer, option, "%s cannot be \"%s\", and stays \"%s\"", path, value, before);
}

void carry(struct importer *importer, struct option *option, const char *path, uint64_t value)
{
    const struct parameter *parameter = parameter_find(text_of(path));
    uint64_t allowed = MIN(MAX(value, parameter->least), parameter->most);
    char text[VALUE_BYTES];
    quantity_format(parameter->kind, allowed, text, sizeof text);
    if (allowed != value)
        lose(importer, option, "%s is %s, the nearest that Heddle allows", path, text);
    carry_text(importer, option, path, text);
}

void carry_directly(struct importer *importer, const struct direct_option *table, size_t count)
{
    for (const struct direct_option *row = table; row < table + count; row++) {
        if (!row->path && !option_find(importer, row->name))
            continue;
        struct option *option = take(importer, row->name, row->default_value);
        if (row->path)
            carry(importer, option, row->path, number_of(importer, option));
        else if (strcasecmp(option->value, row->default_value) != 0)
            lose(importer, option, "Heddle works as if it were %s", row->default_value);
    }
}

bool carry_name(struct importer *importer, struct option *option, const char *path, const char *value,
                const char *names)
{
    for (struct text rest = text_of(names); rest.length;) {
        struct text ours = text_split(&rest, ' '), theirs = text_split(&ours, '=');
        if (strlen(value) == theirs.length && strncasecmp(value, theirs.start, theirs.length) == 0) {
            carry_text(importer, option, path, import_format(importer, "%.*s", TEXT_ARGUMENTS(ours)));
            return true;
        }
    }
    char kept[VALUE_BYTES];
    parameter_format(importer->hardware, parameter_find(text_of(path)), kept);
    lose(importer, option, "%s has nothing like %.100s, and stays \"%s\"", path, value, kept);
    return false;
}
