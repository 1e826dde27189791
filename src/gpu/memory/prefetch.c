/* Hints for the ticks of the L2's slices and of the memory controllers (base/host/cache_hints.h). Nothing here changes
 * a result. */
#include "gpu/memory/l2.h"

static void ask_for_due_models(const struct clock_domain *domain, size_t bytes, struct hint_batch *models)
{
    models->count = 0;
    FOR_EACH_MEMBER(index, domain->due, domain->words) {
        hint_batch_add(models, domain->models.items[index]);
        host_prefetch_bytes(domain->models.items[index], bytes);
    }
}

/* A reader that is held up leaves many that are ready, and will take only the first few. */
static void ask_for_ready_items(const struct delay_line *line, uint64_t cycle, size_t item_bytes)
{
    enum { MOST = 3 };
    if (delay_line_next_cycle(line) > cycle)
        return;
    for (uint32_t i = 0; i < MIN(line->tail - line->head, MOST) && delay_line_at(line, i)->ready_cycle <= cycle; i++)
        host_prefetch_bytes(delay_line_at(line, i)->item, item_bytes);
    host_prefetch(delay_line_at(line, MOST));
}

static void ask_for_tags(const struct l2_slice *slice, uint64_t line)
{
    cache_prefetch(&slice->cache, line);
    host_prefetch(miss_table_home(&slice->misses, line));
}

static void ask_for_request(const struct l2_slice *slice, const struct memory_request *request)
{
    const struct l2_config *config = &slice->hardware->l2;
    ask_for_tags(slice, request->line);
    for (uint32_t other = 0; request->kind != REQUEST_READ && other < l2_partitions(config); other++)
        if (other != slice->partition)
            cache_prefetch(&slice->all[l2_slice_in(config, slice->policies->l2_mapping, other, request->line)].cache,
                           request->line);
}

static void ask_for_fills(const struct l2_slice *slice, const struct dram_inbox *inbox, struct hint_batch *fills)
{
    for (const struct dram_request *fill = inbox->queue.first; fill; fill = fill->next)
        if (!fill->is_write) {
            ask_for_tags(slice, fill->line);
            hint_batch_add(fills, fill);
        }
}

static const struct l2_slice *slice_of_fill(const struct dram_request *fill)
{
    return (const struct l2_slice *)fill->reply_to->reader;
}

static void ask_for_waiter(const struct miss_waiter *waiter, struct hint_batch *waiters)
{
    if (!waiter)
        return;
    hint_batch_add(waiters, waiter);
    host_prefetch(&CONTAINER_OF(waiter, struct memory_request, at_l2)->kind);
}

void l2_prefetch(const struct clock_domain *domain)
{
    struct hint_batch slices, asked, fills, waiters;
    asked.count = fills.count = waiters.count = 0;
    ask_for_due_models(domain, offsetof(struct l2_slice, partial_lines), &slices);
    FOR_EACH_IN_BATCH(struct l2_slice, slice, &slices) {
        ask_for_ready_items(&slice->pipeline, domain->cycle, sizeof(struct memory_request));
        ask_for_ready_items(&slice->way_back, domain->cycle, sizeof(struct memory_request));
        if (slice->requests.count && slice->port_free_cycle <= domain->cycle)
            hint_batch_add(&asked, slice);
        if (slice->from_visitors.queue.first)
            ask_for_tags(slice, slice->from_visitors.queue.first->line);
        ask_for_fills(slice, &slice->from_dram, &fills);
        ask_for_fills(slice, &slice->from_homes, &fills);
    }
    FOR_EACH_IN_BATCH(struct l2_slice, slice, &asked)
        host_prefetch_bytes((const void *)slice->requests.first, sizeof(struct memory_request));
    FOR_EACH_IN_BATCH(struct dram_request, fill, &fills)
        ask_for_waiter(miss_table_find(&slice_of_fill(fill)->misses, fill->line)->newest, &waiters);
    FOR_EACH_IN_BATCH(struct l2_slice, slice, &asked)
        ask_for_request(slice, (const void *)slice->requests.first);
    FOR_EACH_IN_BATCH(struct miss_waiter, waiter, &waiters)
        ask_for_waiter(waiter->next, &waiters);
}

void dram_prefetch(const struct clock_domain *domain)
{
    struct hint_batch controllers;
    ask_for_due_models(domain, sizeof(struct dram_controller), &controllers);
    FOR_EACH_IN_BATCH(struct dram_controller, controller, &controllers)
        ask_for_ready_items(&controller->returning, domain->cycle, sizeof(struct dram_request));
}
