#include "jit/emit/block.h"

#include "jit/emit/arithmetic/arithmetic.h"
#include "jit/emit/branches.h"
#include "jit/emit/core/checks.h"
#include "jit/emit/lane_by_lane.h"
#include "jit/emit/loop_sums.h"
#include "jit/emit/operations.h"
#include "jit/emit/turns.h"

static uint32_t find_last_check(const struct emitter *e)
{
    for (uint32_t index = e->block->end; index-- > e->block->first;) {
        const struct op_plan *op_plan = &e->plan->ops[index];
        if (op_plan->method == METHOD_ACCESS && op_plan->access.leader == index)
            return index;
        if (op_plan->method == METHOD_ARITHMETIC && arithmetic_needs_check(&e->plan->kernel->ops.items[index], op_plan))
            return index;
    }
    return e->block->first;
}

/* Whether the block works on more vectors at once than the host has registers for, as a tile of sums does. */
static bool has_many_results(const struct emitter *e)
{
    unsigned vectors = 0;
    for (uint32_t index = e->block->first; index < e->block->end; index++) {
        const struct op_plan *op_plan = &e->plan->ops[index];
        if (op_plan->method == METHOD_ARITHMETIC && op_plan->final_results && !op_plan->patterns[0].slots)
            vectors++;
    }
    return vectors >= GROUPED_RESULTS;
}

/* A vector that outlasts the block is saved as soon as it is made, since it could otherwise be spilled first. Before
 * the block's last check, that would cost a restart point. */
static void save_final_results(struct emitter *e, uint32_t last_check)
{
    if (op_number(e) < last_check)
        return;
    FOR_EACH_BIT(i, e->op_plan->final_results)
        if (!e->op_plan->patterns[i].slots && !is_loop_sum(e, e->op->out[i].index)) {
            save_value(e, e->op->out[i].index);
            e->has_effects = true;
        }
}

static void begin_sequence(struct emitter *e)
{
    struct sequence *sequence = &e->sequence;
    values_begin(e, &e->block->scalars);
    e->active =
        e->version == VERSION_WHOLE ? scalar_number(sequence, ALL_LANES) : sequence_pinned(sequence, ACTIVE_REGISTER);
    e->has_stored = false;
    set_restart_point(e, e->block->first, e->block->scalars);
}

/* Saves what is left, and assembles the sequence. Returns how many steps that has. */
static size_t finish_sequence(struct emitter *e, bool falls_through)
{
    struct sequence *sequence = &e->sequence;
    leave_loop_sums_as_they_are(e);
    if (sequence->deferral == DEFER_UNTIL_DEMAND)
        save_vectors_in_groups(e);
    sequence->deferral = DEFER_NOTHING;
    save_values(e);
    e->final_scalars = list_scalars(e);
    if (!falls_through && e->op->guard != GUARD_NONE)
        sequence_end_with(sequence, LANES_REGISTER, e->lanes);
    assemble_sequence(&e->registers, sequence);
    return e->registers.schedule.steps.count;
}

/* Assembles the block's operations, but for what the lanes have done one by one. Returns how many steps that takes. */
static size_t assemble_ops(struct emitter *e, bool follows_lanes)
{
    begin_sequence(e);
    bool saves_in_groups = has_many_results(e);
    uint32_t last_check = saves_in_groups ? e->block->end : find_last_check(e);
    e->sequence.deferral = saves_in_groups ? DEFER_UNTIL_DEMAND : DEFER_NOTHING;
    unsigned staged_words = 0;
    bool falls_through = true;
    for (uint32_t index = e->block->first; index < e->block->end; index++) {
        move_to_op(e, index);
        count_instructions(e);
        bool is_done = follows_lanes && take_staged_results(e, &staged_words);
        falls_through = is_done || emit_op(e);
        if (!falls_through)
            break;
        forget_dead_values(e);
        save_final_results(e, last_check);
    }
    return finish_sequence(e, falls_through);
}

/* The block's entry chooses between its two kinds of code, by how many lanes are active. */
static void assemble_ops_both_ways(struct emitter *e)
{
    struct assembler *assembler = &e->assembler;
    x86_label lane_by_lane = assembler_new_label(assembler);
    x86_label done = assembler_new_label(assembler);
    e->all_at_once = assembler_new_label(assembler);
    assembler->section = SECTION_COLD;
    assembler_place_label(assembler, e->all_at_once);
    size_t usual_steps = assemble_ops(e, false);
    assemble_jump(assembler, X86(JMP), done);

    assembler_place_label(assembler, lane_by_lane);
    begin_sequence(e);
    size_t lane_steps = assemble_lane_loop(e);
    size_t other_steps = assemble_ops(e, true);
    assemble_jump(assembler, X86(JMP), done);

    assembler->section = SECTION_HOT;
    assembler_place_label(assembler, entry_label(e, e->block));
    size_t most_lanes = usual_steps > other_steps ? (usual_steps - other_steps) / lane_steps : 0;
    ASSEMBLE(assembler, POPCNT, x86_register(RAX, 4), x86_register(ACTIVE_REGISTER, 4));
    ASSEMBLE(assembler, CMP, x86_register(RAX, 4), x86_number((int64_t)MIN(most_lanes, WARP_SIZE)));
    assemble_jump(assembler, X86(JBE), lane_by_lane);
    assemble_jump(assembler, X86(JMP), e->all_at_once);
    assembler_place_label(assembler, done);
}

void emit_block(struct emitter *e)
{
    e->loop_sums.count = 0;
    if (e->version == VERSION_MASKED && suits_lane_by_lane(e)) {
        assemble_ops_both_ways(e);
    } else {
        assembler_place_label(&e->assembler, entry_label(e, e->block));
        assemble_ops(e, false);
    }
    switch (e->op_plan->method) {
    case METHOD_BRANCH: assemble_branch(e); break;
    case METHOD_BARRIER: assemble_barrier(e); break;
    case METHOD_END: assemble_end(e); break;
    case METHOD_INTERPRETER: assemble_interpreted_op(e); break;
    default: assemble_way_to(e, e->block->end);
    }
}
