/* Issue. Once readiness.h knows when a warp's next instruction can go, the warp waits on a wheel until then. So a cycle
 * looks only at warps that could issue. */
#include "exec/mbarrier.h"
#include "gpu/sm/execution.h"
#include "gpu/sm/readiness.h"
#include "gpu/sm/slots.h"
#include "gpu/sm/units.h"

/* A warp that comes off the wheel too early is put back. */
ALWAYS_INLINE void put_on_wheel(struct sm *sm, const struct resident_warp *warp, uint64_t cycle)
{
    uint64_t due = MIN(MAX(warp->earliest_cycle, cycle + 1), cycle + CLOCK_LONGEST_SLEEP_CYCLES);
    bitset_add(wheel_spoke(sm, due), warp->place);
    clocked_mark(&sm->clocked, due);
}

void issue_start(struct sm *sm, struct resident_warp *warp, uint64_t start_cycle, enum slot_use stall, uint64_t cycle)
{
    execution_follow(warp, warp->cta->code);
    warp->earliest_cycle = start_cycle;
    warp->stall = stall;
    warp->is_starting = true;
    put_on_wheel(sm, warp, cycle);
}

/* Starts the warps that a barrier has let go, and forgets those that have stopped. Returns whether this one runs. */
static bool follow_cta(struct sm *sm, const struct resident_warp *warp, uint64_t cycle)
{
    struct resident_cta *resident = warp->cta;
    const struct cta *cta = resident->cta;
    if (cta->running_warps == resident->scheduled_warps && !cta->fault)
        return true;
    FOR_EACH_BIT(index, cta->running_warps & ~resident->scheduled_warps)
        issue_start(sm, resident->warps[index], cycle + sm->config->barrier_cycles, SLOT_barrier, cycle);
    resident->scheduled_warps = cta->running_warps;
    if (!cta->running_warps || cta->fault)
        sm_request_review(sm);
    return !cta->fault && cta->running_warps >> warp->warp->index & 1;
}

/* These three move a warp past its next operation, and return whether it still runs. */
static bool pass_performed(struct sm *sm, struct resident_warp *warp, uint64_t cycle)
{
    warp->steps_ahead--;
    warp->next++;
    /* Another warp may have faulted in this cycle. */
    return !sm->has_cta_to_review || follow_cta(sm, warp, cycle);
}

static bool pass_stepped(struct sm *sm, struct resident_warp *warp, uint64_t cycle)
{
    execution_follow(warp, warp->next->grid);
    if (!follow_cta(sm, warp, cycle))
        return false;
    execution_run_ahead(warp);
    return true;
}

static bool perform_folded(struct sm *sm, struct resident_warp *resident, uint64_t cycle)
{
    const struct op *op = resident->next->op;
    TELL_OBSERVERS(resident->next->grid->observers, on_step, resident->warp, cycle);
    warp_step(resident->warp);
    if (resident->warp->next != op + 1)
        hold_until(resident, MAX(resident->earliest_cycle, cycle) + op->cost.chain, SLOT_branch);
    return pass_stepped(sm, resident, cycle);
}

/* A folded operation takes no slot: it runs as soon as its operands are on their way, and hands their time on. Returns
 * whether the warp has come to an instruction, and knows when that can issue. */
ALWAYS_INLINE bool reach_instruction(struct sm *sm, struct resident_warp *warp, uint64_t cycle)
{
    for (;;) {
        uint64_t ready = operands_ready(sm, warp);
        if ((warp->waits_for_memory = ready == NEVER))
            return false;
        hold_until(warp, either(warp->next->is_folded_into_next, 0, ready_cycle(ready)), ready_stall(ready));
        if (!warp->next->is_folded)
            break;
        scoreboard_set_results(warp, ready);
        if (!(warp->steps_ahead ? pass_performed(sm, warp, cycle) : perform_folded(sm, warp, cycle)))
            return false;
    }
    const struct decoded_op *op = warp->next;
    if (op->may_end_warp && (op->op->flow == FLOW_EXIT || !warp->frame))
        hold_until(warp, warp->drained_cycle, SLOT_drain);
    if (op->code_line != warp->code_line)
        fetch_instruction(sm, warp, cycle);
    warp->patience = op->tries_wait && !warp->warp->path_count ? (uint16_t)sm->config->shared.try_wait_cycles : 0;
    warp->pipe = op->cost.pipe;
    return true;
}

void issue_schedule(struct sm *sm, struct resident_warp *warp, uint64_t cycle)
{
    if (reach_instruction(sm, warp, cycle))
        put_on_wheel(sm, warp, cycle);
}

static void make_ready(struct sub_core *sub_core, const struct resident_warp *warp)
{
    sub_core->ready[warp->pipe] |= bit_at(warp->slot);
    sub_core->wanted_pipes |= 1U << warp->pipe;
}

static void unready(struct sub_core *sub_core, const struct resident_warp *warp)
{
    uint64_t others = sub_core->ready[warp->pipe] &= ~bit_at(warp->slot);
    sub_core->wanted_pipes &= ~((uint32_t)!others << warp->pipe);
}

void issue_withdraw(struct sm *sm, struct resident_warp *warp)
{
    warp->waits_for_memory = false;
    for (size_t i = 0; i < ISSUE_WHEEL_CYCLES; i++)
        bitset_remove(wheel_spoke(sm, i), warp->place);
    unready(&sm->sub_cores[warp->sub_core], warp);
    execution_take_back(warp);
}

