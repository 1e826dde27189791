/* What the host does for the guest beside being its GPU: output, input, files, and the end of the run. */
#include "attach/process/server.h"
#include "attach/qemu/system.h"
#include "base/host/host_clock.h"
#include "protocol/guest.h"
#include "protocol/written_files.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Changed files are fetched this often, as long as that takes no more than a tenth of the time. */
#define SEND_INTERVAL_SECONDS 2.0
#define SEND_SHARE 0.1

enum { QUIT_KEY = 0x1d /* Ctrl-] */ };

void full_system_report(const struct full_system *system, const char *format, ...)
{
    struct error text = {""};
    va_list arguments;
    va_start(arguments, format);
    error_append_list(&text, format, arguments);
    va_end(arguments);
    system->options->report(system->options->listener, text.message);
}

struct service_call {
    struct full_system *system;
    uint64_t word;
    const uint8_t *payload;
    size_t payload_bytes;
    uint32_t tag; /* a service that answers later takes it */
    struct reply reply;
    const void *reply_payload;
    uint8_t room[MAX_PAYLOAD_BYTES];
};

/* Signals are blocked, and a reader that has stalled must not keep them waiting. */
static bool await_room(const struct full_system *system, int file)
{
    enum { PATIENCE_MS = 100 };
    sigset_t stops = block_stop_signals(), pending;
    while (poll(&(struct pollfd){file, POLLOUT, 0}, 1, system->was_interrupted ? 0 : PATIENCE_MS) == 0) {
        sigpending(&pending);
        sigandset(&pending, &pending, &stops);
        if (system->was_interrupted || !sigisemptyset(&pending))
            return false;
    }
    return true;
}

static enum status print(struct service_call *call)
{
    struct full_system *system = call->system;
    int file = call->word == STDERR_FILENO ? STDERR_FILENO : STDOUT_FILENO;
    for (size_t done = 0; done < call->payload_bytes && await_room(system, file);) {
        ssize_t written = write(file, call->payload + done, MIN(call->payload_bytes - done, PIPE_BUF));
        if (written < 0 && errno != EAGAIN) {
            if (system->stage == GUEST_RUNS)
                full_system_report(system, "cannot write the guest's output: %s", strerror(errno));
            system_finish(system, EXIT_FAILURE);
            system->has_lost_output = true;
            return STATUS_OPERATING_SYSTEM;
        }
        done += (size_t)MAX(written, 0);
    }
    return STATUS_OK;
}

static enum status describe_run(struct service_call *call)
{
    struct winsize size = {0};
    ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
    call->reply = (struct reply){.values = {call->system->task, size.ws_row, size.ws_col}};
    return STATUS_OK;
}

static enum status read_script(struct service_call *call)
{
    size_t offset = MIN(call->word, call->system->script_bytes);
    call->reply.payload_bytes = (uint32_t)MIN(call->system->script_bytes - offset, MAX_PAYLOAD_BYTES);
    call->reply_payload = call->reply.payload_bytes ? call->system->script + offset : NULL;
    return STATUS_OK;
}

static enum status read_share(struct service_call *call)
{
    struct error error;
    size_t bytes = 0;
    if (!share_read(&call->system->share, call->word, call->room, &bytes, &error)) {
        full_system_report(call->system, "--share: %s", error.message);
        return STATUS_OPERATING_SYSTEM;
    }
    call->reply.payload_bytes = (uint32_t)bytes;
    call->reply_payload = call->room;
    return STATUS_OK;
}

static enum status report_loss(struct full_system *system, const char *folder, const struct error *error)
{
    full_system_report(system, "cannot write %s/%s", folder, error->message);
    system->has_lost_output = true;
    return STATUS_OPERATING_SYSTEM;
}

static enum status write_share(struct service_call *call)
{
    struct full_system *system = call->system;
    if (!system->share.path[0]) {
        if (!system->was_told_of_no_share)
            full_system_report(system, "the guest has written in /share, but no --share was given to keep that in");
        system->was_told_of_no_share = true;
        return STATUS_NOT_FOUND;
    }
    system->last_piece_seconds = host_seconds();
    struct error message;
    enum share_outcome outcome = share_write(&system->share, call->payload, call->payload_bytes, call->word, &message);
    if (outcome == SHARE_FAILED)
        return report_loss(system, system->share.path, &message);
    if (outcome == SHARE_SET_ASIDE)
        full_system_report(system, "%s", message.message);
    return outcome == SHARE_NEEDLESS ? STATUS_OPERATING_SYSTEM : STATUS_OK;
}

/* With no folders in a name, checkpoints are out of reach. */
static enum status write_result(struct service_call *call)
{
    struct full_system *system = call->system;
    struct error error;
    if (written_file_receive(&system->results, call->payload, call->payload_bytes, &error))
        return STATUS_OK;
    return system->results.was_needless ? STATUS_OPERATING_SYSTEM : report_loss(system, system->options->out, &error);
}

