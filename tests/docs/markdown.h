/* As much of Markdown as the tests of the manual need. All that is returned lasts until the test ends. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct lines {
    char **items;
    size_t count;
};

/* Splits a text at its newlines, which are dropped. */
struct lines split_lines(const char *text);

/* Reads a page. Lines of fenced code become empty, so that the other lines keep their numbers. */
struct lines read_prose(const char *path);

/* Gives the anchor that GitHub makes from a heading's line: "## `--check` and more" has "--check-and-more". */
char *anchor_of_heading(const char *heading);
