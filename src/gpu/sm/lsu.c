/* The load-store unit. Shared memory has a fixed latency, so its accesses are only given their time on the data path.
 * Global and local ones are cut into lines, which pass the L1's tags in order, one a cycle. The L1 is write-through,
 * and takes a line when its data arrives. */
#include "gpu/sm/coalescer.h"
#include "gpu/sm/sm.h"
#include "ptx/exec/mbarrier.h"

/* Local memory has physical addresses above any page's, a region for each warp that an SM can hold. */
#define LOCAL_MEMORY_BASE (UINT64_C(1) << 46)
#define LOCAL_REGION_BYTES ((uint64_t)MAX_LOCAL_BYTES * WARP_SIZE)

/* Lines that can wait for each entry of the miss queue, on average. */
enum { MERGES_PER_MISS = 4 };

/* One instruction's access, until its last line is done. */
struct warp_access {
    struct resident_warp *warp;
    const struct op *op;
    struct counters *counters;
    uint32_t frame, lines_left;
    uint64_t ready_cycle;
    enum request_kind kind;
    uint16_t *copy_group; /* the count that an asynchronous copy is part of */
    struct bulk_copy bulk;
    uint32_t bulk_bytes_queued;
    struct warp_access *next_bulk;
};

struct line_access {
    struct miss_waiter waiter;
    struct line_access *next;
    struct warp_access *access;
    uint64_t line, earliest_cycle;
    enum request_kind kind;
    uint8_t sectors, whole_sectors, serial_steps;
    bool uses_l1;
};

void lsu_init(struct sm *sm, struct arena *arena, struct mailbox *to_network)
{
    const struct sm_config *config = sm->config;
    struct lsu *lsu = &sm->lsu;
    uint64_t lines =
        config->lsu.queue + MERGES_PER_MISS * config->l1.miss_queue + config->sub_cores * MAX_TOUCHED_LINES;
    lsu->to_network = to_network;
    pool_init(&lsu->accesses, arena, lines, sizeof(struct warp_access));
    pool_init(&lsu->lines, arena, lines, sizeof(struct line_access));
    pool_init(&lsu->requests, arena, config->l1.miss_queue, sizeof(struct memory_request));
    cache_init(&lsu->l1, arena, config->l1.size_bytes, config->l1.ways, 1, sm->environment->policies.l1_replacement,
               &hashed_mapping);
    miss_table_init(&lsu->misses, arena, config->l1.miss_queue);
    mailbox_init(&lsu->replies, arena, config->l1.miss_queue, &sm->clocked);
}

uint64_t lsu_accepts_at(const struct sm *sm)
{
    const struct lsu *lsu = &sm->lsu;
    if (lsu->accesses.left < sm->config->sub_cores * WARP_SIZE || lsu->queued >= sm->config->lsu.queue ||
        lsu->lines.left < sm->config->sub_cores * MAX_TOUCHED_LINES)
        return NEVER;
    return lsu->data_free_cycle - MIN(lsu->data_free_cycle, sm->config->lsu.queue - 1);
}

/* Returns the last of the cycles. */
static uint64_t reserve_data_path(struct lsu *lsu, uint64_t cycle, unsigned passes)
{
    lsu->data_free_cycle = MAX(lsu->data_free_cycle, cycle) + passes;
    return lsu->data_free_cycle - 1;
}

static void queue_line(struct sm *sm, struct warp_access *access, const struct touched_line *touched, uint64_t cycle)
{
    struct lsu *lsu = &sm->lsu;
    const struct op *op = access->op;
    struct line_access *line = pool_take(&lsu->lines);
    *line = (struct line_access){.access = access,
                                 .line = touched->line,
                                 .earliest_cycle = reserve_data_path(lsu, cycle, 1) + 1,
                                 .kind = access->kind,
                                 .uses_l1 = touched->is_local ||
                                            (access->kind == REQUEST_READ && !op->may_poll && !access->bulk.bytes)};
    unsigned bytes = 0;
    for (unsigned sector = 0; sector < COUNT_OF(touched->bytes); sector++) {
        line->sectors |= (uint8_t)((touched->bytes[sector] != 0) << sector);
        line->whole_sectors |= (uint8_t)((touched->bytes[sector] == UINT32_MAX) << sector);
        bytes += op->timing == TIMING_ATOMIC ? count_bits(touched->bytes[sector]) : 0;
    }
    if (bytes)
        line->serial_steps = (uint8_t)ceil_div((uint64_t)touched->pieces * op_access_bytes(op), bytes);
    *(lsu->first_queued ? &lsu->last_queued->next : &lsu->first_queued) = line;
    lsu->last_queued = line;
    lsu->queued++;
}

