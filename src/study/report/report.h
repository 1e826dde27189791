/* One HTML page that explains and compares results folders. This side reads the folders and sums their launches; the
 * scripts of page/ work out and draw all else. */
#pragma once

#include "base/error.h"

struct report_data {
    char *json; /* what page/data.js describes; the caller frees it, after a failure too */
    size_t runs, failed_runs;
};

/* Each folder holds a run or a sweep, and a null ends them. */
bool report_gather(char *const *folders, struct report_data *data, struct error *error);

/* Writes the page with its styles, its scripts and the data inside it. */
bool report_write_page(const char *path, const char *json, struct error *error);
