/* The guest's init, once the system is mounted. It runs the script or a shell, and carries out the host's orders. */
#include "attach/qemu/guest/share.h"
#include "protocol/guest_client.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SCRIPT "/tmp/heddle-script"
#define LIBRARIES "/opt/heddle/lib"

enum { SIGNALLED = 128, CANNOT_START = 126, NO_SUCH_PROGRAM = 127, NAP_MICROSECONDS = 200000 };

struct agent {
    int device;
    int input[2]; /* a pipe; the host is not kept waiting while the shell does not read */
    int terminal; /* the shell's other end, or -1 */
};

/* Calls one of the host's services, and waits for its reply. */
static struct reply ask_host(const struct agent *agent, enum guest_service service, uint64_t word, void *reply_payload)
{
    struct reply reply;
    struct command command = guest_service(service, word, 0);
    guest_call(agent->device, &command, NULL, &reply, reply_payload);
    return reply;
}

static bool write_all(int file, const char *data, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t written = write(file, data + done, bytes - done);
        if (written < 0)
            return false;
        done += (size_t)written;
    }
    return true;
}

/* Copies one file to another, until its end. */
static void relay(int from, int to)
{
    char text[4096];
    for (ssize_t bytes = 0; (bytes = read(from, text, sizeof text)) > 0;)
        write_all(to, text, (size_t)bytes);
}

/* The thread that passes the host's input to the shell's terminal. */
static void *relay_keys(void *agent)
{
    relay(((struct agent *)agent)->input[0], ((struct agent *)agent)->terminal);
    /* The end of the input is a key, which whatever is running at the time may take. */
    while (usleep(NAP_MICROSECONDS) == 0 && write_all(((struct agent *)agent)->terminal, "\004", 1)) {
    }
    return NULL;
}

/* The thread that passes what the terminal shows to the host. */
static void *relay_screen(void *agent)
{
    relay(((struct agent *)agent)->terminal, STDOUT_FILENO);
    return NULL;
}

/* The thread that asks the host for orders, and carries them out. */
static void *follow_orders(void *subject)
{
    struct agent *agent = subject;
    static char payload[MAX_PAYLOAD_BYTES];
    for (;;) {
        struct reply order = ask_host(agent, SERVICE_AWAIT_ORDER, 0, payload);
        if (order.values[0] == ORDER_TAKE_INPUT && order.payload_bytes) {
            write_all(agent->input[1], payload, order.payload_bytes);
        } else if (order.values[0] == ORDER_TAKE_INPUT) {
            close(agent->input[1]);
            agent->input[1] = -1;
        } else {
            /* The host may not wait for long, so what is quick to find goes first. */
            if (order.values[0] == ORDER_FINISH) {
                kill(-1, SIGKILL);
                share_send(agent->device, false);
            }
            share_send(agent->device, order.values[0] != ORDER_SEND_CHANGES);
        }
    }
    return NULL;
}

static bool fetch_script(const struct agent *agent)
{
    static char payload[MAX_PAYLOAD_BYTES];
    int file = open(SCRIPT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0755);
    bool is_good = file >= 0;
    for (uint64_t offset = 0; is_good;) {
        size_t bytes = ask_host(agent, SERVICE_READ_SCRIPT, offset, payload).payload_bytes;
        if (!bytes)
            break;
        is_good = write_all(file, payload, bytes);
        offset += bytes;
    }
    close(file);
    return is_good;
}

/* Replaces this process with the script or a shell. A script whose first line names no program is run by the shell. */
static void become_task(enum guest_task task)
{
    char *environment[] = {"PATH=/opt/heddle/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
                           "HOME=/root",
                           "USER=root",
                           "TERM=xterm",
                           "LD_LIBRARY_PATH=" LIBRARIES,
                           "LD_PRELOAD=" LIBRARIES "/libcublas.so.13:" LIBRARIES "/libcublas.so.12:" LIBRARIES
                           "/libcudart.so.13:" LIBRARIES "/libcudart.so.12:" LIBRARIES "/libcuda.so.1",
                           "NVTX_INJECTION64_PATH=" LIBRARIES "/libcuda.so.1",
                           NULL};
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (task == TASK_SCRIPT && execve(SCRIPT, (char *[]){SCRIPT, NULL}, environment) && errno != ENOEXEC) {
        complain("the guest cannot start the program that the script's first line names: %s", strerror(errno));
        _exit(NO_SUCH_PROGRAM);
    }
    execve("/bin/sh", (char *[]){"sh", task == TASK_SCRIPT ? SCRIPT : NULL, NULL}, environment);
    complain("cannot start /bin/sh: %s", strerror(errno));
    _exit(CANNOT_START);
}

/* Asks the host what to run, and starts that. Returns its process, or -1. */
static pid_t start_task(struct agent *agent)
{
    struct reply run = ask_host(agent, SERVICE_DESCRIBE_RUN, 0, NULL);
    enum guest_task task = run.values[0];
    if (task == TASK_SCRIPT && !fetch_script(agent))
        return -1;
    struct winsize size = {(uint16_t)run.values[1], (uint16_t)run.values[2]};
    pid_t child = task == TASK_SHELL_ON_TERMINAL ? forkpty(&agent->terminal, NULL, NULL, &size) : fork();
    if (child == 0) {
        if (task == TASK_SHELL)
            dup2(agent->input[0], STDIN_FILENO);
        setsid();
        become_task(task);
    }
    pthread_t thread;
    if (task == TASK_SHELL_ON_TERMINAL) {
        pthread_create(&thread, NULL, relay_keys, agent);
        pthread_create(&thread, NULL, relay_screen, agent);
    }
    return child;
}

/* Blocks the signals that init waits for, and gives them. BusyBox's halt, poweroff and reboot send SIGUSR1, SIGUSR2 and
 * SIGTERM. */
static sigset_t block_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    for (const int *signal = (const int[]){SIGCHLD, SIGUSR1, SIGUSR2, SIGTERM, 0}; *signal; signal++)
        sigaddset(&set, *signal);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return set;
}

/* Reaps the guest's processes until the task has ended, or a shutdown is asked for. Returns the run's exit status. */
static int await_task(pid_t task)
{
    sigset_t awaited = block_signals();
    for (int status = 0, signal = 0; task > 0 && sigwait(&awaited, &signal) == 0;) {
        if (signal != SIGCHLD)
            return EXIT_SUCCESS;
        for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == task)
                return WIFSIGNALED(status) ? SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
    }
    return EXIT_FAILURE;
}

/* The one argument is the root folder. If it returns, the kernel panics and the host says so. */
int main(int argc, char **argv)
{
    static struct agent agent = {.terminal = -1};
    if (argc != 2 || chroot(argv[1]) != 0 || chdir("/share") != 0 || pipe2(agent.input, O_CLOEXEC) != 0 ||
        (agent.device = open(GUEST_DEVICE, O_RDWR | O_CLOEXEC)) < 0) {
        perror("heddle: the guest cannot start");
        return EXIT_FAILURE;
    }
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(open(GUEST_DEVICE "-stdout", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
    dup2(open(GUEST_DEVICE "-stderr", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
    fcntl(agent.input[1], F_SETPIPE_SZ, 64 * MIB);

    block_signals();
    bool has_share = share_fetch(agent.device);
    pid_t task = has_share ? start_task(&agent) : -1;
    pthread_t thread;
    if (pthread_create(&thread, NULL, follow_orders, &agent) != 0)
        return EXIT_FAILURE;
    ask_host(&agent, SERVICE_EXIT, (uint64_t)await_task(task), NULL);
    return pthread_join(thread, NULL);
}
