/* Barriers, and the instructions with a member mask. A thread may leave for good before either. It is an error to go
 * round one, which is to part from the threads that reach it at a branch whose ways join again before the end. */
#include "exec/evaluate.h"
#include "exec/explain.h"
#include "ptx/isa/form.h"
#include "tools/check/state.h"

static bool is_before_the_end(const struct warp *warp, uint32_t join)
{
    return join != NO_JOIN && !(warp->code[join].guard == GUARD_NONE &&
                                (warp->code[join].flow == FLOW_RETURN || warp->code[join].flow == FLOW_EXIT));
}

static bool is_aligned(const struct op *op)
{
    return text_is(form_name(op->form), "bar");
}

void check_barrier(const struct visit *visit)
{
    const struct op *op = visit->op;
    unsigned lane = lowest_bit(visit->lanes);
    struct gathering *gathering = &visit->cta->gatherings[input(visit->warp, op, 0)[lane] % CTA_BARRIERS];
    const struct op *other = gathering->op;
    gathering->is_of_all = op->in_count == 1U + op_has(op, MOD_red);
    if (other && other->ptx_line != op->ptx_line && gathering->is_of_all && is_aligned(op) && is_aligned(other) &&
        finding_is_new(visit, FINDING_BARRIER, op, other)) {
        struct error place = {""};
        op_append_place(op, &place);
        report_finding(visit, thread_of(visit, lane), other,
                       "waits at one barrier%s while other threads wait at another", place.message);
    }
    gathering->op = op;
    for (unsigned depth = 0; depth < MOST_CALLS; depth++)
        gathering->calls[depth] = enclosing_call(visit, lane, depth);
    FOR_EACH_LANE(each)
        visit->own->barrier_branches[each] = visit->lanes >> each & 1 ? NULL : visit->own->barrier_branches[each];
    order_arrive(visit, gathering);
    propagate_input(visit, op->in_count - 1);
}

/* `barrier` may be a call that led to one. */
static void check_absent_threads(const struct visit *visit, const struct op *barrier)
{
    const struct cta *cta = visit->warp->cta;
    uint32_t at = op_index(visit, barrier);
    for (uint32_t index = 0; index < cta->launch->warps_per_cta; index++)
        FOR_EACH_BIT(lane, ~cta->warps[index].live) {
            const struct op *branch = visit->cta->warps[index].barrier_branches[lane];
            if (branch && at >= MIN(op_index(visit, branch), branch->target) && at < branch->join &&
                is_before_the_end(visit->warp, branch->join) && finding_is_new(visit, FINDING_BARRIER, barrier, NULL))
                report_finding(visit, index * WARP_SIZE + (uint32_t)lane, barrier,
                               "went round a barrier at which the rest of its CTA waited");
        }
}

void check_opened_barriers(const struct visit *visit)
{
    FOR_EACH_BIT(index, visit->warp->cta->opened_barriers) {
        struct gathering *gathering = &visit->cta->gatherings[index];
        if (gathering->is_of_all)
            check_absent_threads(visit, gathering->op);
        for (unsigned depth = 0; gathering->is_of_all && depth < MOST_CALLS && gathering->calls[depth]; depth++)
            check_absent_threads(visit, gathering->calls[depth]);
        order_depart(visit, gathering);
        *gathering = (struct gathering){0};
    }
    visit->warp->cta->opened_barriers = 0;
}

void check_flow(const struct visit *visit)
{
    const struct op *op = visit->op;
    struct checked_warp *own = visit->own;
    if (op->guard != GUARD_NONE)
        check_input_is_defined(visit, op->in_count, visit->warp->active, "decides a branch");
    FOR_EACH_BIT(lane, visit->traits->encloses_barrier ? visit->warp->active : 0)
        own->barrier_branches[lane] = op;
    bool exits = op->flow == FLOW_EXIT || (op->flow == FLOW_RETURN && !visit->warp->frame);
    if (exits)
        check_copies_at_exit(visit);
    uint32_t deserters = exits ? visit->lanes & own->awaited_lanes : 0;
    if (deserters && finding_is_new(visit, FINDING_MASK, own->awaiting, NULL))
        report_finding(visit, thread_of(visit, lowest_bit(deserters)), own->awaiting,
                       "is in the member mask of an instruction that it went round");
}

