#include "base/file.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_FILE_BYTES (2 * GIB)

static bool fail_on(const char *path, int cause, struct error *error)
{
    return error_set(error, "%s: %s", path, strerror(cause));
}

/* Gives 0 or an errno value. */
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

static bool write_in_place(const char *path, file_writer *write, const void *subject)
{
    FILE *stream = fopen(path, "we");
    if (!stream)
        return false;
    write(stream, subject);
    bool written = !ferror(stream);
    return fclose(stream) == 0 && written;
}

bool file_write_atomically(const char *path, file_writer *write, const void *subject, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return write_in_place(path, write, subject) || fail_on(path, errno, error);
    char draft[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%s.%d.tmp", path, getpid()) >= (int)sizeof draft)
        return fail_on(path, ENAMETOOLONG, error);
    if (write_in_place(draft, write, subject) && rename(draft, path) == 0)
        return true;
    int cause = errno;
    unlink(draft);
    return fail_on(path, cause, error);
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
