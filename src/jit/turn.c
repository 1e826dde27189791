#include "jit/turn.h"

#include "exec/barrier.h"
#include "exec/paths.h"
#include "jit/runtime/divergence.h"
#include "jit/runtime/scalars.h"
#include "jit/runtime/sites.h"

/* Exits. Each of these functions returns whether the warp still holds the scalars of the block that is next. */

ALWAYS_INLINE bool arrive_at_block(struct warp *warp, const struct plan *plan)
{
    if (warp->next != warp->stop_at)
        return true;
    spread_scalars(warp, &plan->block_at[warp->next - warp->code]->scalars, warp->active);
    paths_settle(warp);
    return false;
}

/* Has the interpreter perform an exit's operation. */
ALWAYS_INLINE void step_from(struct warp *warp, const struct exit *exit)
{
    warp->warp_instructions -= exit->overcounted;
    warp->thread_instructions -= (uint64_t)exit->overcounted * count_bits(warp->active);
    warp->next = &warp->code[exit->op];
    if (exit->kind != EXIT_BEFORE_OP)
        warp_step(warp);
}

ALWAYS_INLINE bool pass_barrier(struct warp *warp, const struct exit *exit)
{
    if (exit->barrier != NO_BARRIER && warp_is_converged(warp)) {
        warp->next = &warp->code[exit->op + 1];
        barrier_wait_converged(warp, exit->barrier);
        return true;
    }
    /* A path that is the whole warp goes on from the same place afterwards. */
    bool keeps_scalars = warp->active == warp->live && !warp->join_count;
    if (!keeps_scalars)
        spread_scalars(warp, &exit->scalars, warp->active);
    step_from(warp, exit);
    return keeps_scalars;
}

ALWAYS_INLINE void take_branch(struct warp *warp, const struct exit *exit, uint32_t lanes)
{
    const struct op *branch = &warp->code[exit->op];
    spread_scalars(warp, &exit->scalars, warp->active);
    warp->next = branch + 1;
    branch->run(warp, branch, lanes);
}

ALWAYS_INLINE bool take_exit(struct jit_worker *worker, struct warp *warp, const struct exit *exit)
{
    struct code_context *context = worker->context;
    if (exit->kind == EXIT_AT_FAULT)
        return false;
    unstack_lanes(context, warp);
    switch (exit->kind) {
    case EXIT_AT_BLOCK: return arrive_at_block(warp, context->plan);
    case EXIT_AT_BARRIER: return pass_barrier(warp, exit);
    case EXIT_AT_BRANCH: take_branch(warp, exit, context->exit_lanes); break;
    case EXIT_AFTER_OP: spread_scalars(warp, &exit->scalars, context->last_active); break;
    case EXIT_AT_END:
        if (warp_is_converged(warp))
            warp_exit_converged(warp);
        else
            step_from(warp, exit);
        return false;
    default:
        if (exit->failed_access != NO_OP)
            site_note_failure(context, exit->failed_access, worker->work);
        spread_scalars(warp, &exit->scalars, warp->active);
        step_from(warp, exit);
        return false;
    }
    if (warp->next == warp->stop_at)
        paths_settle(warp);
    return false;
}

/* Turns */

/* Interprets up to the start of a block, or until the turn ends. */
TARGET_AVX2 static void interpret(struct jit_worker *worker, struct warp *warp)
{
    const struct plan *plan = worker->context->plan;
    struct jit_warp *own = warp->engine_state;
    if (own->holds_scalars)
        spread_scalars(warp, &plan->block_at[warp->next - warp->code]->scalars, warp->active);
    own->holds_scalars = false;
    struct chunk *chunk = plan->ops[warp->next - warp->code].chunk;
    uint64_t steps = 0;
    do {
        if (plan->ops[warp->next - warp->code].method == METHOD_ACCESS)
            worker->has_sites_in_cta |= site_learn(worker->context, warp);
        warp_step(warp);
        steps++;
    } while (!warp->interrupted && !plan->block_at[warp->next - warp->code]);
    worker_note_interpreted(worker, chunk, steps);
}

TARGET_AVX2 const void *turn_find_entry(const struct jit_worker *worker, struct warp *warp)
{
    const struct plan *plan = worker->context->plan;
    const struct plan_block *block = plan->block_at[warp->next - warp->code];
    const void *entry = block ? entry_for(block, warp) : plan->no_code;
    if (entry == plan->no_code)
        return NULL;
    struct jit_warp *own = warp->engine_state;
    if (!own->holds_scalars)
        own->holds_scalars = collect_scalars(warp, &block->scalars);
    return own->holds_scalars ? entry : NULL;
}

/* Runs compiled code or the interpreter, or both, for as long as it takes to get further. Gives the code's exit. */
ALWAYS_INLINE const struct exit *run_some(struct jit_worker *worker, struct warp *warp)
{
    struct code_context *context = worker->context;
    const void *entry = turn_find_entry(worker, warp);
    if (!entry) {
        interpret(worker, warp);
        return NULL;
    }
    worker->cta->ran_code = true;
    context->runs_together = false;
    divergence_begin(context, warp);
    return context->plan->run(context, warp->engine_state, entry);
}

TARGET_AVX2 void turn_finish_after(struct jit_worker *worker, struct warp *warp, const struct exit *exit)
{
    struct jit_warp *own = warp->engine_state;
    for (;;) {
        if (exit)
            own->holds_scalars = take_exit(worker, warp, exit);
        if (exit && exit->kind == EXIT_BEFORE_OP)
            interpret(worker, warp);
        if (warp->interrupted)
            return;
        exit = run_some(worker, warp);
    }
}

void turn_give(void *subject, struct warp *warp)
{
    warp_begin_turn(warp);
    turn_finish_after(subject, warp, NULL);
}