static struct warp_access *begin_access(struct sm *sm, struct resident_warp *warp, size_t lines, uint64_t cycle)
{
    const struct op *op = warp->warp->next;
    struct warp_access *access = pool_take(&sm->lsu.accesses);
    *access = (struct warp_access){warp,
                                   op,
                                   &grid_of(warp->warp->cta)->record->counters,
                                   warp->warp->frame,
                                   (uint32_t)lines,
                                   .kind = op->timing == TIMING_STORE    ? REQUEST_WRITE
                                           : op->timing != TIMING_ATOMIC ? REQUEST_READ
                                           : op->out_count               ? REQUEST_ATOMIC
                                                                         : REQUEST_REDUCTION};
    if (op->timing == TIMING_ASYNC_COPY || (op->timing == TIMING_BULK_COPY && op->in_count == 3))
        ++*(access->copy_group = &warp->group_copies[warp->open_group % COPY_GROUPS]);
    access->counters->l1_accesses++;
    warp->accesses++;
    warp->cta->accesses++;
    clocked_wake_at(&sm->clocked, cycle + 1);
    return access;
}

/* One that is too large or not there is about to fault. */
static void begin_bulk_copies(struct sm *sm, struct resident_warp *warp, uint64_t cycle)
{
    struct cta *cta = warp->warp->cta;
    FOR_EACH_BIT(lane, warp_next_lanes(warp->warp)) {
        struct bulk_copy copy = bulk_copy_of(warp->warp, warp->warp->next, (unsigned)lane);
        if (!copy.bytes || copy.bytes > cta->shared_limit)
            continue;
        struct warp_access *access =
            begin_access(sm, warp, ceil_div(copy.global_address % LINE_BYTES + copy.bytes, LINE_BYTES), cycle);
        access->bulk = copy;
        access->kind = copy.to_shared ? REQUEST_READ : REQUEST_WRITE;
        *(sm->lsu.first_bulk ? &sm->lsu.last_bulk->next_bulk : &sm->lsu.first_bulk) = access;
        sm->lsu.last_bulk = access;
        cta->copies_in_flight++;
    }
}

/* Bulk copies feed the queue a line a cycle, whenever an instruction could. */
static void feed_bulk_copy(struct sm *sm, uint64_t cycle)
{
    struct warp_access *access = sm->lsu.first_bulk;
    if (!access || sm->lsu.queued >= sm->config->lsu.queue ||
        sm->lsu.lines.left <= sm->config->sub_cores * MAX_TOUCHED_LINES)
        return;
    const struct address_space *memory = access->warp->warp->cta->launch->memory;
    uint64_t address = access->bulk.global_address + access->bulk_bytes_queued, start = address % LINE_BYTES;
    uint64_t end = MIN(LINE_BYTES, start + access->bulk.bytes - access->bulk_bytes_queued);
    struct touched_line touched = {address_translate(memory, address) ? address_physical(memory, address) / LINE_BYTES
                                                                      : 0};
    for (uint64_t byte = start; byte < end; byte++)
        touched.bytes[byte / SECTOR_BYTES] |= 1U << byte % SECTOR_BYTES;
    queue_line(sm, access, &touched, cycle);
    access->bulk_bytes_queued += (uint32_t)(end - start);
    if (access->bulk_bytes_queued == access->bulk.bytes)
        sm->lsu.first_bulk = access->next_bulk;
    clocked_wake_at(&sm->clocked, cycle + 1);
}

uint64_t lsu_issue(struct sm *sm, struct resident_warp *warp, uint64_t cycle)
{
    struct lsu *lsu = &sm->lsu;
    const struct op *op = warp->warp->next;
    if (op->timing == TIMING_SHUFFLE)
        return reserve_data_path(lsu, cycle, 1) + sm->config->shared.latency_cycles;

    if (op->timing == TIMING_BULK_COPY) {
        begin_bulk_copies(sm, warp, cycle);
        return NEVER;
    }

    const struct grid *grid = grid_of(warp->warp->cta);
    struct counters *counters = &grid->record->counters;
    uint64_t ready_cycle = cycle + 1;
    struct access lanes;
    warp_next_access(warp->warp, &lanes);
    if (lanes.shared_lanes) {
        struct bank_passes passes =
            count_bank_passes(&lanes, (unsigned)sm->config->shared.banks, op->timing == TIMING_ATOMIC);
        counters->shared_accesses++;
        counters->shared_bank_conflicts += passes.needed - passes.least;
        ready_cycle = reserve_data_path(lsu, cycle, passes.needed) + sm->config->shared.latency_cycles;
    }
    if (!lanes.global_lanes && !lanes.local_lanes)
        return ready_cycle;

    struct touched_line touched[MAX_TOUCHED_LINES];
    uint64_t region = sm->index * sm->config->max_warps + warp->warp->hardware_slot;
    size_t count = coalesce(&lanes, grid->launch.memory, LOCAL_MEMORY_BASE + region * LOCAL_REGION_BYTES, touched);
    if (!count)
        return ready_cycle;
    struct warp_access *access = begin_access(sm, warp, count, cycle);
    access->ready_cycle = ready_cycle;
    for (size_t i = 0; i < count; i++)
        queue_line(sm, access, &touched[i], cycle);
    return NEVER;
}

