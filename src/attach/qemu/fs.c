/* The loop that serves a guest. The guest never stops for the GPU: its clock does (guest/driver/clock.c). The GPU, for
 * its part, is kept from running ahead of that clock. */
#include "attach/qemu/fs.h"

#include "attach/bus/archive.h"
#include "attach/process/signals.h"
#include "attach/qemu/checkpoint.h"
#include "attach/qemu/guest_bus.h"
#include "attach/qemu/orders.h"
#include "attach/qemu/setup.h"
#include "base/host/host_clock.h"
#include "device/commands/controls.h"
#include "device/run.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* How long a guest that is to send its files after a signal may be silent. */
#define GRACE_SECONDS 3.0
/* How long a checkpoint first holds new commands back. The work that is running may need them, so they cannot wait for
 * ever; the time doubles whenever it runs out. */
#define FIRST_HOLD_SECONDS 2.0
/* How long a guest may take to start the GPU's driver. */
#define BOOT_SECONDS 300.0

enum {
    IDLE_SLEEP_NS = 100000000, /* while the GPU has no work */
    AHEAD_SLEEP_NS = 50000,    /* while it waits for the guest's clock */
    FIRST_STRIDE_PS = 20000,
};

struct loop {
    struct guest_run run;
    struct fs_outcome *outcome;
    int signals; /* a signalfd */
    struct interruption interruption;
    bool driver_has_started;
    double start_seconds;

    /* The host's estimate of the guest's clock. */
    uint64_t stamp_ps;    /* the last stamp of a command */
    uint64_t guest_ps;    /* that stamp, plus the host's time since */
    double guest_seconds; /* the host's time when `guest_ps` was worked out */

    /* How far the timed engine runs before the ring is looked at again. It is short after a command, since another is
     * likely to follow. */
    uint64_t stride_ps;
    uint32_t commands_seen; /* the ring's `commands_read` at the last stride */

    /* How a checkpoint holds commands back. */
    double hold_seconds;
    double last_taken_seconds; /* the host's time when commands were last let through */
};

/* Time */

static void follow_guest_clock(struct loop *loop)
{
    double now = host_seconds();
    uint64_t stamp_ps = bus_device_driver_time(loop->run.device);
    if (stamp_ps != loop->stamp_ps) {
        loop->stamp_ps = stamp_ps;
        loop->guest_ps = stamp_ps;
    } else {
        loop->guest_ps += (uint64_t)((now - loop->guest_seconds) * PS_PER_SECOND);
    }
    loop->guest_seconds = now;
}

/* Chooses the next stride, and returns the time to which the GPU may run. */
static uint64_t choose_limit_ps(struct loop *loop)
{
    const struct system *system = loop->run.system;
    uint32_t commands_read = loop->run.qemu.registers->commands_read;
    if (commands_read == loop->commands_seen)
        loop->stride_ps = MIN(loop->stride_ps + loop->stride_ps / 2 + FIRST_STRIDE_PS, PS_PER_SECOND);
    else
        loop->stride_ps = FIRST_STRIDE_PS;
    loop->commands_seen = commands_read;
    if (!system_is_counting_cycles(system))
        return loop->guest_ps;
    return MIN(loop->guest_ps, MAX(system->now_ps, loop->stamp_ps) + loop->stride_ps);
}

/* Runs the GPU's work for a while. It sets `*is_busy` if more could run at once. Returns false if the simulation has
 * broken down. */
static bool advance_gpu(struct loop *loop, bool *is_busy, struct error *error)
{
    struct system *system = loop->run.system;
    const struct fs_options *options = loop->run.options;
    follow_guest_clock(loop);
    if (!system_has_work(system)) {
        options->on_idle(options->listener);
        return true;
    }
    bool is_healthy = system_advance_to(system, choose_limit_ps(loop), error);
    options->on_progress(options->listener, !loop->run.has_terminal);
    if (!system_is_counting_cycles(system)) {
        *is_busy = true;
    } else if (system->now_ps < loop->guest_ps) {
        /* The guest's clock waits for a timed GPU that is behind. */
        loop->guest_ps = MAX(system->now_ps, loop->stamp_ps);
        *is_busy = true;
    }
    return is_healthy;
}

