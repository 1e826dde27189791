#include "attach/bus/commands.h"

#include "attach/bus/completions.h"
#include "attach/bus/contexts.h"
#include "device/commands/commands.h"
#include "device/memory/registered/registrations.h"

#include <inttypes.h>

/* A public command is a heading, and then a struct command. */
#define COMMAND_START offsetof(struct heddle_command, kind)
#define MUST_AGREE(public, own) _Static_assert((size_t)(public) == (size_t)(own), #public " must agree with " #own)

MUST_AGREE(sizeof(struct heddle_command), COMMAND_START + sizeof(struct command));
MUST_AGREE(offsetof(struct heddle_command, with.launch.priority),
           COMMAND_START + offsetof(struct command, launch.priority));
MUST_AGREE(HEDDLE_MOST_PAYLOAD_BYTES, MAX_PAYLOAD_BYTES);
MUST_AGREE(HEDDLE_PROGRAM_PAGE_BYTES, REGISTERED_PAGE_BYTES);
MUST_AGREE(HEDDLE_DEVICE_MEMORY, MEMORY_DEVICE);
MUST_AGREE(HEDDLE_ALLOCATE, COMMAND_ALLOCATE);
MUST_AGREE(HEDDLE_FREE, COMMAND_FREE);
MUST_AGREE(HEDDLE_LOAD_MODULE, COMMAND_LOAD_MODULE);
MUST_AGREE(HEDDLE_FIND_KERNEL, COMMAND_FIND_KERNEL);
MUST_AGREE(HEDDLE_FIND_VARIABLE, COMMAND_FIND_VARIABLE);
MUST_AGREE(HEDDLE_LAUNCH, COMMAND_LAUNCH);
MUST_AGREE(HEDDLE_CREATE_STREAM, COMMAND_CREATE_STREAM);
MUST_AGREE(HEDDLE_WAIT_CONTEXT, COMMAND_WAIT_CONTEXT);
MUST_AGREE(HEDDLE_WAIT_STREAM, COMMAND_WAIT_STREAM);

/* How many completions one context may be owed. */
enum { MAX_AWAITED = 4096 };
/* A later stamp would soon overflow a time in picoseconds. */
#define LATEST_STAMP_NS (UINT64_C(1) << 52)

/* Completes a command that has been performed here. One with no tag gets a completion only if it has failed. */
static void complete(struct bus_device *device, const struct heddle_command *command, struct reply reply)
{
    if (command->tag || reply.status != STATUS_OK)
        completion_queue(device, command->context, command->tag, reply, NULL);
}

static void refuse(struct bus_device *device, const struct heddle_command *command, enum status status)
{
    complete(device, command, (struct reply){.status = status});
}

/* Opening and closing */

static struct bus_context *open_in_first_free_entry(struct bus_device *device, struct error *error)
{
    for (size_t index = 0; index < MAX_BUS_CONTEXTS; index++)
        if (!device->contexts[index].context)
            return bus_context_open(device, index, error);
    error_write(error, "a driver has asked for too many contexts");
    return NULL;
}

/* Opens a context. Its shareable addresses start at `shareable_address` if that is not 0, and if they can. */
static struct reply open_context(struct bus_device *device, uint64_t shareable_address)
{
    struct error error;
    struct bus_context *entry = open_in_first_free_entry(device, &error);
    if (!entry) {
        system_report(device->system, "%s", error.message);
        return (struct reply){.status = STATUS_OUT_OF_MEMORY};
    }
    if (shareable_address)
        memory_relocate(&entry->context->memory, shareable_address);
    bus_context_connect_memory(entry);
    const struct address_space *space = &entry->context->memory.space;
    return (struct reply){
        .values = {bus_context_number(entry), space->base, space->host_visible_base, space->base + space->bytes}};
}

static void close_context(struct bus_context *entry, const struct heddle_command *command)
{
    struct bus_device *device = entry->device;
    struct pending_close pending = {
        .driver_number = command->context, .tag = command->tag, .system_number = entry->context->number};
    bus_context_close(entry);
    if (!LIST_APPEND(&device->pending_closes, pending))
        complete(device, command, (struct reply){.status = STATUS_OK});
}

static bool system_has_context(const struct system *system, uint32_t number)
{
    FOR_EACH_CONTEXT(context, system)
        if (context->number == number)
            return true;
    return false;
}

void bus_commands_complete_closes(struct bus_device *device)
{
    for (size_t i = device->pending_closes.count; i-- > 0;) {
        struct pending_close *pending = &device->pending_closes.items[i];
        if (system_has_context(device->system, pending->system_number))
            continue;
        if (pending->tag)
            completion_queue(device, pending->driver_number, pending->tag, (struct reply){.status = STATUS_OK}, NULL);
        LIST_REMOVE(&device->pending_closes, pending);
    }
}

/* Memory */

