#include "exec/evaluate.h"

#include "ptx/isa/lanes.h"

void op_evaluate(const struct op *op, unsigned lanes, const uint64_t *inputs, uint64_t *results)
{
    _Alignas(64) uint32_t slots[MAX_EVALUATED_RESULTS + MAX_EVALUATED_INPUTS][2 * WARP_SIZE] = {0};
    struct operand operands[MAX_EVALUATED_RESULTS + MAX_EVALUATED_INPUTS];
    for (unsigned i = 0; i < op->out_count + op->in_count; i++)
        operands[i] = (struct operand){2 * i, FILE_FRAME, op->out[i].slots};
    for (unsigned i = 0; i < op->in_count * lanes; i++)
        put_wide(slots[op->out_count + i / lanes], i % lanes, inputs[i]);
    struct op alone = *op;
    alone.out = operands;
    alone.in = operands + op->out_count;
    op->run(&(struct warp){.files = {(uint32_t *)slots}}, &alone, (uint32_t)low_bits(lanes));
    for (unsigned i = 0; i < op->out_count * lanes; i++)
        results[i] = get_wide(slots[i / lanes], i % lanes) & low_bits(UINT64_C(32) * op->out[i / lanes].slots);
}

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
    bool is_cheap = timing == TIMING_MOVE || timing == TIMING_INTEGER || timing == TIMING_MULTIPLY;
    return is_cheap && is_integer(op->type) && is_integer(op->last_type);
}
