#include "device/memory/host/host_limits.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static uint64_t limit_on(int resource)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(resource, &limit);
    return limit.rlim_cur;
}

int shared_file_create(const char *name)
{
    int file = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0 || fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) == 0)
        return file;
    close(file);
    return -1;
}

bool shared_file_grow(int file, uint64_t bytes)
{
    struct stat status;
    if (fstat(file, &status) == 0 && (uint64_t)status.st_size >= bytes)
        return true;
    if (bytes <= limit_on(RLIMIT_FSIZE))
        return ftruncate(file, (off_t)bytes) == 0;
    errno = EFBIG;
    return false;
}

void error_append_cause(struct error *error, int cause)
{
    error_append(error, ": %s", strerror(cause));
    if (cause == EMFILE)
        error_append(error, "; raise \"ulimit -n\"");
    else if (cause == EFBIG)
        error_append(error, "; Linux counts shared memory as a file, so raise \"ulimit -f\"");
    else if (cause == ENOMEM && limit_on(RLIMIT_AS) != RLIM_INFINITY)
        error_append(error, "; memory counts against \"ulimit -v\" even if it is never touched, so raise that");
    else if (cause == ENOMEM && limit_on(RLIMIT_DATA) != RLIM_INFINITY)
        error_append(error, "; memory counts against \"ulimit -d\" even if it is never touched, so raise that");
}
