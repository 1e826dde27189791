/* Branches, calls, barriers, and the ends of threads. */
#include "exec/call.h"
#include "exec/paths.h"
#include "ptx/isa/lanes.h"

static void branch_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    const struct op *target = &warp->code[op->target];
    if (mask == warp->active) {
        warp->next = target;
    } else {
        paths_expect_join(warp, op->join);
        paths_divert(warp, mask, target, warp->frame);
    }
    if (target <= op)
        warp_note_loop(warp);
}
PLAIN_MEANING(branch)

static void jump_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    const struct jump_table *table = op->detail;
    const u32 *index = input(warp, op, 0);
    paths_expect_join(warp, op->join);
    while (mask) {
        unsigned lane = lowest_bit(mask);
        if (index[lane] >= table->count) {
            warp_fault(warp, op, lane, FAULT_ILLEGAL_INSTRUCTION, "jump to entry %u of a table of %zu", index[lane],
                       table->count);
            return;
        }
        u32 alike = lanes_equal_to(index, index[lane]) & mask;
        paths_divert(warp, alike, &warp->code[table->targets[index[lane]]], warp->frame);
        mask &= ~alike;
    }
    warp_note_loop(warp);
}
PLAIN_MEANING(jump)

static void call_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    warp_call(warp, op, mask);
}
PLAIN_MEANING(call)

static void leave_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    if (op->flow == FLOW_RETURN && warp->frame)
        warp_return(warp, mask);
    else
        paths_exit(warp, mask);
}
PLAIN_MEANING(leave)

static void trap_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    warp_fault(warp, op, lowest_bit(mask), FAULT_TRAP, "trap");
}
PLAIN_MEANING(trap)

static void barrier_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    unsigned lane = lowest_bit(mask), reduces = op_has(op, MOD_red);
    u32 barrier = input(warp, op, 0)[lane];
    u32 threads = op->in_count > 1 + reduces ? input(warp, op, 1)[lane] : 0;
    if (barrier >= CTA_BARRIERS || threads % WARP_SIZE) {
        warp_fault(warp, op, lane, FAULT_ILLEGAL_INSTRUCTION,
                   "barrier %u for %u threads; there are %d barriers, each for whole warps", barrier, threads,
                   CTA_BARRIERS);
        return;
    }
    if (reduces)
        warp->barrier_votes |= ~lanes_equal_to(input(warp, op, op->in_count - 1), 0) & mask;
    warp->barrier_threads = threads;
    paths_wait(warp, op, mask, WAIT_BARRIER, barrier);
}
PLAIN_MEANING(barrier)

/* The ISA allows any time from none to twice what was asked; the longest lane's request is granted. */
static void pause_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    enum { LONGEST_NS = 1000000 };
    u64 nanoseconds = 0;
    FOR_EACH_BIT(lane, mask)
        nanoseconds = MAX(nanoseconds, input(warp, op, 0)[lane]);
    warp->clock_base += MIN(nanoseconds, LONGEST_NS) * warp->cta->launch->hardware->sm.hertz / 1000000000;
}
PLAIN_MEANING(pause)

static void allocate_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    FOR_EACH_BIT(lane, mask) {
        u32 start = 0;
        if (!warp_push_stack(warp, op, lane, input_bits(warp, op, 0, lane), input_bits(warp, op, 1, lane), &start))
            return;
        output_bits(warp, op, 0, lane, start);
    }
}
PLAIN_MEANING(allocate)

static void restore_stack_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    FOR_EACH_BIT(lane, mask)
        frame_slot(warp, SLOT_STACK_TOP)[lane] = input(warp, op, 0)[lane];
}
PLAIN_MEANING(restore_stack)

GENERAL_MEANING(save_stack, frame_slot(warp, SLOT_STACK_TOP)[lane])

// clang-format off
#define BARRIER_FORMS(name) \
    {name ".sync a, b?", barrier, TIMING_BARRIER}, \
    {name ".arrive a, b", barrier, TIMING_BARRIER}, \
    {name ".red.popc.u32 d, a, b?, c:pred", barrier, TIMING_BARRIER}, \
    {name ".red.and|or.pred p, a:u32, b:u32?, c", barrier, TIMING_BARRIER}
// clang-format on

const struct form control_forms[] = {
    {"bra{.uni} L", branch, TIMING_BRANCH, .flow = FLOW_BRANCH},
    {"brx.idx{.uni} a, L", jump, TIMING_BRANCH, .flow = FLOW_TABLE},
    {"call{.uni}", call, TIMING_CALL, .flags = USES_STACK, .flow = FLOW_CALL},
    {"ret{.uni}", leave, TIMING_CALL, .flow = FLOW_RETURN},
    {"exit", leave, TIMING_BRANCH, .flow = FLOW_EXIT},
    {"trap", trap, TIMING_BRANCH, .flow = FLOW_TRAP},
    {"brkpt", trap, TIMING_BRANCH, .flow = FLOW_TRAP},
    BARRIER_FORMS("bar{.cta}"),
    BARRIER_FORMS("barrier{.cta}{.aligned}"),
    {"nanosleep.u32 a", pause, TIMING_SLEEP},
    /* Only a profiler would see the event. */
    {"pmevent{.mask} a", only_timing, TIMING_MOVE},
    {"alloca{.local}.u32|u64 d, a, b:u32?", allocate, TIMING_INTEGER, .flags = USES_STACK},
    {"stacksave.u32|u64 d", save_stack, TIMING_MOVE, .flags = USES_STACK},
    {"stackrestore.u32|u64 a", restore_stack, TIMING_MOVE, .flags = USES_STACK},
    {0},
};
