/* Takes the members of a JSON object one by one, and either writes them or looks for one number among them. Building a
 * tree for each launch would cost more than running a tiny one. Keys must need no escapes. */
#pragma once

#include "base/geometry.h"
#include "base/text.h"

#include <jansson.h>
#include <stdio.h>

struct members {
    FILE *stream; /* null to look for `wanted` */
    const char *wanted;
    bool has_begun, is_found;
    double found; /* true is 1 */
};

void members_add_count(struct members *members, const char *key, uint64_t count);
/* One that is not negative. It is written to seven digits. */
void members_add_real(struct members *members, const char *key, double value);
/* A boolean. */
void members_add_flag(struct members *members, const char *key, bool flag);
/* A string that needs no escapes. */
void members_add_word(struct members *members, const char *key, const char *word);
/* An array of x, y and z. */
void members_add_extent(struct members *members, const char *key, struct extent extent);
/* Takes the reference. */
void members_add(struct members *members, const char *key, json_t *value);
/* Closes the object that was written, so that another can begin. */
void members_end(struct members *members);

/* Takes the reference. */
void write_json_value(FILE *stream, const char *before, json_t *value);
/* A program's names and files may be in any encoding, and JSON is UTF-8. */
json_t *text_json(struct text text);