/* Where the host has the device's side of a DMA; null unless that lies in one allocation which allows it. */
static uint8_t *find_dma_data(struct memory *memory, const struct heddle_command *command)
{
    uint64_t address = command->with.dma.device_address;
    uint64_t bytes = command->with.dma.bytes;
    uint8_t *data = bytes ? memory_view(memory, address, bytes) : NULL;
    if (data && command->kind == HEDDLE_DMA_TO_DEVICE)
        return address_translate_range(&memory->space, address, bytes, true);
    return data;
}

static bool move_dma_data(struct system_bus *bus, const struct heddle_command *command, uint8_t *data)
{
    uint64_t address = command->with.dma.system_address;
    uint64_t bytes = command->with.dma.bytes;
    if (address + bytes <= address)
        return false;
    if (command->kind == HEDDLE_DMA_TO_DEVICE)
        return bus->read(bus, address, data, bytes);
    return bus->write(bus, address, data, bytes);
}

static enum status perform_dma(struct bus_context *entry, const struct heddle_command *command)
{
    struct system *system = entry->device->system;
    struct memory *memory = &entry->context->memory;
    uint8_t *data = find_dma_data(memory, command);
    bool is_moved = data && move_dma_data(entry->device->bus, command, data);
    /* The bus may have taken time, in which memory's listeners have forgotten that these bytes were viewed. */
    memory_view(memory, command->with.dma.device_address, command->with.dma.bytes);
    system_note_activity(system);
    if (is_moved)
        return STATUS_OK;
    system_report(system,
                  "a DMA of %" PRIu64 " bytes between device address 0x%" PRIx64 " and system address 0x%" PRIx64
                  " failed %s",
                  command->with.dma.bytes, command->with.dma.device_address, command->with.dma.system_address,
                  data ? "on the bus" : "as it is not within one allocation, or is read-only");
    return STATUS_INVALID_VALUE;
}

static enum status share_page(struct bus_context *entry, const struct heddle_command *command)
{
    struct shared_page page = {.device_address = command->with.dma.device_address,
                               .system_address = command->with.dma.system_address};
    return bus_context_share_page(entry, page, true);
}

static enum status place_pages(struct bus_context *entry, const struct heddle_command *command)
{
    const void *system_addresses = entry->device->payload;
    return memory_place_registration(&entry->context->memory, command->with.pages.registered_address,
                                     command->with.pages.first, system_addresses,
                                     command->payload_bytes / sizeof(uint64_t), command->with.pages.is_writable);
}

static enum status perform_memory_command(struct bus_context *entry, const struct heddle_command *command)
{
    switch (command->kind) {
    case HEDDLE_DMA_TO_DEVICE:
    case HEDDLE_DMA_FROM_DEVICE: return perform_dma(entry, command);
    case HEDDLE_SHARE_PAGE: return share_page(entry, command);
    case HEDDLE_PLACE_PAGES: return place_pages(entry, command);
    default: return STATUS_NOT_SUPPORTED;
    }
}

/* Dispatch */

/* Gives one of CUDA's commands to its context, which will answer it. */
static void pass_to_context(struct bus_context *entry, const struct heddle_command *public, uint64_t time_ps)
{
    if (entry->awaited == MAX_AWAITED) {
        refuse(entry->device, public, STATUS_OUT_OF_MEMORY);
        return;
    }
    struct command command;
    memcpy(&command, (const char *)public + COMMAND_START, sizeof command);
    if (public->tag)
        entry->awaited++;
    context_set_clock(entry->context, time_ps);
    context_execute(entry->context, &command, entry->device->payload);
}

static void execute_in_context(struct bus_device *device, const struct heddle_command *command, uint64_t time_ps)
{
    struct bus_context *entry = bus_context_find(device, command->context);
    if (!entry) {
        refuse(device, command, command->kind == HEDDLE_PLATFORM ? STATUS_NOT_SUPPORTED : STATUS_INVALID_CONTEXT);
    } else if (command->kind == HEDDLE_CLOSE_CONTEXT) {
        close_context(entry, command);
    } else if (command->kind < COMMAND_KINDS) {
        pass_to_context(entry, command, time_ps);
    } else {
        struct reply reply = {.context_status = entry->context->status};
        reply.status = perform_memory_command(entry, command);
        complete(device, command, reply);
    }
}

void bus_command_execute(struct bus_device *device, const struct heddle_command *command, uint64_t now_ps)
{
    struct system_bus *bus = device->bus;
    if (command->time_ns > LATEST_STAMP_NS) {
        refuse(device, command, STATUS_INVALID_VALUE);
        return;
    }
    device->driver_ps = command->time_ns * PS_PER_NS;
    if (bus->wait_until)
        now_ps = bus->wait_until(bus, device->driver_ps);

    if (command->reserved)
        refuse(device, command, STATUS_INVALID_VALUE);
    else if (command->kind == HEDDLE_PLATFORM && bus->serve_platform)
        bus->serve_platform(bus, command, device->payload);
    else if (command->kind == HEDDLE_OPEN_CONTEXT)
        complete(device, command, open_context(device, command->with.words[0]));
    else
        execute_in_context(device, command, MAX(device->driver_ps, now_ps));
}
