#include "exec/progress.h"

void warp_note_poll(struct warp *warp, const struct op *op, const uint8_t *place, uint32_t value)
{
    const struct address_space *memory = warp->cta->launch->memory;
    struct progress *progress = &warp->progress;
    progress->idle_clock_reads = 0;
    /* Host addresses differ between runs, so only offsets go into the signature. */
    uint64_t offset = (uintptr_t)place - (uintptr_t)memory->host;
    if (offset >= memory->bytes)
        offset = MIN((uintptr_t)place - (uintptr_t)warp->cta->shared, warp->cta->shared_limit);
    else if (memory->base + offset >= memory->host_visible_base)
        progress->polls_host_memory = true;
    if (!op->may_spin)
        return;
    uint32_t signature = (uint32_t)scramble(offset << 24 ^ (uint64_t)(op - warp->code) << 32 ^ value) | 1;
    for (size_t i = 0; i < COUNT_OF(progress->recent_polls); i++)
        if (progress->recent_polls[i] == signature) {
            progress->stale_polls++;
            progress->saw_stale_poll = true;
            return;
        }
    progress->recent_polls[progress->next_poll++ % COUNT_OF(progress->recent_polls)] = signature;
}

void warp_retry(struct warp *warp, const struct op *op)
{
    warp->warp_instructions -= op->counted;
    warp->thread_instructions -= (uint64_t)op->counted * count_bits(warp->active);
    warp->next = op;
    warp->stop_at = op;
    warp->progress.lap_due = true;
    warp->progress.saw_stale_poll = true;
}

/* A hash of all that decides what the warp does next, memory aside. */
static uint64_t hash_state(const struct warp *warp)
{
    uint64_t lanes[WARP_SIZE] = {0}, hash = (uint64_t)(warp->next - warp->code) << 32 | warp->active;
    for (size_t slot = 0; slot < warp->register_slots; slot++)
        FOR_EACH_LANE(lane)
            lanes[lane] = (lanes[lane] ^ lanes[lane] >> 29) * UINT64_C(0x9e3779b97f4a7c15) +
                          warp->registers[slot * WARP_SIZE + lane];
    FOR_EACH_LANE(lane)
        hash = scramble(hash) + lanes[lane];
    for (unsigned i = 0; i < warp->path_count; i++)
        hash = scramble(hash) + ((uint64_t)warp->paths[i].op << 32 | warp->paths[i].lanes);
    return hash;
}

/* Lanes held at a join have yet to have their turn, so the state cannot be called final. */
static bool has_lanes_at_joins(const struct warp *warp)
{
    for (unsigned i = 0; i < warp->join_count; i++)
        if (warp->joins[i].arrived)
            return true;
    return false;
}

bool progress_end_lap(struct warp *warp)
{
    /* A path that does not look as if it waits may be waiting all the same, so it too gives way now and then. */
    enum { PATIENT_LAPS = 64 };
    struct progress *progress = &warp->progress;
    /* Saving the state at each power of two finds a cycle of any length. */
    uint64_t state = hash_state(warp);
    bool repeated = state == progress->saved_state;
    progress->watched_laps++;
    if (is_power_of_two(progress->watched_laps))
        progress->saved_state = state;
    progress->repeated_itself |= repeated && !has_lanes_at_joins(warp);
    progress->spinning = repeated || progress->saw_stale_poll;
    progress->loops = progress->stale_polls = 0;
    progress->lap_due = progress->saw_stale_poll = false;
    warp->interrupted = true;
    progress->laps++;
    return progress->laps % PATIENT_LAPS == 0 || progress->spinning;
}

void cta_begin_watch(struct cta *cta)
{
    for (uint32_t i = 0; i < cta->launch->warps_per_cta; i++) {
        struct progress *progress = &cta->warps[i].progress;
        progress->changed_something = progress->repeated_itself = progress->polls_host_memory = false;
        progress->watched_laps = progress->saved_state = 0;
        progress->instructions_when_watched = cta->warps[i].warp_instructions;
    }
}

static enum verdict warp_verdict(const struct warp *warp)
{
    const struct progress *progress = &warp->progress;
    if (progress->changed_something)
        return VERDICT_MOVING;
    bool is_running = warp->cta->running_warps & lane_bits[warp->index];
    bool never_moved = !is_running && progress->instructions_when_watched == warp->warp_instructions;
    if (!progress->repeated_itself && !never_moved)
        return VERDICT_UNSURE;
    return progress->polls_host_memory ? VERDICT_WAITS_FOR_HOST : VERDICT_STUCK;
}

enum verdict cta_verdict(const struct cta *cta)
{
    if (!cta->live_warps || cta->copies_in_flight)
        return VERDICT_MOVING;
    enum verdict verdict = VERDICT_STUCK;
    for (uint32_t i = 0; i < cta->launch->warps_per_cta; i++)
        verdict = verdict_on_both(verdict, warp_verdict(&cta->warps[i]));
    return verdict;
}
