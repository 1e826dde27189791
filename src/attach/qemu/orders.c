#include "attach/qemu/orders.h"

#include "base/host/host_clock.h"
#include "protocol/guest.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Changed files are fetched this often, as long as that takes no more than the given fraction of the time. */
#define SEND_INTERVAL_SECONDS 2.0
#define SEND_TIME_FRACTION 0.1

enum { QUIT_KEY = 0x1d /* Ctrl-] */ };

void guest_note_awaiting_order(struct guest_run *run, uint32_t tag)
{
    double now = host_seconds();
    double last_order_took_seconds = run->order_seconds ? now - run->order_seconds : 0;
    run->next_send_seconds = now + MAX(SEND_INTERVAL_SECONDS, last_order_took_seconds / SEND_TIME_FRACTION);
    if (run->stage == GUEST_FINISHES)
        run->stage = GUEST_HAS_FINISHED;
    if (run->files_before_checkpoint == FILES_BEING_SENT)
        run->files_before_checkpoint = FILES_SENT;
    run->order_tag = tag;
}

bool guest_agent_has_started(const struct guest_run *run)
{
    return run->next_send_seconds != 0;
}

void guest_ask_to_finish(struct guest_run *run, int exit_status)
{
    if (run->stage != GUEST_RUNS)
        return;
    run->stage = GUEST_MUST_FINISH;
    run->exit_status = exit_status;
}

/* The files go first. Otherwise a restored run would take them for new, and write them over what the host has by then.
 */
bool guest_checkpoint_awaits_gpu(const struct guest_run *run)
{
    bool files_are_sent = run->files_before_checkpoint == FILES_SENT || !guest_has_share(run);
    return run->checkpoint_tags.count && run->stage == GUEST_RUNS && files_are_sent;
}

/* Answers the agent's request with an order. */
static void send_order(struct guest_run *run, enum guest_order order, const void *payload, size_t bytes)
{
    struct reply reply = {.payload_bytes = (uint32_t)bytes, .values = {order}};
    bus_device_complete(run->device, run->order_tag, reply, payload);
    run->order_tag = 0;
    run->order_seconds = host_seconds();
}

/* Makes the terminal the guest's console, so that keys go there as they are typed. Its output settings stay, since
 * Heddle's own lines still need their carriage returns. */
static void take_terminal(struct guest_run *run)
{
    if (run->has_terminal || run->task != TASK_SHELL_ON_TERMINAL)
        return;
    if (tcgetattr(STDIN_FILENO, &run->saved_terminal) != 0)
        return;
    system_report(run->system, "this is the guest's console; \"exit\" or Ctrl-] ends the run");
    struct termios raw = run->saved_terminal;
    cfmakeraw(&raw);
    raw.c_oflag = run->saved_terminal.c_oflag;
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    run->has_terminal = true;
}

void guest_restore_terminal(struct guest_run *run)
{
    if (run->has_terminal)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &run->saved_terminal);
}

void guest_give_order(struct guest_run *run)
{
    if (!run->order_tag)
        return;
    take_terminal(run);
    if (run->stage == GUEST_MUST_FINISH) {
        run->stage = GUEST_FINISHES;
        send_order(run, ORDER_FINISH, NULL, 0);
        return;
    }
    if (run->stage != GUEST_RUNS || !guest_has_share(run) || guest_checkpoint_awaits_gpu(run))
        return;
    if (run->checkpoint_tags.count) {
        run->files_before_checkpoint = FILES_BEING_SENT;
        send_order(run, ORDER_SEND_ALL_CHANGES, NULL, 0);
    } else if (host_seconds() >= run->next_send_seconds) {
        send_order(run, ORDER_SEND_CHANGES, NULL, 0);
    }
}

bool guest_wants_input(const struct guest_run *run)
{
    return run->task != TASK_SCRIPT && run->order_tag && !run->input_has_ended;
}

bool guest_pass_input(struct guest_run *run)
{
    char text[4096];
    ssize_t bytes = read(STDIN_FILENO, text, sizeof text);
    if (bytes < 0 && errno == EAGAIN)
        return true;
    if (run->has_terminal && bytes > 0 && memchr(text, QUIT_KEY, (size_t)bytes))
        return false;
    run->input_has_ended = bytes <= 0;
    send_order(run, ORDER_TAKE_INPUT, text, (size_t)MAX(bytes, 0));
    return true;
}
