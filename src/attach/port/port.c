#include "attach/port/port_state.h"
#include "base/list.h"
#include "device/commands/commands.h"
#include "device/lifecycle.h"
#include "device/memory/registered/registrations.h"
#include "device/run.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#define SAME(public, own) _Static_assert((size_t)(public) == (size_t)(own), #public " must agree with " #own)
#define COMMAND_START offsetof(struct heddle_command, kind)
#define REPLY_START offsetof(struct heddle_completion, status)

SAME(sizeof(struct heddle_command), COMMAND_START + sizeof(struct command));
SAME(sizeof(struct heddle_completion), REPLY_START + sizeof(struct reply));
SAME(offsetof(struct heddle_command, with.launch.priority), COMMAND_START + offsetof(struct command, launch.priority));
SAME(HEDDLE_MOST_PAYLOAD_BYTES, MAX_PAYLOAD_BYTES);
SAME(HEDDLE_PROGRAM_PAGE_BYTES, REGISTERED_PAGE_BYTES);
SAME(HEDDLE_DEVICE_MEMORY, MEMORY_DEVICE);
SAME(HEDDLE_ALLOCATE, COMMAND_ALLOCATE);
SAME(HEDDLE_FREE, COMMAND_FREE);
SAME(HEDDLE_LOAD_MODULE, COMMAND_LOAD_MODULE);
SAME(HEDDLE_FIND_KERNEL, COMMAND_FIND_KERNEL);
SAME(HEDDLE_FIND_VARIABLE, COMMAND_FIND_VARIABLE);
SAME(HEDDLE_LAUNCH, COMMAND_LAUNCH);
SAME(HEDDLE_CREATE_STREAM, COMMAND_CREATE_STREAM);
SAME(HEDDLE_WAIT_CONTEXT, COMMAND_WAIT_CONTEXT);
SAME(HEDDLE_WAIT_STREAM, COMMAND_WAIT_STREAM);

/* A shared page is one of the host's mappings, of which a process may have some 65,000. */
enum { MOST_COMMANDS_AT_ONCE = 256, MAX_AWAITED = 4096, MAX_SHARED_PAGES = 32768, PS_PER_NS = 1000 };
#define LATEST_STAMP_NS (UINT64_C(1) << 52)

bool port_add_to_backlog(struct port *port, const void *data, size_t bytes)
{
    if (port->backlog.length + bytes > port->backlog.capacity) {
        size_t capacity = 2 * (port->backlog.length + bytes);
        uint8_t *larger = realloc(port->backlog.bytes, capacity);
        if (!larger)
            return false;
        port->backlog.bytes = larger;
        port->backlog.capacity = capacity;
    }
    if (bytes)
        memcpy(port->backlog.bytes + port->backlog.length, data, bytes);
    port->backlog.length += bytes;
    return true;
}

static void complete(struct port *port, struct heddle_completion completion, const struct reply *reply,
                     const void *payload)
{
    memcpy((char *)&completion + REPLY_START, reply, sizeof *reply);
    if (!port_add_to_backlog(port, &completion, sizeof completion) ||
        !port_add_to_backlog(port, payload, reply->payload_bytes) ||
        !port_add_to_backlog(port, (char[8]){0}, heddle_padded(reply->payload_bytes) - reply->payload_bytes))
        port->own.state = HEDDLE_BROKEN;
}

static uint64_t present_ns(const struct port *port)
{
    return ceil_div(port->bus->wait_until ? port->bus->wait_until(port->bus, 0) : port->driver_ps, PS_PER_NS);
}

void port_complete(struct port *port, uint32_t tag, struct reply reply, const void *payload)
{
    complete(port, (struct heddle_completion){present_ns(port), .tag = tag}, &reply, payload);
}

static uint32_t number_of(const struct port_client *client)
{
    return (uint32_t)(client - client->port->clients) + 1;
}

