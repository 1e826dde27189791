/* Whole files in, and files out that appear complete or not at all. */
#pragma once

#include "base/error.h"

#include <stdio.h>

/* The caller frees `*data`. A NUL follows the last byte. Files over 2 GiB are refused. */
bool file_read(const char *path, char **data, size_t *size, struct error *error);

typedef void file_writer(FILE *stream, const void *subject);

/* A link, a pipe or a device is written through instead, since a rename would destroy it. */
bool file_write_atomically(const char *path, file_writer *write, const void *subject, struct error *error);

/* Creates a folder and its parents, and checks that files can be written there. */
bool folder_create(const char *path, struct error *error);