static enum status await_order(struct service_call *call)
{
    struct full_system *system = call->system;
    if (system->order_tag)
        return STATUS_NOT_PERMITTED;
    double now = host_seconds(), taken = system->order_seconds ? now - system->order_seconds : 0;
    system->next_send_seconds = now + MAX(SEND_INTERVAL_SECONDS, taken / SEND_SHARE);
    system->stage = system->stage == GUEST_FINISHES ? GUEST_HAS_FINISHED : system->stage;
    system->before_checkpoint = system->before_checkpoint == FILES_BEING_SENT ? FILES_SENT : system->before_checkpoint;
    system->order_tag = call->tag;
    call->tag = 0;
    return STATUS_OK;
}

static enum status end_run(struct service_call *call)
{
    system_finish(call->system, (int)MIN(call->word, UINT8_MAX));
    return STATUS_OK;
}

static enum status ask_for_checkpoint(struct service_call *call)
{
    if (!call->tag || !LIST_APPEND(&call->system->checkpoint_tags, call->tag))
        return STATUS_INVALID_VALUE;
    call->tag = 0;
    return STATUS_OK;
}

void serve_platform(struct system_bus *bus, const struct heddle_command *command, const void *payload)
{
    static enum status (*const services[])(struct service_call *) = {
        [SERVICE_PRINT] = print,
        [SERVICE_DESCRIBE_RUN] = describe_run,
        [SERVICE_READ_SCRIPT] = read_script,
        [SERVICE_READ_SHARE] = read_share,
        [SERVICE_WRITE_SHARE] = write_share,
        [SERVICE_WRITE_RESULT] = write_result,
        [SERVICE_AWAIT_ORDER] = await_order,
        [SERVICE_EXIT] = end_run,
        [SERVICE_CHECKPOINT] = ask_for_checkpoint,
    };
    struct service_call call = {(struct full_system *)bus, command->with.words[0], payload, command->payload_bytes,
                                command->tag};
    enum status status = command->handle < COUNT_OF(services) ? services[command->handle](&call) : STATUS_NOT_SUPPORTED;
    call.reply.status = status;
    if (call.tag)
        port_complete(call.system->port, call.tag, call.reply, call.reply_payload);
}

void system_finish(struct full_system *system, int exit_status)
{
    if (system->stage != GUEST_RUNS)
        return;
    system->stage = GUEST_MUST_FINISH;
    system->exit_status = exit_status;
}

static void give_order(struct full_system *system, enum guest_order order, const void *payload, size_t bytes)
{
    port_complete(system->port, system->order_tag, (struct reply){.payload_bytes = (uint32_t)bytes, .values = {order}},
                  payload);
    system->order_tag = 0;
    system->order_seconds = host_seconds();
}

/* Keys go to the guest as they are typed. Heddle's own lines still need their carriage returns. */
static void take_terminal(struct full_system *system)
{
    if (system->has_terminal || system->task != TASK_SHELL_ON_TERMINAL ||
        tcgetattr(STDIN_FILENO, &system->terminal) != 0)
        return;
    full_system_report(system, "this is the guest's console; \"exit\" or Ctrl-] ends the run");
    struct termios raw = system->terminal;
    cfmakeraw(&raw);
    raw.c_oflag = system->terminal.c_oflag;
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    system->has_terminal = true;
}

void system_restore_terminal(struct full_system *system)
{
    if (system->has_terminal)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &system->terminal);
}

void system_give_orders(struct full_system *system)
{
    if (!system->order_tag)
        return;
    take_terminal(system);
    if (system->stage == GUEST_MUST_FINISH) {
        system->stage = GUEST_FINISHES;
        give_order(system, ORDER_FINISH, NULL, 0);
    } else if (system->stage != GUEST_RUNS || !system->share.path[0] || system_awaits_drain(system)) {
        return;
    } else if (system->checkpoint_tags.count) {
        system->before_checkpoint = FILES_BEING_SENT;
        give_order(system, ORDER_SEND_ALL_CHANGES, NULL, 0);
    } else if (host_seconds() >= system->next_send_seconds) {
        give_order(system, ORDER_SEND_CHANGES, NULL, 0);
    }
}

/* Files go first, or a restored run would take them for new, and write them over what the host has by then. */
bool system_awaits_drain(const struct full_system *system)
{
    return system->checkpoint_tags.count && system->stage == GUEST_RUNS &&
           (system->before_checkpoint == FILES_SENT || !system->share.path[0]);
}

bool system_wants_input(const struct full_system *system)
{
    return system->task != TASK_SCRIPT && system->order_tag && !system->input_has_ended;
}

bool system_pass_input(struct full_system *system)
{
    char text[4096];
    ssize_t bytes = read(STDIN_FILENO, text, sizeof text);
    if (bytes < 0 && errno == EAGAIN)
        return true;
    if (system->has_terminal && bytes > 0 && memchr(text, QUIT_KEY, (size_t)bytes))
        return false;
    system->input_has_ended = bytes <= 0;
    give_order(system, ORDER_TAKE_INPUT, text, (size_t)MAX(bytes, 0));
    return true;
}