static void answer(struct client *base, uint32_t tag, const struct reply *reply, const void *payload)
{
    struct port_client *client = (struct port_client *)base;
    client->awaited--;
    complete(client->port,
             (struct heddle_completion){ceil_div(client->context->clock_ps, PS_PER_NS), number_of(client), tag}, reply,
             payload);
}

struct port_client *port_client_at(struct port *port, size_t index)
{
    port->clients[index].client.answer = answer;
    port->clients[index].port = port;
    return &port->clients[index];
}

static bool access_guest(void *guest, uint64_t address, void *data, size_t bytes, bool writes)
{
    struct system_bus *bus = guest;
    return writes ? bus->write(bus, address, data, bytes) : bus->read(bus, address, data, bytes);
}

/* Only a bus whose memory is a file of the host's can be used at any moment, by any thread. */
bool port_lend_system(struct port_client *client)
{
    struct system_bus *bus = client->port->bus;
    return !bus->locate_page ||
           memory_connect_guest(&client->context->memory, (struct guest_memory){.access = access_guest, .guest = bus});
}

/* With an address, its shareable addresses start there if they can. */
static struct reply open_context(struct port *port, uint64_t shareable_address)
{
    size_t index = 0;
    while (index < MAX_PORT_CONTEXTS && port->clients[index].context)
        index++;
    struct error error = {"a driver has asked for too many contexts"};
    struct port_client *client = index < MAX_PORT_CONTEXTS ? port_client_at(port, index) : NULL;
    if (!client || !(client->context = context_open(port->system, &client->client, &error))) {
        system_report(port->system, "%s", error.message);
        return (struct reply){STATUS_OUT_OF_MEMORY};
    }
    if (shareable_address)
        memory_relocate(&client->context->memory, shareable_address);
    port_lend_system(client);
    const struct address_space *space = &client->context->memory.space;
    return (struct reply){
        .values = {number_of(client), space->base, space->host_visible_base, space->base + space->bytes}};
}

/* A kernel that has yet to stop must not reach pages that the system has taken back. */
static void close_context(struct port_client *client)
{
    if (client->shared_pages.count)
        memory_unshare(&client->context->memory);
    memory_disconnect_guest(&client->context->memory);
    client->port->shared_page_count -= client->shared_pages.count;
    context_close(client->context);
    free(client->shared_pages.items);
    *client = (struct port_client){0};
}

enum status port_share_page(struct port_client *client, struct shared_page page, bool keeps_contents)
{
    struct port *port = client->port;
    uint64_t offset = 0;
    if (!port->bus->locate_page)
        return STATUS_NOT_SUPPORTED;
    int file = page.system_address % HEDDLE_SHARED_PAGE_BYTES
                   ? -1
                   : port->bus->locate_page(port->bus, page.system_address, &offset);
    if (file < 0 || page.device_address % HEDDLE_SHARED_PAGE_BYTES)
        return STATUS_INVALID_VALUE;
    if (port->shared_page_count == MAX_SHARED_PAGES || !LIST_APPEND(&client->shared_pages, page))
        return STATUS_OUT_OF_MEMORY;
    bool shared = memory_share(&client->context->memory, page.device_address, HEDDLE_SHARED_PAGE_BYTES, file, offset,
                               keeps_contents);
    client->shared_pages.count -= !shared;
    port->shared_page_count += shared;
    return shared ? STATUS_OK : STATUS_INVALID_VALUE;
}