/* The L1's latency counts from issue, and a line reaches the tags one cycle after that. */
static void finish_line(struct sm *sm, struct line_access *line, uint64_t cycle)
{
    struct warp_access *access = line->access;
    pool_return(&sm->lsu.lines, line);
    if (--access->lines_left)
        return;
    struct resident_warp *warp = access->warp;
    scoreboard_set(warp, access->op, access->frame,
                   MAX(access->ready_cycle, cycle - 1 + sm->config->l1.latency_cycles));
    if (access->copy_group)
        --*access->copy_group;
    if (access->bulk.bytes) {
        warp->warp->cta->copies_in_flight--;
        bulk_copy_complete(warp->warp->cta, &access->bulk);
    }
    pool_return(&sm->lsu.accesses, access);
    warp->accesses--;
    if (--warp->cta->accesses == 0 && warp->cta->is_over)
        sm_request_review(sm);
    if (warp->waits_for_memory)
        issue_schedule(sm, warp, cycle);
}

static void fill_l1(struct lsu *lsu, uint64_t line, unsigned sectors)
{
    struct cache_line evicted;
    if (lsu->l1.sets)
        cache_claim(&lsu->l1, line, &evicted)->valid |= sectors;
}

static void receive_replies(struct sm *sm, uint64_t cycle)
{
    struct lsu *lsu = &sm->lsu;
    for (struct memory_request *reply; (reply = mailbox_take(&lsu->replies)); pool_return(&lsu->requests, reply)) {
        count_delivery(reply);
        if (reply->sender_note) {
            finish_line(sm, reply->sender_note, cycle);
            continue;
        }
        fill_l1(lsu, reply->line, reply->sectors);
        for (struct miss_waiter *waiter = miss_table_fill(&lsu->misses, reply->line, reply->sectors), *next = NULL;
             waiter; waiter = next) {
            next = waiter->next;
            finish_line(sm, CONTAINER_OF(waiter, struct line_access, waiter), cycle);
        }
    }
}

/* If not, a reply or the network will wake the SM. */
static bool can_send(struct sm *sm)
{
    return sm->lsu.requests.left && mailbox_has_room(sm->lsu.to_network, &sm->clocked);
}

/* The reply finishes `waiting` or, if that is null, fills the L1. */
static void send(struct sm *sm, const struct line_access *line, unsigned sectors, struct line_access *waiting)
{
    const struct sm_environment *environment = sm->environment;
    const struct hardware *hardware = environment->hardware;
    uint32_t slice = environment->policies.l2_mapping->bin(line->line, (uint32_t)hardware->l2.slices);
    struct memory_request *request = pool_take(&sm->lsu.requests);
    *request = (struct memory_request){.packet = {environment->slice_endpoints[slice],
                                                  flits_for(line->kind == REQUEST_READ ? 0 : sectors, &hardware->noc)},
                                       .line = line->line,
                                       .kind = line->kind,
                                       .sectors = (uint8_t)sectors,
                                       .whole_sectors = line->whole_sectors,
                                       .serial_steps = line->serial_steps,
                                       .reply_to = sm->endpoint,
                                       .counters = line->access->counters,
                                       .sender_note = waiting};
    mailbox_put(sm->lsu.to_network, &sm->clocked, request);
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
    line->access->counters->l1_read_hits += count_bits(line->sectors & ~missing);
    line->access->counters->l1_read_misses += count_bits(missing);
    if (to_fetch)
        send(sm, line, to_fetch, NULL);
    line->waiter.sectors = missing;
    if (missing)
        miss_table_wait(&lsu->misses, line->line, &line->waiter);
    else
        finish_line(sm, line, cycle);
    return true;
}

static bool pass_to_l2(struct sm *sm, struct line_access *line)
{
    if (!can_send(sm))
        return false;
    if (line->kind == REQUEST_READ)
        line->access->counters->l1_read_misses += count_bits(line->sectors);
    if (line->kind == REQUEST_WRITE)
        line->access->counters->l1_writes += count_bits(line->sectors);
    if (line->uses_l1)
        fill_l1(&sm->lsu, line->line, line->sectors);
    send(sm, line, line->sectors, line);
    return true;
}

static void pass_tags(struct sm *sm, uint64_t cycle)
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

void lsu_step(struct sm *sm, uint64_t cycle)
{
    receive_replies(sm, cycle);
    pass_tags(sm, cycle);
    feed_bulk_copy(sm, cycle);
}
