#include "cuda/driver/link/connection.h"

#include "cuda/driver/link/link.h"
#include "cuda/driver/link/shared_pages.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/single_threaded.h>
#include <unistd.h>

static struct {
    pthread_mutex_t lock; /* over opening and closing */
    _Atomic bool is_open;
    _Atomic enum status status;
    _Atomic uint32_t generation;
    const struct link *link;
    struct greeting greeting;
    struct device_description device;
    pthread_mutex_t output_lock;
} connection = {
    .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, .generation = 1, .output_lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local bool runs_host_functions;

void connection_note_host_function_thread(void)
{
    runs_host_functions = true;
}

bool connection_is_host_function_thread(void)
{
    return runs_host_functions;
}

static bool send_command(struct command command, const void *payload, struct reply *reply, void *reply_payload)
{
    if (__libc_single_threaded)
        command.flags |= COMMAND_ALONE;
    if (connection.link->send(command, payload, reply, reply_payload, runs_host_functions))
        return true;
    if (atomic_exchange(&connection.status, STATUS_DEVICE_UNAVAILABLE) != STATUS_DEVICE_UNAVAILABLE)
        complain("the simulator has stopped, so CUDA calls fail from here on");
    return false;
}

static enum status exchange(struct command command, const void *payload, struct reply *reply, void **reply_payload)
{
    void *room = reply_payload ? malloc(MAX_PAYLOAD_BYTES) : NULL;
    if (reply_payload && !room)
        *reply = (struct reply){STATUS_OUT_OF_MEMORY};
    else if (!send_command(command, payload, reply, room))
        *reply = (struct reply){STATUS_DEVICE_UNAVAILABLE};
    if (room && (reply->status == STATUS_OK || reply->payload_bytes))
        *reply_payload = realloc(room, reply->payload_bytes + 1) ?: room;
    else
        free(room);
    if (reply->context_status != STATUS_OK)
        connection.status = reply->context_status;
    return reply->status;
}

/* It goes through the program's own streams, so that it keeps its place among what the program prints. */
static void print_kernel_output(void)
{
    struct reply reply = {.has_output = true};
    pthread_mutex_lock(&connection.output_lock);
    for (enum status status = STATUS_OK; status == STATUS_OK && reply.has_output;) {
        void *text = NULL;
        status = exchange((struct command){COMMAND_TAKE_OUTPUT}, NULL, &reply, &text);
        if (status == STATUS_OK)
            fwrite(text, 1, reply.payload_bytes, reply.values[0] ? stderr : stdout);
        free(text);
    }
    fflush(stdout);
    pthread_mutex_unlock(&connection.output_lock);
}

/* As with NVIDIA's runtime, a child cannot use a context that its parent had opened. */
static void forget_in_child(void)
{
    if (!connection.is_open)
        return;
    /* In a guest the mapping would keep the context open, even once the parent had gone. */
    addresses_close(connection.link != &guest_link);
    connection.link->forget();
    connection.lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    connection.is_open = false;
    connection.status = STATUS_NOT_INITIALISED;
}

static enum status connect_to_device(void)
{
    connection.link = link_is_in_guest() ? &guest_link : getenv(SOCKET_VARIABLE) ? &local_link : NULL;
    if (!connection.link) {
        complain("this is Heddle's CUDA driver; start the program with \"heddle run -- PROGRAM\"");
        return STATUS_NO_DEVICE;
    }
    int file = connection.link->open(&connection.greeting);
    bool connected = file >= 0;
    if (connected)
        addresses_open(file, &connection.greeting);
    else
        complain("cannot reach the simulator: %s", strerror(errno));

    struct reply reply;
    void *description = NULL;
    if (!connected || exchange((struct command){COMMAND_DESCRIBE}, NULL, &reply, &description) != STATUS_OK) {
        addresses_close(false);
        free(description);
        connection.link->forget();
        return STATUS_DEVICE_UNAVAILABLE;
    }
    memcpy(&connection.device, description, sizeof connection.device);
    free(description);
    if (connection.generation == 1)
        pthread_atfork(NULL, NULL, forget_in_child);
    connection.is_open = true;
    return STATUS_OK;
}

enum status connection_open(void)
{
    if (!connection.is_open) {
        pthread_mutex_lock(&connection.lock);
        if (!connection.is_open && connection.status == STATUS_OK)
            connection.status = connect_to_device();
        pthread_mutex_unlock(&connection.lock);
    }
    return connection.status;
}

bool connection_is_open(void)
{
    return connection.is_open;
}

enum status connection_status(void)
{
    return connection.status;
}

void connection_close(void)
{
    if (!connection.is_open)
        return;
    pthread_mutex_lock(&connection.lock);
    addresses_close(false);
    connection.link->close();
    connection.is_open = false;
    connection.status = STATUS_OK;
    connection.generation++;
    pthread_mutex_unlock(&connection.lock);
}

void connection_await_end(int exit_status)
{
    connection.link->await_end();
    _exit(exit_status);
}

/* Work that a program leaves queued still runs, and still prints. */
__attribute__((destructor)) static void finish_at_exit(void)
{
    if (!connection.is_open)
        return;
    fflush(stdout);
    if (!runs_host_functions)
        device_call((struct command){COMMAND_WAIT_CONTEXT, COMMAND_EXITS}, NULL, NULL);
}

uint32_t connection_generation(void)
{
    return connection.generation;
}

const struct device_description *connection_device(void)
{
    return &connection.device;
}

enum address_class connection_classify(const void *pointer)
{
    const struct greeting *greeting = &connection.greeting;
    uintptr_t address = (uintptr_t)pointer;
    if (address < greeting->device_base || address >= greeting->end)
        return ADDRESS_PAGEABLE;
    return address < greeting->host_visible_base ? ADDRESS_DEVICE : ADDRESS_HOST_VISIBLE;
}

static bool may_block(struct command command)
{
    return command.flags & COMMAND_WAITS || (command.kind >= COMMAND_WAIT_CONTEXT &&
                                             command.kind <= COMMAND_WAIT_EVENT && !(command.flags & COMMAND_POLLS));
}

enum status device_fetch(struct command command, const void *payload, struct reply *reply, void **reply_payload)
{
    struct reply ignored;
    reply = reply ? reply : &ignored;
    *reply = (struct reply){connection_open()};
    if (runs_host_functions && may_block(command)) {
        complain("a host function cannot make a CUDA call that waits for the GPU");
        reply->status = STATUS_NOT_PERMITTED;
    }
    if (reply->status != STATUS_OK)
        return reply->status;
    enum status status = exchange(command, payload, reply, reply_payload) ?: addresses_follow_reply(&command, reply);
    if (reply->has_output)
        print_kernel_output();
    return status;
}

enum status device_call(struct command command, const void *payload, struct reply *reply)
{
    return device_fetch(command, payload, reply, NULL);
}

enum status device_call_regardless(struct command command, struct reply *reply)
{
    enum status status = exchange(command, NULL, reply, NULL);
    if (reply->has_output)
        print_kernel_output();
    return status;
}

enum status device_post(struct command command, const void *payload)
{
    enum status status = connection_open();
    return status != STATUS_OK || send_command(command, payload, NULL, NULL) ? status : STATUS_DEVICE_UNAVAILABLE;
}