static enum status transfer(struct port_client *client, const struct heddle_command *command)
{
    struct system_bus *bus = client->port->bus;
    uint64_t address = command->with.dma.system_address, bytes = command->with.dma.bytes;
    uint8_t *view = bytes ? memory_view(&client->context->memory, command->with.dma.device_address, bytes) : NULL;
    if (view && command->kind == HEDDLE_DMA_TO_DEVICE)
        view = address_translate_range(&client->context->memory.space, command->with.dma.device_address, bytes, true);
    bool done = view && address + bytes > address &&
                (command->kind == HEDDLE_DMA_TO_DEVICE ? bus->read(bus, address, view, bytes)
                                                       : bus->write(bus, address, view, bytes));
    /* That may have taken time, in which a mirror has forgotten the first view. */
    memory_view(&client->context->memory, command->with.dma.device_address, bytes);
    system_note_activity(client->port->system);
    if (!done)
        system_report(client->port->system,
                      "a DMA of %" PRIu64 " bytes between device address 0x%" PRIx64 " and system address 0x%" PRIx64
                      " failed %s",
                      bytes, command->with.dma.device_address, address,
                      view ? "on the bus" : "as it is not within one allocation, or is read-only");
    return done ? STATUS_OK : STATUS_INVALID_VALUE;
}

static enum status act_on_context(struct port_client *client, const struct heddle_command *command)
{
    switch (command->kind) {
    case HEDDLE_DMA_TO_DEVICE:
    case HEDDLE_DMA_FROM_DEVICE: return transfer(client, command);
    case HEDDLE_SHARE_PAGE:
        return port_share_page(
            client, (struct shared_page){command->with.dma.device_address, command->with.dma.system_address}, true);
    case HEDDLE_PLACE_PAGES:
        return memory_place_registration(&client->context->memory, command->with.pages.registered_address,
                                         command->with.pages.first, (const void *)client->port->payload,
                                         command->payload_bytes / sizeof(uint64_t), command->with.pages.is_writable);
    default: return STATUS_NOT_SUPPORTED;
    }
}

static void pass_to_device(struct port_client *client, const struct heddle_command *entry, uint64_t time_ps)
{
    struct command command;
    memcpy(&command, (const char *)entry + COMMAND_START, sizeof command);
    client->awaited += entry->tag != 0;
    context_set_clock(client->context, time_ps);
    context_execute(client->context, &command, client->port->payload);
}

static void execute(struct port *port, const struct heddle_command *command, uint64_t now_ps)
{
    struct port_client *client = command->context - 1 < MAX_PORT_CONTEXTS ? &port->clients[command->context - 1] : NULL;
    struct reply reply = {STATUS_OK};
    if (command->time_ns <= LATEST_STAMP_NS)
        port->driver_ps = command->time_ns * PS_PER_NS;
    if (command->time_ns <= LATEST_STAMP_NS && port->bus->wait_until)
        now_ps = port->bus->wait_until(port->bus, port->driver_ps);
    if (command->time_ns > LATEST_STAMP_NS || command->reserved) {
        reply.status = STATUS_INVALID_VALUE;
    } else if (command->kind == HEDDLE_PLATFORM && port->bus->serve_platform) {
        port->bus->serve_platform(port->bus, command, port->payload);
        return;
    } else if (command->kind == HEDDLE_OPEN_CONTEXT) {
        reply = open_context(port, command->with.words[0]);
    } else if (!client || !client->context) {
        reply.status = command->kind == HEDDLE_PLATFORM ? STATUS_NOT_SUPPORTED : STATUS_INVALID_CONTEXT;
    } else if (command->kind == HEDDLE_CLOSE_CONTEXT) {
        bool is_noted =
            LIST_APPEND(&port->closings, (struct closing){command->context, command->tag, client->context->number});
        close_context(client);
        if (is_noted)
            return;
    } else if (command->kind >= COMMAND_KINDS) {
        reply.context_status = client->context->status;
        reply.status = act_on_context(client, command);
    } else if (client->awaited == MAX_AWAITED) {
        reply.status = STATUS_OUT_OF_MEMORY;
    } else {
        pass_to_device(client, command, MAX(port->driver_ps, now_ps));
        return;
    }
    if (command->tag || reply.status != STATUS_OK)
        complete(port, (struct heddle_completion){present_ns(port), command->context, command->tag}, &reply, NULL);
}

