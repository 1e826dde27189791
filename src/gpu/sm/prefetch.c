/* Hints for the SMs' ticks of one cycle (base/host/cache_hints.h). Nothing here changes a result. */
#include "gpu/sm/lsu.h"
#include "gpu/sm/readiness.h"

enum { WARPS_THAT_STAY_CACHED = 256, USUAL_SLOTS = 16, USUAL_LONGEST_WAIT_CYCLES = 32 };

struct batches {
    struct hint_batch sms, warps, performing, receivers, senders, waiters, accesses;
};

static void note_warp(const struct resident_warp *warp, struct batches *batches)
{
    hint_batch_add(&batches->warps, warp);
    host_prefetch(&warp->drained_cycle);
}

static void ask_for_sub_cores(const struct sm *sm, uint64_t cycle)
{
    const uint64_t *due = wheel_spoke(sm, cycle);
    for (size_t word = 0; word < sm->environment->warp_set_words; word++)
        FOR_EACH_BIT(bit, due[word] | sm->wanting[word])
            host_prefetch_bytes(sub_core_at(sm, 64 * word + bit), offsetof(struct sub_core, ages[USUAL_SLOTS]));
    host_prefetch(wheel_spoke(sm, cycle + USUAL_LONGEST_WAIT_CYCLES));
}

/* Those that are due, and of those that wait for the load-store unit, the oldest, as a guess at the next. */
static void ask_for_warps(const struct sm *sm, uint64_t cycle, struct batches *batches)
{
    const struct sm_environment *environment = sm->environment;
    host_prefetch(sm->sub_cores->scheduler_state);
    FOR_EACH_MEMBER(place, wheel_spoke(sm, cycle), environment->warp_set_words)
        note_warp(warp_in_slot(sub_core_at(sm, place), place & (environment->sub_core_bits - 1)), batches);
    /* The tick may first take a line from a queue that is only just full. */
    uint64_t lsu_cycle = sm->lsu.queued == sm->config->lsu.queue ? cycle : lsu_accepts_at(sm);
    FOR_EACH_MEMBER(place, sm->wanting, environment->warp_set_words) {
        const struct sub_core *sub_core = sub_core_at(sm, place);
        struct warp_pool pool = {sub_core->ready[PIPE_LSU], sub_core->ages};
        if (pool.ready && pipe_free_cycle(sub_core, PIPE_LSU, lsu_cycle) <= cycle)
            note_warp(warp_in_slot(sub_core, oldest_ready_warp(&pool)), batches);
    }
}

static void ask_for_lsu(const struct sm *sm, struct batches *batches)
{
    const struct lsu *lsu = &sm->lsu;
    if (!lsu->replies.count && !lsu->first_queued)
        return;
    host_prefetch_bytes(&lsu->to_network, offsetof(struct sm, deferred) - offsetof(struct sm, lsu.to_network));
    if (lsu->replies.count) {
        hint_batch_add(&batches->receivers, sm);
        host_prefetch_bytes(lsu->replies.first, sizeof(struct memory_request));
    }
    if (lsu->first_queued) {
        hint_batch_add(&batches->senders, sm);
        host_prefetch(lsu->first_queued);
    }
}

static void ask_for_warp(const struct resident_warp *warp, struct batches *batches)
{
    const struct decoded_op *op = warp->next;
    host_prefetch(&warp->scoreboard[op->result]);
    host_prefetch(&warp->scoreboard[op->sources[0]]);
    if (warp->steps_ahead)
        return;
    hint_batch_add(&batches->performing, warp);
    host_prefetch(warp->warp);
    host_prefetch(&warp->warp->clock_base);
    host_prefetch(&warp->warp->progress);
    host_prefetch(warp->cta);
    FOR_EACH_BIT(slot, op->touched_slots)
        host_prefetch_bytes(warp->registers + slot * WARP_SIZE, WARP_SIZE * sizeof *warp->registers);
}

static void ask_for_data(const struct resident_warp *resident)
{
    const struct warp *warp = resident->warp;
    const struct op *op = resident->next->op;
    host_prefetch(warp->cta);
    if (op->cost.pipe != PIPE_LSU || op->is_irregular || op->space != SPACE_GLOBAL)
        return;
    const struct address_space *memory = resident->next->grid->grid->launch.memory;
    for (unsigned lane = 0; lane < WARP_SIZE; lane += WARP_SIZE - 1) {
        const uint8_t *place = address_translate(memory, lane_address(warp, op, lane));
        if (place)
            host_prefetch(place);
    }
}

