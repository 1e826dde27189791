/* Gives warps their turns, and passes each between compiled code and the interpreter. */
#include "exec/barrier.h"
#include "exec/paths.h"
#include "jit/loads.h"
#include "jit/scalars.h"
#include "jit/translation.h"

/* A jit_warp for each of the CTA's warps follows this. */
struct jit_cta {
    struct cta *cta;
    bool ran_code;
    struct code_context context;
};

/* Divergence */

/* Makes the lanes that compiled code has parked wait at their joins, as the interpreter would have had them do. */
ALWAYS_INLINE void unpark(struct warp *warp, struct code_context *context)
{
    if (context->last_parked == context->parked)
        return;
    for (const struct parked_lanes *parked = context->last_parked; parked > context->parked; parked--)
        warp->active |= parked->lanes;
    for (const struct parked_lanes *parked = context->parked + 1; parked <= context->last_parked; parked++) {
        unsigned joins = warp->join_count;
        spread_scalars(warp, &context->plan->block_at[parked->join]->scalars, parked->lanes);
        paths_expect_join(warp, parked->join);
        if (warp->join_count > joins)
            warp->joins[joins].engine_mark = true;
        paths_divert(warp, parked->lanes, &warp->code[parked->join], warp->frame);
    }
    context->last_parked = context->parked;
}

/* Performs a branch that only some lanes take. A join's mark says that its lanes parted in compiled code, so that the
 * patterns which are expected there are certain. */
ALWAYS_INLINE void part(struct warp *warp, const struct op *branch, const scalar_list *scalars, uint32_t lanes)
{
    unsigned joins = warp->join_count;
    spread_scalars(warp, scalars, lanes);
    warp_count(warp, branch);
    warp->next = branch + 1;
    branch->run(warp, branch, lanes);
    if (warp->join_count > joins)
        warp->joins[joins].engine_mark = true;
}

/* Whether a join has released lanes early, with which the interpreter would merge the running ones. */
ALWAYS_INLINE bool others_are_ready_at(const struct warp *warp, const struct join *join)
{
    for (const struct path *path = warp->paths; path < warp->paths + warp->path_count; path++)
        if (path->wait == WAIT_NOTHING && path->op == join->op && path->frame == join->frame)
            return true;
    return false;
}

/* Completes the marked joins at which the running path is the last to arrive. It brings the scalars for all the lanes,
 * since nothing has written those since they parted. */
ALWAYS_INLINE void rejoin(struct warp *warp)
{
    while (warp->next == warp->stop_at && warp->join_count && !warp->progress.lap_due) {
        const struct join *join = &warp->joins[warp->join_count - 1];
        bool is_here = &warp->code[join->op] == warp->next && join->frame == warp->frame;
        bool is_complete = join->members == (join->arrived | warp->active);
        if (!join->engine_mark || !is_here || !is_complete || others_are_ready_at(warp, join))
            return;
        warp->active = join->members;
        warp->join_count--;
        const struct join *outer = paths_innermost_join(warp, warp->active);
        warp->stop_at = outer ? &warp->code[outer->op] : NULL;
    }
}

/* Exits. Each of these functions returns whether the warp still holds the scalars of the block that is next. */

ALWAYS_INLINE bool arrive_at_block(struct warp *warp, const struct plan *plan)
{
    rejoin(warp);
    if (warp->next != warp->stop_at)
        return true;
    spread_scalars(warp, &plan->block_at[warp->next - warp->code]->scalars, warp->active);
    paths_settle(warp);
    return false;
}

ALWAYS_INLINE bool step_barrier(struct warp *warp, const struct op *barrier, const scalar_list *scalars)
{
    /* A path that is the whole warp goes on from the same place afterwards. */
    bool keeps_scalars = warp->active == warp->live;
    if (!keeps_scalars)
        spread_scalars(warp, scalars, warp->active);
    warp->next = barrier;
    warp_step(warp);
    return keeps_scalars;
}