static bool read_ring(struct port *port, uint32_t count, void *data, size_t bytes)
{
    size_t start = count % port->own.ring_bytes, first = MIN(bytes, port->own.ring_bytes - start);
    return !bytes || (port->bus->read(port->bus, port->own.command_ring + start, data, first) &&
                      (first == bytes ||
                       port->bus->read(port->bus, port->own.command_ring, (char *)data + first, bytes - first)));
}

static bool write_ring(struct port *port, uint32_t count, const uint8_t *data, size_t bytes)
{
    size_t start = count % port->own.ring_bytes, first = MIN(bytes, port->own.ring_bytes - start);
    return port->bus->write(port->bus, port->own.completion_ring + start, data, first) &&
           (first == bytes || port->bus->write(port->bus, port->own.completion_ring, data + first, bytes - first));
}

/* In copied pieces, as the backlog may grow, and so move, while the bus takes its time. */
static bool write_backlog(struct port *port, size_t bytes)
{
    uint8_t piece[4096];
    for (size_t done = 0; done < bytes; done += sizeof piece) {
        size_t length = MIN(bytes - done, sizeof piece);
        memcpy(piece, port->backlog.bytes + done, length);
        if (!write_ring(port, port->own.completions_written + (uint32_t)done, piece, length))
            return false;
    }
    return true;
}

/* After a bad length nothing says where the next command starts, so all that the driver has written is skipped. */
static void take_command(struct port *port, uint64_t now_ps)
{
    struct heddle_registers *own = &port->own;
    struct heddle_command command = {0};
    uint32_t available = own->commands_written - own->commands_read;
    bool fits = available >= sizeof command && available <= own->ring_bytes;
    bool was_read = !fits || read_ring(port, own->commands_read, &command, sizeof command);
    fits = fits && command.payload_bytes <= MAX_PAYLOAD_BYTES &&
           sizeof command + heddle_padded(command.payload_bytes) <= available;
    if (!was_read || (fits && !read_ring(port, own->commands_read + (uint32_t)sizeof command, port->payload,
                                         command.payload_bytes))) {
        own->state = HEDDLE_BROKEN;
    } else if (fits) {
        own->commands_read += (uint32_t)sizeof command + heddle_padded(command.payload_bytes);
        execute(port, &command, now_ps);
    } else {
        own->commands_read = own->commands_written;
        complete(port, (struct heddle_completion){present_ns(port), command.context, command.tag},
                 &(struct reply){STATUS_INVALID_VALUE}, NULL);
    }
}

static void switch_off(struct port *port)
{
    for (size_t i = 0; i < MAX_PORT_CONTEXTS; i++)
        if (port->clients[i].context)
            close_context(&port->clients[i]);
    port->backlog.length = port->closings.count = 0;
    port->own = (struct heddle_registers){HEDDLE_MAGIC, HEDDLE_INTERFACE_VERSION};
}

static void switch_on(struct port *port)
{
    struct heddle_registers *own = &port->own;
    own->command_ring = port->registers->command_ring;
    own->completion_ring = port->registers->completion_ring;
    uint32_t bytes = own->ring_bytes = port->registers->ring_bytes;
    bool is_valid = is_power_of_two(bytes) && bytes >= HEDDLE_LEAST_RING_BYTES && bytes <= HEDDLE_MOST_RING_BYTES &&
                    MAX(own->command_ring, own->completion_ring) <= UINT64_MAX - bytes;
    own->state = is_valid ? HEDDLE_RUNNING : HEDDLE_BROKEN;
}

/* Completions that find no room hold commands back, so that they cannot pile up here. */
static bool can_take_command(const struct port *port)
{
    return port->own.state == HEDDLE_RUNNING && port->own.commands_read != port->own.commands_written &&
           port->backlog.length < port->own.ring_bytes;
}

