/* The options that were read, and the bookkeeping by which none is dropped in silence. */
#include "config/import/importer.h"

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

/* The key of an option in `by_name`, which is made in `buffer`. */
static struct text lower_case(struct text name, char buffer[NAME_BYTES])
{
    size_t length = MIN(name.length, NAME_BYTES);
    for (size_t i = 0; i < length; i++)
        buffer[i] = (char)tolower((unsigned char)name.start[i]);
    return (struct text){.start = buffer, .length = length};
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
        option = ARENA_NEW(arena, struct option, 1);
        *LIST_PUSH(arena, &importer->options) = option;
        text_map_put(&importer->by_name, arena, key, option);
    }
    *option = (struct option){.name = arena_string(arena, name.start, name.length),
                              .value = arena_string(arena, value.start, value.length),
                              .place = place};
    return option;
}

struct option *option_take(struct importer *importer, const char *name, const char *default_value)
{
    struct option *option = option_find(importer, name);
    if (!option) {
        option = option_add(importer, text_of(name), text_of(default_value), importer->path);
        option->is_default = true;
    }
    option->is_used = true;
    return option;
}

bool option_take_flag(struct importer *importer, const char *name)
{
    const struct option *flag = option_take(importer, name, "0");
    return !flag->value[0] || option_number(importer, flag) != 0;
}

void option_refuse(struct importer *importer, const struct option *option, const char *expected)
{
    escape_with(&importer->escape, "%s: %s \"%.200s\": expected %s", option->place, option->name, option->value,
                expected);
}

/* Reads at most `most` numbers, with commas or colons between them. Returns how many, or 0 if the text is anything
 * else.
 */
static size_t parse_numbers(const char *text, uint64_t *numbers, size_t most)
{
    /* GPGPU-Sim reads a lone number as C does, and those of a list as decimal. */
    int base = most == 1 ? 0 : 10;
    /* With these limits, no product of three numbers of a list can overflow. */
    uint64_t largest = most == 1 ? UINT32_MAX : 1000000;
    char *at = (char *)text;
    for (size_t i = 0; i < most; i++) {
        at += strspn(at, " ");
        if (!isdigit((unsigned char)*at))
            return 0;
        numbers[i] = strtoull(at, &at, base);
        if (numbers[i] > largest)
            return 0;
        at += strspn(at, " ");
        if (!*at)
            return i + 1;
        if (*at != ',' && *at != ':')
            return 0;
        at++;
    }
    return 0;
}

size_t option_numbers(struct importer *importer, const struct option *option, uint64_t *numbers, size_t least,
                      size_t most)
{
    size_t count = parse_numbers(option->value, numbers, most);
    if (count >= least)
        return count;
    if (most == 1)
        option_refuse(importer, option, "a whole number");
    option_refuse(importer, option, import_format(importer, "%zu to %zu whole numbers", least, most));
}

uint64_t option_number(struct importer *importer, const struct option *option)
{
    uint64_t number = 0;
    option_numbers(importer, option, &number, 1, 1);
    return number;
}

void note_loss(struct importer *importer, struct option *option, const char *format, ...)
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
    const struct parameter *parameter = parameter_at(text_of(path));
    char before[VALUE_BYTES];
    struct error error, ignored;
    parameter_format(importer->hardware, parameter, before);
    importer->sources[parameter - parameter_table] = option;
    if (parameter_assign(importer->hardware, parameter, text_of(value), option->place, &error))
        return;
    /* A value that is out of range has already been written to the field. */
    parameter_assign(importer->hardware, parameter, text_of(before), option->place, &ignored);
    note_loss(importer, option, "%s cannot be \"%s\", and stays \"%s\"", path, value, before);
}

void carry_number(struct importer *importer, struct option *option, const char *path, uint64_t value)
{
    const struct parameter *parameter = parameter_at(text_of(path));
    uint64_t allowed = MIN(MAX(value, parameter->least), parameter->most);
    char text[VALUE_BYTES];
    quantity_format(parameter->kind, allowed, text, sizeof text);
    if (allowed != value)
        note_loss(importer, option, "%s is %s, the nearest that Heddle allows", path, text);
    carry_text(importer, option, path, text);
}

void carry_directly(struct importer *importer, const struct direct_option *table, size_t count)
{
    for (const struct direct_option *row = table; row < table + count; row++) {
        if (!row->path && !option_find(importer, row->name))
            continue;
        struct option *option = option_take(importer, row->name, row->default_value);
        if (row->path)
            carry_number(importer, option, row->path, option_number(importer, option));
        else if (strcasecmp(option->value, row->default_value) != 0)
            note_loss(importer, option, "Heddle works as if it were %s", row->default_value);
    }
}

bool carry_name(struct importer *importer, struct option *option, const char *path, const char *value,
                const char *names)
{
    for (struct text rest = text_of(names); rest.length;) {
        struct text ours = text_split(&rest, ' ');
        struct text theirs = text_split(&ours, '=');
        if (strlen(value) == theirs.length && strncasecmp(value, theirs.start, theirs.length) == 0) {
            carry_text(importer, option, path, import_format(importer, "%.*s", TEXT_ARGUMENTS(ours)));
            return true;
        }
    }
    char kept[VALUE_BYTES];
    parameter_format(importer->hardware, parameter_at(text_of(path)), kept);
    note_loss(importer, option, "%s has nothing like %.100s, and stays \"%s\"", path, value, kept);
    return false;
}

uint64_t from_sm_cycles(const struct importer *importer, uint64_t cycles, uint64_t hertz)
{
    return (uint64_t)((double)cycles * (double)hertz / (double)importer->hardware->sm.hertz + 0.5);
}
