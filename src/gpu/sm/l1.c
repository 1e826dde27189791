/* The L1. Lines pass its tags in order, one a cycle. It is write-through, and takes a line when its data arrives. */
#include "gpu/memory/l2.h"
#include "gpu/sm/lsu.h"

static void fill_l1(struct lsu *lsu, uint64_t line, unsigned sectors)
{
    struct cache_line evicted;
    if (lsu->l1.sets)
        cache_claim(&lsu->l1, line, &evicted)->valid |= sectors;
}

void l1_receive_replies(struct sm *sm, uint64_t cycle)
{
    struct lsu *lsu = &sm->lsu;
    for (struct memory_request *reply; (reply = port_take(&lsu->replies)); quota_return(&lsu->requests, reply)) {
        count_delivery(reply);
        reply->counters->noc_reply_latency_cycles += reply->packet.latency_cycles;
        if (reply->sender_note) {
            lsu_finish_line(sm, reply->sender_note, cycle);
            continue;
        }
        fill_l1(lsu, reply->line, reply->sectors);
        for (struct miss_waiter *waiter = miss_table_fill(&lsu->misses, reply->line, reply->sectors), *next = NULL;
             waiter; waiter = next) {
            next = waiter->next;
            lsu_finish_line(sm, CONTAINER_OF(waiter, struct line_access, waiter), cycle);
        }
    }
}

/* If not, a reply or the network will wake the SM. */
static bool can_send(struct sm *sm)
{
    return sm->lsu.requests.left && port_has_room(sm->lsu.to_network, &sm->clocked);
}

/* The reply finishes `waiting` or, if that is null, fills the L1. */
static void send(struct sm *sm, const struct line_access *line, unsigned sectors, struct line_access *waiting)
{
    const struct sm_environment *environment = sm->environment;
    const struct hardware *hardware = environment->hardware;
    const struct mapping *mapping = environment->policies.l2_mapping;
    struct warp_access *access = line->access;
    uint32_t partition = line->kind == REQUEST_READ ? sm->partition : l2_home(&hardware->l2, mapping, line->line);
    uint32_t slice = l2_slice_in(&hardware->l2, mapping, partition, line->line);
    uint64_t cycle = sm->clocked.domain->cycle;
    uint64_t detour_cycles = fetch_translation(sm, line->line, cycle, access->counters) - cycle;
    if (partition != sm->partition) {
        detour_cycles += hardware->l2.crossing_cycles * hardware->sm.hertz / hardware->l2.hertz;
        access->counters->l2_crossings += count_bits(sectors);
    }
    access->detour_cycles = (uint32_t)MAX(access->detour_cycles, detour_cycles);
    access->counters->l1_requests++;
    struct memory_request *request = quota_take(&sm->lsu.requests);
    *request = (struct memory_request){
        .packet = {.destination = environment->slice_endpoints[slice],
                   .flits = flits_for(line->kind == REQUEST_READ ? 0 : sectors, &hardware->noc)},
        .line = line->line,
        .kind = line->kind,
        .sectors = (uint8_t)sectors,
        .serial_steps = line->serial_steps,
        .reply_to = sm->endpoint,
        .counters = access->counters,
        .sender_note = waiting,
        .soon_needed = {line, access, access->warp}};
    memcpy(request->bytes, line->bytes, sizeof request->bytes);
    port_put(sm->lsu.to_network, &sm->clocked, &request->packet.item);
}

/* These two return false if the line must wait, and then have had no effect. */
static bool read_through_l1(struct sm *sm, struct line_access *line, uint64_t cycle)
{
    struct lsu *lsu = &sm->lsu;
    const struct cache_line *held = cache_find(&lsu->l1, line->line);
    unsigned missing = line->sectors & ~(held ? (unsigned)held->valid : 0);
    unsigned to_fetch = missing ? missing & ~miss_table_pending(&lsu->misses, line->line) : 0;
    if (to_fetch && !can_send(sm))
        return false;
    struct counters *counters = line->access->counters;
    counters->l1_read_hits += count_bits(line->sectors & ~missing);
    counters->l1_read_misses += count_bits(missing);
    counters->l1_read_merges += count_bits(missing & ~to_fetch);
    if (to_fetch)
        send(sm, line, to_fetch, NULL);
    line->waiter.sectors = missing;
    if (missing)
        miss_table_wait(&lsu->misses, line->line, &line->waiter);
    else
        lsu_finish_line(sm, line, cycle);
    return true;
}

static bool pass_to_l2(struct sm *sm, struct line_access *line)
{
    if (!can_send(sm))
        return false;
    struct counters *counters = line->access->counters;
    if (line->kind == REQUEST_READ)
        counters->l1_read_misses += count_bits(line->sectors);
    else if (line->kind == REQUEST_WRITE)
        counters->l1_writes += count_bits(line->sectors);
    else
        counters->l1_atomics += count_bits(line->sectors);
    if (line->uses_l1)
        fill_l1(&sm->lsu, line->line, line->sectors);
    else if (line->kind == REQUEST_WRITE && sm->config->l1.allocates_on_write && whole_sectors(line->bytes))
        fill_l1(&sm->lsu, line->line, whole_sectors(line->bytes));
    send(sm, line, line->sectors, line);
    return true;
}

void l1_pass_tags(struct sm *sm, uint64_t cycle)
{
    struct lsu *lsu = &sm->lsu;
    struct line_access *line = lsu->first_queued;
    if (line && line->earliest_cycle <= cycle) {
        struct line_access *next = line->next;
        if (!(line->kind == REQUEST_READ && line->uses_l1 ? read_through_l1(sm, line, cycle) : pass_to_l2(sm, line)))
            return;
        lsu->first_queued = next;
        lsu->queued--;
    }
    if (lsu->first_queued)
        clocked_wake_at(&sm->clocked, lsu->first_queued->earliest_cycle);
}
