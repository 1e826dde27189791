#include "study/sweep/table.h"

#include "study/sweep/sweep.h"

#include <stdlib.h>
#include <string.h>

/* A spreadsheet takes a cell that starts with one of these for a formula, even in quotes, unless ' comes first. */
#define FORMULA_STARTS "=+-@\t\r"

/* Writes a cell of text, quoted if need be, and so that no spreadsheet takes it for a formula. */
static void write_text(FILE *stream, const char *text)
{
    const char *quote = strpbrk(text, ",;\"\t\r\n") ? "\"" : "";
    fprintf(stream, "%s%s", quote, strspn(text, FORMULA_STARTS) ? "'" : "");
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', stream);
        fputc(*text, stream);
    }
    fputs(quote, stream);
}

static void write_value(FILE *stream, const json_t *value)
{
    if (json_is_string(value))
        write_text(stream, json_string_value(value));
    else if (value)
        json_dumpf(value, stream, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

/* Copies the numbers and flags of `from`. Those of an object within it get dotted names. */
static void add_numbers(json_t *row, const char *prefix, json_t *from)
{
    const char *key;
    json_t *value;
    json_object_foreach(from, key, value)
    {
        json_auto_t *name = json_sprintf("%s%s%s", prefix, key, json_is_object(value) ? "." : "");
        if (json_is_object(value))
            add_numbers(row, json_string_value(name), value);
        else if (json_is_number(value) || json_is_boolean(value))
            json_object_set(row, json_string_value(name), value);
    }
}

/* A point's cells, by the names of their columns. */
static json_t *row_of(const struct sweep *sweep, const json_t *point)
{
    json_t *row = json_pack("{sO}", "program", json_object_get(point, "program"));
    json_object_update(row, json_object_get(point, "settings"));
    json_object_set(row, "status", json_object_get(point, "status"));
    /* It comes first among the totals, and is there even if nothing was timed. */
    json_object_set_new(row, "cycles", json_string(""));
    json_auto_t *totals = json_object();
    const char *name;
    json_t *value;
    add_numbers(totals, "", json_object_get(sweep->totals, string_at(point, "folder")));
    json_object_foreach(totals, name, value)
    {
        bool is_a_setting = json_object_get(json_object_get(point, "settings"), name);
        json_auto_t *column = json_sprintf("%s%s", is_a_setting ? "total." : "", name);
        json_object_set(row, json_string_value(column), value);
    }
    return row;
}

/* Writes a row's cells in the order of `columns`; or, if `row` is null, the columns' names. */
static void write_row(FILE *stream, json_t *columns, const json_t *row, const char *folder)
{
    const char *name;
    json_t *unused;
    json_object_foreach(columns, name, unused)
    {
        if (row)
            write_value(stream, json_object_get(row, name));
        else
            write_text(stream, name);
        fputc(',', stream);
    }
    write_text(stream, folder);
    fputc('\n', stream);
}

/* Each row is made twice, for its columns and then for its values, so that only one is in memory at a time. */
void write_table(FILE *stream, const void *subject)
{
    const struct sweep *sweep = subject;
    json_auto_t *columns = json_object();
    for (size_t i = 0; i < json_array_size(sweep->points); i++) {
        json_auto_t *row = row_of(sweep, json_array_get(sweep->points, i));
        json_object_update_missing(columns, row);
    }
    write_row(stream, columns, NULL, "folder");
    for (size_t i = 0; i < json_array_size(sweep->points); i++) {
        const json_t *point = json_array_get(sweep->points, i);
        json_auto_t *row = row_of(sweep, point);
        write_row(stream, columns, row, string_at(point, "folder"));
    }
}

bool is_table_heading(const char *line)
{
    static const char start[] = "program,", end[] = ",folder\n";
    const char *found = strstr(line, end);
    return strncmp(line, start, strlen(start)) == 0 && found && found + strlen(end) - 1 == strchr(line, '\n');
}
