/* The state of one image_load. entries.c reads a fat binary's entries, and image.c chooses among them. */
#pragma once

#include "protocol/fat_binary.h"
#include "protocol/jit_settings.h"
#include "ptx/image/image.h"

/* The suffixes of targets such as sm_90a and sm_100f, among an entry's flags. */
enum {
    FLAG_ONE_ARCHITECTURE = 0x100000,
    FLAG_ONE_FAMILY = 0x200000,
    FLAG_SUFFIXES = FLAG_ONE_ARCHITECTURE | FLAG_ONE_FAMILY
};

/* PTX or a cubin, for one target. */
struct entry {
    struct fat_binary_entry header;
    struct text payload; /* perhaps packed */
    struct text options; /* ptxas's, or empty */
    uint64_t preference; /* among the entries of its fat binary */
};

struct loader {
    struct module *module;
    const char *name;
    unsigned compute_capability;
    struct error *error;
    struct jit_settings settings; /* the latest in the image */
    uint64_t budget_bytes;        /* that may still be allocated */
    size_t texts_found;           /* of PTX, with those that are skipped */
    bool failed;
};

/* Fails the image as a malformed fat binary, and gives false. */
bool loader_refuse(struct loader *loader, const char *problem);

/* Allocates memory from the budget, which the caller frees. On failure it fails the image, and gives null. */
void *loader_allocate(struct loader *loader, uint64_t bytes);

/* Counts a fat binary's entries of PTX and cubins, and lists them if there is a list. */
size_t list_entries(struct loader *loader, struct text fat_binary, struct entry *list);

/* Unpacks an entry's contents. On failure it fails the image, and gives a text that starts at null. */
struct text entry_open(struct loader *loader, const struct entry *entry);

/* Frees what entry_open gave. */
void entry_close(const struct entry *entry, struct text contents);
