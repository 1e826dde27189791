#include "engines/native/memory/listener.h"

#include "device/memory/transfer/transfer.h"

struct replica *replica_of(const struct replica_listener *self, struct memory *memory)
{
    return *memory_listener_state(memory, &self->listener);
}

static struct replica *replica_for(struct memory_listener *listener, struct memory *memory)
{
    return *memory_listener_state(memory, listener);
}

/* A process that gets no replica runs all its kernels on the CPU. */
static void on_create(struct memory_listener *listener, struct memory *memory, struct memory_layout *layout)
{
    struct real_gpu *gpu = CONTAINER_OF(listener, struct replica_listener, listener)->gpu;
    *memory_listener_state(memory, listener) = replica_create(gpu, memory, layout);
    /* The GPU has reserved just these addresses. */
    layout->is_fixed = true;
}

static void on_destroy(struct memory_listener *listener, struct memory *memory)
{
    replica_destroy(replica_for(listener, memory));
    *memory_listener_state(memory, listener) = NULL;
}

static void on_page_change(struct memory_listener *listener, struct memory *memory, uint64_t page)
{
    replica_note_page(replica_for(listener, memory), page);
}

static void before_host_access(struct memory_listener *listener, struct memory *memory, struct stretch bytes)
{
    replica_move_pages_to_host(replica_for(listener, memory), bytes);
}

static bool before_whole_access(struct memory_listener *listener, struct memory *memory, struct error *error)
{
    struct replica *replica = replica_for(listener, memory);
    replica_move_to_host(replica);
    if (replica && replica_has_lost_data(replica))
        return error_set(error, "the host's GPU has stopped, with some of the data");
    return true;
}

static bool perform_transfer(struct memory_listener *listener, struct memory *memory,
                             const struct memory_transfer *transfer)
{
    struct replica *replica = replica_for(listener, memory);
    if (!replica || transfer->has_inline_source || !transfer->target.view || transfer->source.registration)
        return false;
    return replica_perform_transfer(replica, transfer->shape, transfer->is_fill);
}

/* Only the bytes concerned cross from the GPU, and it goes on owning their pages. */
static void before_transfer(struct memory_listener *listener, struct memory *memory,
                            const struct memory_transfer *transfer)
{
    struct replica *replica = replica_for(listener, memory);
    const struct transfer_side *source = &transfer->source;
    const struct transfer_side *target = &transfer->target;
    if (source->view && !transfer->has_inline_source)
        replica_download(replica, source->span);
    /* The gaps between the rows will go back with them. */
    if (target->view && target->span.bytes > transfer->shape->row_bytes)
        replica_download(replica, target->span);
}

static void after_transfer(struct memory_listener *listener, struct memory *memory,
                           const struct memory_transfer *transfer)
{
    struct replica *replica = replica_for(listener, memory);
    const struct transfer_side *target = &transfer->target;
    if (!target->view)
        return;
    replica_upload(replica, target->span);
    /* Only a copy into device memory can give kernels a pointer. */
    if (transfer->is_fill || transfer_crosses_link_at(memory, target->span.start))
        return;
    uint64_t misalignment = target->span.start % sizeof(uint32_t);
    replica_note_pointers(replica, target->view - misalignment, target->span.bytes + misalignment);
}

void replica_listener_attach(struct replica_listener *self, struct real_gpu *gpu, struct physical_memory *physical)
{
    self->gpu = gpu;
    self->listener = (struct memory_listener){.on_create = on_create,
                                              .on_destroy = on_destroy,
                                              .on_page_change = on_page_change,
                                              .before_host_access = before_host_access,
                                              .before_whole_access = before_whole_access,
                                              .perform_transfer = perform_transfer,
                                              .before_transfer = before_transfer,
                                              .after_transfer = after_transfer};
    physical_memory_add_listener(physical, &self->listener);
}
