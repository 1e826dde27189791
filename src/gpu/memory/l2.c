#include "gpu/memory/l2.h"

#include <string.h>

/* The lines of each set take the partitions in turn. */
uint32_t l2_home(const struct l2_config *config, const struct mapping *mapping, uint64_t line)
{
    if (l2_partitions(config) == 1)
        return 0;
    uint64_t block = line / (config->slices / l2_partitions(config));
    uint64_t sets = cache_sets(config->size_bytes / config->slices, config->ways);
    return (uint32_t)((mapping->bin(block, (uint32_t)sets) + block / sets) % l2_partitions(config));
}

/* The slices of one partition. */
struct slice_range {
    uint32_t first, count;
};

/* If the slices do not divide evenly, the first partitions have one more each. */
static struct slice_range slices_of(const struct l2_config *config, uint32_t partition)
{
    uint32_t each = (uint32_t)config->slices / l2_partitions(config);
    uint32_t left_over = (uint32_t)config->slices % l2_partitions(config);
    return (struct slice_range){partition * each + MIN(partition, left_over), each + (partition < left_over)};
}

static uint32_t partition_of_slice(const struct l2_config *config, uint32_t slice)
{
    uint32_t partition = l2_partitions(config) - 1;
    while (slices_of(config, partition).first > slice)
        partition--;
    return partition;
}

uint32_t l2_slice_in(const struct l2_config *config, const struct mapping *mapping, uint32_t partition, uint64_t line)
{
    struct slice_range slices = slices_of(config, partition);
    return slices.first + mapping->bin(line, slices.count);
}

static struct l2_slice *slice_in(const struct l2_slice *slice, uint32_t partition, uint64_t line)
{
    return &slice->all[l2_slice_in(&slice->hardware->l2, slice->policies->l2_mapping, partition, line)];
}

static uint32_t home_of(const struct l2_slice *slice, uint64_t line)
{
    return l2_home(&slice->hardware->l2, slice->policies->l2_mapping, line);
}

static void ask(struct l2_slice *slice, struct quota *quota, struct dram_queue *queue,
                const struct dram_request *request)
{
    dram_queue_add(queue, memcpy(quota_take(quota), request, sizeof *request));
    clocked_request_commit(&slice->clocked);
}

/* The sectors count here, while their kernel is sure to be running: a write may reach its controller after that. */
static void ask_dram(struct l2_slice *slice, uint64_t line, unsigned sectors, bool is_write, struct counters *counters)
{
    *(is_write ? &counters->dram_writes : &counters->dram_reads) += count_bits(sectors);
    counters->dram_read_requests += !is_write;
    ask(slice, &slice->dram_requests, &slice->to_dram,
        &(struct dram_request){.line = line,
                               .sectors = (uint8_t)sectors,
                               .is_write = is_write,
                               .reply_to = &slice->from_dram,
                               .counters = counters});
}

/* Needs one free DRAM request, for the line that it may evict. */
static struct cache_line *claim(struct l2_slice *slice, uint64_t line, struct counters *counters)
{
    struct cache_line evicted, *claimed = cache_claim(&slice->cache, line, &evicted);
    if (evicted.dirty) {
        counters->l2_write_backs += count_bits(evicted.dirty);
        ask_dram(slice, (uint64_t)evicted.tag - 1, evicted.dirty, true, counters);
    }
    return claimed;
}

static void complete(struct l2_slice *slice, struct memory_request *request, struct cache_line *line, uint64_t cycle)
{
    if (line && request->kind != REQUEST_READ && !slice->policies->l2_writes->writes_through)
        line->dirty |= request->sectors;
    delay_line_write(request->is_visit ? &slice->way_back : &slice->pipeline, cycle, 0, request, 0);
}

