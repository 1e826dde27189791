/* The load-store unit. Shared memory has a fixed latency, so its accesses are only given their time on the data path.
 * Global and local ones are cut into lines, which queue for the L1. */
#include "gpu/sm/lsu.h"
#include "device/mirror.h"
#include "gpu/sm/readiness.h"
#include "ptx/isa/form.h"

/* Local memory has physical addresses above any page's, a region for each warp that an SM can hold. */
#define LOCAL_MEMORY_BASE (UINT64_C(1) << 46)
#define LOCAL_REGION_BYTES ((uint64_t)MAX_LOCAL_BYTES * WARP_SIZE)

/* Lines that can wait for each entry of the miss queue, on average. */
enum { MERGES_PER_MISS = 4 };

void lsu_environment_init(struct sm_environment *environment, struct arena *arena)
{
    const struct sm_config *config = &environment->hardware->sm;
    uint64_t lines =
        config->lsu.queue + MERGES_PER_MISS * config->l1.miss_queue + config->sub_cores * MAX_TOUCHED_LINES;
    environment->accesses = quota_of_new_pool(arena, config->count, lines, sizeof(struct warp_access));
    environment->lines = quota_of_new_pool(arena, config->count, lines, sizeof(struct line_access));
    environment->jobs = quota_of_new_pool(arena, config->count, lines, sizeof(struct bulk_job));
    environment->requests =
        quota_of_new_pool(arena, config->count, config->l1.miss_queue, sizeof(struct memory_request));
}

void lsu_init(struct sm *sm, struct arena *arena, struct port *to_network)
{
    const struct sm_config *config = sm->config;
    struct lsu *lsu = &sm->lsu;
    *lsu = (struct lsu){.accesses = sm->environment->accesses,
                        .lines = sm->environment->lines,
                        .jobs = sm->environment->jobs,
                        .requests = sm->environment->requests,
                        .to_network = to_network};
    cache_init(&lsu->l1, arena, config->l1.size_bytes, config->l1.ways, 1, sm->environment->policies.l1_replacement,
               &hashed_mapping);
    miss_table_init(&lsu->misses, arena, config->l1.miss_queue);
    port_init(&lsu->replies, &sm->clocked, config->l1.miss_queue, PORT_NEXT_EDGE);
}

void lsu_queue_line(struct sm *sm, struct warp_access *access, const struct touched_line *touched, uint64_t cycle)
{
    struct lsu *lsu = &sm->lsu;
    const struct op *op = access->op;
    struct line_access *line = quota_take(&lsu->lines);
    *line = (struct line_access){.access = access,
                                 .line = touched->line,
                                 .earliest_cycle = (access->job ? cycle : lsu_reserve_data_path(lsu, cycle, 1)) + 1,
                                 .kind = access->kind,
                                 .uses_l1 = touched->is_local ||
                                            (access->kind == REQUEST_READ && !op->bypasses_l1 && !access->job)};
    if (sm->environment->mirror && !touched->is_local)
        mirror_touch(sm->environment->mirror, touched->line * LINE_BYTES, LINE_BYTES, access->kind != REQUEST_READ);
    unsigned bytes = 0;
    for (unsigned sector = 0; sector < COUNT_OF(touched->bytes); sector++) {
        line->sectors |= (uint8_t)((touched->bytes[sector] != 0) << sector);
        line->bytes[sector] = touched->bytes[sector];
        bytes += op->timing == TIMING_ATOMIC ? count_bits(touched->bytes[sector]) : 0;
    }
    if (bytes)
        line->serial_steps = (uint8_t)ceil_div((uint64_t)touched->pieces * op_access_bytes(op), bytes);
    *(lsu->first_queued ? &lsu->last_queued->next : &lsu->first_queued) = line;
    lsu->last_queued = line;
    lsu->queued++;
}

/* A CTA may leave with these still on their way, though its grid may not end. */
static bool outlives_cta(const struct op *op)
{
    return op->timing == TIMING_STORE || (op->timing == TIMING_ATOMIC && !op->out_count);
}

struct warp_access *lsu_begin_access(struct sm *sm, struct resident_warp *warp, size_t lines, uint64_t cycle)
{
    const struct op *op = warp->warp->next;
    struct warp_access *access = quota_take(&sm->lsu.accesses);
    *access = (struct warp_access){warp,
                                   op,
                                   grid_of(warp->warp->cta),
                                   warp->next->grid->counters,
                                   warp->warp->frame,
                                   (uint32_t)lines,
                                   .kind = op->timing == TIMING_STORE    ? REQUEST_WRITE
                                           : op->timing != TIMING_ATOMIC ? REQUEST_READ
                                           : op->out_count               ? REQUEST_ATOMIC
                                                                         : REQUEST_REDUCTION};
    if (op->timing == TIMING_ASYNC_COPY)
        join_open_group(access);
    access->counters->l1_accesses++;
    warp->accesses++;
    if (outlives_cta(op))
        access->grid->stores_in_flight++;
    else
        warp->cta->accesses++;
    clocked_wake_at(&sm->clocked, cycle + 1);
    return access;
}

