/* What the files that gather a report's data share. */
#pragma once

#include "base/json_stream.h"
#include "config/hardware.h"

#include <stdio.h>

struct gathering {
    FILE *stream;                   /* of the page's data, which gets each run as soon as it is whole */
    size_t runs, failed_runs;       /* so far */
    json_t *shared, *shared_places; /* values that many runs repeat, such as PTX; and where each is, by its text */
    size_t detail_left;             /* how many more launches and instructions the page can hold one by one */
    struct hardware hardware;       /* of the run in hand */
};

/* gather.c */
/* Gives the value's place in `shared`, and takes the reference. */
json_t *share(struct gathering *gathering, json_t *value);
/* Reads a file as json_stream_file does. Null, with an error, unless it has that format. */
json_t *read_json(const char *folder, const char *name, int format, const struct streamed_array *arrays,
                  struct error *error);
bool folder_has(const char *folder, const char *name);

/* A long array of rows, kept as its JSON text, which takes a twentieth of the memory of a tree. Zero it to begin. */
struct packed_rows {
    FILE *stream;
    char *text;
    size_t length;
};

/* Takes the reference. */
void packed_rows_add(struct packed_rows *rows, json_t *row);
/* Gives the text as a string, which the page parses, and frees the rest. */
json_t *packed_rows_finish(struct packed_rows *rows);

static inline json_int_t integer_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* run.c: adds a results folder's keys to `run`. */
bool gather_run(struct gathering *gathering, const char *folder, json_t *run, struct error *error);

/* launches.c: takes stats.json's launches one at a time. The caller sets the first four members. */
struct launch_reader {
    const struct sm_config *sm;
    json_t *total, *ranges; /* as in the file, the second by name; it adds the sums that ratios need */
    bool keeps_timeline;
    json_t *kernels; /* the sums of each, by its name */
    struct packed_rows timeline;
    struct span *spans;
    size_t span_count, span_capacity;
    bool is_out_of_memory;
};

/* The `take` of a streamed_array. */
void take_launch(void *launch_reader, json_t *launch);
/* Gives `run` its "kernels" and "timeline", and frees the rest. False if memory ran out. */
bool finish_launches(struct launch_reader *reader, json_t *run);
