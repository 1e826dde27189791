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

/* All that a process knows of its way to the device. */
struct connection {
    pthread_mutex_t lock; /* over opening and closing */
    _Atomic bool is_open;
    _Atomic enum status status; /* the failure that every later call returns */
    _Atomic uint32_t generation;
    struct link link;
    struct shared_pages pages;
    struct greeting greeting; /* the bounds of the device's addresses */
    struct device_description device;
    pthread_mutex_t output_lock; /* keeps what kernels print in order */
};

static _Thread_local bool runs_host_callbacks;

/* A process has one connection. Only current_connection names it. */
static struct connection only_connection = {.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                                            .generation = 1,
                                            .link = {.file = -1, .ring_lock = PTHREAD_MUTEX_INITIALIZER},
                                            .pages = {.lock = PTHREAD_MUTEX_INITIALIZER, .file = -1},
                                            .output_lock = PTHREAD_MUTEX_INITIALIZER};

/* The connection that the calling thread's commands go to. */
static struct connection *current_connection(void)
{
    return &only_connection;
}

void connection_mark_callback_thread(void)
{
    runs_host_callbacks = true;
}

bool connection_is_callback_thread(void)
{
    return runs_host_callbacks;
}

/* Hands a command to the link. Returns false if the simulator has gone, and tells the user so once. */
static bool send_command(struct connection *connection, struct command command, const void *payload,
                         struct reply *reply, void *reply_payload)
{
    struct link *link = &connection->link;
    if (__libc_single_threaded)
        command.flags |= COMMAND_ALONE;
    if (link->ops->send(link, command, payload, reply, reply_payload, runs_host_callbacks))
        return true;
    if (atomic_exchange(&connection->status, STATUS_DEVICE_UNAVAILABLE) != STATUS_DEVICE_UNAVAILABLE)
        complain("the simulator has stopped, so CUDA calls fail from here on");
    return false;
}

/* Sends a command and waits for its reply, whose payload goes on the heap if it is wanted. Notes a kernel's failure. */
static enum status exchange(struct connection *connection, struct command command, const void *payload,
                            struct reply *reply, void **reply_payload)
{
    void *room = reply_payload ? malloc(MAX_PAYLOAD_BYTES) : NULL;
    if (reply_payload && !room)
        *reply = (struct reply){.status = STATUS_OUT_OF_MEMORY};
    else if (!send_command(connection, command, payload, reply, room))
        *reply = (struct reply){.status = STATUS_DEVICE_UNAVAILABLE};
    if (room && (reply->status == STATUS_OK || reply->payload_bytes))
        *reply_payload = realloc(room, reply->payload_bytes + 1) ?: room;
    else
        free(room);
    if (reply->context_status != STATUS_OK)
        connection->status = reply->context_status;
    return reply->status;
}

/* Fetches what kernels have printed. It goes through the program's own stdout and stderr, so that it keeps its place
 * among what the program prints. */
static void print_kernel_output(struct connection *connection)
{
    struct reply reply = {.has_output = true};
    pthread_mutex_lock(&connection->output_lock);
    for (enum status status = STATUS_OK; status == STATUS_OK && reply.has_output;) {
        void *text = NULL;
        status = exchange(connection, (struct command){.kind = COMMAND_TAKE_OUTPUT}, NULL, &reply, &text);
        if (status == STATUS_OK)
            fwrite(text, 1, reply.payload_bytes, reply.values[0] ? stderr : stdout);
        free(text);
    }
    fflush(stdout);
    pthread_mutex_unlock(&connection->output_lock);
}

/* Runs in the child of a fork. As with NVIDIA's runtime, a child cannot use a context that its parent had opened. */
static void forget_in_child(void)
{
    struct connection *connection = current_connection();
    if (!connection->is_open)
        return;
    /* In a guest the mapping would keep the context open, even once the parent had gone. */
    bool keeps_pages = connection->link.ops != &guest_link;
    shared_pages_close(&connection->pages, keeps_pages);
    connection->link.ops->forget(&connection->link);
    connection->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    connection->is_open = false;
    connection->status = STATUS_NOT_INITIALISED;
}

/* The kind of link that reaches the device from this process, or null if it was not started by Heddle. */
static const struct link_ops *choose_link(void)
{
    if (link_is_in_guest())
        return &guest_link;
    return getenv(SOCKET_VARIABLE) ? &local_link : NULL;
}

/* Opens the link, and fetches the description of the GPU. On failure the caller undoes what was done. */
static bool greet_device(struct connection *connection)
{
    int file = connection->link.ops->open(&connection->link, &connection->greeting);
    if (file < 0) {
        complain("cannot reach the simulator: %s", strerror(errno));
        return false;
    }
    shared_pages_open(&connection->pages, file, &connection->greeting);
    struct reply reply;
    void *description = NULL;
    enum status status = exchange(connection, (struct command){.kind = COMMAND_DESCRIBE}, NULL, &reply, &description);
    if (status == STATUS_OK)
        memcpy(&connection->device, description, sizeof connection->device);
    free(description);
    return status == STATUS_OK;
}