void issue_perform(struct sm *sm, struct resident_warp *resident, uint64_t cycle)
{
    struct warp *warp = resident->warp;
    const struct op *op = resident->next->op;
    uint64_t clock_base = warp->clock_base = cycle - warp->warp_instructions - op->counted;
    TELL_OBSERVERS(resident->next->grid->observers, on_step, warp, cycle);
    warp_step(warp);
    if (op->timing == TIMING_SLEEP)
        hold_until(resident, cycle + warp->clock_base - clock_base, SLOT_sleep);
    else if (op->timing == TIMING_CLUSTER_WAIT && warp->next != op)
        hold_until(resident, cycle + sm->config->shared.remote_cycles, SLOT_barrier);
    else if (op->timing == TIMING_BARRIER || op->timing == TIMING_CLUSTER_WAIT)
        hold_until(resident, cycle + sm->config->barrier_cycles, SLOT_barrier);
    else if (warp->next != op + 1)
        hold_until(resident, cycle + sm->config->branch_cycles, SLOT_branch);
    if (pass_stepped(sm, resident, cycle))
        issue_schedule(sm, resident, cycle);
}

static void issue(struct sm *sm, struct sub_core *sub_core, struct resident_warp *warp, uint64_t cycle)
{
    const struct decoded_op *op = warp->next;
    unready(sub_core, warp);
    slots_count_issue(sub_core, warp, cycle);
    scoreboard_set_results(warp, units_accept(sm, sub_core, warp, cycle));
    warp->earliest_cycle = cycle + op->cost.issues;
    if (warp->steps_ahead) {
        if (!pass_performed(sm, warp, cycle) || !reach_instruction(sm, warp, cycle))
            return;
        if (warp->earliest_cycle <= sub_core->next_slot && !warp->patience)
            make_ready(sub_core, warp);
        else
            put_on_wheel(sm, warp, cycle);
    } else if (op->acts_outside_sm) {
        sm->deferred[sm->deferred_count++] = warp;
        clocked_request_commit(&sm->clocked);
    } else {
        issue_perform(sm, warp, cycle);
    }
}

/* mbarrier.try_wait keeps its warp for a while, at no cost to the others. */
static void suspend(struct resident_warp *warp, uint64_t cycle)
{
    enum { LOOK_CYCLES = 16 };
    if (!mbarrier_test_would_fail(warp->warp))
        return;
    uint16_t pause_cycles = MIN(warp->patience, LOOK_CYCLES);
    warp->patience -= pause_cycles;
    hold_until(warp, cycle + pause_cycles, SLOT_barrier);
}

static void collect_ready_warps(struct sm *sm, struct sub_core *sub_core, uint64_t due, uint64_t cycle)
{
    FOR_EACH_BIT(slot, due) {
        struct resident_warp *warp = warp_in_slot(sub_core, slot);
        if (warp->is_starting && warp->earliest_cycle <= cycle) {
            warp->is_starting = false;
            execution_run_ahead(warp);
            if (!reach_instruction(sm, warp, cycle))
                continue;
        }
        if (warp->patience && warp->earliest_cycle <= cycle)
            suspend(warp, cycle);
        if (warp->earliest_cycle > cycle)
            put_on_wheel(sm, warp, cycle);
        else
            make_ready(sub_core, warp);
    }
}

/* Returns the next cycle in which one of its ready warps could issue. */
static uint64_t step_sub_core(struct sm *sm, struct sub_core *sub_core, uint64_t lsu_cycle, uint64_t cycle)
{
    const struct warp_scheduler *scheduler = sm->environment->policies.warp_scheduler;
    struct warp_pool pool = {issuable_warps(sub_core, lsu_cycle, cycle), sub_core->ages, cycle, scheduler};
    if (pool.ready)
        issue(sm, sub_core, warp_in_slot(sub_core, scheduler->pick(sub_core->scheduler_state, &pool)), cycle);
    uint64_t next = NEVER;
    FOR_EACH_BIT(pipe, sub_core->wanted_pipes) {
        uint64_t free_cycle = pipe_free_cycle(sub_core, pipe, lsu_cycle);
        next = MIN(next, free_cycle);
    }
    return MAX(next, sub_core->next_slot);
}

/* Only the sub-cores that have warps due, or ready, are visited. */
void issue_step(struct sm *sm, uint64_t cycle)
{
    const struct sm_environment *environment = sm->environment;
    uint64_t *due = wheel_spoke(sm, cycle), lsu_cycle = lsu_accepts_at(sm), next = NEVER;
    uint64_t bits = environment->sub_core_bits, slots = low_bits(bits);
    for (size_t word = 0; word < environment->warp_set_words; word++) {
        uint64_t wanting = 0;
        for (uint64_t left = due[word] | sm->wanting[word]; left;) {
            uint64_t first = lowest_bit(left) & -bits;
            struct sub_core *sub_core = sub_core_at(sm, 64 * word + first);
            collect_ready_warps(sm, sub_core, due[word] >> first & slots, cycle);
            uint64_t own_next = step_sub_core(sm, sub_core, lsu_cycle, cycle);
            next = MIN(next, own_next);
            wanting |= (uint64_t)(sub_core->wanted_pipes != 0) << first;
            left &= ~(slots << first);
        }
        due[word] = 0;
        sm->wanting[word] = wanting;
    }
    clocked_wake_at(&sm->clocked, next);
}
