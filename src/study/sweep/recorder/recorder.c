/* Preloaded into each process of a sweep's point. It logs the process's executable, its libraries and the files that it
 * opens, so that the sweep can tell later whether any has changed, however the CUDA program was started.
 *
 * Its functions stand in for the C library's, which programs call from signal handlers and just after a fork. So they
 * take no lock, allocate nothing, and keep errno. */
#include "base/util.h"
#include "study/sweep/recorder/log.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Declares a function under the name of one of the C library's, whatever its headers make of that name. */
#define STANDS_IN_FOR(name) __asm__(#name) __attribute__((visibility("default")))

/* The C library's own function of that name, with the type of `stand_in`. */
#define ORIGINAL(stand_in, name)                   \
    ({                                             \
        static void *_Atomic original;             \
        if (!original)                             \
            original = dlsym(RTLD_NEXT, #name);    \
        (__typeof__(&(stand_in)))(void *)original; \
    })

static char log_path[PATH_MAX];

/* Hashes of recent uses, so that a file that is opened again and again is logged once. */
static _Atomic uint64_t recent_uses[1024];

/* Whether this use of a file has been logged lately. It remembers the use. */
static bool is_repeat(char kind, const struct stat *status)
{
    uint64_t file = scramble(status->st_ino) ^ status->st_dev;
    uint64_t use = scramble(scramble(file) + (kind == USE_READ ? modified_ns(status) : 0));
    return atomic_exchange(&recent_uses[use % COUNT_OF(recent_uses)], use) == use;
}

/* Writes the absolute path of the folder at which a relative path starts. Gives its length, or 0. */
static size_t write_folder(int folder, char *text, size_t size)
{
    char link[32] = "/proc/self/cwd";
    if (folder != AT_FDCWD)
        snprintf(link, sizeof link, "/proc/self/fd/%d", folder);
    ssize_t length = readlink(link, text, size);
    return length > 0 && (size_t)length < size ? (size_t)length : 0;
}

/* Adds a use to the log. One write appends the whole line, so that those of several processes do not mix. */
static void append_line(char kind, int folder, const char *path, const struct stat *status)
{
    char line[PATH_MAX + 64];
    size_t length = (size_t)snprintf(line, sizeof line, "%c %" PRIu64 " %" PRIu64 " ", kind, (uint64_t)status->st_size,
                                     modified_ns(status));
    if (path[0] != '/') {
        size_t folder_length = write_folder(folder, line + length, PATH_MAX);
        if (!folder_length)
            return;
        length += folder_length;
        line[length++] = '/';
    }
    while (strncmp(path, "./", 2) == 0)
        path += 2;
    length += (size_t)snprintf(line + length, sizeof line - length, "%s\n", path);
    if (length >= sizeof line || strchr(line, '\n') != line + length - 1)
        return;
    int log = (int)syscall(SYS_openat, AT_FDCWD, log_path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (log < 0)
        return;
    syscall(SYS_write, log, line, length);
    syscall(SYS_close, log);
}

/* Logs a use of a regular file, whose path may be relative to the descriptor `folder`. */
static void note_use(char kind, int folder, const char *path)
{
    int callers_errno = errno;
    struct stat status;
    if (log_path[0] && path && fstatat(folder, path, &status, 0) == 0 && S_ISREG(status.st_mode) &&
        !is_repeat(kind, &status))
        append_line(kind, folder, path, &status);
    errno = callers_errno;
}

/* The loader opens libraries by itself, so they are taken from its list whenever one may be about to leave it. */
static void note_libraries(void)
{
    for (const struct link_map *library = _r_debug.r_map; library; library = library->l_next)
        note_use(USE_READ, AT_FDCWD, library->l_name);
}

__attribute__((constructor)) static void begin(void)
{
    snprintf(log_path, sizeof log_path, "%s", getenv(USED_FILES_VARIABLE) ?: "");
    /* For a script, AT_EXECFN names the script, and /proc/self/exe its interpreter. */
    char executable[PATH_MAX] = "";
    note_use(USE_READ, AT_FDCWD, (const char *)getauxval(AT_EXECFN));
    if (readlink("/proc/self/exe", executable, sizeof executable - 1) > 0)
        note_use(USE_READ, AT_FDCWD, executable);
    note_libraries();
}

__attribute__((destructor)) static void end(void)
{
    note_libraries();
}

void exit_at_once(int status) STANDS_IN_FOR(_exit);
void exit_at_once(int status)
{
    note_libraries();
    _Exit(status);
}

int close_library(void *library) STANDS_IN_FOR(dlclose);
int close_library(void *library)
{
    note_libraries();
    return ORIGINAL(close_library, dlclose)(library);
}

/* A library's name may start at the current directory. */
int change_directory(const char *path) STANDS_IN_FOR(chdir);
int change_directory(const char *path)
{
    note_libraries();
    return ORIGINAL(change_directory, chdir)(path);
}

/* Logs a file that has been opened, and returns the descriptor unchanged. */
static int note_open(int descriptor, int folder, const char *path, int flags)
{
    if (descriptor >= 0 && !(flags & O_PATH))
        note_use((flags & O_ACCMODE) == O_RDONLY ? USE_READ : USE_WRITE, folder, path);
    return descriptor;
}

/* Logs a file that has been opened as a stream, and returns the stream unchanged. */
static FILE *note_fopen(FILE *stream, const char *path, const char *mode)
{
    if (stream)
        note_use(mode[0] == 'r' && !strchr(mode, '+') ? USE_READ : USE_WRITE, AT_FDCWD, path);
    return stream;
}

/* Logs a file's new name as written, and returns the call's result unchanged. */
static int note_rename(int result, int folder, const char *path)
{
    if (result == 0)
        note_use(USE_WRITE, folder, path);
    return result;
}

/* The argument after `flags`, which only a call that may create a file has. */
#define MODE_AFTER(flags)                                                    \
    ({                                                                       \
        va_list arguments;                                                   \
        va_start(arguments, flags);                                          \
        bool has_mode = (flags)&O_CREAT || ((flags)&O_TMPFILE) == O_TMPFILE; \
        mode_t mode = has_mode ? va_arg(arguments, mode_t) : 0;              \
        va_end(arguments);                                                   \
        mode;                                                                \
    })

#define DEFINE_OPEN(stand_in, name)                                                                        \
    int stand_in(const char *path, int flags, ...) STANDS_IN_FOR(name);                                    \
    int stand_in(const char *path, int flags, ...)                                                         \
    {                                                                                                      \
        return note_open(ORIGINAL(stand_in, name)(path, flags, MODE_AFTER(flags)), AT_FDCWD, path, flags); \
    }
DEFINE_OPEN(open_file, open)
DEFINE_OPEN(open_large_file, open64)

/* What _FORTIFY_SOURCE makes of a call with no mode. */
#define DEFINE_CHECKED_OPEN(stand_in, name)                                             \
    int stand_in(const char *path, int flags) STANDS_IN_FOR(name);                      \
    int stand_in(const char *path, int flags)                                           \
    {                                                                                   \
        return note_open(ORIGINAL(stand_in, name)(path, flags), AT_FDCWD, path, flags); \
    }
DEFINE_CHECKED_OPEN(open_checked_file, __open_2)
DEFINE_CHECKED_OPEN(open_checked_large_file, __open64_2)

#define DEFINE_OPENAT(stand_in, name)                                                                            \
    int stand_in(int folder, const char *path, int flags, ...) STANDS_IN_FOR(name);                              \
    int stand_in(int folder, const char *path, int flags, ...)                                                   \
    {                                                                                                            \
        return note_open(ORIGINAL(stand_in, name)(folder, path, flags, MODE_AFTER(flags)), folder, path, flags); \
    }
DEFINE_OPENAT(open_file_at, openat)
DEFINE_OPENAT(open_large_file_at, openat64)

#define DEFINE_CHECKED_OPENAT(stand_in, name)                                                 \
    int stand_in(int folder, const char *path, int flags) STANDS_IN_FOR(name);                \
    int stand_in(int folder, const char *path, int flags)                                     \
    {                                                                                         \
        return note_open(ORIGINAL(stand_in, name)(folder, path, flags), folder, path, flags); \
    }
DEFINE_CHECKED_OPENAT(open_checked_file_at, __openat_2)
DEFINE_CHECKED_OPENAT(open_checked_large_file_at, __openat64_2)

#define DEFINE_FOPEN(stand_in, name)                                         \
    FILE *stand_in(const char *path, const char *mode) STANDS_IN_FOR(name);  \
    FILE *stand_in(const char *path, const char *mode)                       \
    {                                                                        \
        return note_fopen(ORIGINAL(stand_in, name)(path, mode), path, mode); \
    }
DEFINE_FOPEN(open_stream, fopen)
DEFINE_FOPEN(open_large_stream, fopen64)

#define DEFINE_FREOPEN(stand_in, name)                                                    \
    FILE *stand_in(const char *path, const char *mode, FILE *stream) STANDS_IN_FOR(name); \
    FILE *stand_in(const char *path, const char *mode, FILE *stream)                      \
    {                                                                                     \
        return note_fopen(ORIGINAL(stand_in, name)(path, mode, stream), path, mode);      \
    }
DEFINE_FREOPEN(reopen_stream, freopen)
DEFINE_FREOPEN(reopen_large_stream, freopen64)

int rename_file(const char *from, const char *to) STANDS_IN_FOR(rename);
int rename_file(const char *from, const char *to)
{
    return note_rename(ORIGINAL(rename_file, rename)(from, to), AT_FDCWD, to);
}

int rename_file_at(int from_folder, const char *from, int folder, const char *to) STANDS_IN_FOR(renameat);
int rename_file_at(int from_folder, const char *from, int folder, const char *to)
{
    return note_rename(ORIGINAL(rename_file_at, renameat)(from_folder, from, folder, to), folder, to);
}

int rename_with_flags(int from_folder, const char *from, int folder, const char *to, unsigned flags)
    STANDS_IN_FOR(renameat2);
int rename_with_flags(int from_folder, const char *from, int folder, const char *to, unsigned flags)
{
    return note_rename(ORIGINAL(rename_with_flags, renameat2)(from_folder, from, folder, to, flags), folder, to);
}
