/* Passes a warp between compiled code and the interpreter. */
#include "exec/paths.h"
#include "jit/translation.h"
#include "ptx/isa/lanes.h"

static const int32_t no_steps[WARP_SIZE];

ALWAYS_INLINE u32 low_word(u64 base, const int32_t *steps, unsigned lane)
{
    return (u32)base + (u32)steps[lane];
}

ALWAYS_INLINE u32 high_word(u64 base, const int32_t *steps, unsigned lane)
{
    return (u32)(base >> 32) + (u32)(steps[lane] >> 31) + (low_word(base, steps, lane) < (u32)steps[lane]);
}

ALWAYS_INLINE void spread_one(u32 *restrict to, u64 base, const int32_t *steps, unsigned slots,
                              const u32 *restrict chosen)
{
    FOR_EACH_LANE(lane)
        to[lane] ^= (to[lane] ^ low_word(base, steps, lane)) & chosen[lane];
    if (slots == 2)
        FOR_EACH_LANE(lane)
            to[WARP_SIZE + lane] ^= (to[WARP_SIZE + lane] ^ high_word(base, steps, lane)) & chosen[lane];
}

ALWAYS_INLINE void spread(struct warp *warp, const scalar_list *scalars, u32 lanes)
{
    if (!scalars->count)
        return;
    u32 chosen[WARP_SIZE];
    FOR_EACH_LANE(lane)
        chosen[lane] = lane_select(lanes, lane);
    FOR_EACH_ITEM(scalar, scalars) {
        const struct pattern *pattern = &scalar->pattern;
        u64 base = pattern_is_constant(*pattern) ? pattern->known : warp->scalars[scalar->slot];
        if (pattern->steps)
            spread_one(frame_slot(warp, scalar->slot), base, pattern->steps, pattern->slots, chosen);
        else
            spread_one(frame_slot(warp, scalar->slot), base, no_steps, pattern->slots, chosen);
    }
}

ALWAYS_INLINE void compare_one(u32 *restrict strays, const u32 *restrict from, u64 base, const int32_t *steps,
                               unsigned slots)
{
    FOR_EACH_LANE(lane)
        strays[lane] |= from[lane] ^ low_word(base, steps, lane);
    if (slots == 2)
        FOR_EACH_LANE(lane)
            strays[lane] |= from[WARP_SIZE + lane] ^ high_word(base, steps, lane);
}

/* Takes each base from the frame. False unless the active lanes have the patterns that the code was made for. */
ALWAYS_INLINE bool collect(struct warp *warp, const scalar_list *scalars)
{
    if (!scalars->count)
        return true;
    unsigned first = lowest_bit(warp->active);
    u32 strays[WARP_SIZE] = {0};
    u64 wrong_bits = 0;
    FOR_EACH_ITEM(scalar, scalars) {
        const struct pattern *pattern = &scalar->pattern;
        const u32 *from = frame_slot(warp, scalar->slot);
        u64 step = (u64)(s64)pattern_step(*pattern, first);
        u64 base = warp->scalars[scalar->slot] =
            pattern->slots == 2 ? get_wide(from, first) - step : (u32)(from[first] - step);
        wrong_bits |= (base ^ pattern->known) & low_bits(pattern->known_bits);
        if (pattern->steps)
            compare_one(strays, from, base, pattern->steps, pattern->slots);
        else
            compare_one(strays, from, base, no_steps, pattern->slots);
    }
    return !wrong_bits && !(warp->active & ~lanes_equal_to(strays, 0));
}

ALWAYS_INLINE void leave_block_to_interpreter(struct warp *warp, const struct plan_block *block)
{
    if (warp->holds_scalars)
        spread(warp, &block->scalars, warp->active);
    warp->holds_scalars = false;
    if (block && atomic_load_explicit(&block->chunk->coldness, memory_order_relaxed) > 0)
        atomic_fetch_sub_explicit(&block->chunk->coldness, block->end - block->first, memory_order_relaxed);
}

ALWAYS_INLINE void part(struct warp *warp, const struct op *branch, const scalar_list *scalars)
{
    unsigned joins = warp->join_count;
    spread(warp, scalars, warp->parting_lanes);
    warp_count(warp, branch);
    warp->next = branch + 1;
    branch->run(warp, branch, warp->parting_lanes);
    if (warp->join_count > joins)
        warp->joins[joins].engine_mark = true;
}

