#include "jit/worker.h"

#include "jit/runtime/scalars.h"
#include "jit/runtime/sites.h"

#include <stdlib.h>

/* An interpreted operation costs about ten times what a pattern saves on a compiled one. */
enum { FAILED_OPS_PER_JUDGEMENT = 1 << 17, LEAST_WORK_PER_FAILED_OP = 10 };

struct jit_worker *jit_worker_create(void)
{
    struct jit_worker *worker = aligned_alloc(HOST_LINE_BYTES, round_up(sizeof *worker, HOST_LINE_BYTES));
    if (worker)
        *worker = (struct jit_worker){0};
    return worker;
}

void jit_worker_destroy(struct jit_worker *worker)
{
    if (worker)
        free(worker->context);
    free(worker);
}

void jit_worker_reset(struct jit_worker *worker)
{
    worker->launch = NULL;
}

static void take_launch(struct jit_worker *worker, const struct launch *launch, struct translation *general)
{
    struct code_context *context = worker->context;
    struct translation *special = translation_special_for(general, launch);
    if (special != worker->special) {
        worker->failed_ops = 0;
        worker->work_when_judged = worker->work;
    }
    struct translation *translation = special && special->plan ? special : general;
    worker->launch = launch;
    worker->special = special;
    worker->translation = translation;
    worker->has_sites_in_cta = false;
    context->plan = translation->plan;
    context->memory = launch->memory;
    context->grid = launch->grid;
    if (launch->kernel->function->signature.bytes)
        memcpy(context->parameters, launch->parameters, launch->kernel->function->signature.bytes);
    sites_clear(context);
}

/* Whether the context must be filled again for a CTA. */
static bool is_out_of_date(const struct jit_worker *worker, const struct jit_cta *state)
{
    if (worker->launch != state->cta->launch || (worker->cta != state && worker->has_sites_in_cta))
        return true;
    const struct translation *special = worker->special;
    return special && (special->is_abandoned || (special->plan && special != worker->translation));
}

/* Where a warp that holds scalars between turns will go on from. It is in one piece, and may wait at a barrier. */
static uint32_t op_after_wait(const struct warp *warp)
{
    return warp->active ? (uint32_t)(warp->next - warp->code) : warp->paths[0].op + 1;
}

/* Each plan has its own scalars, so the warps put theirs in the frame. */
static void change_plan(struct jit_cta *state, const struct plan *plan)
{
    FOR_EACH_BIT(index, state->cta->live_warps) {
        struct warp *warp = &state->cta->warps[index];
        struct jit_warp *own = warp->engine_state;
        if (own->holds_scalars)
            spread_scalars(warp, &state->plan->block_at[op_after_wait(warp)]->scalars, warp->live);
        own->holds_scalars = false;
    }
    state->plan = plan;
}

bool worker_take_cta(struct jit_worker *worker, struct jit_cta *state, struct translation *translation)
{
    if (!atomic_load_explicit(&translation->plan, memory_order_acquire))
        return false;
    /* Most of the context is never touched, so it is not cleared. */
    if (!worker->context)
        worker->context = aligned_alloc(_Alignof(struct code_context), sizeof *worker->context);
    struct code_context *context = worker->context;
    if (!context)
        return false;
    const struct cta *cta = state->cta;
    if (is_out_of_date(worker, state))
        take_launch(worker, cta->launch, translation);
    if (state->plan != context->plan)
        change_plan(state, context->plan);
    worker->cta = state;
    context->first_warp = cta->warps[0].engine_state;
    context->shared = cta->shared;
    context->shared_limit = cta->shared_limit;
    context->position = cta->position;
    return true;
}

void worker_note_work(struct jit_worker *worker, uint64_t instructions)
{
    worker->work += instructions;
    if (worker->special && worker->special != worker->translation)
        translation_warm_up(worker->special, instructions);
}

void worker_note_interpreted(struct jit_worker *worker, struct chunk *chunk, uint64_t ops)
{
    struct translation *translation = worker->translation;
    if (atomic_load_explicit(&chunk->awaits_compiler, memory_order_relaxed)) {
        translation_warm_chunk(translation, chunk, ops);
        return;
    }
    if (!translation->assumptions.warps_are_inside)
        return;
    worker->failed_ops += ops;
    if (worker->failed_ops < FAILED_OPS_PER_JUDGEMENT)
        return;
    if (worker->work - worker->work_when_judged < LEAST_WORK_PER_FAILED_OP * worker->failed_ops)
        translation->is_abandoned = true;
    worker->failed_ops = 0;
    worker->work_when_judged = worker->work;
}

size_t jit_cta_bytes(const struct launch *launch)
{
    return sizeof(struct jit_cta) + launch->warps_per_cta * jit_warp_bytes(launch->kernel);
}

void jit_cta_attach(struct jit_cta *state, struct cta *cta)
{
    const struct launch *launch = cta->launch;
    state->cta = cta;
    for (uint32_t i = 0; i < launch->warps_per_cta; i++) {
        struct jit_warp *own = (struct jit_warp *)((char *)(state + 1) + i * jit_warp_bytes(launch->kernel));
        own->warp = &cta->warps[i];
        own->positions = launch->thread_positions[i];
        for (size_t axis = 0; axis < COUNT_OF(own->first_position); axis++)
            own->first_position[axis] = own->positions[axis][0];
        own->bit = lane_bits[i];
        cta->warps[i].engine_state = own;
    }
}

bool jit_cta_ran_code(const struct jit_cta *state)
{
    return state->ran_code;
}
