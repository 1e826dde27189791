#include "jit/emit/operations.h"

#include "jit/emit/arithmetic/arithmetic.h"
#include "jit/emit/collectives.h"
#include "jit/emit/handlers.h"
#include "jit/emit/memory/access.h"

/* Works out which lanes perform the present operation. */
static void choose_lanes(struct emitter *e)
{
    struct sequence *sequence = &e->sequence;
    const struct op *op = e->op;
    e->lanes = e->active;
    if (op->guard == GUARD_NONE)
        return;
    struct operand guard = op->in[op->in_count];
    bool is_uniform = pattern_is_uniform(input_pattern(e, op->in_count));
    e->guard = read_word(e, guard, 0);
    e->lanes = is_uniform ? read_base(e, guard) : lanes_to_mask(e, e->guard);
    if (op->guard == GUARD_UNLESS)
        e->lanes = scalar_binary(sequence, X86(XOR), 4, e->lanes, scalar_number(sequence, ALL_LANES));
    if (e->version == VERSION_MASKED)
        e->lanes = scalar_binary(sequence, X86(AND), 4, e->lanes, e->active);
}

/* A constant's pattern says all that there is to know of it. */
static void emit_constants(struct emitter *e)
{
    for (unsigned i = 0; i < e->op->out_count; i++)
        deliver(e, i, (struct value){0});
}

static void emit_by_route(struct emitter *e)
{
    enum route route = atomic_load_explicit(&e->op_plan->access.route, memory_order_relaxed);
    e->places[e->op_plan->access.site] = (struct host_address){0};
    if (route == ROUTE_HANDLER)
        emit_handler(e);
    else
        emit_access(e, route);
}

/* Readies the operands of an operation that ends its block. */
static void emit_last_op(struct emitter *e)
{
    const struct op *op = e->op;
    if (e->op_plan->method == METHOD_BRANCH || e->op_plan->method == METHOD_END)
        forget_dead_values(e);
    if (e->op_plan->method != METHOD_BARRIER)
        return;
    for (unsigned i = 0; i < op->in_count; i++)
        put_in_frame(e, op->in[i]);
    forget_dead_values(e);
    for (unsigned i = 0; i < op->out_count; i++)
        forget_value(e, op->out[i].index);
}

bool emit_op(struct emitter *e)
{
    choose_lanes(e);
    switch (e->op_plan->method) {
    case METHOD_CONSTANT: emit_constants(e); return true;
    case METHOD_ARITHMETIC: emit_arithmetic(e); return true;
    case METHOD_POSITION: emit_position(e); return true;
    case METHOD_PARAMETER: emit_parameter(e); return true;
    case METHOD_ACCESS: emit_by_route(e); return true;
    case METHOD_COLLECTIVE: (e->version == VERSION_WHOLE ? emit_collective : emit_handler)(e); return true;
    case METHOD_HANDLER: emit_handler(e); return true;
    default: emit_last_op(e); return false;
    }
}
