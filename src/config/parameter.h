/* The table of parameters, and their values as text. */
#pragma once

#include "base/text.h"
#include "config/hardware.h"

#include <stdio.h>

enum parameter_kind {
    KIND_TEXT,
    KIND_POLICY,
    KIND_VERSION,
    KIND_COUNT,
    KIND_COUNT_OR_AUTO,
    KIND_CYCLES,
    KIND_SIZE,
    KIND_SIZES,
    KIND_FREQUENCY,
    KIND_TIME,
    KIND_BANDWIDTH,
    KIND_ENERGY,
    KIND_POWER,
    KIND_ADDRESS,
    KIND_RATIO,
    KIND_FLAG,
};

struct parameter {
    const char *path;
    size_t offset;
    enum parameter_kind kind;
    uint64_t least, most;
    const char *description;
};

extern const struct parameter parameter_table[PARAMETER_COUNT];

enum { VALUE_BYTES = 512 };

const struct parameter *parameter_find(struct text path);

/* The part of a path before its last dot (empty for the root's attributes), and the part after it. */
struct text path_parent(struct text path);
struct text path_leaf(struct text path);

bool parameter_parse_number(const struct parameter *parameter, struct text value, uint64_t *number,
                            struct error *error);

/* `place` says where the value was typed; an error starts with it. */
bool parameter_assign(struct hardware *hardware, const struct parameter *parameter, struct text value,
                      const char *place, struct error *error);
void parameter_format(const struct hardware *hardware, const struct parameter *parameter, char out[VALUE_BYTES]);
/* Appends a space and PATH="VALUE" for each of the space-separated `paths`. */
void parameters_describe(const struct hardware *hardware, const char *paths, struct error *message);

/* Numbers with units, such as "1.5 GHz". A value is in the kind's smallest unit: bytes, hertz, picoseconds. */
bool quantity_parse(enum parameter_kind kind, struct text text, uint64_t *value, struct error *error);
void quantity_format(enum parameter_kind kind, uint64_t value, char *out, size_t size);

/* Writes a `struct hardware` as a file that stands alone. */
void hardware_write(FILE *stream, const void *hardware);

/* items.c: the elements of <noc> that may come any number of times. */
struct item_kind {
    const char *name;
    size_t list_offset, count_offset, bytes, capacity; /* the offsets are in struct noc_lists */
    struct parameter attributes[7];                    /* of 32 bits each, and ended by one with no path */
};

extern const struct item_kind item_kinds[2];

/* Adds an item, whose attributes are all NOT_LISTED. Null if the list is full. */
void *item_add(struct noc_lists *lists, const struct item_kind *kind, const char *file, unsigned layer, long line);
bool item_assign(void *item, const struct parameter *attribute, struct text value, struct error *error);
/* Checks that what is needed was given, and gives the rest its defaults. */
bool item_finish(const struct item_kind *kind, void *item, struct error *error);
/* Null past the end. */
const void *item_at(const struct noc_lists *lists, const struct item_kind *kind, size_t index);
/* False if the attribute is better left out. */
bool item_format(const void *item, const struct parameter *attribute, char out[VALUE_BYTES]);
