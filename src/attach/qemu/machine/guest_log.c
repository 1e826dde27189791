#include "attach/qemu/machine/guest_log.h"

#include "base/host/file.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HEADING "Heddle guest log\n"

enum { PATH_ROOM = PATH_MAX + sizeof GUEST_LOG };

static const char *log_path(const char *out, char path[PATH_ROOM])
{
    snprintf(path, PATH_ROOM, "%s/" GUEST_LOG, out);
    return path;
}

bool guest_log_may_replace(const char *out, struct error *error)
{
    /* A log with no heading is empty, or starts with a line of the kernel's or of QEMU's. */
    static const char *const starts[] = {HEADING "*", "", "\\[ *[0-9].[0-9][0-9][0-9][0-9][0-9][0-9]\\] *",
                                         "qemu-system-x86_64: *"};
    char path[PATH_ROOM], start[32] = "";
    int file = open(log_path(out, path), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    /* A pipe or a device has nothing to lose. */
    bool is_readable = file >= 0 && pread(file, start, sizeof start - 1, 0) >= 0;
    close(file);
    if (!is_readable)
        return true;
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (fnmatch(starts[i], start, 0) == 0)
            return true;
    return error_set(error, "%s is not as Heddle wrote it, and would be overwritten; move it, or use another folder",
                     path);
}

int guest_log_open(const char *out, struct error *error)
{
    char path[PATH_ROOM];
    int log = open(log_path(out, path), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666);
    if (log >= 0 && dprintf(log, HEADING) > 0)
        return log;
    error_write(error, "%s: %s", path, strerror(errno));
    close(log);
    return -1;
}

/* The first of QEMU's own lines that is no warning. A warning, such as that the machine's type is old, is not why QEMU
 * stopped. */
static const char *find_qemu_error(const char *log)
{
    for (const char *line = strstr(log, "qemu-system"); line; line = strstr(line + 1, "qemu-system"))
        if (!memmem(line, strcspn(line, "\n"), ": warning: ", strlen(": warning: ")))
            return line;
    return NULL;
}

/* The line of a log that best says why the guest has failed, or null. A panic's reason comes before its stack. */
static const char *find_reason(const char *log)
{
    const char *reason = strstr(log, "heddle: ");
    if (!reason)
        reason = strstr(log, "Kernel panic");
    return reason ? reason : find_qemu_error(log);
}

void guest_log_explain(const char *out, struct error *error)
{
    char path[PATH_ROOM], *text = NULL;
    size_t bytes = 0;
    if (file_read(log_path(out, path), &text, &bytes, &(struct error){""}) && bytes > strlen(HEADING)) {
        const char *reason = find_reason(text);
        if (reason)
            error_append(error, "\n  %.*s", (int)strcspn(reason, "\r\n"), reason);
        error_append(error, "\n  %s has more", path);
    }
    free(text);
}