/* Each fill may evict a line, and so needs a free DRAM request. */
static void receive(struct l2_slice *slice, struct dram_inbox *inbox, struct quota *quota, uint64_t cycle)
{
    for (struct dram_request *returned;
         (quota == &slice->dram_requests || slice->dram_requests.left) && (returned = dram_collect(inbox));) {
        struct dram_request fill = *returned;
        quota_return(quota, returned);
        if (fill.is_write)
            continue;
        struct cache_line *line = claim(slice, fill.line, fill.counters);
        line->valid |= fill.sectors;
        for (struct miss_waiter *waiter = miss_table_fill(&slice->misses, fill.line, fill.sectors); waiter;
             waiter = waiter->next)
            complete(slice, CONTAINER_OF(waiter, struct memory_request, at_l2), line, cycle);
    }
}

/* Counts what a miss in a line's home asks of DRAM. */
static void count_fetch(const struct memory_request *request, unsigned missing, unsigned to_fetch)
{
    struct counters *counters = request->counters;
    if (request->kind == REQUEST_READ)
        counters->l2_read_merges += count_bits(missing & ~to_fetch);
    else if (request->kind == REQUEST_WRITE)
        counters->l2_write_fetches += count_bits(to_fetch);
    else
        counters->l2_atomic_fetches += count_bits(to_fetch);
}

static void await_sectors(struct l2_slice *slice, struct memory_request *request, unsigned missing, bool is_home)
{
    uint8_t to_fetch = (uint8_t)(missing & ~miss_table_pending(&slice->misses, request->line));
    request->at_l2.sectors = missing;
    miss_table_wait(&slice->misses, request->line, &request->at_l2);
    if (is_home)
        count_fetch(request, missing, to_fetch);
    if (to_fetch && is_home)
        ask_dram(slice, request->line, to_fetch, false, request->counters);
    else if (to_fetch)
        ask(slice, &slice->crossings, &slice->to_homes,
            &(struct dram_request){.line = request->line,
                                   .sectors = to_fetch,
                                   .reply_to = &slice->from_homes,
                                   .counters = request->counters});
}

/* Returns the sectors that are now whole. Hardware has a mask in every line; only those written lately have one here.
 */
static unsigned gather_bytes(struct l2_slice *slice, const struct memory_request *request)
{
    if (whole_sectors(request->bytes) == request->sectors)
        return request->sectors;
    struct partial_line *partial = &slice->partial_lines[request->line / slice->cache.stride % PARTIAL_LINES];
    if (partial->line != request->line)
        *partial = (struct partial_line){request->line};
    for (unsigned sector = 0; sector < LINE_SECTORS; sector++)
        partial->bytes[sector] |= request->bytes[sector];
    return whole_sectors(partial->bytes) & request->sectors;
}

/* Unless it is fetched, a sector that is only partly written stays invalid, and a later read fetches the rest of it. */
static void serve_write(struct l2_slice *slice, struct memory_request *request, uint64_t cycle)
{
    const struct write_policy *policy = slice->policies->l2_writes;
    struct cache_line *line =
        policy->allocates ? claim(slice, request->line, request->counters) : cache_find(&slice->cache, request->line);
    if (line)
        line->valid |= gather_bytes(slice, request);
    request->counters->l2_writes += count_bits(request->sectors);
    if (policy->writes_through)
        ask_dram(slice, request->line, request->sectors, true, request->counters);
    unsigned missing = policy->fetches && line ? request->sectors & ~(unsigned)line->valid : 0;
    if (missing)
        await_sectors(slice, request, missing, true);
    else
        complete(slice, request, line, cycle);
}

