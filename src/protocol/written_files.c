#include "protocol/written_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* The hidden folder of notes. Each note is a symbolic link with its file's name, whose target is the note's text. */
#define NOTES_FOLDER ".heddle-written"

enum { NOTE_BYTES = 64 };

/* Makes the note for a file as it is now. False if there is no such file. */
static bool describe(int folder, const char *name, char note[NOTE_BYTES])
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    snprintf(note, NOTE_BYTES, "%lld bytes at %lld.%09ld", (long long)status.st_size, (long long)status.st_mtim.tv_sec,
             status.st_mtim.tv_nsec);
    return true;
}

/* Whether a file is absent, or is still as its note says. */
static bool may_write(int folder, int notes, const char *name)
{
    char present[NOTE_BYTES], noted[NOTE_BYTES] = "";
    if (!describe(folder, name, present))
        return true;
    return readlinkat(notes, name, noted, sizeof noted - 1) > 0 && strcmp(noted, present) == 0;
}

/* Notes a file's size and time. Returns false if it cannot; the file then counts as the user's, which loses nothing. */
static bool take_note(int folder, int notes, const char *name)
{
    char note[NOTE_BYTES];
    unlinkat(notes, name, 0);
    return describe(folder, name, note) && symlinkat(note, notes, name) == 0;
}

/* Opens a results folder's hidden folder of notes. */
static int open_notes(int folder)
{
    return openat(folder, NOTES_FOLDER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

bool written_file_receive(struct piece_receiver *receiver, const uint8_t *payload, size_t bytes, struct error *error)
{
    const char *name = (const char *)payload + sizeof(struct file_piece);
    receiver->was_needless = false;
    if (bytes <= sizeof(struct file_piece) || !memchr(name, '\0', bytes - sizeof(struct file_piece)) ||
        strchr(name, '/'))
        return error_set(error, "a file has no name, or a slash in it");
    mkdirat(receiver->root, NOTES_FOLDER, 0777);
    int notes = open_notes(receiver->root);
    if (notes < 0)
        return error_set(error, NOTES_FOLDER ": %s", strerror(errno));
    /* Several processes may write parts of one file. */
    flock(notes, LOCK_EX);
    bool is_received = false;
    if (may_write(receiver->root, notes, name)) {
        is_received = piece_receive(receiver, payload, bytes, error);
        take_note(receiver->root, notes, name);
    } else {
        piece_receiver_reset(receiver);
        error_write(error, "%s is not as Heddle wrote it, and would be overwritten; move it, or use another folder",
                    name);
    }
    close(notes);
    return is_received;
}

/* Whether a name is that of a regular file which was last written before `time`. */
static bool is_older(int folder, const char *name, struct timespec time)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
        return false;
    return status.st_mtim.tv_sec != time.tv_sec ? status.st_mtim.tv_sec < time.tv_sec
                                                : status.st_mtim.tv_nsec < time.tv_nsec;
}

void written_files_list_older(const char *folder, struct timespec time, struct error *names)
{
    int root = open(folder, O_PATH | O_CLOEXEC);
    int notes = open_notes(root);
    DIR *entries = notes >= 0 ? fdopendir(notes) : NULL;
    for (const struct dirent *entry = NULL; entries && (entry = readdir(entries));)
        if (is_older(root, entry->d_name, time))
            error_append(names, "%s%s", names->message[0] ? ", " : "", entry->d_name);
    if (entries)
        closedir(entries);
    close(root);
}
