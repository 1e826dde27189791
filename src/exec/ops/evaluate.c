#include "exec/ops/evaluate.h"

#include "base/invariant.h"
#include "exec/ops/handlers.h"
#include "exec/ops/lanes/lanes.h"

static bool is_integer(enum ptx_type type)
{
    return type_elements(type) == 1 && !type_is_float(type);
}

bool op_can_evaluate(const struct op *op)
{
    if (!op_is_pure(op) || op_has_effect(op, EFFECT_READS_CONTEXT) || op->space != SPACE_GENERIC)
        return false;
    if (op->out_count != 1 || op->out[0].slots > 2 || op->in_count > MAX_EVALUATED_INPUTS)
        return false;
    enum timing_class timing = op_own_timing(op);
    bool is_simple = timing == TIMING_MOVE || timing == TIMING_INTEGER || timing == TIMING_MULTIPLY;
    return is_simple && is_integer(op->type) && is_integer(op->last_type) && op_has_meaning(op);
}

/* The operation runs in a warp that has only a frame, with two slots for each result and then for each input. */
void op_evaluate(const struct op *op, unsigned lanes, const uint64_t *inputs, uint64_t *results)
{
    enum { MAX_OPERANDS = MAX_EVALUATED_RESULTS + MAX_EVALUATED_INPUTS };
    INVARIANT(op->out_count + op->in_count <= MAX_OPERANDS);
    _Alignas(64) uint32_t slots[MAX_OPERANDS][2 * WARP_SIZE] = {0};
    struct operand operands[MAX_OPERANDS];
    for (unsigned i = 0; i < op->out_count + op->in_count; i++) {
        struct operand original = i < op->out_count ? op->out[i] : op->in[i - op->out_count];
        operands[i] = (struct operand){.index = 2 * i, .file = FILE_FRAME, .slots = original.slots};
    }
    for (unsigned i = 0; i < op->in_count; i++)
        for (unsigned lane = 0; lane < lanes; lane++)
            put_wide(slots[op->out_count + i], lane, inputs[i * lanes + lane]);

    struct op alone = *op;
    alone.out = operands;
    alone.in = operands + op->out_count;
    op->run(&(struct warp){.files = {(uint32_t *)slots}}, &alone, (uint32_t)low_bits(lanes));

    for (unsigned i = 0; i < op->out_count; i++)
        for (unsigned lane = 0; lane < lanes; lane++)
            results[i * lanes + lane] = get_wide(slots[i], lane) & low_bits(UINT64_C(32) * op->out[i].slots);
}