/* A read that goes on to the line's home counts as a hit or a miss there; one that joins it, as a hit. */
static void serve_read_or_atomic(struct l2_slice *slice, struct memory_request *request, uint64_t cycle)
{
    struct counters *counters = request->counters;
    struct cache_line *line = cache_find(&slice->cache, request->line);
    unsigned missing = request->sectors & ~(line ? (unsigned)line->valid : 0);
    bool is_home = !missing || home_of(slice, request->line) == slice->partition;
    unsigned elsewhere = is_home ? 0 : missing & ~miss_table_pending(&slice->misses, request->line);
    if (request->kind == REQUEST_READ) {
        counters->l2_read_hits += count_bits(request->sectors & ~(is_home ? missing : elsewhere));
        counters->l2_read_misses += is_home ? count_bits(missing) : 0;
        counters->l2_crossings += count_bits(elsewhere);
    } else {
        counters->l2_atomics += count_bits(request->sectors);
        if (slice->policies->l2_writes->writes_through)
            ask_dram(slice, request->line, request->sectors, true, counters);
    }
    if (line && !missing)
        complete(slice, request, line, cycle);
    else
        await_sectors(slice, request, missing, is_home);
}

/* A request may evict a line, and fetch or write another. Visits need nothing that waits for another partition. */
static bool can_serve(const struct l2_slice *slice)
{
    return slice->dram_requests.left >= 2;
}

static bool has_visit(const struct l2_slice *slice)
{
    return slice->from_visitors.queue.first && slice->visits.left;
}

static bool has_request(const struct l2_slice *slice)
{
    return slice->requests.count && slice->room && slice->crossings.left;
}

static struct memory_request *take_request(struct l2_slice *slice)
{
    struct dram_request *crossing = has_visit(slice) ? dram_collect(&slice->from_visitors) : NULL;
    if (crossing) {
        struct memory_request *visit = quota_take(&slice->visits);
        *visit = (struct memory_request){.line = crossing->line,
                                         .sectors = crossing->sectors,
                                         .is_visit = true,
                                         .counters = crossing->counters,
                                         .sender_note = crossing};
        return visit;
    }
    struct memory_request *request = has_request(slice) ? port_take(&slice->requests) : NULL;
    if (request) {
        count_delivery(request);
        slice->room--;
    }
    return request;
}

static void accept_request(struct l2_slice *slice, uint64_t cycle)
{
    const struct l2_config *config = &slice->hardware->l2;
    struct memory_request *request = cycle >= slice->port_free_cycle && can_serve(slice) ? take_request(slice) : NULL;
    if (!request)
        return;
    uint64_t width_bytes = request->kind == REQUEST_READ ? config->width_bytes : config->write_width_bytes ?: config->width_bytes;
    uint64_t data_cycles = ceil_div((uint64_t)count_bits(request->sectors) * SECTOR_BYTES, width_bytes);
    slice->port_free_cycle = cycle + MAX(data_cycles, request->serial_steps * config->atomic_cycles);
    request->counters->l2_busy_cycles += slice->port_free_cycle - cycle;
    if (request->kind != REQUEST_READ && l2_partitions(config) > 1) {
        slice->written_line = request->line;
        clocked_request_commit(&slice->clocked);
    }
    (request->kind == REQUEST_WRITE ? serve_write : serve_read_or_atomic)(slice, request, cycle);
}

static uint64_t return_visits(struct l2_slice *slice, uint64_t cycle)
{
    for (struct delayed done; delay_line_read(&slice->way_back, cycle, &done);
         quota_return(&slice->visits, done.item)) {
        dram_queue_add(&slice->to_visitors, ((struct memory_request *)done.item)->sender_note);
        clocked_request_commit(&slice->clocked);
    }
    return delay_line_next_cycle(&slice->way_back);
}

/* Returns the cycle of the next reply, unless the network must first make room. */
static uint64_t send_replies(struct l2_slice *slice, uint64_t cycle)
{
    for (struct delayed done; delay_line_next_cycle(&slice->pipeline) <= cycle; slice->room++) {
        if (!port_has_room(slice->replies, &slice->clocked) || !delay_line_read(&slice->pipeline, cycle, &done))
            return NEVER;
        struct memory_request *request = done.item;
        bool carries_data = request->kind == REQUEST_READ || request->kind == REQUEST_ATOMIC;
        request->packet =
            (struct packet){.destination = request->reply_to,
                            .flits = flits_for(carries_data ? request->sectors : 0, &slice->hardware->noc)};
        port_put(slice->replies, &slice->clocked, &request->packet.item);
    }
    return delay_line_next_cycle(&slice->pipeline);
}

