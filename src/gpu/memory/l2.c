#include "gpu/memory/l2.h"

static void ask_dram(struct l2_slice *slice, uint64_t line, unsigned sectors, bool is_write, struct counters *counters)
{
    struct dram_request *request = pool_take(&slice->dram_requests);
    *request = (struct dram_request){.line = line,
                                     .sectors = (uint8_t)sectors,
                                     .is_write = is_write,
                                     .reply_to = &slice->from_dram,
                                     .counters = counters};
    dram_queue_add(&slice->to_dram, request);
    clocked_request_commit(&slice->clocked);
}

/* Needs one free DRAM request, for the line that it may evict. */
static struct cache_line *claim(struct l2_slice *slice, uint64_t line, struct counters *counters)
{
    struct cache_line evicted, *claimed = cache_claim(&slice->cache, line, &evicted);
    if (evicted.dirty)
        ask_dram(slice, (uint64_t)evicted.tag - 1, evicted.dirty, true, counters);
    return claimed;
}

static void complete(struct l2_slice *slice, struct memory_request *request, struct cache_line *line, uint64_t cycle)
{
    if (request->kind != REQUEST_READ)
        line->dirty |= request->sectors;
    delay_line_write(&slice->pipeline, cycle, 0, request, 0);
}

static void receive_from_dram(struct l2_slice *slice, uint64_t cycle)
{
    for (struct dram_request *returned; (returned = dram_collect(&slice->from_dram));) {
        struct dram_request fill = *returned;
        pool_return(&slice->dram_requests, returned);
        if (fill.is_write)
            continue;
        struct cache_line *line = claim(slice, fill.line, fill.counters);
        line->valid |= fill.sectors;
        for (struct miss_waiter *waiter = miss_table_fill(&slice->misses, fill.line, fill.sectors); waiter;
             waiter = waiter->next)
            complete(slice, CONTAINER_OF(waiter, struct memory_request, at_l2), line, cycle);
    }
}

/* A sector that is only partly written stays invalid, so a later read fetches the rest of it. */
static void serve_write(struct l2_slice *slice, struct memory_request *request, uint64_t cycle)
{
    struct cache_line *line = claim(slice, request->line, request->counters);
    line->valid |= request->whole_sectors;
    request->counters->l2_writes += count_bits(request->sectors);
    complete(slice, request, line, cycle);
}

static void serve_read_or_atomic(struct l2_slice *slice, struct memory_request *request, uint64_t cycle)
{
    struct cache_line *line = cache_find(&slice->cache, request->line);
    unsigned missing = request->sectors & ~(line ? (unsigned)line->valid : 0);
    if (request->kind == REQUEST_READ) {
        request->counters->l2_read_hits += count_bits(request->sectors & ~missing);
        request->counters->l2_read_misses += count_bits(missing);
    } else {
        request->counters->l2_atomics += count_bits(request->sectors);
    }
    if (line && !missing) {
        complete(slice, request, line, cycle);
        return;
    }
    unsigned to_fetch = missing & ~miss_table_pending(&slice->misses, request->line);
    request->at_l2.sectors = missing;
    miss_table_wait(&slice->misses, request->line, &request->at_l2);
    if (to_fetch)
        ask_dram(slice, request->line, to_fetch, false, request->counters);
}

static bool can_accept(const struct l2_slice *slice)
{
    return slice->room && slice->dram_requests.left;
}

static void accept_request(struct l2_slice *slice, uint64_t cycle)
{
    const struct l2_config *config = &slice->hardware->l2;
    struct memory_request *request =
        cycle >= slice->port_free_cycle && can_accept(slice) ? mailbox_take(&slice->requests) : NULL;
    if (!request)
        return;
    count_delivery(request);
    slice->room--;
    uint64_t data_cycles = ceil_div((uint64_t)count_bits(request->sectors) * SECTOR_BYTES, config->width_bytes);
    slice->port_free_cycle = cycle + MAX(data_cycles, request->serial_steps * config->atomic_cycles);
    (request->kind == REQUEST_WRITE ? serve_write : serve_read_or_atomic)(slice, request, cycle);
}

/* Returns the cycle of the next reply, unless the network must first make room. */
static uint64_t send_replies(struct l2_slice *slice, uint64_t cycle)
{
    for (struct delayed done; delay_line_next_cycle(&slice->pipeline) <= cycle; slice->room++) {
        if (!mailbox_has_room(slice->replies, &slice->clocked) || !delay_line_read(&slice->pipeline, cycle, &done))
            return NEVER;
        struct memory_request *request = done.item;
        bool carries_data = request->kind == REQUEST_READ || request->kind == REQUEST_ATOMIC;
        request->packet =
            (struct packet){.destination = request->reply_to,
                            .flits = flits_for(carries_data ? request->sectors : 0, &slice->hardware->noc)};
        mailbox_put(slice->replies, &slice->clocked, request);
    }
    return delay_line_next_cycle(&slice->pipeline);
}

static void tick(struct clocked *clocked, uint64_t cycle)
{
    struct l2_slice *slice = (struct l2_slice *)clocked;
    receive_from_dram(slice, cycle);
    accept_request(slice, cycle);
    clocked_wake_at(clocked, send_replies(slice, cycle));
    if (slice->requests.count && can_accept(slice))
        clocked_wake_at(clocked, slice->port_free_cycle);
}

static void commit(struct clocked *clocked, uint64_t cycle)
{
    (void)cycle;
    struct l2_slice *slice = (struct l2_slice *)clocked;
    for (struct dram_request *request; (request = dram_queue_take(&slice->to_dram));) {
        uint32_t channel = dram_locate(&slice->hardware->dram, slice->policies->dram_mapping, request);
        dram_post(&slice->controllers[channel].inbox, request, clocked->domain->now_ps);
    }
}

void l2_init(struct l2_slice *slice, struct arena *arena, const struct hardware *hardware,
             const struct policies *policies, struct dram_controller *controllers, struct mailbox *replies)
{
    const struct l2_config *config = &hardware->l2;
    *slice = (struct l2_slice){.clocked = {.kind = "l2_slice", .tick = tick, .commit = commit},
                               .hardware = hardware,
                               .policies = policies,
                               .replies = replies,
                               .room = config->latency_cycles + config->miss_queue,
                               .controllers = controllers,
                               .from_dram.reader = &slice->clocked};
    mailbox_init(&slice->requests, arena, hardware->noc.endpoint_queue, &slice->clocked);
    cache_init(&slice->cache, arena, config->size_bytes / config->slices, config->ways, config->slices,
               policies->l2_replacement, policies->l2_mapping);
    miss_table_init(&slice->misses, arena, config->miss_queue);
    delay_line_init(&slice->pipeline, arena, 1, config->latency_cycles, slice->room);
    pool_init(&slice->dram_requests, arena, config->miss_queue, sizeof(struct dram_request));
}