bool port_take_commands(struct port *port, uint64_t now_ps)
{
    uint32_t control = port->registers->control;
    if (!(control & HEDDLE_ENABLE) && port->own.state != HEDDLE_OFF)
        switch_off(port);
    else if (control & HEDDLE_ENABLE && port->own.state == HEDDLE_OFF)
        switch_on(port);
    port->own.control = control;
    port->own.commands_written = port->registers->commands_written;
    atomic_thread_fence(memory_order_acquire);
    int taken = 0;
    for (; taken < MOST_COMMANDS_AT_ONCE && can_take_command(port); taken++)
        take_command(port, now_ps);
    return taken && port->own.commands_read != port->own.commands_written;
}

/* The bytes of as many whole completions as fit. */
static size_t deliverable(const struct port *port)
{
    uint32_t unread = port->own.completions_written - port->registers->completions_read;
    size_t room = port->own.ring_bytes - MIN(unread, port->own.ring_bytes), bytes = 0;
    while (bytes < port->backlog.length) {
        struct heddle_completion next;
        memcpy(&next, port->backlog.bytes + bytes, sizeof next);
        size_t end = bytes + sizeof next + heddle_padded(next.payload_bytes);
        if (end > MIN(room, port->backlog.length))
            break;
        bytes = end;
    }
    return bytes;
}

/* A driver that finds its commands read must also find the pacing that they brought about. */
static void publish(struct port *port)
{
    volatile struct heddle_registers *registers = port->registers;
    registers->time_ns = port->system->now_ps / PS_PER_NS;
    registers->is_pacing = system_is_counting_cycles(port->system);
    registers->state = port->own.state;
    atomic_thread_fence(memory_order_release);
    registers->commands_read = port->own.commands_read;
    registers->completions_written = port->own.completions_written;
    atomic_thread_fence(memory_order_seq_cst);
}

static void complete_closings(struct port *port)
{
    for (size_t i = port->closings.count; i-- > 0;) {
        struct closing *closing = &port->closings.items[i];
        const struct context *context = port->system->contexts;
        while (context && context->number != closing->device_number)
            context = context->next;
        if (context)
            continue;
        if (closing->tag)
            complete(port, (struct heddle_completion){present_ns(port), closing->context, closing->tag},
                     &(struct reply){STATUS_OK}, NULL);
        LIST_REMOVE(&port->closings, closing);
    }
}

void port_deliver(struct port *port)
{
    complete_closings(port);
    struct heddle_registers *own = &port->own;
    size_t bytes = own->state == HEDDLE_RUNNING ? deliverable(port) : 0;
    if (bytes && write_backlog(port, bytes)) {
        own->completions_written += (uint32_t)bytes;
        memmove(port->backlog.bytes, port->backlog.bytes + bytes, port->backlog.length -= bytes);
    } else if (bytes) {
        own->state = HEDDLE_BROKEN;
    }
    publish(port);
    bool is_raised = own->control & HEDDLE_ENABLE_INTERRUPT && own->state != HEDDLE_OFF &&
                     (own->state == HEDDLE_BROKEN || own->completions_written != port->registers->completions_read);
    if (is_raised != port->is_raised || (is_raised && bytes))
        port->bus->interrupt(port->bus, port->is_raised = is_raised);
}

void port_reset(struct port *port)
{
    switch_off(port);
    *port->registers = port->own;
    if (port->is_raised)
        port->bus->interrupt(port->bus, port->is_raised = false);
}

struct port *port_create(struct system *system, struct system_bus *bus, volatile struct heddle_registers *registers)
{
    struct port *port = calloc(1, sizeof *port);
    if (!port)
        return NULL;
    port->system = system;
    port->bus = bus;
    port->registers = registers;
    port_reset(port);
    return port;
}

void port_destroy(struct port *port)
{
    if (!port)
        return;
    switch_off(port);
    free(port->backlog.bytes);
    free(port->closings.items);
    free(port);
}

uint64_t port_driver_time(const struct port *port)
{
    return port->driver_ps;
}
