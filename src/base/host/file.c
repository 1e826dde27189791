#include "base/host/file.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_FILE_BYTES (2 * GIB)

/* Fills the error and errno for a failure on a path. Always returns false. */
static bool fail_on(const char *path, int cause, struct error *error)
{
    error_write(error, "%s: %s", path, strerror(cause));
    errno = cause;
    return false;
}

/* Reads a stream to its end, which may lie beyond the size that fstat gives. Returns 0 or an errno value. */
static int read_stream(FILE *stream, char **data, size_t *size)
{
    struct stat status;
    if (fstat(fileno(stream), &status) != 0)
        return errno;
    for (size_t capacity = MAX((size_t)status.st_size + 1, 4096); capacity <= MAX_FILE_BYTES; capacity *= 2) {
        char *larger = realloc(*data, capacity + 1);
        if (!larger)
            return ENOMEM;
        *data = larger;
        *size += fread(larger + *size, 1, capacity - *size, stream);
        larger[*size] = '\0';
        if (*size < capacity)
            return ferror(stream) ? errno : 0;
    }
    return EFBIG;
}

bool file_read(const char *path, char **data, size_t *size, struct error *error)
{
    *data = NULL;
    *size = 0;
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return fail_on(path, errno, error);
    int cause = read_stream(stream, data, size);
    fclose(stream);
    if (cause == 0)
        return true;
    free(*data);
    *data = NULL;
    return fail_on(path, cause, error);
}

bool draft_open(struct draft *draft, const char *path, struct error *error)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    draft->stream = NULL;
    if (snprintf(draft->hidden_path, sizeof draft->hidden_path, "%.*s.%s.%d.tmp", (int)(name - path), path, name,
                 getpid()) >= (int)sizeof draft->hidden_path)
        return fail_on(path, ENAMETOOLONG, error);
    snprintf(draft->path, sizeof draft->path, "%s", path);
    /* A dead process may have had the same number. */
    unlink(draft->hidden_path);
    draft->stream = fopen(draft->hidden_path, "w+xe");
    return draft->stream || fail_on(path, errno, error);
}

int stream_failure(FILE *stream)
{
    if (!ferror(stream))
        return 0;
    /* A stream remembers that a write failed, but not why. Another write finds that out. */
    return fputc('\n', stream) == EOF || fflush(stream) != 0 ? errno : EIO;
}

bool stream_close(FILE *stream)
{
    int failure = stream_failure(stream);
    if (fclose(stream) != 0)
        return false;
    errno = failure;
    return !failure;
}

bool draft_keep(struct draft *draft, struct error *error)
{
    bool is_whole = stream_close(draft->stream);
    draft->stream = NULL;
    if (is_whole && rename(draft->hidden_path, draft->path) == 0)
        return true;
    int cause = errno;
    unlink(draft->hidden_path);
    return fail_on(draft->path, cause, error);
}

void draft_discard(struct draft *draft)
{
    if (!draft->stream)
        return;
    fclose(draft->stream);
    draft->stream = NULL;
    unlink(draft->hidden_path);
}

/* Writes a file under its own name, with no draft. */
static bool write_in_place(const char *path, file_writer *write, const void *subject)
{
    FILE *stream = fopen(path, "we");
    if (!stream)
        return false;
    write(stream, subject);
    return stream_close(stream);
}

bool file_is_written_through(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

bool file_write_atomically(const char *path, file_writer *write, const void *subject, struct error *error)
{
    if (file_is_written_through(path))
        return write_in_place(path, write, subject) || fail_on(path, errno, error);
    struct draft draft;
    if (!draft_open(&draft, path, error))
        return false;
    write(draft.stream, subject);
    return draft_keep(&draft, error);
}

bool folder_create(const char *path, struct error *error)
{
    char prefix[PATH_MAX];
    size_t length = strlen(path);
    if (length + sizeof "/." > sizeof prefix)
        return fail_on(path, ENAMETOOLONG, error);
    for (size_t end = 1; end <= length; end++) {
        if (path[end] != '/' && path[end] != '\0')
            continue;
        snprintf(prefix, sizeof prefix, "%.*s", (int)end, path);
        if (mkdir(prefix, 0777) != 0 && errno != EEXIST)
            return fail_on(path, errno, error);
    }
    snprintf(prefix, sizeof prefix, "%s/.", path);
    return access(prefix, W_OK) == 0 || fail_on(path, errno, error);
}