/* Opens a closed connection, whose lock the caller holds. */
static enum status connect_to_device(struct connection *connection)
{
    connection->link.ops = choose_link();
    if (!connection->link.ops) {
        complain("this is Heddle's CUDA driver; start the program with \"heddle run -- PROGRAM\"");
        return STATUS_NO_DEVICE;
    }
    if (!greet_device(connection)) {
        shared_pages_close(&connection->pages, false);
        connection->link.ops->forget(&connection->link);
        return STATUS_DEVICE_UNAVAILABLE;
    }
    if (connection->generation == 1)
        pthread_atfork(NULL, NULL, forget_in_child);
    connection->is_open = true;
    return STATUS_OK;
}

enum status connection_open(void)
{
    struct connection *connection = current_connection();
    if (!connection->is_open) {
        pthread_mutex_lock(&connection->lock);
        if (!connection->is_open && connection->status == STATUS_OK)
            connection->status = connect_to_device(connection);
        pthread_mutex_unlock(&connection->lock);
    }
    return connection->status;
}

bool connection_is_open(void)
{
    return current_connection()->is_open;
}

enum status connection_status(void)
{
    return current_connection()->status;
}

void connection_close(void)
{
    struct connection *connection = current_connection();
    if (!connection->is_open)
        return;
    pthread_mutex_lock(&connection->lock);
    shared_pages_close(&connection->pages, false);
    connection->link.ops->close(&connection->link);
    connection->is_open = false;
    connection->status = STATUS_OK;
    connection->generation++;
    pthread_mutex_unlock(&connection->lock);
}

void connection_await_end(int exit_status)
{
    struct link *link = &current_connection()->link;
    link->ops->await_end(link);
    _exit(exit_status);
}

/* Waits at exit for the work that a program has left queued, so that it still runs, and still prints. */
__attribute__((destructor)) static void finish_at_exit(void)
{
    if (!connection_is_open())
        return;
    fflush(stdout);
    if (!runs_host_callbacks)
        device_call((struct command){.kind = COMMAND_WAIT_CONTEXT, .flags = COMMAND_EXITS}, NULL, NULL);
}

uint32_t connection_generation(void)
{
    return current_connection()->generation;
}

const struct device_description *connection_device(void)
{
    return &current_connection()->device;
}

enum address_class connection_classify(const void *pointer)
{
    const struct greeting *greeting = &current_connection()->greeting;
    uintptr_t address = (uintptr_t)pointer;
    if (address < greeting->device_base || address >= greeting->end)
        return ADDRESS_PAGEABLE;
    return address < greeting->host_visible_base ? ADDRESS_DEVICE : ADDRESS_HOST_VISIBLE;
}

void connection_unmap(const void *start, size_t bytes)
{
    shared_pages_unmap(&current_connection()->pages, start, bytes);
}

enum status connection_lend_memory(void)
{
    struct link *link = &current_connection()->link;
    return link->ops->lend_memory(link);
}

enum status connection_pin(const void *start, size_t bytes, bool writes)
{
    struct link *link = &current_connection()->link;
    return link->ops->pin(link, start, bytes, writes);
}

void connection_unpin(const void *start)
{
    struct link *link = &current_connection()->link;
    link->ops->unpin(link, start);
}

/* Whether the reply to a command may have to wait for work on the device. */
static bool may_block(struct command command)
{
    bool is_wait = command.kind == COMMAND_WAIT_CONTEXT || command.kind == COMMAND_WAIT_STREAM ||
                   command.kind == COMMAND_WAIT_EVENT;
    return command.flags & COMMAND_WAITS || (is_wait && !(command.flags & COMMAND_POLLS));
}

enum status device_fetch(struct command command, const void *payload, struct reply *reply, void **reply_payload)
{
    struct connection *connection = current_connection();
    struct reply ignored;
    reply = reply ? reply : &ignored;
    *reply = (struct reply){.status = connection_open()};
    if (runs_host_callbacks && may_block(command)) {
        complain("a host function cannot make a CUDA call that waits for the GPU");
        reply->status = STATUS_NOT_PERMITTED;
    }
    if (reply->status != STATUS_OK)
        return reply->status;
    enum status status = exchange(connection, command, payload, reply, reply_payload);
    if (status == STATUS_OK)
        status = shared_pages_map_reply(&connection->pages, &command, reply);
    if (reply->has_output)
        print_kernel_output(connection);
    return status;
}

enum status device_call(struct command command, const void *payload, struct reply *reply)
{
    return device_fetch(command, payload, reply, NULL);
}

enum status device_call_after_failure(struct command command, struct reply *reply)
{
    struct connection *connection = current_connection();
    enum status status = exchange(connection, command, NULL, reply, NULL);
    if (reply->has_output)
        print_kernel_output(connection);
    return status;
}

enum status device_post(struct command command, const void *payload)
{
    enum status status = connection_open();
    if (status != STATUS_OK)
        return status;
    return send_command(current_connection(), command, payload, NULL, NULL) ? STATUS_OK : STATUS_DEVICE_UNAVAILABLE;
}
