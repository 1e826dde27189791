/* The host's end of the shared folder. The guest has a copy, and both sides may change theirs. So the host remembers
 * which version of each file last passed between them, and lets the guest replace only that version. Where the host's
 * file has changed, it stays, and the guest's is set aside as NAME.guest. */
#pragma once

#include "base/formats/archive.h"
#include "protocol/file_pieces.h"

#include <fts.h>

/* What tells one version of a file from another. Times do not, since a copy of the folder has others. */
struct file_version {
    uint64_t digest, bytes;
    uint32_t permissions;
};

/* What is known of one path in the host's folder. */
struct share_record {
    struct file_version version; /* as it last passed between the two sides */
    bool is_set_aside;           /* it holds the guest's version of another path */
    bool is_of_this_run;         /* it has passed since the guest was booted or restored */
    char path[];
};

/* The file that the guest is sending. It is put together as a draft, beside the place that it is to have. */
struct incoming_file {
    char guest_path[PATH_MAX]; /* empty if there is none */
    char host_path[PATH_MAX];  /* the same, unless one of its folders is set aside */
    char draft_path[PATH_MAX];
    struct file_version version; /* of what has come so far */
};

struct share {
    char path[PATH_MAX]; /* absolute, or empty if there is none */
    struct timespec opened_at;
    void *records; /* a tsearch tree of struct share_record, by path */
    size_t record_count;
    struct timespec unrecorded_until; /* when the guest's checkpoint was saved, if that has no records; else zero */

    /* The walk that copies the folder to the guest, and the file that it has reached. */
    FTS *walk;
    FTSENT *entry;
    int file;
    uint64_t offset;
    struct file_version outgoing;

    struct piece_receiver receiver;
    struct incoming_file incoming;
};

/* share.c: to the guest. */

/* Opens the folder in a zeroed `share`. The results folder `out` is left out of it. */
bool share_open(struct share *share, const char *path, const char *out, struct error *error);
/* Frees all that it holds, whether it was opened or not. */
void share_close(struct share *share);
/* Gives what its files would take of the guest's memory. It fails as soon as that is over `most_bytes`. */
bool share_measure(struct share *share, uint64_t most_bytes, uint64_t *bytes, struct error *error);
/* Makes the next piece for the guest, and gives its length, which is 0 at the end. */
bool share_read(struct share *share, bool starts_again, uint8_t *payload, size_t *bytes, struct error *error);

/* share_write.c: from the guest. */

enum share_outcome {
    SHARE_TAKEN,
    SHARE_SET_ASIDE, /* taken, under a new name; the message tells the user */
    SHARE_NEEDLESS,  /* the guest need not send the rest of this file */
    SHARE_FAILED,    /* the message says why */
};

/* Takes a piece from the guest. With `only_if_missing` it is of a file that the guest has sent before, and offers again
 * in case this is another folder. */
enum share_outcome share_write(struct share *share, const uint8_t *payload, size_t bytes, bool only_if_missing,
                               struct error *message);

/* share_records.c */

/* Adds the data of a piece to the version of its file. */
void file_version_add_piece(struct file_version *version, const uint8_t *payload, size_t bytes);
/* Gives the record of a path, or null. */
const struct share_record *share_recall(const struct share *share, const char *path);
/* Notes that this version of a path has just passed. With no memory for that, the file later counts as changed. */
void share_remember(struct share *share, const char *path, struct file_version version, bool is_set_aside);
/* Frees the records. */
void share_forget_all(struct share *share);
/* Saves or loads the records, for a checkpoint. */
void share_archive(struct share *share, struct archive *archive);