/* Returns the cycle at which the data is ready. */
ALWAYS_INLINE uint64_t pass_banks(struct sm *sm, const struct resident_warp *warp, const struct access *lanes,
                                  uint64_t cycle)
{
    struct counters *counters = warp->next->grid->counters;
    struct bank_passes passes = count_bank_passes(lanes, (unsigned)sm->config->shared.banks, warp->next->timing);
    counters->shared_accesses++;
    counters->shared_bank_conflicts += passes.needed - passes.least;
    return lsu_reserve_data_path(&sm->lsu, cycle, passes.needed) + sm->config->shared.latency_cycles;
}

ALWAYS_INLINE uint64_t queue_lines(struct sm *sm, struct resident_warp *warp, const struct touched_line *touched,
                                   size_t count, uint64_t ready_cycle, uint64_t cycle)
{
    if (!count)
        return ready_cycle;
    struct warp_access *access = lsu_begin_access(sm, warp, count, cycle);
    access->ready_cycle = ready_cycle;
    for (size_t i = 0; i < count; i++)
        lsu_queue_line(sm, access, &touched[i], cycle);
    if (outlives_cta(access->op))
        warp->drained_cycle = sm->lsu.data_free_cycle + sm->config->l1.latency_cycles;
    return NEVER;
}

static __attribute__((noinline)) uint64_t issue_irregular(struct sm *sm, struct resident_warp *warp, uint64_t cycle)
{
    const struct op *op = warp->warp->next;
    if (op->timing == TIMING_SHUFFLE)
        return lsu_reserve_data_path(&sm->lsu, cycle, 1) + sm->config->shared.latency_cycles;
    if (op->timing == TIMING_BULK_COPY) {
        bulk_begin(sm, warp, cycle);
        return NEVER;
    }
    struct access rounds[MAX_ACCESS_ROUNDS];
    struct touched_line touched[MAX_TOUCHED_LINES];
    uint32_t mask = warp_next_lanes(warp->warp);
    unsigned count = mask ? op->form->describe(warp->warp, op, mask, rounds) : 0;
    uint64_t ready_cycle = cycle + 1;
    for (unsigned i = 0; i < count; i++)
        if (rounds[i].shared_lanes)
            ready_cycle = pass_banks(sm, warp, &rounds[i], cycle);
    size_t lines = coalesce_rounds(rounds, count, warp->warp->cta->launch->memory, touched);
    return queue_lines(sm, warp, touched, lines, ready_cycle, cycle);
}

static bool leaves_cta(const struct cta *cta, const struct access *lanes)
{
    FOR_EACH_BIT(lane, lanes->shared_lanes)
        if (cluster_rank_of(cta, (uint32_t)lanes->addresses[lane]) != cta->rank)
            return true;
    return false;
}

uint64_t lsu_issue(struct sm *sm, struct resident_warp *warp, uint64_t cycle)
{
    const struct op *op = warp->warp->next;
    if (op->is_irregular)
        return issue_irregular(sm, warp, cycle);

    uint64_t ready_cycle = cycle + 1;
    struct access lanes;
    warp_next_access(warp->warp, &lanes);
    if (lanes.shared_lanes) {
        ready_cycle = pass_banks(sm, warp, &lanes, cycle);
        if (op->reaches_cluster && leaves_cta(warp->warp->cta, &lanes))
            ready_cycle += sm->config->shared.remote_cycles;
    }
    if (!lanes.global_lanes && !lanes.local_lanes)
        return ready_cycle;

    struct touched_line touched[MAX_TOUCHED_LINES];
    uint64_t region = sm->index * sm->config->max_warps + warp->warp->hardware_slot;
    size_t count =
        coalesce(&lanes, warp->warp->cta->launch->memory, LOCAL_MEMORY_BASE + region * LOCAL_REGION_BYTES, touched);
    return queue_lines(sm, warp, touched, count, ready_cycle, cycle);
}

/* The L1's latency counts from issue, and a line reaches the tags one cycle after that. */
void lsu_end_access(struct sm *sm, struct warp_access *access, uint64_t cycle)
{
    struct resident_warp *warp = access->warp;
    uint64_t latency =
        sm->config->l1.latency_cycles + (access->op->timing == TIMING_TEXTURE ? sm->config->texture_cycles : 0);
    uint64_t done_cycle = MAX(access->ready_cycle, cycle - 1 + latency + access->detour_cycles);
    scoreboard_set(warp, access->op, access->frame, ready_at(done_cycle, SLOT_memory));
    warp->last_return_cycle = cycle + 1 + access->detour_cycles;
    if (access->is_in_group)
        warp->group_copies[access->group]--;
    warp->accesses--;
    if (outlives_cta(access->op))
        *sm->environment->grid_is_done |= !--access->grid->stores_in_flight && grid_is_done(access->grid);
    else if (--warp->cta->accesses == 0 && warp->cta->is_over)
        sm_request_review(sm);
    quota_return(&sm->lsu.accesses, access);
    if (warp->waits_for_memory)
        issue_schedule(sm, warp, cycle);
}

void lsu_finish_line(struct sm *sm, struct line_access *line, uint64_t cycle)
{
    struct warp_access *access = line->access;
    quota_return(&sm->lsu.lines, line);
    if (--access->lines_left)
        return;
    if (access->job)
        bulk_note_arrival(sm, access->job, cycle);
    else
        lsu_end_access(sm, access, cycle);
}

void lsu_step(struct sm *sm, uint64_t cycle)
{
    l1_receive_replies(sm, cycle);
    l1_pass_tags(sm, cycle);
    if (sm->lsu.feeding_jobs.first || sm->lsu.travelling_jobs.first)
        bulk_step(sm, cycle);
}
