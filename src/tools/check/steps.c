/* Steps a warp, and shows each operation to the part of the checker that it concerns. */
#include "ptx/isa/form.h"
#include "tools/check/state.h"

#include <stdio.h>

static enum fence_scope scope_of(const struct visit *visit)
{
    bool stays_in_cta = visit->op->space == SPACE_SHARED && visit->grid->launch->cluster_ctas == 1;
    return op_has(visit->op, MOD_cta) || (stays_in_cta && visit->traits->role == ROLE_ACCESSES) ? SCOPE_CTA : SCOPE_GPU;
}

static void check_fence(const struct visit *visit)
{
    if (visit->op->timing == TIMING_CLUSTER_WAIT) {
        uint32_t time = next_time(visit->grid);
        FOR_EACH_BIT(lane, visit->lanes)
            visit->own->acquired[lane] = time;
        return;
    }
    visit->grid->work->has_fenced_for_host |= opcode_says(visit->op, ".sys");
    if (!op_has(visit->op, MOD_acquire))
        order_fence(visit, scope_of(visit));
    if (visit->op->timing == TIMING_BARRIER)
        order_publish(visit);
}

/* The objects that the grid has found may have been freed since. */
static void forget_freed_objects(struct checked_grid *grid)
{
    if (grid->frees_seen != grid->context->memory.frees)
        memset(grid->objects, 0, sizeof grid->objects);
    grid->frees_seen = grid->context->memory.frees;
}

static void check_asynchronous_memory(const struct visit *visit)
{
    forget_freed_objects(visit->grid);
    /* A lane of cp.async that reads nothing may hold any address. */
    if (visit->own->has_undefined && visit->op->timing != TIMING_ASYNC_COPY)
        check_input_is_defined(visit, 0, visit->lanes, "makes an address");
    if (visit->traits->releases) {
        order_fence(visit, SCOPE_GPU);
        order_publish(visit);
    }
    check_copy(visit);
}

static void check_memory(const struct visit *visit)
{
    const struct op *op = visit->op;
    uint32_t loaded[MOST_LOADED][WARP_SIZE];
    bool is_of_warp = visit->traits->is_of_warp, signals = visit->traits->is_strong && visit->traits->writes;
    forget_freed_objects(visit->grid);
    if (visit->traits->is_mbarrier)
        check_mbarrier(visit);
    if (visit->own->has_undefined)
        check_input_is_defined(visit, 0, visit->lanes & op->address_lanes, "makes an address");
    for (unsigned i = 1; visit->own->has_undefined && op->timing == TIMING_ATOMIC && i < op->in_count; i++)
        check_input_is_defined(visit, i, visit->lanes, "is stored");
    if (visit->traits->releases)
        order_fence(visit, scope_of(visit));
    if (signals) {
        order_publish(visit);
        order_signal(visit);
    }
    if (is_of_warp)
        order_lanes(visit, ALL_LANES);
    bool has_undefined = op->space != SPACE_PARAM ? check_accesses(visit, loaded)
                                                  : visit->own->has_undefined && follow_parameter(visit, loaded);
    if (is_of_warp)
        order_lanes(visit, ALL_LANES);
    if (signals)
        next_time(visit->grid);
    if (has_undefined || visit->own->has_undefined)
        define_results(visit, loaded, has_undefined ? op->out_count : 0);
}

static void check_before(const struct visit *visit)
{
    const struct op *op = visit->op;
    bool reaches_memory = visit->traits->role == ROLE_ACCESSES || visit->traits->role == ROLE_COPIES;
    if (visit->traits->role == ROLE_FLOW)
        check_flow(visit);
    else if (op->guard != GUARD_NONE && reaches_memory && visit->own->has_undefined)
        check_input_is_defined(visit, op->in_count, visit->warp->active, "decides an access");
    if (!visit->lanes)
        return;
    if (visit->own->awaits_products)
        check_accumulators(visit);
    switch (visit->traits->role) {
    case ROLE_ACCESSES: check_memory(visit); break;
    case ROLE_COPIES: check_asynchronous_memory(visit); break;
    case ROLE_COMMITS_COPIES: check_copy_commit(visit); break;
    case ROLE_AWAITS_COPIES: check_copy_wait(visit); break;
    case ROLE_PRODUCT: check_product(visit); break;
    case ROLE_AWAITS_PRODUCTS: break;
    case ROLE_COLLECTIVE: check_collective(visit); break;
    case ROLE_BARRIER: check_barrier(visit); break;
    case ROLE_FENCE: check_fence(visit); break;
    case ROLE_FLOW:
        if (op->flow == FLOW_CALL)
            begin_frame(visit);
        if (op->flow == FLOW_CALL && visit->own->has_undefined)
            follow_call(visit);
        else if (op->flow == FLOW_RETURN && visit->own->has_undefined)
            follow_return(visit);
        break;
    case ROLE_COMPUTES:
        if (visit->own->has_undefined)
            propagate_origins(visit);
    }
}

static void report_stray_access(const struct visit *visit)
{
    struct checked_grid *grid = visit->grid;
    struct cta *cta = visit->warp->cta;
    uint32_t thread = thread_of(visit, grid->stray_lane);
    if (cta->fault == FAULT_ILLEGAL_ADDRESS) {
        snprintf(cta->fault_detail.text, sizeof cta->fault_detail.text, "%.199s", grid->stray_access.message);
        cta->fault_detail.thread = thread;
    } else if (finding_is_new(visit, FINDING_BOUNDS, visit->op, NULL)) {
        report_finding(visit, thread, visit->op, "%s", grid->stray_access.message);
    }
    grid->stray_access.message[0] = '\0';
}

static void step(struct warp *warp)
{
    grid_show_step(warp);
    warp_step(warp);
}

/* A step that may concern the checker. */
static void step_with_checks(const struct visit *visit)
{
    struct warp *warp = visit->warp;
    uint32_t frame = warp->frame;
    uint32_t products =
        visit->lanes && visit->traits->role == ROLE_AWAITS_PRODUCTS ? products_covered_by_wait(visit) : 0;
    check_before(visit);
    step(warp);
    /* A wait that cannot end yet is tried again. */
    if (products && warp->next != visit->op)
        check_product_wait(visit, products);
    if (visit->traits->loads_pointers)
        remember_pointers(visit, frame);
    if (visit->grid->doubts.count)
        settle_doubts(visit);
    if (visit->grid->stray_access.message[0])
        report_stray_access(visit);
}

void warp_run_checked(struct warp *warp, struct checked_grid *grid)
{
    struct cta *cta = warp->cta;
    struct visit visit = {.grid = grid, .warp = warp, .op = warp->next};
    warp->interrupted = warp->progress.spinning = false;
    if (!prepare_cluster(grid, cta)) {
        note_no_memory(&visit);
        return;
    }
    visit.cta = cta->checked;
    visit.own = &visit.cta->warps[warp->index];
    while (!warp->interrupted) {
        visit.op = warp->next;
        visit.traits = &grid->ops[visit.op - warp->code];
        if (visit.traits->role != ROLE_COMPUTES || visit.own->has_undefined || visit.own->awaits_products) {
            visit.lanes = warp_next_lanes(warp);
            step_with_checks(&visit);
        } else {
            step(warp);
        }
        if (cta->opened_barriers)
            check_opened_barriers(&visit);
    }
}
