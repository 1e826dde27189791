#include "protocol/ring.h"

#include <linux/futex.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Copies bytes into the ring, wrapping round its end. */
static void copy_in(struct ring *ring, uint64_t position, const void *data, size_t size)
{
    size_t start = position % RING_BYTES, first = MIN(size, RING_BYTES - start);
    memcpy(ring->bytes + start, data, first);
    memcpy(ring->bytes, (const char *)data + first, size - first);
}

/* Copies bytes out of the ring, wrapping round its end. */
static void copy_out(const struct ring *ring, uint64_t position, void *data, size_t size)
{
    size_t start = position % RING_BYTES, first = MIN(size, RING_BYTES - start);
    memcpy(data, ring->bytes + start, first);
    memcpy((char *)data + first, ring->bytes, size - first);
}

bool ring_write(struct ring *ring, const struct command *command, const void *payload)
{
    uint64_t start = ring->written, end = start + sizeof *command + command->payload_bytes;
    if (end - ring->consumed > RING_BYTES)
        return false;
    copy_in(ring, start, command, sizeof *command);
    if (command->payload_bytes)
        copy_in(ring, start + sizeof *command, payload, command->payload_bytes);
    ring->written = end;
    return true;
}

enum ring_result ring_read(struct ring *ring, uint64_t *consumed, struct command *command, void *payload)
{
    uint64_t available = ring->written - *consumed;
    if (available == 0)
        return RING_EMPTY;
    copy_out(ring, *consumed, command, sizeof *command);
    if (available > RING_BYTES || command->payload_bytes > MAX_PAYLOAD_BYTES ||
        sizeof *command + command->payload_bytes > available || command->reply_slot >= REPLY_SLOTS)
        return RING_CORRUPT;
    copy_out(ring, *consumed + sizeof *command, payload, command->payload_bytes);
    *consumed += sizeof *command + command->payload_bytes;
    atomic_store_explicit(&ring->consumed, *consumed, memory_order_release);
    return RING_COMMAND;
}

void ring_answer(struct ring *ring, uint32_t index, const struct reply *reply, const void *payload)
{
    struct reply_slot *slot = &ring->slots[index];
    slot->reply = *reply;
    if (reply->payload_bytes)
        memcpy(slot->payload, payload, reply->payload_bytes);
    if (atomic_exchange(&slot->state, SLOT_ANSWERED) == SLOT_SLEPT_ON)
        syscall(SYS_futex, &slot->state, FUTEX_WAKE, 1, NULL, NULL, 0);
}

/* Most answers take microseconds. A longer wait must leave the core to the simulator. */
bool ring_await_answer(struct reply_slot *slot)
{
    enum { SPINS = 200 };
    for (int i = 0; i < SPINS && slot->state == SLOT_AWAITED; i++)
        relax_cpu();
    uint32_t seen = SLOT_AWAITED;
    if (atomic_compare_exchange_strong(&slot->state, &seen, SLOT_SLEPT_ON) || seen == SLOT_SLEPT_ON)
        syscall(SYS_futex, &slot->state, FUTEX_WAIT, SLOT_SLEPT_ON, &(struct timespec){.tv_nsec = 100000000}, NULL, 0);
    return slot->state == SLOT_ANSWERED;
}
