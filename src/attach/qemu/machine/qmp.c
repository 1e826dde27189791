#include "attach/qemu/machine/qmp.h"

#include "base/host/socket.h"

#include <stdlib.h>
#include <sys/time.h>

enum { PATIENCE_SECONDS = 120 };

void qmp_limit_patience(int socket)
{
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
}

FILE *qmp_open(int socket)
{
    qmp_limit_patience(socket);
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

json_t *qmp_ask(FILE *monitor, const char *command, int file, struct error *error)
{
    json_t *message = NULL;
    if (socket_send(fileno(monitor), command, strlen(command), &file, file >= 0))
        while ((message = read_message(monitor)) && !json_object_get(message, "return") &&
               !json_object_get(message, "error"))
            json_decref(message);
    json_t *returned = json_incref(json_object_get(message, "return"));
    const char *refusal = json_string_value(json_object_get(json_object_get(message, "error"), "desc"));
    if (!returned)
        error_write(error, "QEMU %s%s", refusal ? "refuses: " : "has stopped", refusal ?: "");
    json_decref(message);
    return returned;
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
