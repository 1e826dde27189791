#include "attach/process/signals.h"

#include "base/host/file.h"
#include "base/host/host_clock.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Signals that come closer together are one request: timeout(1) signals its child, and then its whole group. */
#define REPEAT_SECONDS 0.15

/* Adds a signal to a set if it would kill Heddle. One that is ignored, as by nohup, or that a profiler handles, stays
 * so. */
static void add_if_fatal(sigset_t *set, int signal)
{
    struct sigaction action;
    if (sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
        sigaddset(set, signal);
}

sigset_t block_stop_signals(void)
{
    static const int fatal[] = {SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGVTALRM, SIGPROF, SIGIO, SIGPWR};
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        add_if_fatal(&set, fatal[i]);
    /* With SIGPIPE and SIGXFSZ blocked, a write to a closed pipe or past the limit on a file's size just fails. */
    sigset_t blocked = set;
    sigaddset(&blocked, SIGCHLD);
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    return set;
}

static bool process_ignores(pid_t process, int signal)
{
    static const char label[] = "\nSigIgn:";
    char path[64];
    struct error ignored;
    char *status = NULL;
    size_t size = 0;
    snprintf(path, sizeof path, "/proc/%d/status", process);
    const char *line = file_read(path, &status, &size, &ignored) ? strstr(status, label) : NULL;
    uint64_t signals = line ? strtoull(line + strlen(label), NULL, 16) : 0;
    free(status);
    return signals & bit_at((uint64_t)signal - 1);
}

/* Whether a process has had a signal already. The terminal sends its keys' signals to all of Heddle's process group. */
static bool had_signal_from_terminal(pid_t process, const struct signalfd_siginfo *signal)
{
    bool is_from_key = signal->ssi_code == SI_KERNEL && (signal->ssi_signo == SIGINT || signal->ssi_signo == SIGQUIT);
    return is_from_key && getpgid(process) == getpgrp();
}

/* A process is listed twice if it is the program and is connected, and must get the signal only once. */
static bool is_listed_earlier(const struct process *processes, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (processes[i].id == processes[index].id)
            return true;
    return false;
}

/* A script seldom passes a signal on, so each connected process gets it too. Its handler may change what it ignores, so
 * that is looked up first. */
static void stop_processes(const struct signalfd_siginfo *signal, struct process *processes, size_t count)
{
    int number = (int)signal->ssi_signo;
    for (size_t i = 0; i < count; i++)
        processes[i].is_awaited |= processes[i].id && !process_ignores(processes[i].id, number);
    for (size_t i = 0; i < count; i++)
        if (processes[i].id && !is_listed_earlier(processes, i) && !had_signal_from_terminal(processes[i].id, signal))
            kill(processes[i].id, number);
}

/* A warning is for the program alone, since a script that traps it would not have its children die of it. */
static void warn_program(struct interruption *interruption, int signal, pid_t program)
{
    if (process_ignores(program, signal))
        return;
    interruption->warning_signal = signal;
    kill(program, signal);
}

void interruption_receive(struct interruption *interruption, const struct signalfd_siginfo *signal,
                          struct process *processes, size_t count)
{
    int number = (int)signal->ssi_signo;
    double now = host_seconds();
    if ((number == SIGUSR1 || number == SIGUSR2) && processes[0].id) {
        warn_program(interruption, number, processes[0].id);
        return;
    }
    if (number == SIGINT || number == SIGTERM || number == SIGQUIT) {
        if (!interruption->demand_seconds)
            interruption->demand_seconds = now;
        else if (now - interruption->demand_seconds > REPEAT_SECONDS)
            interruption->is_repeated = true;
        else
            return;
    }
    if (!interruption->stop_signal) {
        interruption->stop_signal = number;
        interruption->stop_seconds = now;
    }
    stop_processes(signal, processes, count);
}

bool interruption_ends_run(const struct interruption *interruption, const struct process *processes, size_t count)
{
    if (!interruption->stop_signal)
        return false;
    if (interruption->is_repeated)
        return true;
    for (size_t i = 0; i < count; i++)
        if (processes[i].id && processes[i].is_awaited)
            return false;
    return true;
}
