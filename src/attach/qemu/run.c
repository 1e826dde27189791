/* The loop that serves a guest. The guest never stops for the device: its clock does (guest/driver/clock.c). The
 * device, for its part, is kept from running ahead of that clock. */
#include "attach/process/signals.h"
#include "attach/qemu/system.h"
#include "base/host/host_clock.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* How long a guest that is to send its files after a signal may be silent. */
#define GRACE_SECONDS 3.0
/* How long new commands first wait for a drain, in case the work that is running needs them. */
#define DRAIN_SECONDS 2.0
#define BOOT_SECONDS 300.0

enum { SIGNALLED = 128, IDLE_NS = 100000000, AHEAD_NS = 50000, FIRST_STRIDE_PS = 20000 };

struct loop {
    struct full_system system;
    struct fs_outcome *outcome;
    int signals;
    uint64_t guest_ps, stamp_ps; /* what the guest's clock should read, and the last stamp that said so */
    uint64_t stride_ps;          /* of the timed engine; short after a command, since another is likely to follow */
    uint32_t commands_seen;
    double guest_seconds; /* when that was worked out */
    double drain_seconds, last_taken_seconds, start_seconds;
    struct interruption interruption;
};

static void follow_guest_clock(struct loop *loop)
{
    double now = host_seconds();
    uint64_t stamp_ps = port_driver_time(loop->system.port);
    if (stamp_ps != loop->stamp_ps)
        loop->guest_ps = loop->stamp_ps = stamp_ps;
    else
        loop->guest_ps += (uint64_t)((now - loop->guest_seconds) * PS_PER_SECOND);
    loop->guest_seconds = now;
}

/* A checkpoint holds new commands back until the device has drained, unless that is taking long or cannot be. */
static bool may_take_commands(struct loop *loop)
{
    const struct full_system *system = &loop->system;
    double now = host_seconds();
    if (!system_awaits_drain(system)) {
        loop->drain_seconds = DRAIN_SECONDS;
    } else if (now - loop->last_taken_seconds > loop->drain_seconds) {
        if (loop->drain_seconds == DRAIN_SECONDS)
            full_system_report(system, "a checkpoint is waiting for the GPU to finish its work");
        loop->drain_seconds *= 2;
    } else if (system_has_work(system->gpu_system) || port_is_drained(system->port)) {
        return false;
    }
    loop->last_taken_seconds = now;
    return true;
}

/* The guest gets no signal: its agent is told to end its programs. */
static void interrupt(struct loop *loop, const struct signalfd_siginfo *signal)
{
    interruption_receive(&loop->interruption, signal, &(struct process){0}, 1);
    loop->outcome->interruption = loop->interruption.stop_signal;
    loop->system.was_interrupted = true;
    system_finish(&loop->system, SIGNALLED + loop->outcome->interruption);
}

static bool watch(struct loop *loop, long timeout_ns, struct error *error)
{
    struct full_system *system = &loop->system;
    struct pollfd watched[] = {{system->qemu.doorbell, POLLIN, 0},
                               {fileno(system->qemu.monitor), POLLIN, 0},
                               {loop->signals, POLLIN, 0},
                               {system_wants_input(system) ? STDIN_FILENO : -1, POLLIN, 0}};
    if (ppoll(watched, COUNT_OF(watched), &(struct timespec){0, timeout_ns}, NULL) <= 0)
        return true;
    struct signalfd_siginfo signal;
    if (watched[0].revents)
        eventfd_read(system->qemu.doorbell, &(eventfd_t){0});
    if (watched[2].revents && read(loop->signals, &signal, sizeof signal) == sizeof signal)
        interrupt(loop, &signal);
    if (watched[3].revents && !system_pass_input(system))
        interrupt(loop, &(struct signalfd_siginfo){.ssi_signo = SIGINT});
    return !watched[1].revents || qemu_is_alive(&system->qemu) ||
           error_set(error,
                     "the guest has stopped before its %s ended: it has panicked or shut down, or QEMU was killed",
                     system->script ? "script" : "work");
}

/* Gives whether the device can go on at once. */
static bool advance(struct loop *loop, bool *is_healthy, struct error *error)
{
    struct full_system *system = &loop->system;
    follow_guest_clock(loop);
    if (!system_has_work(system->gpu_system)) {
        system->options->on_idle(system->options->listener);
        return false;
    }
    uint32_t commands = system->qemu.registers->commands_read;
    loop->stride_ps = commands == loop->commands_seen
                          ? MIN(loop->stride_ps + loop->stride_ps / 2 + FIRST_STRIDE_PS, PS_PER_SECOND)
                          : FIRST_STRIDE_PS;
    loop->commands_seen = commands;
    uint64_t stride_end_ps = MAX(system->gpu_system->now_ps, loop->stamp_ps) + loop->stride_ps;
    *is_healthy = system_advance_to(
        system->gpu_system,
        system_is_counting_cycles(system->gpu_system) ? MIN(loop->guest_ps, stride_end_ps) : loop->guest_ps, error);
    system->options->on_progress(system->options->listener, !system->has_terminal);
    if (!system_is_counting_cycles(system->gpu_system))
        return true;
    bool is_behind = system->gpu_system->now_ps < loop->guest_ps;
    if (is_behind)
        loop->guest_ps = MAX(system->gpu_system->now_ps, loop->stamp_ps);
    return is_behind;
}

