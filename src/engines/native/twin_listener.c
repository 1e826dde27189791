/* Keeps each process's twin in step with its memory, by listening on that. */
#include "device/memory/transfer/transfer.h"
#include "engines/native/twin.h"

static struct card *card_of(struct memory_listener *listener)
{
    return CONTAINER_OF(listener, struct card, memory_listener);
}

struct twin *twin_of(const struct card *card, struct memory *memory)
{
    return card ? *memory_listener_state(memory, &card->memory_listener) : NULL;
}

static struct twin *twin_for(struct memory_listener *listener, struct memory *memory)
{
    return twin_of(card_of(listener), memory);
}

/* A process that gets no twin runs all its kernels on the CPU. */
static void on_create(struct memory_listener *listener, struct memory *memory, struct memory_layout *layout)
{
    *memory_listener_state(memory, listener) = twin_create(card_of(listener), memory, layout);
    /* The card has reserved just these addresses. */
    layout->is_fixed = true;
}

static void on_destroy(struct memory_listener *listener, struct memory *memory)
{
    twin_destroy(twin_for(listener, memory));
    *memory_listener_state(memory, listener) = NULL;
}

static void on_page_change(struct memory_listener *listener, struct memory *memory, uint64_t page)
{
    twin_note_page(twin_for(listener, memory), page);
}

static void before_host_access(struct memory_listener *listener, struct memory *memory, struct stretch range)
{
    twin_yield(twin_for(listener, memory), range.start, range.bytes);
}

static bool before_whole_access(struct memory_listener *listener, struct memory *memory, struct error *error)
{
    struct twin *twin = twin_for(listener, memory);
    twin_to_host(twin);
    if (twin && twin_has_lost_data(twin))
        return error_set(error, "the host's GPU has stopped, with some of the data");
    return true;
}

static bool perform_transfer(struct memory_listener *listener, struct memory *memory,
                             const struct memory_transfer *transfer)
{
    struct twin *twin = twin_for(listener, memory);
    if (!twin || transfer->has_inline_source || !transfer->target.view || transfer->source.registration)
        return false;
    return twin_transfer(twin, transfer->shape, transfer->is_fill);
}

/* Only the bytes concerned cross from the card, and the pages stay current there. */
static void before_transfer(struct memory_listener *listener, struct memory *memory,
                            const struct memory_transfer *transfer)
{
    struct twin *twin = twin_for(listener, memory);
    const struct transfer_side *source = &transfer->source, *target = &transfer->target;
    if (source->view && !transfer->has_inline_source)
        twin_fetch(twin, source->span.start, source->span.bytes);
    /* The gaps between the rows will go back with them. */
    if (target->view && target->span.bytes > transfer->shape->row_bytes)
        twin_fetch(twin, target->span.start, target->span.bytes);
}

static void after_transfer(struct memory_listener *listener, struct memory *memory,
                           const struct memory_transfer *transfer)
{
    struct twin *twin = twin_for(listener, memory);
    const struct transfer_side *target = &transfer->target;
    if (!target->view)
        return;
    twin_store(twin, target->span.start, target->span.bytes);
    if (transfer->is_fill || transfer_crosses_link_at(memory, target->span.start))
        return;
    uint64_t misalignment = target->span.start % sizeof(uint32_t);
    twin_note_pointers(twin, target->view - misalignment, target->span.bytes + misalignment);
}

void twins_attach(struct card *card, struct physical_memory *physical)
{
    card->memory_listener = (struct memory_listener){.on_create = on_create,
                                                     .on_destroy = on_destroy,
                                                     .on_page_change = on_page_change,
                                                     .before_host_access = before_host_access,
                                                     .before_whole_access = before_whole_access,
                                                     .perform_transfer = perform_transfer,
                                                     .before_transfer = before_transfer,
                                                     .after_transfer = after_transfer};
    physical_memory_add_listener(physical, &card->memory_listener);
}
