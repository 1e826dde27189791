#include "attach/qemu/machine/qmp.h"

#include "base/host/socket.h"

#include <stdlib.h>
#include <sys/time.h>

enum { TIMEOUT_SECONDS = 120 };

void qmp_set_timeout(int socket)
{
    const struct timeval timeout = {.tv_sec = TIMEOUT_SECONDS};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
}

FILE *qmp_open(int socket)
{
    qmp_set_timeout(socket);
    return fdopen(socket, "r");
}

static json_t *read_message(FILE *monitor)
{
    char *line = NULL;
    json_t *message = getline(&line, &(size_t){0}, monitor) > 0 ? json_loads(line, 0, NULL) : NULL;
    free(line);
    return message;
}

bool qmp_skip_event(FILE *monitor)
{
    json_t *event = read_message(monitor);
    json_decref(event);
    return event;
}

/* Reads the answer to a command, past any events that come first. Null if QEMU has gone. */
static json_t *read_answer(FILE *monitor)
{
    for (;;) {
        json_t *message = read_message(monitor);
        if (!message || json_object_get(message, "return") || json_object_get(message, "error"))
            return message;
        json_decref(message);
    }
}

json_t *qmp_ask(FILE *monitor, const char *command, int file, struct error *error)
{
    bool is_sent = socket_send(fileno(monitor), command, strlen(command), &file, file >= 0);
    json_auto_t *answer = is_sent ? read_answer(monitor) : NULL;
    json_t *returned = json_object_get(answer, "return");
    if (returned)
        return json_incref(returned);
    const char *refusal = json_string_value(json_object_get(json_object_get(answer, "error"), "desc"));
    if (refusal)
        error_write(error, "QEMU refuses: %s", refusal);
    else
        error_write(error, "QEMU has stopped");
    return NULL;
}

bool qmp_order(FILE *monitor, struct error *error, const char *format, ...)
{
    struct error command = {""};
    va_list arguments;
    va_start(arguments, format);
    error_append_list(&command, format, arguments);
    va_end(arguments);
    json_t *returned = qmp_ask(monitor, command.message, -1, error);
    json_decref(returned);
    return returned;
}