/* Commands and checkpoints */

/* Whether to take the guest's new commands now. A checkpoint holds them back until the GPU has finished its work,
 * unless that is taking long or cannot happen without them. */
static bool may_take_commands(struct loop *loop)
{
    const struct guest_run *run = &loop->run;
    double now = host_seconds();
    if (!guest_checkpoint_awaits_gpu(run)) {
        loop->hold_seconds = FIRST_HOLD_SECONDS;
    } else if (now - loop->last_taken_seconds > loop->hold_seconds) {
        if (loop->hold_seconds == FIRST_HOLD_SECONDS)
            system_report(run->system, "a checkpoint is waiting for the GPU to finish its work");
        loop->hold_seconds *= 2;
    } else if (system_has_work(run->system) || bus_device_is_drained(run->device)) {
        return false;
    }
    loop->last_taken_seconds = now;
    return true;
}

/* Fails if the guest has switched the GPU off, which it does when it shuts down, or has been too slow to switch it on.
 */
static bool check_driver(struct loop *loop, struct error *error)
{
    const struct qemu *qemu = &loop->run.qemu;
    if (qemu->registers->state != HEDDLE_OFF) {
        loop->driver_has_started = true;
        return true;
    }
    if (loop->driver_has_started)
        return error_set(error, "the guest has shut down before its work ended");
    if (host_seconds() - loop->start_seconds > BOOT_SECONDS)
        return error_set(error, "the guest has not started the GPU's driver in %.0f s%s", BOOT_SECONDS,
                         qemu->machine.uses_kvm ? "; try --accel tcg" : "");
    return true;
}

/* The host's events */

/* Acts on a signal that asks Heddle to stop. The guest gets no signal: its agent is told to end its programs. */
static void interrupt_run(struct loop *loop, const struct signalfd_siginfo *signal)
{
    struct process no_program = {0};
    interruption_receive(&loop->interruption, signal, &no_program, 1);
    loop->outcome->interruption = loop->interruption.stop_signal;
    loop->run.was_interrupted = true;
    guest_ask_to_finish(&loop->run, exit_status_of_signal(loop->outcome->interruption));
}

/* Sleeps until the doorbell, a signal or a key, or for `timeout_ns`, and acts on what came. Fails if QEMU has gone. */
static bool await_events(struct loop *loop, long timeout_ns, struct error *error)
{
    enum { DOORBELL, MONITOR, SIGNALS, INPUT };
    struct guest_run *run = &loop->run;
    struct pollfd watched[] = {
        [DOORBELL] = {.fd = run->qemu.doorbell, .events = POLLIN},
        [MONITOR] = {.fd = fileno(run->qemu.monitor), .events = POLLIN},
        [SIGNALS] = {.fd = loop->signals, .events = POLLIN},
        [INPUT] = {.fd = guest_wants_input(run) ? STDIN_FILENO : -1, .events = POLLIN},
    };
    if (ppoll(watched, COUNT_OF(watched), &(struct timespec){.tv_nsec = timeout_ns}, NULL) <= 0)
        return true;
    eventfd_t rings = 0;
    if (watched[DOORBELL].revents)
        eventfd_read(run->qemu.doorbell, &rings);
    struct signalfd_siginfo signal;
    if (watched[SIGNALS].revents && read(loop->signals, &signal, sizeof signal) == sizeof signal)
        interrupt_run(loop, &signal);
    if (watched[INPUT].revents && !guest_pass_input(run))
        interrupt_run(loop, &(struct signalfd_siginfo){.ssi_signo = SIGINT});
    if (watched[MONITOR].revents && !qemu_is_alive(&run->qemu))
        return error_set(error,
                         "the guest has stopped before its %s ended: it has panicked or shut down, or QEMU was killed",
                         run->script ? "script" : "work");
    return true;
}

/* The loop */

