/* Items: the elements of <noc> that may come any number of times, which are <channel> and <endpoint>. They are kept in
 * `struct noc_lists`. The XML reader and writer, the schema and the manual work from the table here. */
#pragma once

#include "config/parameter.h"

struct item_kind {
    const char *name; /* of the element */
    /* Where its array and their count are in `struct noc_lists`. */
    size_t list_offset, count_offset;
    size_t item_bytes, capacity;
    /* Each is a field of 32 bits, at an offset within the item. One with no path ends the list. */
    struct parameter attributes[7];
    /* Refuses an item that lacks an attribute that it needs. */
    bool (*check)(const void *item, struct error *error);
};

enum { ITEM_KINDS = 2 };
extern const struct item_kind item_kinds[ITEM_KINDS];

/* Finds the kind of item that an element is; null if it is none. */
const struct item_kind *item_kind_named(const char *name);

/* Adds an item whose attributes are all NOT_LISTED, when its element is met. Gives null if the list is full. */
void *item_add(struct noc_lists *lists, const struct item_kind *kind, const char *file, unsigned layer, long line);

/* Gives a value to the item's attribute of that name. */
bool item_assign(const struct item_kind *kind, void *item, const char *name, struct text value, struct error *error);

/* Checks an item once all its attributes have been read, and gives defaults to those that were left out. */
bool item_finish(const struct item_kind *kind, void *item, struct error *error);

/* The item at an index of its list; null past the end. */
const void *item_at(const struct noc_lists *lists, const struct item_kind *kind, size_t index);

/* Writes the value of an item's attribute. Gives false if it is the default, and so is better left out. */
bool item_format(const void *item, const struct parameter *attribute, char out[VALUE_BYTES]);
