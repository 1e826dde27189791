/* Write policies say what a cache does with a write (l2.writes). */
#pragma once

#include "base/util.h"

struct write_policy {
    const char *name;
    bool allocates;      /* a write that misses takes a line */
    bool fetches;        /* the rest of a sector that is written in part is fetched at once */
    bool writes_through; /* a write goes on to the next level at once, so no line is ever dirty */
};

/* The choices, which end with a null pointer. */
extern const struct write_policy *const write_policies[];
