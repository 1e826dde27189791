/* Hints to the host's cache (base/host/cache_hints.h), for the SMs' ticks of one cycle. Nothing here changes a result.
 */
#include "gpu/sm/lsu.h"
#include "gpu/sm/readiness.h"

enum {
    WARPS_THAT_STAY_CACHED = 256,   /* with no more than this on the GPU, hints for warps cost more than they save */
    USUAL_SLOTS = 16,               /* of a sub-core */
    USUAL_LONGEST_WAIT_CYCLES = 32, /* of a warp on the wheel */
};

/* What each pass has found for the next ones. */
struct batches {
    struct hint_batch sms;        /* that tick */
    struct hint_batch warps;      /* that may issue */
    struct hint_batch performing; /* those of them whose operation the executor has yet to perform */
    struct hint_batch receivers;  /* SMs with a reply */
    struct hint_batch senders;    /* SMs with a line for the L1 */
    struct hint_batch waiters;    /* lines that the replies finish */
    struct hint_batch accesses;   /* those lines' instructions */
};

static void note_warp(const struct resident_warp *warp, struct batches *batches)
{
    hint_batch_add(&batches->warps, warp);
    host_prefetch(&warp->drained_cycle);
}

static void hint_sub_cores(const struct sm *sm, uint64_t cycle)
{
    const uint64_t *due = wheel_spoke(sm, cycle);
    for (size_t word = 0; word < sm->array->warp_set_words; word++)
        FOR_EACH_BIT(bit, due[word] | sm->busy_sub_cores[word])
            host_prefetch_bytes(sub_core_of_member(sm, 64 * word + bit), offsetof(struct sub_core, ages[USUAL_SLOTS]));
    host_prefetch(wheel_spoke(sm, cycle + USUAL_LONGEST_WAIT_CYCLES));
}

/* Hints the warps that are due, and of those that wait for the load-store unit, the oldest, as a guess at the next. */
static void hint_warps(const struct sm *sm, uint64_t cycle, struct batches *batches)
{
    const struct sm_array *array = sm->array;
    host_prefetch(sm->sub_cores->scheduler_state);
    FOR_EACH_MEMBER(member, wheel_spoke(sm, cycle), array->warp_set_words)
        note_warp(warp_in_slot(sub_core_of_member(sm, member), member & (array->sub_core_bits - 1)), batches);
    /* The tick may first take a line from a queue that is only just full. */
    uint64_t lsu_cycle = sm->lsu.queued == sm->config->lsu.queue ? cycle : lsu_accepts_at(sm);
    FOR_EACH_MEMBER(member, sm->busy_sub_cores, array->warp_set_words) {
        const struct sub_core *sub_core = sub_core_of_member(sm, member);
        struct warp_pool pool = {.ready = sub_core->ready[PIPE_LSU], .ages = sub_core->ages};
        if (pool.ready && pipe_free_cycle(sub_core, PIPE_LSU, lsu_cycle) <= cycle)
            note_warp(warp_in_slot(sub_core, oldest_ready_warp(&pool)), batches);
    }
}

static void hint_lsu(const struct sm *sm, struct batches *batches)
{
    if (!sm->l1.replies.count && !sm->lsu.first_queued)
        return;
    host_prefetch_bytes(&sm->l1.network, offsetof(struct sm, deferred) - offsetof(struct sm, l1.network));
    if (sm->l1.replies.count) {
        hint_batch_add(&batches->receivers, sm);
        host_prefetch_bytes(sm->l1.replies.first, sizeof(struct memory_request));
    }
    if (sm->lsu.first_queued) {
        hint_batch_add(&batches->senders, sm);
        host_prefetch(sm->lsu.first_queued);
    }
}

static void hint_warp(const struct resident_warp *warp, struct batches *batches)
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

static void hint_data(const struct resident_warp *resident)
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
    return (const void *)sm->l1.replies.first;
}

