#include "attach/qemu/machine/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Gives each of the files the number of its index. They are first moved out of the way, since one may have the number
 * that another is to get. */
static void arrange_files(const int *files, size_t count)
{
    int moved[MAX_CHILD_FILES];
    for (size_t i = 0; i < count; i++) {
        int file = files[i] < 0 ? open("/dev/null", O_RDWR | O_CLOEXEC) : files[i];
        moved[i] = fcntl(file, F_DUPFD_CLOEXEC, MAX_CHILD_FILES);
    }
    for (size_t i = 0; i < count; i++)
        dup2(moved[i], (int)i);
}

/* Frees a new child of Heddle's blocked signals and of its terminal, but not of its end. */
static void detach(int death_signal)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    prctl(PR_SET_PDEATHSIG, death_signal);
}

pid_t child_start(char *const *arguments, const int *files, size_t file_count, int death_signal)
{
    /* A child that cannot start its program writes errno to this pipe. Otherwise the pipe just closes. */
    int failures[2];
    if (pipe2(failures, O_CLOEXEC) != 0)
        return -1;
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0) {
        detach(death_signal);
        int report = fcntl(failures[1], F_DUPFD_CLOEXEC, MAX_CHILD_FILES);
        arrange_files(files, file_count);
        if (getppid() == parent)
            execvp(arguments[0], arguments);
        int cause = errno;
        _exit(write(report, &cause, sizeof cause) > 0 ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    int cause = child < 0 ? errno : 0;
    close(failures[1]);
    if (child > 0 && read(failures[0], &cause, sizeof cause) > 0)
        waitpid(child, NULL, 0);
    close(failures[0]);
    errno = cause;
    return cause ? -1 : child;
}
