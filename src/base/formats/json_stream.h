/* Reads a JSON object whose long arrays would not fit in memory as a tree: their items come one at a time. */
#pragma once

#include "base/error.h"

#include <jansson.h>

/* What to do with the items of one of the object's arrays. */
struct streamed_array {
    const char *key; /* null ends a list of these */
    /* Is given each item in turn, and may keep a reference. Null passes over them all, which is much faster. */
    void (*take)(void *reader, json_t *item);
    void *reader;
};

/* Reads a file's object, passing the items of the listed arrays to their `take`, and returns it with those arrays
 * empty. Returns null, with an error that names the file, unless all of the file could be read. */
json_t *json_stream_file(const char *path, const struct streamed_array *arrays, struct error *error);