static const struct memory_request *first_reply(const struct sm *sm)
{
    return (const void *)sm->lsu.replies.first;
}

static void ask_for_reply(const struct sm *sm)
{
    const struct memory_request *reply = first_reply(sm);
    for (size_t i = 0; i < COUNT_OF(reply->soon_needed); i++)
        host_prefetch(reply->soon_needed[i]);
    if (reply->sender_note)
        return;
    cache_prefetch(&sm->lsu.l1, reply->line);
    host_prefetch(miss_table_home(&sm->lsu.misses, reply->line));
}

static void ask_for_queued_line(const struct sm *sm)
{
    const struct line_access *line = sm->lsu.first_queued;
    host_prefetch(line->access);
    host_prefetch(line->next ?: line);
    host_prefetch(sm->lsu.to_network);
    if (!line->uses_l1)
        return;
    cache_prefetch(&sm->lsu.l1, line->line);
    host_prefetch(miss_table_home(&sm->lsu.misses, line->line));
}

static void ask_for_waiters(const struct sm *sm, struct batches *batches)
{
    const struct memory_request *reply = first_reply(sm);
    hint_batch_add(&batches->waiters, reply->sender_note ?: miss_table_find(&sm->lsu.misses, reply->line)->newest);
}

static void ask_for_ending_access(const struct warp_access *access)
{
    const struct resident_warp *warp = access->warp;
    if (access->lines_left > 1)
        return;
    host_prefetch(warp);
    host_prefetch(&warp->drained_cycle);
    if (access->op->out_count)
        host_prefetch(&warp->scoreboard[access->op->out[0].index % SCOREBOARD_SLOTS]);
}

static void ask_for_due_sms(const struct clock_domain *domain, struct batches *batches)
{
    const struct sm *sms = (const struct sm *)domain->models.items[0];
    FOR_EACH_MEMBER(index, domain->due, domain->words)
        if (index < sms->config->count) {
            hint_batch_add(&batches->sms, &sms[index]);
            host_prefetch_bytes(&sms[index], offsetof(struct sm, lsu.to_network));
        }
    if (sms->environment->resident_warps <= WARPS_THAT_STAY_CACHED)
        return;
    FOR_EACH_IN_BATCH(struct sm, sm, &batches->sms)
        ask_for_sub_cores(sm, domain->cycle);
    FOR_EACH_IN_BATCH(struct sm, sm, &batches->sms)
        ask_for_warps(sm, domain->cycle, batches);
}

/* Each pass reads only what an earlier one has asked for. */
void sms_prefetch(const struct clock_domain *domain)
{
    struct batches batches;
    batches.sms.count = batches.warps.count = batches.performing.count = batches.receivers.count = 0;
    batches.senders.count = batches.waiters.count = batches.accesses.count = 0;
    ask_for_due_sms(domain, &batches);
    FOR_EACH_IN_BATCH(struct sm, sm, &batches.sms)
        ask_for_lsu(sm, &batches);
    FOR_EACH_IN_BATCH(struct resident_warp, warp, &batches.warps)
        ask_for_warp(warp, &batches);
    FOR_EACH_IN_BATCH(struct sm, sm, &batches.receivers)
        ask_for_reply(sm);
    FOR_EACH_IN_BATCH(struct sm, sm, &batches.senders)
        ask_for_queued_line(sm);
    FOR_EACH_IN_BATCH(struct sm, sm, &batches.receivers)
        ask_for_waiters(sm, &batches);
    FOR_EACH_IN_BATCH(struct resident_warp, warp, &batches.performing)
        ask_for_data(warp);
    FOR_EACH_IN_BATCH(struct line_access, line, &batches.waiters) {
        hint_batch_add(&batches.accesses, line->access);
        hint_batch_add(&batches.waiters, line->kind == REQUEST_READ && line->uses_l1 ? line->waiter.next : NULL);
    }
    FOR_EACH_IN_BATCH(struct warp_access, access, &batches.accesses)
        ask_for_ending_access(access);
}
