/* A port: a first-in, first-out queue from one clocked model to another, which may be on another clock. It is the only
 * way in which timing components talk to each other. The reader owns the port, and the writer has a pointer to it.
 *
 * A port has one writer and a least latency. Neither an item nor the room that it leaves is seen before the other
 * side's next edge, so the order of the ticks at one instant never shows. Where many senders share a destination, a
 * relay (clock.h) stands between them, and is the destination's one writer. */
#pragma once

#include "base/clocked/clock.h"
#include "base/host/cache_hints.h"
#include "base/invariant.h"

/* The first member of whatever travels through ports, which is in at most one port at a time. */
struct port_item {
    struct port_item *next;
    uint64_t ready_cycle; /* of the reader's clock: the first in which the reader sees it */
};

/* The capacity of a port that never refuses an item, since its writer limits what it has in flight. */
#define PORT_UNBOUNDED UINT32_MAX

enum {
    /* Only for a port into a relay, which reads it at the end of the cycle in which it is written. */
    PORT_SAME_CYCLE = 0,
    /* The usual latency: the reader sees an item at its first edge after the item was put. */
    PORT_NEXT_EDGE = 1,
};

struct port {
    struct port_item *first, *last;
    uint32_t count; /* items in it, whether the reader can see them yet or not */
    uint32_t capacity;
    uint64_t taken_ps;       /* when the reader last took an item */
    uint32_t taken_just_now; /* how many it took at that instant; the writer does not see their room yet */
    uint16_t latency_cycles; /* edges of the reader's clock from a put until the reader sees the item */
    bool writer_awaits_room;
    uint8_t signal_bit; /* of `signal_word`, which each put sets; see port_signal_to */
    uint64_t *signal_word;
    struct clocked *reader, *writer;
};

/* Makes an empty port for its reader. The latency is at most CLOCK_LONGEST_SLEEP_CYCLES. */
static inline void port_init(struct port *port, struct clocked *reader, uint64_t capacity, uint64_t latency_cycles)
{
    INVARIANT(capacity > 0 && latency_cycles <= CLOCK_LONGEST_SLEEP_CYCLES);
    INVARIANT((latency_cycles == PORT_SAME_CYCLE) == clocked_is_relay(reader));
    *port = (struct port){.capacity = (uint32_t)capacity, .latency_cycles = (uint16_t)latency_cycles, .reader = reader};
}

/* Names the port's one writer, while the models are wired together. Returns the port, for the writer to keep. */
static inline struct port *port_connect(struct port *port, struct clocked *writer)
{
    INVARIANT(!port->writer);
    port->writer = writer;
    return port;
}

/* Makes each put add `member` to a set, which tells a reader with many ports where to look. */
static inline void port_signal_to(struct port *port, uint64_t *set, size_t member)
{
    port->signal_word = &set[member / 64];
    port->signal_bit = (uint8_t)(member % 64);
}

/* Whether the port is full, as its writer sees it at an edge. */
static inline bool port_looks_full(const struct port *port, uint64_t now_ps)
{
    uint32_t still_occupied = port->taken_ps == now_ps ? port->taken_just_now : 0;
    return port->count + still_occupied >= port->capacity;
}

/* Whether the writer may put an item in its present tick. If not, it gets a tick when there may be room. */
static inline bool port_has_room(struct port *port, struct clocked *writer)
{
    INVARIANT(port->writer == writer);
    if (!port_looks_full(port, writer->domain->now_ps))
        return true;
    if (port->count < port->capacity)
        clocked_wake_next_cycle(writer);
    else
        port->writer_awaits_room = true;
    return false;
}

/* Adds an item that has its `ready_cycle`, and wakes nobody. It is for moving one between two ports of one reader. */
static inline void port_append(struct port *port, struct port_item *item)
{
    INVARIANT(port->count < port->capacity);
    item->next = NULL;
    if (port->count)
        port->last->next = item;
    else
        port->first = item;
    port->last = item;
    port->count++;
}

/* Adds an item at a given time. Only a writer that acts between its own cycles needs this in place of port_put. */
static inline void port_put_at(struct port *port, const struct clocked *writer, struct port_item *item, uint64_t now_ps)
{
    INVARIANT(port->writer == writer);
    item->ready_cycle = port->latency_cycles ? clocked_wake_at_edge(port->reader, now_ps, port->latency_cycles) : 0;
    port_append(port, item);
    if (port->signal_word)
        *port->signal_word |= bit_at(port->signal_bit);
}

/* Adds an item, for which there is room, in the writer's tick. The reader gets a tick when it can see the item. */
static inline void port_put(struct port *port, const struct clocked *writer, struct port_item *item)
{
    port_put_at(port, writer, item, writer->domain->now_ps);
}

/* The oldest item, if the reader can see it in its present cycle; else null. The item stays in the port. */
static inline void *port_peek(const struct port *port)
{
    struct port_item *item = port->first;
    return item && item->ready_cycle <= port->reader->domain->cycle ? item : NULL;
}

/* Removes and returns the oldest item of a port that has one, and wakes nobody. It is the counterpart of port_append.
 */
static inline struct port_item *port_remove_first(struct port *port)
{
    struct port_item *item = port->first;
    port->first = item->next;
    port->count--;
    return item;
}

/* Removes and returns what port_peek would give. */
static inline void *port_take(struct port *port)
{
    struct port_item *item = port_peek(port);
    if (!item)
        return NULL;
    INVARIANT(port->reader->domain->in_cycle);
    uint64_t now_ps = port->reader->domain->now_ps;
    port_remove_first(port);
    port->taken_just_now = port->taken_ps == now_ps ? port->taken_just_now + 1 : 1;
    port->taken_ps = now_ps;
    if (port->writer_awaits_room) {
        port->writer_awaits_room = false;
        clocked_wake_after(port->writer, now_ps);
    }
    return item;
}

/* Hints to the host's cache what a put will touch. */
static inline void port_host_prefetch(const struct port *port)
{
    host_prefetch(port->reader);
}
