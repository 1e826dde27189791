/* The state of gathering a report's data, and the helpers with which run.c and launches.c add to it. gather.c finds
 * the runs among folders and sweeps, and writes each to the data as soon as it is whole. */
#pragma once

#include "base/formats/json_stream.h"
#include "config/hardware.h"

#include <stdio.h>

struct gathering {
    FILE *stream;                   /* that the page's data is written to */
    size_t runs, failed_runs;       /* so far */
    json_t *shared, *shared_places; /* values that many runs repeat, such as PTX; and each one's index, by its text */
    size_t detail_left;             /* how many more launches and instructions the page can hold one by one */
    struct hardware hardware;       /* of the run that is being read */
};

/* Stores a value once for all runs, and returns its index in `shared`. It takes over the caller's reference. */
json_t *share(struct gathering *gathering, json_t *value);

/* Reads one of a folder's JSON files, as json_stream_file does. Null, with an error, unless it has this format. */
json_t *read_json(const char *folder, const char *name, int format, const struct streamed_array *arrays,
                  struct error *error);

/* Whether a folder has a file of this name. */
bool folder_has(const char *folder, const char *name);

/* A long array of rows, kept as its JSON text, which takes a twentieth of the memory of a tree. Zero it to begin. */
struct packed_rows {
    FILE *stream;
    char *text;
    size_t length;
};

/* Appends a row, and takes over the caller's reference. */
void packed_rows_add(struct packed_rows *rows, json_t *row);

/* Returns the rows' text as a JSON string, which the page parses, and frees the rest. Null when out of memory. */
json_t *packed_rows_finish(struct packed_rows *rows);

/* The integer that an object has at a key, or 0. */
static inline json_int_t integer_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}
