/* The scanner here finds only where each value ends. Jansson parses the values. */
#include "base/formats/json_stream.h"

#include "base/list.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct scanner {
    FILE *stream;
    const char *path;
    int next; /* the first character that has not been taken, or EOF */
    long line;
    LIST(char) text; /* of the value that was scanned last */
    struct error *error;
};

static void advance(struct scanner *scanner)
{
    scanner->line += scanner->next == '\n';
    scanner->next = getc_unlocked(scanner->stream);
}

static bool is_space(int letter)
{
    return letter == ' ' || letter == '\n' || letter == '\t' || letter == '\r';
}

static void skip_spaces(struct scanner *scanner)
{
    while (is_space(scanner->next))
        advance(scanner);
}

/* Skips spaces, and then takes the next character if it is `mark`. Returns whether it was. */
static bool take_punctuation(struct scanner *scanner, char mark)
{
    skip_spaces(scanner);
    if (scanner->next != mark)
        return false;
    advance(scanner);
    return true;
}

/* Fills the error for a place where something else was expected. Always returns false. */
static bool fail_expecting(const struct scanner *scanner, const char *expected)
{
    if (ferror(scanner->stream))
        return error_set(scanner->error, "%s: %s", scanner->path, strerror(errno));
    if (scanner->next == EOF)
        return error_set(scanner->error, "%s:%ld: the file ends too soon", scanner->path, scanner->line);
    return error_set(scanner->error, "%s:%ld: expected %s", scanner->path, scanner->line, expected);
}

/* Advances over one value, up to the comma, colon or closing bracket that follows it. */
static bool scan_value(struct scanner *scanner, bool keeps_text)
{
    size_t depth = 0;
    bool is_in_string = false, is_escaped = false;
    scanner->text.count = 0;
    for (; scanner->next != EOF; advance(scanner)) {
        int letter = scanner->next;
        if (is_in_string) {
            is_in_string = is_escaped || letter != '"';
            is_escaped = !is_escaped && letter == '\\';
        } else if (letter == '"') {
            is_in_string = true;
        } else if (letter == '{' || letter == '[') {
            depth++;
        } else if (letter == '}' || letter == ']') {
            if (depth == 0)
                return true;
            depth--;
        } else if (depth == 0 && (letter == ',' || letter == ':')) {
            return true;
        }
        if (keeps_text && !LIST_APPEND(&scanner->text, (char)letter))
            return error_set(scanner->error, "%s: out of memory", scanner->path);
    }
    return fail_expecting(scanner, "a value");
}

/* Scans one value and has Jansson parse it. Returns null on failure. */
static json_t *read_value(struct scanner *scanner)
{
    long first_line = scanner->line;
    if (!scan_value(scanner, true))
        return NULL;
    json_error_t cause;
    json_t *value = json_loadb(scanner->text.items ?: "", scanner->text.count, JSON_DECODE_ANY, &cause);
    if (!value)
        error_write(scanner->error, "%s:%ld: %s", scanner->path, first_line + MAX(cause.line, 1) - 1,
                    cause.text[0] ? cause.text : "out of memory");
    return value;
}

/* Reads one item of a streamed array, and hands it to the array's reader. */
static bool read_item(struct scanner *scanner, const struct streamed_array *array)
{
    if (!array->take)
        return scan_value(scanner, false);
    json_auto_t *item = read_value(scanner);
    if (item)
        array->take(array->reader, item);
    return item;
}

/* Reads the items of a streamed array, from just after its opening bracket. */
static bool read_items(struct scanner *scanner, const struct streamed_array *array)
{
    if (take_punctuation(scanner, ']'))
        return true;
    do {
        if (!read_item(scanner, array))
            return false;
    } while (take_punctuation(scanner, ','));
    return take_punctuation(scanner, ']') || fail_expecting(scanner, "',' or ']'");
}

/* Reads one key and its value into `object`. */
static bool read_member(struct scanner *scanner, const struct streamed_array *arrays, json_t *object)
{
    json_auto_t *name = read_value(scanner);
    if (!name)
        return false;
    const char *key = json_string_value(name);
    if (!key || !take_punctuation(scanner, ':'))
        return fail_expecting(scanner, "a key and ':'");
    while (arrays->key && strcmp(arrays->key, key) != 0)
        arrays++;
    bool is_streamed = arrays->key && take_punctuation(scanner, '[');
    if (is_streamed && !read_items(scanner, arrays))
        return false;
    json_t *value = is_streamed ? json_array() : read_value(scanner);
    if (!value && !is_streamed)
        return false;
    return json_object_set_new(object, key, value) == 0 ||
           error_set(scanner->error, "%s: out of memory", scanner->path);
}

/* Reads the file's one object, and checks that nothing follows it. */
static bool read_object(struct scanner *scanner, const struct streamed_array *arrays, json_t *object)
{
    if (!take_punctuation(scanner, '{'))
        return fail_expecting(scanner, "'{'");
    if (!take_punctuation(scanner, '}')) {
        do {
            if (!read_member(scanner, arrays, object))
                return false;
        } while (take_punctuation(scanner, ','));
        if (!take_punctuation(scanner, '}'))
            return fail_expecting(scanner, "',' or '}'");
    }
    skip_spaces(scanner);
    return scanner->next == EOF || fail_expecting(scanner, "the end of the file");
}

json_t *json_stream_file(const char *path, const struct streamed_array *arrays, struct error *error)
{
    struct scanner scanner = {.stream = fopen(path, "rbe"), .path = path, .line = 1, .error = error};
    if (!scanner.stream) {
        error_write(error, "%s: %s", path, strerror(errno));
        return NULL;
    }
    advance(&scanner);
    json_t *object = json_object();
    bool is_whole = object ? read_object(&scanner, arrays, object) : error_set(error, "%s: out of memory", path);
    free(scanner.text.items);
    fclose(scanner.stream);
    if (is_whole)
        return object;
    json_decref(object);
    return NULL;
}