static void check_mask(const struct visit *visit, unsigned lane, uint32_t mask, uint32_t agreeing)
{
    uint32_t dissenting = mask & visit->lanes & ~agreeing, left_out = agreeing & ~mask;
    if (!(left_out | dissenting) || !finding_is_new(visit, FINDING_MASK, visit->op, NULL))
        return;
    if (left_out)
        report_finding(visit, thread_of(visit, lowest_bit(left_out)), visit->op,
                       "is not in its own member mask, 0x%08x", mask);
    else
        report_finding(visit, thread_of(visit, lane), visit->op,
                       "has lane %u in its member mask, 0x%08x, but that lane has another mask", lowest_bit(dissenting),
                       mask);
}

/* The handler itself shows which lane each one reads. */
static void follow_shuffle(const struct visit *visit, const uint32_t *masks)
{
    const struct op *op = visit->op;
    uint64_t inputs[MAX_EVALUATED_INPUTS][WARP_SIZE], sources[MAX_EVALUATED_RESULTS][WARP_SIZE];
    uint32_t origins[1][WARP_SIZE] = {{0}}, any = 0;
    for (unsigned i = 0; i < op->in_count; i++)
        FOR_EACH_LANE(lane)
            inputs[i][lane] = i ? input(visit->warp, op, i)[lane] : lane;
    op_evaluate(op, WARP_SIZE, inputs[0], sources[0]);
    FOR_EACH_BIT(lane, visit->lanes) {
        uint32_t source = (uint32_t)sources[0][lane] % WARP_SIZE;
        any |= origins[0][lane] = !(masks[lane] & visit->warp->live & lane_bits[source])
                                      ? add_origin(visit, (struct value_origin){op, thread_of(visit, lane), source})
                                  : visit->lanes & lane_bits[source] ? origin_of_input(visit, 0, source)
                                                                     : 0;
    }
    define_results(visit, origins, any != 0);
}

/* Only __syncwarp() does. A shuffle or a vote brings its lanes together, but loads and stores may move across it. */
static bool orders_memory(const struct op *op)
{
    return text_is(form_name(op->form), "bar");
}

void check_collective(const struct visit *visit)
{
    const struct warp *warp = visit->warp;
    const uint32_t *masks = input(warp, visit->op, visit->op->in_count - 1);
    struct checked_warp *own = visit->own;
    uint32_t members = 0;
    for (uint32_t left = visit->lanes, agreeing = 0; left; left &= ~agreeing) {
        uint32_t mask = masks[lowest_bit(left)];
        agreeing = lanes_equal_to(masks, mask) & left;
        check_mask(visit, lowest_bit(left), mask, agreeing);
        if (orders_memory(visit->op))
            order_lanes(visit, mask & warp->live);
        members |= mask;
    }
    own->awaited_lanes &= ~visit->lanes;
    for (const struct path *path = warp->paths; path < warp->paths + warp->path_count; path++)
        members &= path->wait == WAIT_MEMBERS ? ~path->lanes : ALL_LANES;
    for (const struct join *join = warp->joins; join < warp->joins + warp->join_count; join++)
        if (join->members & visit->lanes && join->members & members & ~warp->active &&
            is_before_the_end(warp, join->op)) {
            own->awaited_lanes |= join->members & members & ~warp->active;
            own->awaiting = visit->op;
        }
    if (visit->op->form->native == NATIVE_SHUFFLE)
        follow_shuffle(visit, masks);
    else
        propagate_input(visit, 0);
}
