#include "protocol/file_pieces.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

_Static_assert(sizeof(struct file_piece) + PATH_MAX + PIECE_DATA_BYTES <= MAX_PAYLOAD_BYTES, "a piece fits");

size_t piece_begin(uint8_t *payload, struct file_piece piece, const char *path)
{
    size_t path_bytes = strlen(path) + 1;
    if (path_bytes > PATH_MAX) {
        errno = ENAMETOOLONG;
        return 0;
    }
    memcpy(payload, &piece, sizeof piece);
    memcpy(payload + sizeof piece, path, path_bytes);
    return sizeof piece + path_bytes;
}

size_t piece_read(uint8_t *payload, int file, const struct stat *status, const char *path, uint64_t *offset)
{
    struct file_piece piece = {.offset = *offset,
                               .modified_seconds = status->st_mtime,
                               .mode = status->st_mode,
                               .flags = *offset ? 0 : PIECE_BEGINS};
    size_t start = piece_begin(payload, piece, path);
    if (!start)
        return 0;
    ssize_t bytes = S_ISREG(status->st_mode) ? pread(file, payload + start, PIECE_DATA_BYTES, (off_t)*offset) : 0;
    if (bytes < 0)
        return 0;
    *offset += (uint64_t)bytes;
    if (!bytes || *offset >= (uint64_t)status->st_size) {
        piece.flags |= PIECE_ENDS;
        *offset = NEVER;
    }
    return piece_begin(payload, piece, path) + (size_t)bytes;
}

void piece_receiver_reset(struct piece_receiver *receiver)
{
    if (!receiver->is_open)
        return;
    if (receiver->draft[0])
        unlinkat(receiver->folder, receiver->draft, 0);
    close(receiver->file);
    close(receiver->folder);
    receiver->is_open = false;
}

/* The last name of a path. */
static const char *leaf_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Whether a name in a folder is that of one of the run's checkpoints, which a guest must not change. */
static bool is_checkpoint(const struct piece_receiver *receiver, int folder, const char *name)
{
    struct stat status;
    return strncmp(name, "cpt.", 4) == 0 && fstat(folder, &status) == 0 && status.st_ino == receiver->results.st_ino &&
           status.st_dev == receiver->results.st_dev;
}

/* Opens the folder that is to hold a path, making any that are missing. It follows neither links nor "..". */
static int open_parent(const struct piece_receiver *receiver, const char *path)
{
    char names[PATH_MAX], *rest = names;
    snprintf(names, sizeof names, "%s", path);
    for (int folder = fcntl(receiver->root, F_DUPFD_CLOEXEC, 0); folder >= 0;) {
        const char *name = strsep(&rest, "/");
        bool is_plain =
            name[0] && strcmp(name, "..") != 0 && strcmp(name, ".") != 0 && !is_checkpoint(receiver, folder, name);
        if (is_plain && !rest)
            return folder;
        int inner = -1;
        errno = EPERM;
        if (is_plain && (mkdirat(folder, name, 0777) == 0 || errno == EEXIST))
            inner = openat(folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        close(folder);
        folder = inner;
    }
    return -1;
}

/* Creates the folder that a piece names, unless it exists. */
static bool make_folder(struct piece_receiver *receiver, const char *path, mode_t mode)
{
    int parent = open_parent(receiver, path);
    if (parent < 0)
        return false;
    bool is_there = mkdirat(parent, leaf_of(path), (mode & ACCESSPERMS) | S_IRWXU) == 0 || errno == EEXIST;
    close(parent);
    return is_there;
}

/* Opens the file of a first piece: a draft if the piece starts at offset 0, and else the file itself. */
static bool begin_file(struct piece_receiver *receiver, const char *path, const struct file_piece *piece)
{
    struct stat old;
    piece_receiver_reset(receiver);
    receiver->folder = open_parent(receiver, path);
    if (receiver->folder < 0)
        return false;
    receiver->is_open = true;
    receiver->file = -1;
    receiver->draft[0] = '\0';
    snprintf(receiver->path, sizeof receiver->path, "%s", path);
    bool exists = fstatat(receiver->folder, leaf_of(path), &old, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        errno = S_ISDIR(old.st_mode) ? EISDIR : ELOOP;
        return false;
    }
    if (!piece->offset)
        snprintf(receiver->draft, sizeof receiver->draft, ".heddle.%d.%d.tmp", getpid(), receiver->root);
    receiver->file =
        openat(receiver->folder, piece->offset ? leaf_of(path) : receiver->draft,
               O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC | (piece->offset ? 0 : O_TRUNC), piece->mode & ACCESSPERMS);
    if (exists && (old.st_mode & ACCESSPERMS) == (piece->mode & ACCESSPERMS))
        fchmod(receiver->file, old.st_mode & ACCESSPERMS);
    return receiver->file >= 0;
}

/* Gives the file its time and its name, after its last piece. */
static bool end_file(struct piece_receiver *receiver, const struct file_piece *piece)
{
    if (piece->modified_seconds)
        futimens(receiver->file, (struct timespec[]){{0, UTIME_OMIT}, {piece->modified_seconds}});
    if (receiver->draft[0] &&
        renameat(receiver->folder, receiver->draft, receiver->folder, leaf_of(receiver->path)) != 0)
        return false;
    receiver->draft[0] = '\0';
    piece_receiver_reset(receiver);
    return true;
}

/* Writes a piece's data, beginning or ending its file as its flags say. On failure errno says why. */
static bool add_to_file(struct piece_receiver *receiver, const char *path, const struct file_piece *piece,
                        const uint8_t *data, size_t bytes)
{
    errno = ECANCELED;
    receiver->was_needless =
        !(piece->flags & PIECE_BEGINS) && (!receiver->is_open || strcmp(path, receiver->path) != 0);
    if (receiver->was_needless || (piece->flags & PIECE_BEGINS && !begin_file(receiver, path, piece)))
        return false;
    errno = ENOSPC;
    return pwrite(receiver->file, data, bytes, (off_t)piece->offset) == (ssize_t)bytes &&
           (!(piece->flags & PIECE_ENDS) || end_file(receiver, piece));
}

bool piece_receive(struct piece_receiver *receiver, const uint8_t *payload, size_t bytes, struct error *error)
{
    struct file_piece piece;
    const char *path = (const char *)payload + sizeof piece;
    const uint8_t *end = bytes > sizeof piece ? memchr(path, '\0', MIN(bytes - sizeof piece, PATH_MAX)) : NULL;
    receiver->was_needless = false;
    if (!end)
        return error_set(error, "a file has no name");
    memcpy(&piece, payload, sizeof piece);
    const uint8_t *data = end + 1;
    bool is_received = S_ISDIR(piece.mode)
                           ? make_folder(receiver, path, piece.mode)
                           : add_to_file(receiver, path, &piece, data, (size_t)(payload + bytes - data));
    if (is_received)
        return true;
    error_write(error, "%s: %s", path,
                errno == ELOOP || errno == ENOTDIR ? "a link, or a file of another kind, is in the way"
                                                   : strerror(errno));
    piece_receiver_reset(receiver);
    return false;
}
