/* The syntax of gpgpusim.config, and of the BookSim file that describes its interconnect. */
#include "base/host/file.h"
#include "config/import/internal.h"

#include <ctype.h>
#include <stdlib.h>

enum { MAX_CONFIG_BYTES = 1 << 20, MAX_FILES = 16 };

struct scanner {
    struct importer *importer;
    const char *path, *at;
    unsigned line;
};

static const char *place_of(const struct scanner *scanner)
{
    return import_format(scanner->importer, "%s:%u", scanner->path, scanner->line);
}

/* Comments become spaces. They do so even within quotes, as in GPGPU-Sim. */
static struct scanner scan(struct importer *importer, const char *path, const char *comment, const struct option *from)
{
    char *data = NULL;
    size_t size = 0;
    struct error error;
    if (!file_read(path, &data, &size, &error))
        escape_with(&importer->escape, "%s%s%s", from ? from->place : "", from ? ": " : "", error.message);
    char *text = size <= MAX_CONFIG_BYTES && strlen(data) == size ? arena_string(&importer->arena, data, size) : NULL;
    free(data);
    if (!text)
        escape_with(&importer->escape, "%s: expected text in UTF-8, of at most 1 MiB", path);
    for (char *at = text; (at = strstr(at, comment));)
        memset(at, ' ', strcspn(at, "\r\n"));
    return (struct scanner){importer, path, text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0), 1};
}

/* Gives the next character, which is NUL at the end. */
static char skip_space(struct scanner *scanner)
{
    for (; isspace((unsigned char)*scanner->at); scanner->at++)
        scanner->line += *scanner->at == '\n';
    return *scanner->at;
}

static struct text next_word(struct scanner *scanner, const char *stops)
{
    skip_space(scanner);
    struct text word = {scanner->at, 0};
    for (; !isspace((unsigned char)*scanner->at) && !strchr(stops, *scanner->at); scanner->at++)
        word.length++;
    return word;
}

/* Quotes may span lines. A flag may have no value. */
static struct text next_value(struct scanner *scanner, const char *place)
{
    char first = skip_space(scanner);
    if (!first || (first == '-' && isalpha((unsigned char)scanner->at[1])))
        return text_of("");
    if (first != '"')
        return next_word(scanner, "");
    const char *end = strchr(++scanner->at, '"');
    if (!end)
        escape_with(&scanner->importer->escape, "%s: a \" is not closed", place);
    char *value = ARENA_NEW(&scanner->importer->arena, char, end - scanner->at + 1), *out = value;
    while (skip_space(scanner) != '"') {
        struct text word = next_word(scanner, "\"");
        if (out > value)
            *out++ = ' ';
        out = mempcpy(out, word.start, word.length);
    }
    scanner->at++;
    return text_of(value);
}

/* GPGPU-Sim runs in the folder of its configuration. */
static const char *path_of(struct importer *importer, const struct option *file)
{
    const char *slash = strrchr(importer->path, '/');
    int length = slash && file->value[0] != '/' ? (int)(slash + 1 - importer->path) : 0;
    return import_format(importer, "%.*s%s", length, importer->path, file->value);
}

static void read_file(struct importer *importer, const char *path, const struct option *from, unsigned *files)
{
    if (++*files > MAX_FILES)
        escape_with(&importer->escape, "%s: more than %d files; does one include itself?", path, MAX_FILES);
    for (struct scanner scanner = scan(importer, path, "#", from); skip_space(&scanner);) {
        const char *place = place_of(&scanner);
        struct text name = next_word(&scanner, "");
        if (name.start[0] != '-')
            escape_with(&importer->escape, "%s: expected an option such as -gpgpu_n_clusters, not \"%.*s\"", place,
                        TEXT_ARGUMENTS(name));
        struct option *option = option_add(importer, name, next_value(&scanner, place), place);
        if (option == option_find(importer, "-config")) {
            option->is_used = true;
            read_file(importer, path_of(importer, option), option, files);
        }
    }
}

void read_options(struct importer *importer, const char *path)
{
    unsigned files = 0;
    read_file(importer, path, NULL, &files);
}

static bool skip_past(struct scanner *scanner, char expected)
{
    return skip_space(scanner) == expected && scanner->at++;
}

void read_interconnect(struct importer *importer, const struct option *file)
{
    const char *path = path_of(importer, file);
    struct scanner scanner = scan(importer, path, "//", file);
    if (!skip_space(&scanner))
        escape_with(&importer->escape, "%s has no options", path);
    while (skip_space(&scanner)) {
        const char *place = place_of(&scanner);
        struct text name = next_word(&scanner, "=;");
        struct text value = skip_past(&scanner, '=') ? next_word(&scanner, "=;") : text_of("");
        if (!isalpha((unsigned char)name.start[0]) || !value.length || !skip_past(&scanner, ';'))
            escape_with(&importer->escape, "%s: expected NAME = VALUE;", place);
        option_add(importer, name, value, place);
    }
    /* The defaults from here on are this file's. */
    importer->path = path;
}
