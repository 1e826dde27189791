/* Files and folders cut into pieces that fit a payload, which is how they pass between a guest and its host. */
#pragma once

#include "protocol/command.h"

#include <limits.h>
#include <sys/stat.h>

enum { PIECE_BEGINS = 1, PIECE_ENDS = 2, PIECE_DATA_BYTES = 60 * 1024 };

/* A relative path follows it, with its NUL, and then the data. */
struct file_piece {
    uint64_t offset;
    int64_t modified_seconds; /* or 0 for now */
    uint32_t mode, flags;
};

/* Writes a piece without its data to `payload`, and gives its length; or 0 if the path is too long. */
size_t piece_begin(uint8_t *payload, struct file_piece piece, const char *path);

/* Makes the piece of an open file that starts at `*offset`, and moves that on; to NEVER after the last. A folder, which
 * needs no descriptor, is one piece. Gives the length, or 0 with errno set. */
size_t piece_read(uint8_t *payload, int file, const struct stat *status, const char *path, uint64_t *offset);

/* Puts pieces together beneath a folder, which it never leaves, whatever they hold. A file that is sent from its start
 * appears whole or not at all. With `root` set and the rest zeroed, it is ready. */
struct piece_receiver {
    int root;
    bool is_open;
    int folder, file;
    char path[PATH_MAX], draft[64];
    struct stat results; /* a folder whose checkpoints it must leave alone */
    bool was_needless;   /* the last piece was refused because its file had not begun */
};

bool piece_receive(struct piece_receiver *receiver, const uint8_t *payload, size_t bytes, struct error *error);

/* Gives up the file that is under way, if there is one. */
void piece_receiver_reset(struct piece_receiver *receiver);
