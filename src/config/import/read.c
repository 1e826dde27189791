/* The syntax of gpgpusim.config, and of the BookSim file that describes its interconnect. */
#include "base/host/file.h"
#include "config/import/importer.h"

#include <ctype.h>
#include <stdlib.h>

enum { MAX_CONFIG_BYTES = 1 << 20, MAX_FILES = 16 };

/* A position in a file's text. */
struct scanner {
    struct importer *importer;
    const char *path;
    const char *at;
    unsigned line;
};

static const char *place_of(const struct scanner *scanner)
{
    return import_format(scanner->importer, "%s:%u", scanner->path, scanner->line);
}

/* Reads a file into the arena. `from` is the option that names it, or null. */
static char *read_text(struct importer *importer, const char *path, const struct option *from)
{
    char *data = NULL;
    size_t size = 0;
    struct error error;
    if (!file_read(path, &data, &size, &error)) {
        if (from)
            error_prepend(&error, "%s: ", from->place);
        escape_with(&importer->escape, "%s", error.message);
    }
    bool is_text = size <= MAX_CONFIG_BYTES && strlen(data) == size;
    char *text = is_text ? arena_string(&importer->arena, data, size) : NULL;
    free(data);
    if (!text)
        escape_with(&importer->escape, "%s: expected text in UTF-8, of at most 1 MiB", path);
    return text;
}

/* Starts to scan a file whose comments begin with `comment`. They become spaces, and do so even within quotes, as in
 * GPGPU-Sim. */
static struct scanner start_scanning(struct importer *importer, const char *path, const char *comment,
                                     const struct option *from)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    char *text = read_text(importer, path, from);
    for (char *at = strstr(text, comment); at; at = strstr(at, comment))
        memset(at, ' ', strcspn(at, "\r\n"));
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    return (struct scanner){.importer = importer, .path = path, .at = text, .line = 1};
}

/* Skips white space, and gives the next character, which is NUL at the end. */
static char skip_space(struct scanner *scanner)
{
    for (; isspace((unsigned char)*scanner->at); scanner->at++)
        if (*scanner->at == '\n')
            scanner->line++;
    return *scanner->at;
}

/* Takes the characters up to white space, the end, or one of `stops`. */
static struct text next_word(struct scanner *scanner, const char *stops)
{
    skip_space(scanner);
    struct text word = {.start = scanner->at};
    for (; !isspace((unsigned char)*scanner->at) && !strchr(stops, *scanner->at); scanner->at++)
        word.length++;
    return word;
}

/* Takes a value in quotes, which may span lines. Each stretch of white space within it becomes one space. */
static struct text next_quoted(struct scanner *scanner, const char *place)
{
    scanner->at++;
    const char *end = strchr(scanner->at, '"');
    if (!end)
        escape_with(&scanner->importer->escape, "%s: a \" is not closed", place);
    char *value = ARENA_NEW(&scanner->importer->arena, char, end - scanner->at + 1);
    char *out = value;
    while (skip_space(scanner) != '"') {
        struct text word = next_word(scanner, "\"");
        if (out > value)
            *out++ = ' ';
        out = mempcpy(out, word.start, word.length);
    }
    scanner->at++;
    return text_of(value);
}

/* Takes an option's value. A flag may have none, in which case the next option follows at once. */
static struct text next_value(struct scanner *scanner, const char *place)
{
    char first = skip_space(scanner);
    if (!first || (first == '-' && isalpha((unsigned char)scanner->at[1])))
        return text_of("");
    return first == '"' ? next_quoted(scanner, place) : next_word(scanner, "");
}

/* The path of the file that an option names. GPGPU-Sim runs in the folder of its configuration. */
static const char *path_of(struct importer *importer, const struct option *file)
{
    const char *slash = strrchr(importer->path, '/');
    int length = slash && file->value[0] != '/' ? (int)(slash + 1 - importer->path) : 0;
    return import_format(importer, "%.*s%s", length, importer->path, file->value);
}

/* Reads a file of options, and those that it includes with -config. `files` counts all that have been read. */
static void read_file(struct importer *importer, const char *path, const struct option *from, unsigned *files)
{
    ++*files;
    if (*files > MAX_FILES)
        escape_with(&importer->escape, "%s: more than %d files; does one include itself?", path, MAX_FILES);
    for (struct scanner scanner = start_scanning(importer, path, "#", from); skip_space(&scanner);) {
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

/* Takes the next character, if it is the expected one. */
static bool skip_past(struct scanner *scanner, char expected)
{
    if (skip_space(scanner) != expected)
        return false;
    scanner->at++;
    return true;
}

void read_interconnect(struct importer *importer, const struct option *file)
{
    const char *path = path_of(importer, file);
    struct scanner scanner = start_scanning(importer, path, "//", file);
    if (!skip_space(&scanner))
        escape_with(&importer->escape, "%s has no options", path);
    while (skip_space(&scanner)) {
        const char *place = place_of(&scanner);
        struct text name = next_word(&scanner, "=;");
        bool has_equals = skip_past(&scanner, '=');
        struct text value = next_word(&scanner, "=;");
        bool has_semicolon = skip_past(&scanner, ';');
        if (!isalpha((unsigned char)name.start[0]) || !has_equals || !value.length || !has_semicolon)
            escape_with(&importer->escape, "%s: expected NAME = VALUE;", place);
        option_add(importer, name, value, place);
    }
    /* The defaults from here on are this file's. */
    importer->path = path;
}
