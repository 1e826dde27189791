/* A bounded queue from one clocked model to another, which may be on another clock. Neither an item nor the room that
 * it leaves is seen before the other side's next edge, so the order of ticks at one instant never shows. */
#pragma once

#include "base/clocked/clock.h"
#include "base/host/cache_hints.h"

struct mailbox_entry {
    void *item;
    uint64_t sent_ps;
};

struct mailbox {
    struct mailbox_entry *entries;
    uint32_t capacity, head, count;
    uint32_t taken_just_now;
    uint64_t taken_ps;
    struct clocked *reader, *waiting_writer;
    uint64_t *signal_word, signal_bit;
};

static inline void mailbox_init(struct mailbox *box, struct arena *arena, uint64_t capacity, struct clocked *reader)
{
    *box = (struct mailbox){
        .entries = ARENA_NEW(arena, struct mailbox_entry, capacity), .capacity = (uint32_t)capacity, .reader = reader};
}

/* For a reader with many mailboxes: each put adds `member` to a set, which tells it where to look. */
static inline void mailbox_signal_to(struct mailbox *box, uint64_t *set, size_t member)
{
    box->signal_word = &set[member / 64];
    box->signal_bit = bit_at(member % 64);
}

/* If there is none, the writer gets a tick when there may be. */
static inline bool mailbox_has_room(struct mailbox *box, struct clocked *writer)
{
    uint64_t now_ps = writer->domain->now_ps;
    if (box->count + (box->taken_ps == now_ps ? box->taken_just_now : 0) < box->capacity)
        return true;
    if (box->count < box->capacity)
        clocked_wake_at(writer, 0);
    else
        box->waiting_writer = writer;
    return false;
}

/* What a put will touch. */
static inline void mailbox_prefetch(const struct mailbox *box)
{
    prefetch(&box->entries[box->head + box->count]);
    prefetch(box->reader);
}

static inline void mailbox_put(struct mailbox *box, const struct clocked *writer, void *item)
{
    uint32_t tail = box->head + box->count++;
    uint64_t now_ps = writer->domain->now_ps;
    box->entries[tail < box->capacity ? tail : tail - box->capacity] = (struct mailbox_entry){item, now_ps};
    if (box->signal_word)
        *box->signal_word |= box->signal_bit;
    clocked_wake_after(box->reader, now_ps);
}

static inline void *mailbox_peek(const struct mailbox *box)
{
    bool visible = box->count && box->entries[box->head].sent_ps < box->reader->domain->now_ps;
    return visible ? box->entries[box->head].item : NULL;
}

static inline void *mailbox_take(struct mailbox *box)
{
    void *item = mailbox_peek(box);
    if (!item)
        return NULL;
    uint64_t now_ps = box->reader->domain->now_ps;
    box->count--;
    box->head = box->count && box->head + 1 < box->capacity ? box->head + 1 : 0;
    box->taken_just_now = box->taken_ps == now_ps ? box->taken_just_now + 1 : 1;
    box->taken_ps = now_ps;
    if (box->waiting_writer)
        clocked_wake_after(box->waiting_writer, now_ps);
    box->waiting_writer = NULL;
    return item;
}