ALWAYS_INLINE bool take_exit(struct warp *warp, struct code_context *context, const struct exit *exit)
{
    const struct op *op = &warp->code[exit->op];
    unpark(warp, context);
    switch (exit->kind) {
    case EXIT_TO_BLOCK: warp->next = op; return arrive_at_block(warp, context->plan);
    case EXIT_AT_PARTING:
        part(warp, op, &exit->scalars, context->exit_lanes);
        return arrive_at_block(warp, context->plan);
    case EXIT_AT_SYNC:
    case EXIT_AT_BARRIER: return step_barrier(warp, op, &exit->scalars);
    case EXIT_AFTER_OP:
        spread_scalars(warp, &exit->scalars, context->exit_lanes);
        if (warp->next == warp->stop_at)
            paths_settle(warp);
        return false;
    default:
        spread_scalars(warp, &exit->scalars, warp->active);
        warp->next = op;
        warp_step(warp);
        return false;
    }
}

/* Interprets up to the start of a block, or until the turn ends. `block` is the one that the warp is at, or null. */
ALWAYS_INLINE void interpret(struct warp *warp, const struct plan *plan, const struct plan_block *block,
                             bool holds_scalars)
{
    if (holds_scalars)
        spread_scalars(warp, &block->scalars, warp->active);
    if (block && atomic_load_explicit(&block->chunk->coldness, memory_order_relaxed) > 0)
        atomic_fetch_sub_explicit(&block->chunk->coldness, block->end - block->first, memory_order_relaxed);
    do
        warp_step(warp);
    while (!warp->interrupted && !plan->block_at[warp->next - warp->code]);
}

/* The rarer work, compiled for one kind of host. It stays out of the loop over warps, which it would slow. */
struct slow_paths {
    bool (*collect)(struct warp *warp, const scalar_list *scalars);
    bool (*take_exit)(struct warp *warp, struct code_context *context, const struct exit *exit);
    void (*interpret)(struct warp *warp, const struct plan *plan, const struct plan_block *block, bool holds_scalars);
    code_helper *run_with_paths;
};