static void tick(struct clocked *clocked, uint64_t cycle)
{
    struct l2_slice *slice = (struct l2_slice *)clocked;
    receive(slice, &slice->from_dram, &slice->dram_requests, cycle);
    receive(slice, &slice->from_homes, &slice->crossings, cycle);
    accept_request(slice, cycle);
    clocked_wake_at(clocked, send_replies(slice, cycle));
    clocked_wake_at(clocked, return_visits(slice, cycle));
    if (can_serve(slice) && (has_request(slice) || has_visit(slice)))
        clocked_wake_at(clocked, slice->port_free_cycle);
}

static void commit(struct clocked *clocked, uint64_t cycle)
{
    (void)cycle;
    struct l2_slice *slice = (struct l2_slice *)clocked;
    uint64_t now_ps = clocked->domain->now_ps;
    for (struct dram_request *request; (request = dram_queue_take(&slice->to_dram));) {
        uint32_t channel = dram_locate(&slice->hardware->dram, slice->policies->dram_mapping, request);
        dram_submit(&slice->controllers[channel], request, now_ps);
    }
    for (struct dram_request *request; (request = dram_queue_take(&slice->to_homes));)
        dram_post(&slice_in(slice, home_of(slice, request->line), request->line)->from_visitors, request, now_ps);
    for (struct dram_request *request; (request = dram_queue_take(&slice->to_visitors));)
        dram_post(request->reply_to, request, now_ps);
    for (uint32_t other = 0; slice->written_line != NEVER && other < l2_partitions(&slice->hardware->l2); other++)
        if (other != slice->partition)
            cache_drop(&slice_in(slice, other, slice->written_line)->cache, slice->written_line);
    slice->written_line = NEVER;
}

void l2_init(struct l2_slice *slices, uint32_t index, struct arena *arena, const struct hardware *hardware,
             const struct policies *policies, struct dram_controller *controllers, struct port *replies)
{
    const struct l2_config *config = &hardware->l2;
    struct l2_slice *slice = &slices[index];
    uint32_t partition = partition_of_slice(config, index);
    uint64_t is_split = l2_partitions(config) > 1;
    *slice = (struct l2_slice){.clocked = {.kind = "l2_slice", .tick = tick, .commit = commit},
                               .hardware = hardware,
                               .policies = policies,
                               .replies = replies,
                               .room = config->latency_cycles + config->miss_queue,
                               .controllers = controllers,
                               .all = slices,
                               .partition = partition,
                               .written_line = NEVER};
    slice->from_dram.reader = slice->from_homes.reader = slice->from_visitors.reader = &slice->clocked;
    port_init(&slice->requests, &slice->clocked, hardware->noc.endpoint_queue, PORT_NEXT_EDGE);
    cache_init(&slice->cache, arena, config->size_bytes / config->slices, config->ways,
               slices_of(config, partition).count, policies->l2_replacement, policies->l2_mapping);
    miss_table_init(&slice->misses, arena, (1 + is_split) * config->miss_queue);
    delay_line_init(&slice->pipeline, arena, 1, config->latency_cycles, slice->room);
    uint64_t crossings = is_split ? config->miss_queue : 1;
    if (index == 0) {
        slice->dram_requests =
            quota_of_new_pool(arena, config->slices, config->miss_queue, sizeof(struct dram_request));
        slice->crossings = quota_of_new_pool(arena, config->slices, crossings, sizeof(struct dram_request));
        slice->visits = quota_of_new_pool(arena, config->slices, crossings, sizeof(struct memory_request));
    }
    slice->dram_requests = slices->dram_requests;
    slice->crossings = slices->crossings;
    slice->visits = slices->visits;
    delay_line_init(&slice->way_back, arena, 1, MAX(config->crossing_cycles, 1), crossings);
}