/* Lanes that a join has released early, with which the interpreter would merge these. */
ALWAYS_INLINE bool others_are_ready_at(const struct warp *warp, const struct join *join)
{
    for (const struct path *path = warp->paths; path < warp->paths + warp->path_count; path++)
        if (path->wait == WAIT_NOTHING && path->op == join->op && path->frame == join->frame)
            return true;
    return false;
}

/* The last path to reach a join brings the scalars for all, since nothing has written those since the lanes parted. */
ALWAYS_INLINE void rejoin(struct warp *warp)
{
    while (warp->next == warp->stop_at && warp->join_count && !warp->progress.lap_due) {
        const struct join *join = &warp->joins[warp->join_count - 1];
        if (!join->engine_mark || &warp->code[join->op] != warp->next || join->frame != warp->frame ||
            join->members != (join->arrived | warp->active) || others_are_ready_at(warp, join))
            return;
        warp->active = join->members;
        warp->join_count--;
        const struct join *outer = paths_innermost_join(warp, warp->active);
        warp->stop_at = outer ? &warp->code[outer->op] : NULL;
    }
}

ALWAYS_INLINE void arrive_at_block(struct warp *warp, const struct plan *plan)
{
    rejoin(warp);
    warp->holds_scalars = warp->next != warp->stop_at;
    if (warp->holds_scalars)
        return;
    spread(warp, &plan->block_at[warp->next - warp->code]->scalars, warp->active);
    paths_settle(warp);
}

ALWAYS_INLINE void take_exit(struct warp *warp, const struct plan *plan, const struct exit *exit, u32 lanes)
{
    const struct op *op = &warp->code[exit->op];
    if (exit->kind == EXIT_AT_PARTING) {
        part(warp, op, &exit->scalars);
        arrive_at_block(warp, plan);
    } else if (exit->kind == EXIT_TO_BLOCK) {
        warp->next = op;
        arrive_at_block(warp, plan);
    } else {
        /* A path that is the whole warp goes on from the same place after a barrier. */
        warp->holds_scalars = exit->kind == EXIT_AFTER_BARRIER && lanes == warp->live;
        if (!warp->holds_scalars)
            spread(warp, &exit->scalars, lanes);
        if (exit->kind == EXIT_BEFORE_OP) {
            warp->next = op;
            warp_step(warp);
        } else if (warp->next == warp->stop_at) {
            paths_settle(warp);
        }
    }
}

ALWAYS_INLINE void run_translated(struct warp *warp, const struct plan *plan)
{
    while (!warp->interrupted) {
        const struct plan_block *block = plan->block_at[warp->next - warp->code];
        compiled_code *code = block ? atomic_load_explicit(&block->chunk->code, memory_order_acquire) : NULL;
        if (code && (warp->holds_scalars || collect(warp, &block->scalars))) {
            u32 lanes = warp->active;
            warp->cta->used_jit = true;
            take_exit(warp, plan, &block->chunk->exits.items[code(warp, block->place, run_loads)], lanes);
            continue;
        }
        if (block)
            leave_block_to_interpreter(warp, block);
        warp_step(warp);
    }
}

#define DEFINE_RUN(name, attributes)                                        \
    attributes static void name(struct warp *warp, const struct plan *plan) \
    {                                                                       \
        run_translated(warp, plan);                                         \
    }
DEFINE_RUN(run_portable, )
DEFINE_RUN(run_avx2, TARGET_AVX2)
DEFINE_RUN(run_avx512, TARGET_AVX512)

void warp_run_translated(struct warp *warp, const struct translation *translation)
{
    static void (*const runs[SIMD_LEVELS])(struct warp *, const struct plan *) = {run_portable, run_avx2, run_avx512};
    const struct plan *plan = atomic_load_explicit(&translation->plan, memory_order_acquire);
    if (!plan) {
        warp_run(warp);
        return;
    }
    warp->interrupted = false;
    warp->progress.spinning = false;
    runs[plan->kernel->simd](warp, plan);
}