#define DEFINE_SLOW_PATHS(name, attributes)                                                                           \
    attributes static bool name##_collect(struct warp *warp, const scalar_list *scalars)                              \
    {                                                                                                                 \
        return collect_scalars(warp, scalars);                                                                        \
    }                                                                                                                 \
    attributes static bool name##_take_exit(struct warp *warp, struct code_context *context, const struct exit *exit) \
    {                                                                                                                 \
        return take_exit(warp, context, exit);                                                                        \
    }                                                                                                                 \
    attributes static void name##_interpret(struct warp *warp, const struct plan *plan,                               \
                                            const struct plan_block *block, bool holds_scalars)                       \
    {                                                                                                                 \
        interpret(warp, plan, block, holds_scalars);                                                                  \
    }                                                                                                                 \
    attributes static void name##_run_with_paths(struct warp *warp, const struct op *op, uint32_t mask,               \
                                                 struct code_context *context)                                        \
    {                                                                                                                 \
        unpark(warp, context);                                                                                        \
        op->run(warp, op, mask);                                                                                      \
    }                                                                                                                 \
    static const struct slow_paths name = {name##_collect, name##_take_exit, name##_interpret, name##_run_with_paths};
DEFINE_SLOW_PATHS(portable, )
DEFINE_SLOW_PATHS(avx2, TARGET_AVX2)
DEFINE_SLOW_PATHS(avx512, TARGET_AVX512)

static const struct slow_paths *const slow_paths_for[SIMD_LEVELS] = {&portable, &avx2, &avx512};

/* Turns */

/* What stays the same through a round. */
struct runner {
    struct jit_cta *state;
    struct plan_block *const *block_at;
    const struct slow_paths *slow;
};

/* Most turns of a short kernel end at a barrier or at the kernel's end, with the warp in one piece. Returns false, with
 * nothing done, for any other exit. */
ALWAYS_INLINE bool take_usual_exit(struct warp *warp, const struct code_context *context, const struct exit *exit)
{
    const struct op *op = &context->ops[exit->op];
    bool ends_kernel = exit->kind == EXIT_BEFORE_END && !warp->frame;
    if (!(ends_kernel || exit->kind == EXIT_AT_SYNC) || !warp_is_converged(warp) ||
        context->last_parked != context->parked)
        return false;
    warp_count(warp, op);
    warp->next = op + 1;
    if (ends_kernel)
        warp_exit_converged(warp);
    else
        barrier_wait_converged(warp, exit->barrier);
    return true;
}

ALWAYS_INLINE void give_turn(void *subject, struct warp *warp)
{
    const struct runner *runner = subject;
    struct code_context *context = &runner->state->context;
    struct jit_warp *own = warp->engine_state;
    bool holds_scalars = own->holds_scalars;
    warp_begin_turn(warp);
    while (!warp->interrupted) {
        const struct plan_block *block = runner->block_at[warp->next - context->ops];
        compiled_code *code = block ? atomic_load_explicit(&block->chunk->code, memory_order_acquire) : NULL;
        if (code && !holds_scalars)
            holds_scalars = !block->scalars.count || runner->slow->collect(warp, &block->scalars);
        if (!code || !holds_scalars) {
            runner->slow->interpret(warp, context->plan, block, holds_scalars);
            holds_scalars = false;
            continue;
        }
        runner->state->ran_code = true;
        const struct exit *exit = &block->chunk->exits.items[code(warp, block->place, context, own->scalars)];
        if (take_usual_exit(warp, context, exit))
            holds_scalars = exit->kind == EXIT_AT_SYNC;
        else
            holds_scalars = runner->slow->take_exit(warp, context, exit);
    }
    own->holds_scalars = holds_scalars;
}

/* Brings the context up to date, since the CTA may have been started again, and the program's memory may have changed.
 */
ALWAYS_INLINE struct runner prepare_runner(struct jit_cta *state, const struct plan *plan)
{
    state->context.plan = plan;
    state->context.position = state->cta->position;
    state->context.memory = *state->cta->launch->memory;
    return (struct runner){.state = state, .block_at = plan->block_at, .slow = slow_paths_for[plan->kernel->simd]};
}

/* The loop counts lanes, which the oldest hosts have no instruction for. */
#define DEFINE_ROUND(name, attributes)                                                               \
    attributes static void name(struct jit_cta *state, const struct plan *plan, struct round *round) \
    {                                                                                                \
        struct runner runner = prepare_runner(state, plan);                                          \
        cta_run_round(state->cta, round, give_turn, &runner);                                        \
    }
DEFINE_ROUND(run_portable_round, )
DEFINE_ROUND(run_avx2_round, TARGET_AVX2)

void jit_run_round(struct jit_cta *state, const struct translation *translation, struct round *round)
{
    const struct plan *plan = atomic_load_explicit(&translation->plan, memory_order_acquire);
    if (!plan)
        cta_run_round(state->cta, round, interpret_turn, NULL);
    else if (plan->kernel->simd == SIMD_PORTABLE)
        run_portable_round(state, plan, round);
    else
        run_avx2_round(state, plan, round);
}

void jit_run_warp(struct jit_cta *state, const struct translation *translation, struct warp *warp)
{
    const struct plan *plan = atomic_load_explicit(&translation->plan, memory_order_acquire);
    if (!plan) {
        warp_run(warp);
        return;
    }
    struct runner runner = prepare_runner(state, plan);
    give_turn(&runner, warp);
}

static size_t jit_warp_bytes(const struct launch *launch)
{
    return sizeof(struct jit_warp) + launch->kernel->most_frame_slots * sizeof(uint64_t);
}

size_t jit_cta_bytes(const struct launch *launch)
{
    return sizeof(struct jit_cta) + launch->warps_per_cta * jit_warp_bytes(launch);
}

void jit_cta_attach(struct jit_cta *state, struct cta *cta)
{
    const struct launch *launch = cta->launch;
    state->cta = cta;
    state->context = (struct code_context){
        .shared = cta->shared,
        .shared_limit = cta->shared_limit,
        .parameters = launch->parameters,
        .ops = launch->kernel->ops.items,
        .thread_positions = launch->thread_positions,
        .grid = launch->grid,
        .run_loads = run_loads,
        .run_with_paths = slow_paths_for[launch->kernel->simd]->run_with_paths,
        .last_parked = state->context.parked,
        .parked[0].join = NO_JOIN,
    };
    for (uint32_t i = 0; i < launch->warps_per_cta; i++)
        cta->warps[i].engine_state = (char *)(state + 1) + i * jit_warp_bytes(launch);
}

bool jit_cta_ran_code(const struct jit_cta *state)
{
    return state->ran_code;
}
