/* results.csv, which has a row for each point. Nothing in it depends on where, when or in what order the points ran. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Writes the table of a struct sweep. It is a file_writer (base/host/file.h). */
void write_table(FILE *stream, const void *sweep);

/* Whether a file that starts with this line could be such a table. */
bool is_table_heading(const char *line);
