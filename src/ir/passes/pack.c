/* Packs virtual registers into slots, by linear scan: registers whose live ranges do not meet get the same slots. A
 * slot is only reused for a register of the same width, so afterwards its first slot still names a register. */
#include "base/invariant.h"
#include "ir/passes/passes.h"

enum { WIDEST_SLOTS = 4 };

/* A virtual register during the scan. */
struct allocation {
    uint8_t width;
    uint32_t first_slot;
    /* The other registers whose ranges start, and end, at the same point. */
    struct allocation *next_starting, *next_ending;
};

/* The registers whose ranges start and end at one point of the code. */
struct point {
    struct allocation *starting, *ending;
};

static const struct point *sort_by_points(struct draft *draft, const struct live_range *ranges,
                                          struct allocation *allocations)
{
    struct point *points = ARENA_NEW(draft->scratch, struct point, 2 * draft->ops.count);
    for (size_t id = 0; id < draft->registers.count; id++) {
        if (!ranges[id].is_used)
            continue;
        struct point *first = &points[ranges[id].first_point];
        struct point *last = &points[ranges[id].last_point];
        allocations[id] = (struct allocation){
            .width = draft->registers.items[id].slots, .next_starting = first->starting, .next_ending = last->ending};
        INVARIANT(allocations[id].width <= WIDEST_SLOTS);
        first->starting = &allocations[id];
        last->ending = &allocations[id];
    }
    return points;
}

/* Gives each register its first slot, and returns how many slots the frame needs. */
static uint32_t assign_slots(struct draft *draft, const struct point *points)
{
    LIST(uint32_t) vacant[WIDEST_SLOTS + 1] = {0}; /* first slots, by width */
    uint32_t frame_slots = draft->builder->kernel->has_stack ? LINKAGE_SLOTS : 0;
    for (const struct point *point = points; point < points + 2 * draft->ops.count; point++) {
        for (struct allocation *each = point->starting; each; each = each->next_starting) {
            if (vacant[each->width].count) {
                each->first_slot = vacant[each->width].items[--vacant[each->width].count];
                continue;
            }
            each->first_slot = frame_slots;
            frame_slots += each->width;
        }
        for (const struct allocation *each = point->ending; each; each = each->next_ending)
            *LIST_PUSH(draft->scratch, &vacant[each->width]) = each->first_slot;
    }
    return frame_slots;
}

void pack_registers(struct draft *draft, const struct flow_graph *graph)
{
    const struct liveness *liveness = draft_liveness(draft, graph);
    struct allocation *allocations = ARENA_NEW(draft->scratch, struct allocation, draft->registers.count);
    draft->routine->frame_slots = assign_slots(draft, sort_by_points(draft, liveness->ranges, allocations));
    FOR_EACH_ITEM(op, &draft->ops)
        for (struct operand *operand = op->out; operand < op->in + op_read_count(op); operand++)
            if (operand->file == FILE_FRAME && operand->index >= LINKAGE_SLOTS)
                operand->index = allocations[operand->index].first_slot;
}