/* Goes once round the loop: commands, orders, the GPU's work, a checkpoint, and a sleep if there is nothing to do. */
static bool serve_once(struct loop *loop, struct error *error)
{
    struct guest_run *run = &loop->run;
    bool is_busy = false;
    if (may_take_commands(loop))
        is_busy = bus_device_take_commands(run->device, 0);
    int asked_status = 0;
    if (system_was_told_to_stop(run->system, &asked_status))
        guest_ask_to_finish(run, asked_status);
    guest_give_order(run);
    bus_device_deliver(run->device);

    if (!advance_gpu(loop, &is_busy, error))
        return false;
    bus_device_deliver(run->device);

    if (guest_checkpoint_awaits_gpu(run) && bus_device_is_drained(run->device)) {
        if (!checkpoint_take(run, error))
            return false;
        loop->guest_seconds = host_seconds();
        is_busy = true;
    }
    if (!check_driver(loop, error))
        return false;
    if (is_busy || run->stage == GUEST_HAS_FINISHED)
        return await_events(loop, 0, error);
    return await_events(loop, system_has_work(run->system) ? AHEAD_SLEEP_NS : IDLE_SLEEP_NS, error);
}

/* Whether a guest has had all its time after a signal. It may go on for as long as its files keep coming. */
static bool is_out_of_grace(const struct loop *loop)
{
    if (!loop->outcome->interruption)
        return false;
    if (loop->interruption.is_repeated || !guest_agent_has_started(&loop->run))
        return true;
    double silent_since = MAX(loop->interruption.stop_seconds, loop->run.last_piece_seconds);
    return host_seconds() - silent_since >= GRACE_SECONDS;
}

/* Serves a guest that has started, until it has finished or must be given up. */
static bool serve(struct loop *loop, struct error *error)
{
    struct guest_run *run = &loop->run;
    sigset_t stop_signals = block_stop_signals();
    loop->signals = signalfd(-1, &stop_signals, SFD_CLOEXEC | SFD_NONBLOCK);
    loop->stamp_ps = bus_device_driver_time(run->device);
    loop->guest_ps = MAX(run->system->now_ps, loop->stamp_ps);
    loop->start_seconds = host_seconds();
    loop->guest_seconds = loop->start_seconds;
    /* A restored agent is waiting for an order already. */
    if (run->options->checkpoint)
        run->next_send_seconds = loop->start_seconds;

    bool is_healthy = true;
    while (is_healthy && run->stage != GUEST_HAS_FINISHED && !is_out_of_grace(loop))
        is_healthy = serve_once(loop, error);
    if (run->stage != GUEST_HAS_FINISHED && guest_agent_has_started(run) && guest_has_share(run))
        system_report(run->system,
                      "the guest was stopped before it had sent all its files; %s may lack its last changes",
                      run->share.path);
    close(loop->signals);
    return is_healthy;
}

static int exit_status_of(const struct loop *loop, bool is_healthy)
{
    if (loop->outcome->interruption)
        return exit_status_of_signal(loop->outcome->interruption);
    if (!is_healthy)
        return EXIT_FAILURE;
    if (loop->run.exit_status)
        return loop->run.exit_status;
    return loop->run.has_lost_output ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void free_run(struct guest_run *run)
{
    guest_bus_destroy(run);
    share_close(&run->share);
    piece_receiver_reset(&run->results);
    close(run->results.root);
    free(run->script);
    free(run->checkpoint_tags.items);
}

bool fs_run(struct system *system, const struct fs_options *options, struct fs_outcome *outcome, struct error *error)
{
    struct loop loop = {.run = {.options = options, .system = system, .results.root = -1}, .outcome = outcome};
    *outcome = (struct fs_outcome){0};
    /* If SIGCHLD were ignored, as a parent may have left it, no child's exit status could be had. */
    signal(SIGCHLD, SIG_DFL);
    outcome->started = guest_start(&loop.run, outcome, error);
    bool is_healthy = outcome->started && serve(&loop, error);
    guest_restore_terminal(&loop.run);
    if (!is_healthy && loop.run.qemu.process > 0)
        guest_log_explain(options->out, error);
    outcome->exit_status = exit_status_of(&loop, is_healthy);
    free_run(&loop.run);
    return is_healthy;
}
