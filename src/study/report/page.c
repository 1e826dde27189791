/* Makes the page from page/report.html, by replacing each line that names a style sheet or a script with that file's
 * text. */
#include "base/host/file.h"
#include "base/host/paths.h"
#include "base/text.h"
#include "config.h"
#include "study/report/report.h"

#include <stdlib.h>

/* Writes the data with each "<" escaped, so that no name or path can end the element that holds it. That character
 * occurs only within JSON's strings. */
static void write_escaped(FILE *stream, const char *json)
{
    for (; *json; json++)
        if (*json == '<')
            fputs_unlocked("\\u003c", stream);
        else
            fputc_unlocked(*json, stream);
}

/* Reads one of the page's files, or the system's Chart.js. */
static bool read_part(const char *name, char **text, struct error *error)
{
    char folder[PATH_MAX], path[PATH_MAX + NAME_MAX + 2];
    size_t size = 0;
    if (strcmp(name, "chart.js") == 0) {
        bool exists = file_read(CHART_JS_FILE, text, &size, error);
        if (!exists)
            error_append(error, "; the page needs Chart.js, which is libjs-chart.js on Debian");
        return exists;
    }
    find_page_folder(folder);
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return file_read(path, text, &size, error);
}

/* Writes one line of report.html, or what it stands for. */
static bool expand_line(FILE *stream, struct text line, const char *json, struct error *error)
{
    char name[NAME_MAX + 1], *text = NULL;
    bool is_script = sscanf(line.start, "<script src=\"%255[^\"]", name) == 1;
    if (text_is(line, "<script id=\"data\" type=\"application/json\">")) {
        fwrite(line.start, 1, line.length, stream);
        write_escaped(stream, json);
        return true;
    }
    if (!is_script && sscanf(line.start, "<link rel=\"stylesheet\" href=\"%255[^\"]", name) != 1) {
        fprintf(stream, "%.*s\n", (int)line.length, line.start);
        return true;
    }
    if (!read_part(name, &text, error))
        return false;
    fprintf(stream, is_script ? "<script>\n%s\n</script>\n" : "<style>\n%s</style>\n", text);
    free(text);
    return true;
}

static void write_text(FILE *stream, const void *text)
{
    fputs(text, stream);
}

bool report_write_page(const char *path, const char *json, struct error *error)
{
    char *outline = NULL, *page = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&page, &size);
    if (!stream)
        return error_set(error, "out of memory");
    bool is_whole = read_part("report.html", &outline, error);
    for (struct text rest = text_of(is_whole ? outline : ""); is_whole && rest.length;)
        is_whole = expand_line(stream, text_split(&rest, '\n'), json, error);
    bool has_failed = ferror(stream);
    is_whole &= (fclose(stream) == 0 && !has_failed) || error_set(error, "out of memory");
    bool is_written = is_whole && file_write_atomically(path, write_text, page, error);
    free(outline);
    free(page);
    return is_written;
}
