/* The report: one HTML page that explains and compares results folders. The C code reads the folders and sums their
 * launches, and the scripts in page/ work out and draw all else. */
#pragma once

#include "base/error.h"

struct report_data {
    char *json; /* what page/data.js describes; the caller frees it, after a failure too */
    size_t runs, failed_runs;
};

/* Reads some folders, each of a run or of a sweep, and makes the page's data. A null ends `folders`. */
bool report_gather(char *const *folders, struct report_data *data, struct error *error);

/* Writes the page with its styles, its scripts and the data inside it. */
bool report_write_page(const char *path, const char *json, struct error *error);
