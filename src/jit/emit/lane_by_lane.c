#include "jit/emit/lane_by_lane.h"

#include "exec/memory/access.h"
#include "jit/emit/core/values.h"
#include "jit/emit/operations.h"

/* Whether the loop stages one of an operation's results: a vector that outlasts the block, or that may be the guard of
 * the block's last operation. */
static bool is_staged(const struct emitter *e, uint32_t index, unsigned result)
{
    const struct op *op = &e->plan->kernel->ops.items[index];
    const struct op *last = &e->plan->kernel->ops.items[e->block->end - 1];
    const struct op_plan *op_plan = &e->plan->ops[index];
    if (op_plan->patterns[result].slots)
        return false;
    bool may_be_guard = last->guard != GUARD_NONE && last->in[last->in_count].index == op->out[result].index;
    return op_plan->final_results >> result & 1 || may_be_guard;
}

static struct host_address staged_result_at(struct emitter *e, unsigned word)
{
    return address_plus(CONTEXT_AT(staged_results), (int64_t)word * WARP_SIZE * (int64_t)sizeof(uint32_t));
}

static bool ends_block(const struct op_plan *op_plan)
{
    return op_plan->method == METHOD_BRANCH || op_plan->method == METHOD_END;
}

static bool works_for_one_lane(const struct op *op, const struct op_plan *op_plan)
{
    switch (op_plan->method) {
    case METHOD_CONSTANT:
    case METHOD_ARITHMETIC:
    case METHOD_POSITION:
    case METHOD_PARAMETER: return true;
    case METHOD_ACCESS:
        return op->opcode == OP_load && op->guard == GUARD_NONE && op_plan->access.route == ROUTE_INLINE;
    default: return ends_block(op_plan);
    }
}

bool suits_lane_by_lane(const struct emitter *e)
{
    bool gathers = false;
    unsigned staged_words = 0;
    for (uint32_t index = e->block->first; index < e->block->end; index++) {
        const struct op *op = &e->plan->kernel->ops.items[index];
        const struct op_plan *op_plan = &e->plan->ops[index];
        if (!works_for_one_lane(op, op_plan))
            return false;
        gathers |= op_plan->method == METHOD_ACCESS && !address_pattern(op, op_plan).slots;
        for (unsigned i = 0; i < op->out_count; i++)
            staged_words += is_staged(e, index, i) ? op->out[i].slots : 0;
    }
    return gathers && staged_words <= STAGED_RESULTS;
}

/* The present operation's plan as one lane sees it, for which every value is uniform. Its route is the inline one,
 * whatever another thread has made of that since. */
static const struct op_plan *plan_for_lane(struct emitter *e)
{
    const struct op *op = e->op;
    const struct op_plan *usual = e->op_plan;
    unsigned count = op->out_count + op_read_count(op);
    struct pattern *patterns = ARENA_NEW(&e->scratch, struct pattern, count);
    for (unsigned i = 0; i < count; i++) {
        bool is_result = i < op->out_count;
        bool stays = is_result ? usual->method == METHOD_CONSTANT : pattern_is_number(usual->patterns[i]);
        struct operand operand = is_result ? op->out[i] : op->in[i - op->out_count];
        patterns[i] = stays ? usual->patterns[i] : (struct pattern){.slots = operand.slots};
    }
    struct op_plan *own = ARENA_NEW(&e->scratch, struct op_plan, 1);
    *own = (struct op_plan){.method = usual->method, .patterns = patterns, .is_dead_after = usual->is_dead_after};
    if (own->method != METHOD_ACCESS)
        return own;
    const struct access_plan *access = &usual->access;
    own->access = (struct access_plan){.site = access->site,
                                       .leader = access->leader,
                                       .near_offset = access->near_offset,
                                       .start = access->start,
                                       .end = access->end};
    /* A check that is wide enough for all of a pattern's lanes would fail near the end of shared memory. */
    if (op->space == SPACE_SHARED && address_pattern(op, usual).steps) {
        own->access.leader = op_number(e);
        own->access.start = own->access.near_offset;
        own->access.end = own->access.start + (int32_t)op_access_bytes(op);
    }
    return own;
}

static void stage_result(struct emitter *e, struct operand result, unsigned first_word)
{
    struct sequence *sequence = &e->sequence;
    host_value bits = read_base(e, result);
    for (unsigned word = 0; word < result.slots; word++) {
        host_value shifted = scalar_shift(sequence, X86(SHR), 8, bits, scalar_number(sequence, UINT64_C(32) * word));
        scalar_update(sequence, X86(MOV), word_in_array(staged_result_at(e, first_word + word), e->lane),
                      sizeof(uint32_t), shifted);
    }
}

size_t assemble_lane_loop(struct emitter *e)
{
    e->lane = sequence_each_bit(&e->sequence, e->active);
    unsigned staged_words = 0;
    for (uint32_t index = e->block->first; index < e->block->end && !ends_block(&e->plan->ops[index]); index++) {
        move_to_op(e, index);
        e->op_plan = plan_for_lane(e);
        emit_op(e);
        for (unsigned i = 0; i < e->op->out_count; i++)
            if (is_staged(e, index, i)) {
                stage_result(e, e->op->out[i], staged_words);
                staged_words += e->op->out[i].slots;
            }
        forget_dead_values(e);
    }
    e->lane = 0;
    sequence_end_each(&e->sequence);
    assemble_sequence(&e->registers, &e->sequence);
    return e->registers.schedule.steps.count;
}

bool take_staged_results(struct emitter *e, unsigned *staged_words)
{
    const struct op *op = e->op;
    if (!op->out_count || e->op_plan->patterns[0].slots)
        return false;
    for (unsigned i = 0; i < op->out_count; i++) {
        forget_value(e, op->out[i].index);
        if (!is_staged(e, op_number(e), i))
            continue;
        struct value staged = {0};
        for (unsigned word = 0; word < op->out[i].slots; word++)
            staged.words[word] = lanes_load(e, staged_result_at(e, *staged_words + word));
        *staged_words += op->out[i].slots;
        deliver_merged(e, i, staged);
    }
    return true;
}
