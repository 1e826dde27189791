#include "study/sweep/process.h"

#include "attach/process/server.h"
#include "study/sweep/sweep.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_CANNOT_START = 127 };

void hold_signals(void)
{
    signal(SIGCHLD, SIG_DFL);
    block_stop_signals();
}

int wait_for_news(double seconds)
{
    sigset_t signals = block_stop_signals();
    sigaddset(&signals, SIGCHLD);
    long milliseconds = (long)(seconds * 1000);
    int number = sigtimedwait(&signals, NULL, &(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000});
    return number < 0 || number == SIGCHLD ? 0 : number;
}

/* Runs in a new child, and replaces it with the command. It returns only on failure. */
static void exec_in_child(const json_t *words, const char *directory, int out, int err, pid_t parent)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    /* An orphan would write into a folder that the resumed sweep is using. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        return;
    const char **arguments = calloc(json_array_size(words) + 1, sizeof *arguments);
    if (!arguments || dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0 || dup2(out, STDOUT_FILENO) < 0 ||
        dup2(err, STDERR_FILENO) < 0) {
        free(arguments);
        return;
    }
    for (size_t i = 0; i < json_array_size(words); i++)
        arguments[i] = word_at(words, i);
    bool is_there = !directory || chdir(directory) == 0;
    if (is_there)
        execvp(word_at(words, 0), (char *const *)arguments);
    dprintf(STDERR_FILENO, "%s: %s\n", is_there ? word_at(words, 0) : directory, strerror(errno));
    free(arguments);
}

pid_t process_start(const json_t *words, const char *directory, int out, int err, struct error *error)
{
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        exec_in_child(words, directory, out, err, parent);
        _exit(STATUS_CANNOT_START);
    }
    if (child < 0)
        error_write(error, "cannot start %s: %s", word_at(words, 0), strerror(errno));
    return child;
}

/* Reads the start of a file as a string, without a last newline, and closes the file. */
static void take_text(int file, char *text, size_t size)
{
    ssize_t got = pread(file, text, size - 1, 0), length = MAX(got, 0);
    text[length - (length && text[length - 1] == '\n')] = '\0';
    close(file);
}

bool process_ask(const json_t *words, char *answer, size_t size, struct error *error)
{
    int out = memfd_create("out", MFD_CLOEXEC), err = memfd_create("err", MFD_CLOEXEC), status = -1;
    char complaint[1024];
    pid_t child = process_start(words, NULL, out, err, error);
    if (child > 0)
        waitpid(child, &status, 0);
    take_text(out, answer, size);
    take_text(err, complaint, sizeof complaint);
    return child > 0 && (status == 0 || error_set(error, "%s failed: %s", word_at(words, 0), complaint));
}
