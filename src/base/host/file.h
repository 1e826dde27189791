/* Reads whole files, and writes files that appear complete or not at all. A call that fails fills its error, and leaves
 * the cause in errno too. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdio.h>

/* Reads a whole file into `*data`, which the caller frees. A NUL follows the last byte. Files over 2 GiB are
 * refused. */
bool file_read(const char *path, char **data, size_t *size, struct error *error);

/* A file that is being written under a hidden name, .NAME.PID.tmp, and gets its own once it is whole. */
struct draft {
    FILE *stream; /* null unless the draft is open; it can be read too */
    char path[PATH_MAX], hidden_path[PATH_MAX];
};

/* Starts the draft of the file at `path`. */
bool draft_open(struct draft *draft, const char *path, struct error *error);

/* Closes an open draft and gives it its name. One that could not be written whole is removed instead. */
bool draft_keep(struct draft *draft, struct error *error);

/* Closes a draft and removes it. Does nothing to one that is not open. */
void draft_discard(struct draft *draft);

/* A function that writes the contents of a file, from `subject`. It need not check for errors. */
typedef void file_writer(FILE *stream, const void *subject);

/* Returns why a write to a stream has failed, as an errno value, or 0 if none has. */
int stream_failure(FILE *stream);

/* Closes a stream, and says whether all that it was given has been written. If not, errno says why. */
bool stream_close(FILE *stream);

/* Whether the path is that of a link, a pipe or a device, which must be written in place. */
bool file_is_written_through(const char *path);

/* Has `write` fill a draft, and renames that to `path`. A link, a pipe or a device is written in place instead, since a
 * rename would destroy it. */
bool file_write_atomically(const char *path, file_writer *write, const void *subject, struct error *error);

/* Creates a folder and its parents, and checks that files can be written there. */
bool folder_create(const char *path, struct error *error);
