/* Hints to the host's cache (base/host/cache_hints.h), for the slices' ticks of one cycle. Nothing here changes a
 * result. */
#include "gpu/link/host_hints.h"
#include "gpu/l2/l2.h"

/* The oldest request in a port, whether its reader can see it yet or not. */
static const struct memory_request *first_in(const struct port *port)
{
    return (const struct memory_request *)port->first;
}

/* Hints the tags for the reads and invalidations in one of a slice's ports, and notes the reads as fills. */
static void hint_arrivals(const struct l2_slice *slice, const struct port *port, struct hint_batch *fills)
{
    for (const struct memory_request *request = first_in(port); request; request = request_next(request)) {
        if (request->access.kind != REQUEST_WRITE)
            cache_host_prefetch(&slice->cache, request->access.line);
        if (request->access.kind == REQUEST_READ)
            hint_batch_add(fills, request);
    }
}

static void hint_waiter(const struct miss_waiter *waiter, struct hint_batch *waiters)
{
    if (!waiter)
        return;
    hint_batch_add(waiters, waiter);
    host_prefetch(&CONTAINER_OF(waiter, struct memory_request, waiter)->is_from_slice);
}

/* Each pass reads only what an earlier one has hinted. */
void l2_hint_host_cache(const struct clock_domain *domain)
{
    const struct l2_slice *all_slices = (const struct l2_slice *)domain->models.items[0];
    struct hint_batch slices, serving, fills, waiters;
    serving.count = fills.count = waiters.count = 0;
    hint_due_models(domain, sizeof(struct l2_slice), &slices);
    FOR_EACH_IN_BATCH(struct l2_slice, slice, &slices) {
        hint_ready_requests(&slice->pipeline, domain->cycle);
        hint_ready_requests(&slice->slice_pipeline, domain->cycle);
        if (slice->from_network.count && slice->tags_free_cycle <= domain->cycle)
            hint_batch_add(&serving, slice);
        if (slice->from_slices.count)
            cache_host_prefetch(&slice->cache, first_in(&slice->from_slices)->access.line);
        hint_arrivals(slice, &slice->invalidations, &fills);
        hint_arrivals(slice, &slice->from_dram, &fills);
        hint_arrivals(slice, &slice->from_homes, &fills);
    }
    FOR_EACH_IN_BATCH(struct l2_slice, slice, &serving)
        host_prefetch_bytes(first_in(&slice->from_network), sizeof(struct memory_request));
    FOR_EACH_IN_BATCH(struct memory_request, fill, &fills)
        hint_waiter(miss_table_find(&all_slices[fill->sender].cache.misses, fill->access.line)->newest, &waiters);
    FOR_EACH_IN_BATCH(struct l2_slice, slice, &serving)
        cache_host_prefetch(&slice->cache, first_in(&slice->from_network)->access.line);
    FOR_EACH_IN_BATCH(struct miss_waiter, waiter, &waiters)
        hint_waiter(waiter->next, &waiters);
}