static void hint_reply(const struct sm *sm)
{
    const struct memory_request *reply = first_reply(sm);
    host_prefetch(reply->sender_note ?: reply);
    for (size_t i = 0; i < COUNT_OF(reply->soon_needed); i++)
        host_prefetch(reply->soon_needed[i]);
    if (reply->fills_l1)
        cache_host_prefetch(&sm->l1.cache, reply->access.line);
}

static void hint_queued_line(const struct sm *sm)
{
    const struct queued_line *line = sm->lsu.first_queued;
    host_prefetch(line->whole);
    host_prefetch(line->next ?: line);
    host_prefetch(sm->l1.network.to_network);
    if (reads_through_l1(&line->access) || line->access.origin.is_local)
        cache_host_prefetch(&sm->l1.cache, line->access.line);
}

static void hint_waiters(const struct sm *sm, struct batches *batches)
{
    const struct memory_request *reply = first_reply(sm);
    if (reply->fills_l1)
        hint_batch_add(&batches->waiters, miss_table_find(&sm->l1.cache.misses, reply->access.line)->newest);
    else
        hint_batch_add(&batches->waiters, reply->sender_note);
}

static void hint_ending_access(const struct warp_access *access)
{
    const struct resident_warp *warp = access->warp;
    if (access->lines_left > 1)
        return;
    host_prefetch(warp);
    host_prefetch(&warp->drained_cycle);
    if (access->op->out_count)
        host_prefetch(&warp->scoreboard[access->op->out[0].index % SCOREBOARD_SLOTS]);
}

static void hint_due_sms(const struct clock_domain *domain, unsigned parts, struct batches *batches)
{
    const struct sm *sms = (const struct sm *)domain->models.items[0];
    FOR_EACH_MEMBER(index, domain->due, domain->words)
        if (index < sms->config->count) {
            hint_batch_add(&batches->sms, &sms[index]);
            host_prefetch_bytes(&sms[index], offsetof(struct sm, l1.network));
        }
    if (!(parts & TICK_ISSUE) || sms->array->resident_warps <= WARPS_THAT_STAY_CACHED)
        return;
    FOR_EACH_IN_BATCH(struct sm, sm, &batches->sms)
        hint_sub_cores(sm, domain->cycle);
    FOR_EACH_IN_BATCH(struct sm, sm, &batches->sms)
        hint_warps(sm, domain->cycle, batches);
}

/* Each pass reads only what an earlier one has hinted. */
void sm_hint_host_cache(const struct clock_domain *domain, unsigned parts)
{
    struct batches batches;
    batches.sms.count = batches.warps.count = batches.performing.count = batches.receivers.count = 0;
    batches.senders.count = batches.waiters.count = batches.accesses.count = 0;
    hint_due_sms(domain, parts, &batches);
    if (parts & TICK_LSU)
        FOR_EACH_IN_BATCH(struct sm, sm, &batches.sms)
            hint_lsu(sm, &batches);
    FOR_EACH_IN_BATCH(struct resident_warp, warp, &batches.warps)
        hint_warp(warp, &batches);
    FOR_EACH_IN_BATCH(struct sm, sm, &batches.receivers)
        hint_reply(sm);
    FOR_EACH_IN_BATCH(struct sm, sm, &batches.senders)
        hint_queued_line(sm);
    FOR_EACH_IN_BATCH(struct sm, sm, &batches.receivers)
        hint_waiters(sm, &batches);
    FOR_EACH_IN_BATCH(struct resident_warp, warp, &batches.performing)
        hint_data(warp);
    FOR_EACH_IN_BATCH(struct queued_line, line, &batches.waiters) {
        hint_batch_add(&batches.accesses, line->whole);
        hint_batch_add(&batches.waiters, reads_through_l1(&line->access) ? line->waiter.next : NULL);
    }
    FOR_EACH_IN_BATCH(struct warp_access, access, &batches.accesses)
        hint_ending_access(access);
}
