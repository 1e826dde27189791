/* Takes the members of a JSON object one by one, and either writes them or looks for one number among them. Building a
 * tree for each launch would cost more than running a tiny one. Keys must need no escapes. */
#pragma once

#include "base/geometry.h"
#include "base/text.h"

#include <jansson.h>
#include <stdio.h>

/* One object. The caller sets `stream` or `wanted`, and zeroes the rest. */
struct members {
    FILE *stream;       /* where the members are written; null to look for one instead */
    const char *wanted; /* the key to look for */
    bool has_begun;     /* the object's opening brace has been written */
    bool is_found;
    double found; /* the wanted member's value; true is 1 */
};

/* Adds a whole number. */
void members_add_count(struct members *members, const char *key, uint64_t count);

/* Adds a real number that is not negative. It is written to seven digits. */
void members_add_real(struct members *members, const char *key, double value);

/* Adds a boolean. */
void members_add_flag(struct members *members, const char *key, bool flag);

/* Adds a string that needs no escapes. */
void members_add_word(struct members *members, const char *key, const char *word);

/* Adds an array of x, y and z. */
void members_add_extent(struct members *members, const char *key, struct extent extent);

/* Adds any value, and releases the caller's reference to it. */
void members_add(struct members *members, const char *key, json_t *value);

/* Closes the object that was written, so that another can begin. */
void members_end(struct members *members);

/* Writes some text and then a value, and releases the caller's reference to the value. */
void write_json_value(FILE *stream, const char *before, json_t *value);

/* Makes a JSON string of a program's name or file, which may be in any encoding. Unless it is UTF-8, each byte that is
 * not ASCII becomes a question mark. */
json_t *text_json(struct text text);
