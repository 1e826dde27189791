#include "attach/qemu/machine/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void arrange_files(const int *files, size_t count)
{
    int moved[MAX_CHILD_FILES];
    for (size_t i = 0; i < count; i++)
        moved[i] =
            fcntl(files[i] < 0 ? open("/dev/null", O_RDWR | O_CLOEXEC) : files[i], F_DUPFD_CLOEXEC, MAX_CHILD_FILES);
    for (size_t i = 0; i < count; i++)
        dup2(moved[i], (int)i);
}

pid_t child_start(char *const *arguments, const int *files, size_t file_count, int death_signal)
{
    int outcome[2], cause = 0;
    if (pipe2(outcome, O_CLOEXEC) != 0)
        return -1;
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        setsid();
        prctl(PR_SET_PDEATHSIG, death_signal);
        int report = fcntl(outcome[1], F_DUPFD_CLOEXEC, MAX_CHILD_FILES);
        arrange_files(files, file_count);
        if (getppid() == parent)
            execvp(arguments[0], arguments);
        cause = errno;
        _exit(write(report, &cause, sizeof cause) > 0 ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    cause = child < 0 ? errno : 0;
    close(outcome[1]);
    if (child > 0 && read(outcome[0], &cause, sizeof cause) > 0)
        waitpid(child, NULL, 0);
    close(outcome[0]);
    errno = cause;
    return cause ? -1 : child;
}