static bool serve_once(struct loop *loop, struct error *error)
{
    struct full_system *system = &loop->system;
    bool is_healthy = true, is_busy = may_take_commands(loop) && port_take_commands(system->port, 0);
    int asked_status = 0;
    if (system_was_told_to_stop(system->gpu_system, &asked_status))
        system_finish(system, asked_status);
    system_give_orders(system);
    port_deliver(system->port);
    is_busy |= advance(loop, &is_healthy, error);
    port_deliver(system->port);
    if (is_healthy && system_awaits_drain(system) && port_is_drained(system->port)) {
        is_busy = is_healthy = checkpoint_take(system, error);
        loop->guest_seconds = host_seconds();
    }
    bool is_off = system->qemu.registers->state == HEDDLE_OFF;
    if (is_off && system->has_started_driver)
        return error_set(error, "the guest has shut down before its work ended");
    system->has_started_driver = !is_off;
    if (is_off && host_seconds() - loop->start_seconds > BOOT_SECONDS)
        return error_set(error, "the guest has not started the GPU's driver in %.0f s%s", BOOT_SECONDS,
                         system->qemu.machine.uses_kvm ? "; try --accel tcg" : "");
    is_busy |= system->stage == GUEST_HAS_FINISHED;
    return is_healthy && watch(loop, is_busy ? 0 : system_has_work(system->gpu_system) ? AHEAD_NS : IDLE_NS, error);
}

/* The agent asks for its first order once it has the share and has started the script. */
static bool agent_has_started(const struct full_system *system)
{
    return system->next_send_seconds != 0;
}

/* After a signal, the guest may go on for as long as its files keep coming. */
static bool is_out_of_grace(const struct loop *loop)
{
    if (!loop->outcome->interruption)
        return false;
    if (loop->interruption.is_repeated || !agent_has_started(&loop->system))
        return true;
    double silent_since = MAX(loop->interruption.stop_seconds, loop->system.last_piece_seconds);
    return host_seconds() - silent_since >= GRACE_SECONDS;
}

static bool serve(struct loop *loop, struct error *error)
{
    struct full_system *system = &loop->system;
    sigset_t watched = block_stop_signals();
    loop->signals = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    loop->guest_ps = MAX(system->gpu_system->now_ps, loop->stamp_ps = port_driver_time(system->port));
    loop->start_seconds = loop->guest_seconds = host_seconds();
    system->next_send_seconds = system->options->checkpoint ? loop->guest_seconds : 0;
    bool is_healthy = true;
    while (is_healthy && system->stage != GUEST_HAS_FINISHED && !is_out_of_grace(loop))
        is_healthy = serve_once(loop, error);
    if (system->stage != GUEST_HAS_FINISHED && agent_has_started(system) && system->share.path[0])
        full_system_report(system,
                           "the guest was stopped before it had sent all its files; %s may lack its last changes",
                           system->share.path);
    close(loop->signals);
    return is_healthy;
}

bool fs_run(struct system *gpu_system, const struct fs_options *options, struct fs_outcome *outcome,
            struct error *error)
{
    struct loop loop = {{.options = options, .gpu_system = gpu_system, .results.root = -1}, outcome};
    struct full_system *system = &loop.system;
    *outcome = (struct fs_outcome){0};
    signal(SIGCHLD, SIG_DFL);
    outcome->started = system_start(system, outcome, error);
    bool is_healthy = outcome->started && serve(&loop, error);
    system_restore_terminal(system);
    if (!is_healthy && system->qemu.process > 0)
        guest_log_explain(options->out, error);
    outcome->exit_status = outcome->interruption ? SIGNALLED + outcome->interruption
                           : is_healthy          ? system->exit_status ?: system->has_lost_output
                                                 : EXIT_FAILURE;
    port_destroy(system->port);
    if (system->bus.read)
        qemu_destroy(&system->qemu);
    share_close(&system->share);
    piece_receiver_reset(&system->results);
    close(system->results.root);
    free(system->script);
    free(system->checkpoint_tags.items);
    return is_healthy;
}
