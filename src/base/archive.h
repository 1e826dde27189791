/* A compressed, checksummed stream of values. The same calls save and load, so that code says a layout once. After a
 * failure they do nothing, and what they would have loaded is zeros. */
#pragma once

#include "base/error.h"

#include <stdio.h>

/* Captures and checkpoints hold the same state of a context, so their formats go up together. */
enum { ARCHIVE_FORMAT = 2 };

struct archive {
    unsigned format; /* the newest, until a loader sets it from its file's heading */
    bool is_loading, has_failed;
    struct error error; /* the first */

    FILE *stream;
    void *codec;
    int page_map;
    bool frame_has_ended;
    size_t taken, held; /* of the buffer, when loading */
    uint8_t buffer[1 << 17];
};

/* The line that starts a file of some kind. Reading gives its format, or 0 on failure. */
bool archive_write_heading(FILE *stream, const char *kind, unsigned format);
unsigned archive_read_heading(FILE *stream, const char *kind, unsigned newest, struct error *error);

/* Takes a stream from its present position. Null when out of memory. */
struct archive *archive_open(FILE *stream, bool is_loading);

/* Frees it, and says whether all went well. A loaded one must have been read to its end. The stream stays open. */
bool archive_close(struct archive *archive, struct error *error);

/* Reads all that is left, which tests its checksum. */
void archive_skip_rest(struct archive *archive);

/* Both are false once the archive has failed. */
bool archive_fail(struct archive *archive, const char *format, ...) PRINTF_LIKE(2);
bool archive_require(struct archive *archive, bool is_consistent);

void archive_bytes(struct archive *archive, void *data, size_t bytes);

/* Saves the number and gives it back, or gives the one that it loads. */
uint64_t archive_number(struct archive *archive, uint64_t saved);
#define ARCHIVE(archive, field) ((field) = (__typeof__(field))archive_number(archive, (uint64_t)(field)))

/* Bytes with their length. What is loaded is on the heap, with a NUL after it; null if it cannot be. */
char *archive_block(struct archive *archive, const void *saved, size_t *bytes);

/* Up to 2 MiB of whole pages that are mostly zeros. Those are not stored, and must already be there when loading. Where
 * the memory is private and anonymous, what has never been touched is not even read. */
void archive_sparse_memory(struct archive *archive, uint8_t *memory, uint64_t bytes, bool is_private);

/* The same for the start of a file, whose holes are not read. */
void archive_sparse_file(struct archive *archive, int file, uint64_t bytes);
