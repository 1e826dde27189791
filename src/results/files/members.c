#include "results/files/members.h"

#include <math.h>
#include <stdlib.h>

static void write_key(struct members *members, const char *key)
{
    fputs_unlocked(members->has_begun ? ", \"" : "{\"", members->stream);
    fputs_unlocked(key, members->stream);
    fputs_unlocked("\": ", members->stream);
    members->has_begun = true;
}

static void keep_if_wanted(struct members *members, const char *key, double value)
{
    if (strcmp(key, members->wanted) == 0) {
        members->is_found = true;
        members->found = value;
    }
}

static void write_digits(FILE *stream, uint64_t count)
{
    char digits[20], *end = digits + sizeof digits, *first = end;
    do
        *--first = (char)('0' + count % 10);
    while (count /= 10);
    fwrite_unlocked(first, 1, (size_t)(end - first), stream);
}

void members_add_count(struct members *members, const char *key, uint64_t count)
{
    if (!members->stream) {
        keep_if_wanted(members, key, (double)count);
        return;
    }
    write_key(members, key);
    write_digits(members->stream, count);
}

void members_add_flag(struct members *members, const char *key, bool flag)
{
    if (!members->stream) {
        keep_if_wanted(members, key, flag);
        return;
    }
    write_key(members, key);
    fputs_unlocked(flag ? "true" : "false", members->stream);
}

void members_add_word(struct members *members, const char *key, const char *word)
{
    if (!members->stream)
        return;
    write_key(members, key);
    fputc_unlocked('"', members->stream);
    fputs_unlocked(word, members->stream);
    fputc_unlocked('"', members->stream);
}

void members_add_extent(struct members *members, const char *key, struct extent extent)
{
    if (!members->stream)
        return;
    const uint32_t lengths[] = {extent.x, extent.y, extent.z};
    write_key(members, key);
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        fputs_unlocked(i ? ", " : "[", members->stream);
        write_digits(members->stream, lengths[i]);
    }
    fputc_unlocked(']', members->stream);
}

void members_add_real(struct members *members, const char *key, double value)
{
    if (!members->stream) {
        keep_if_wanted(members, key, value);
        return;
    }
    /* By way of whole numbers, which are quicker than printf's and the same in every locale. */
    int exponent = value > 0 ? (int)floor(log10(value)) : 0;
    long digits = lround(value * pow(10, 6 - exponent));
    write_key(members, key);
    fprintf(members->stream, "%ld.%06lde%d", digits / 1000000, digits % 1000000, exponent);
}

void members_add(struct members *members, const char *key, json_t *value)
{
    if (members->stream && value) {
        write_key(members, key);
        write_json_value(members->stream, "", value);
        return;
    }
    if (json_is_number(value) || json_is_boolean(value))
        keep_if_wanted(members, key, json_is_true(value) ? 1 : json_number_value(value));
    json_decref(value);
}

void members_end(struct members *members)
{
    fputc_unlocked('}', members->stream);
    members->has_begun = false;
}

void write_json_value(FILE *stream, const char *before, json_t *value)
{
    fputs(before, stream);
    json_dumpf(value, stream, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    json_decref(value);
}

json_t *text_json(struct text text)
{
    json_t *json = memchr(text.start, '\0', text.length) ? NULL : json_stringn(text.start, text.length);
    if (json)
        return json;
    char *plain = malloc(text.length);
    if (!plain)
        return NULL;
    for (size_t i = 0; i < text.length; i++) {
        bool is_ascii = text.start[i] && !(text.start[i] & 0x80);
        plain[i] = (char)(is_ascii ? text.start[i] : '?');
    }
    json = json_stringn(plain, text.length);
    free(plain);
    return json;
}
