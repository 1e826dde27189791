/* Files and folders cut into pieces that fit a payload, which is how they pass between a guest and its host. */
#pragma once

#include "protocol/command.h"

#include <limits.h>
#include <sys/stat.h>

enum { PIECE_BEGINS = 1, PIECE_ENDS = 2, PIECE_DATA_BYTES = 60 * 1024 };

/* The header of a piece. A relative path follows it, with its NUL, and then the data. */
struct file_piece {
    uint64_t offset;
    int64_t modified_seconds; /* or 0 for now */
    uint32_t mode, flags;
};

/* Writes a piece's header and path to `payload`, and returns their length, or 0 if the path is too long. */
size_t piece_begin(uint8_t *payload, struct file_piece piece, const char *path);

/* Writes to `payload` the piece of an open file that starts at `*offset`, and advances that, to NEVER after the last
 * piece. A folder is one piece, and needs no descriptor. Returns the length, or 0 with errno set. */
size_t piece_read(uint8_t *payload, int file, const struct stat *status, const char *path, uint64_t *offset);

/* Puts pieces together into files beneath the folder `root`, and never writes outside it, whatever their paths. A file
 * that is sent from its start appears whole or not at all. Set `root` and zero the rest before use. */
struct piece_receiver {
    int root;
    bool is_open; /* a file is under way, and the next four fields are its */
    int folder, file;
    char path[PATH_MAX], draft[64]; /* `draft` is its hidden name, or empty if it is written in place */
    struct stat results;            /* a folder whose checkpoints it must leave alone */
    bool was_needless;              /* the last piece was refused because its file had not begun */
};

/* Writes one piece to its file. On failure it abandons that file. */
bool piece_receive(struct piece_receiver *receiver, const uint8_t *payload, size_t bytes, struct error *error);

/* Abandons the file that is under way, if there is one. */
void piece_receiver_reset(struct piece_receiver *receiver);
