/* Numbers with units, such as "1.5 GHz": read as people type them, and written in the largest unit that is exact. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* What a parameter's value is. Its field is a uint64_t, unless the comment says otherwise. */
enum parameter_kind {
    KIND_TEXT,          /* char[NAME_BYTES] */
    KIND_POLICY,        /* char[NAME_BYTES], in small letters */
    KIND_CHOICE,        /* the index of a word among the parameter's `choices` */
    KIND_VERSION,       /* in tenths: 80 is 8.0 */
    KIND_COUNT,         /* a plain number */
    KIND_COUNT_OR_AUTO, /* 0 for "auto" */
    KIND_CYCLES,        /* of the component's own clock */
    KIND_SIZE,          /* in bytes */
    KIND_SIZES,         /* struct size_list */
    KIND_FREQUENCY,     /* in hertz */
    KIND_TIME,          /* in picoseconds */
    KIND_BANDWIDTH,     /* in bytes a second */
    KIND_ENERGY,        /* in femtojoules */
    KIND_POWER,         /* in milliwatts */
    KIND_ADDRESS,       /* written in hexadecimal */
    KIND_RATIO,         /* in hundredths: RATIO_ONE is 1 */
    KIND_FLAG,          /* 0 or 1 */
};

/* Reads a number and its unit, and gives it in the kind's own unit. */
bool quantity_parse(enum parameter_kind kind, struct text text, uint64_t *value, struct error *error);

/* Writes a number with its unit, so that quantity_parse reads it back exactly. */
void quantity_format(enum parameter_kind kind, uint64_t value, char *out, size_t size);
