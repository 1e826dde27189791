#include "attach/bus/completions.h"

#include <stdlib.h>

/* A public completion is a heading, and then a struct reply. */
#define REPLY_START offsetof(struct heddle_completion, status)
_Static_assert(sizeof(struct heddle_completion) == REPLY_START + sizeof(struct reply), "a completion ends in a reply");

/* Returns false when out of memory. */
static bool backlog_append(struct completion_backlog *backlog, const void *data, size_t bytes)
{
    if (backlog->length + bytes > backlog->capacity) {
        size_t capacity = 2 * (backlog->length + bytes);
        uint8_t *larger = realloc(backlog->bytes, capacity);
        if (!larger)
            return false;
        backlog->bytes = larger;
        backlog->capacity = capacity;
    }
    if (bytes)
        memcpy(backlog->bytes + backlog->length, data, bytes);
    backlog->length += bytes;
    return true;
}

void completion_queue_at(struct bus_device *device, uint64_t time_ps, uint32_t context_number, uint32_t tag,
                         struct reply reply, const void *payload)
{
    static const uint8_t padding[8] = {0};
    struct heddle_completion completion = {
        .time_ns = ceil_div(time_ps, PS_PER_NS), .context = context_number, .tag = tag};
    memcpy((char *)&completion + REPLY_START, &reply, sizeof reply);
    struct completion_backlog *backlog = &device->backlog;
    bool is_queued = backlog_append(backlog, &completion, sizeof completion) &&
                     backlog_append(backlog, payload, reply.payload_bytes) &&
                     backlog_append(backlog, padding, heddle_padded(reply.payload_bytes) - reply.payload_bytes);
    if (!is_queued)
        device->own.state = HEDDLE_BROKEN;
}

void completion_queue(struct bus_device *device, uint32_t context_number, uint32_t tag, struct reply reply,
                      const void *payload)
{
    /* A bus that keeps time tells it when asked to wait for a time that has passed. */
    struct system_bus *bus = device->bus;
    uint64_t now_ps = bus->wait_until ? bus->wait_until(bus, 0) : device->driver_ps;
    completion_queue_at(device, now_ps, context_number, tag, reply, payload);
}

/* The bytes of as many whole completions as the ring has room for. */
static size_t bytes_that_fit(const struct bus_device *device)
{
    const struct completion_backlog *backlog = &device->backlog;
    uint32_t unread = device->own.completions_written - device->registers->completions_read;
    size_t room = device->own.ring_bytes - MIN(unread, device->own.ring_bytes);
    size_t bytes = 0;
    while (bytes < backlog->length) {
        struct heddle_completion next;
        memcpy(&next, backlog->bytes + bytes, sizeof next);
        size_t end = bytes + sizeof next + heddle_padded(next.payload_bytes);
        if (end > MIN(room, backlog->length))
            break;
        bytes = end;
    }
    return bytes;
}

/* Writes bytes in the completion ring, from the place that `count` has in it, and wraps round its end. */
static bool write_ring(struct bus_device *device, uint32_t count, const uint8_t *data, size_t bytes)
{
    struct system_bus *bus = device->bus;
    size_t start = count % device->own.ring_bytes;
    size_t before_end = MIN(bytes, device->own.ring_bytes - start);
    if (!bus->write(bus, device->own.completion_ring + start, data, before_end))
        return false;
    return before_end == bytes || bus->write(bus, device->own.completion_ring, data + before_end, bytes - before_end);
}

/* Writes the first bytes of the backlog. It copies each piece, since the backlog may grow, and so move, while the bus
 * takes its time. */
static bool write_backlog(struct bus_device *device, size_t bytes)
{
    uint8_t piece[4096];
    for (size_t done = 0; done < bytes; done += sizeof piece) {
        size_t length = MIN(bytes - done, sizeof piece);
        memcpy(piece, device->backlog.bytes + done, length);
        if (!write_ring(device, device->own.completions_written + (uint32_t)done, piece, length))
            return false;
    }
    return true;
}

bool completions_write(struct bus_device *device)
{
    size_t bytes = device->own.state == HEDDLE_RUNNING ? bytes_that_fit(device) : 0;
    if (!bytes)
        return false;
    if (!write_backlog(device, bytes)) {
        device->own.state = HEDDLE_BROKEN;
        return true;
    }
    device->own.completions_written += (uint32_t)bytes;
    device->backlog.length -= bytes;
    memmove(device->backlog.bytes, device->backlog.bytes + bytes, device->backlog.length);
    return true;
}
