/* The part of the XML reader that turns elements and attributes into parameters, items and plug-ins. xml_read.c finds
 * and parses the files, and calls this for each. Nothing outside this folder uses it. */
#pragma once

#include "config/parameter.h"

#include <libxml/tree.h>

/* The state of reading one file. */
struct xml_reader {
    struct hardware *hardware;
    const char *bundled_folder;
    const char *file;
    struct text source;  /* the file's text */
    unsigned depth;      /* how many files extend this one, directly or not */
    unsigned first_rank; /* parameters of this rank or higher were set by this file */
    /* While a <generation> is read, the compute capability from which its values are the defaults; otherwise 0. */
    uint64_t generation;
    bool is_malformed; /* libxml2 has reported an error */
    struct error *error;
};

/* The line on which an attribute of an element stands, for a message. */
long xml_attribute_line(const struct xml_reader *reader, const xmlNode *element, const char *name);

/* Whether a node means nothing: a comment, a processing instruction or white space. */
bool xml_is_filler(const xmlNode *node);

/* Reads an element, and all within it, into the hardware. `path` is the element's own, as in "sm.l1". It is empty for
 * <gpu> and for <generation>. */
bool xml_read_element(const struct xml_reader *reader, const xmlNode *element, const char *path);
