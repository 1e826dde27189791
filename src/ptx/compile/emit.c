/* Adds operations to the draft that is being bound. */
#include "exec/ops/handlers.h"
#include "ptx/compile/binder.h"
#include "ptx/isa/special.h"

/* Adds an operation that has its operands and the current instruction's place in the source, and is otherwise blank. */
static struct op *add_op(struct binder *binder, size_t out_count, const struct operand *out, size_t in_count,
                         const struct operand *in)
{
    const struct instruction *instruction = binder->instruction;
    const struct function *function = binder->function;
    struct op *op = LIST_PUSH(binder->scratch, &binder->draft->ops);
    *op = (struct op){.mnemonic = instruction->mnemonic.name.start,
                      .code_file = function->unit->name,
                      .code_line = instruction->position.line,
                      .source = instruction->source,
                      .is_for_debugging = function->unit->is_for_debugging,
                      .keeps_loop_rolled = instruction->keeps_loop_rolled || function->ptx->keeps_loops_rolled ||
                                           function->unit->ptx->keeps_loops_rolled};
    draft_give_operands(binder->draft, op, out_count, out, in_count, in);
    return op;
}

struct op *emit(struct binder *binder, const char *mnemonic, const struct operand *out, size_t in_count,
                const struct operand *in)
{
    struct op *op = add_op(binder, out ? 1 : 0, out, in_count, in);
    op_decode_as(binder->draft, op, mnemonic);
    return op;
}

void apply_guard(struct binder *binder, struct op *op)
{
    const struct term *guard = binder->instruction->guard;
    if (!guard)
        return;
    const struct variable *declared = find_register(binder, guard);
    if (!declared || declared->type != TYPE_pred)
        bind_fail(binder, guard->position, "\"%.*s\" is not a predicate register", TEXT_ARGUMENTS(guard->name));
    op->guard = guard->negated ? GUARD_UNLESS : GUARD_IF;
    op->in[op->in_count] = register_operand(binder, find_local(binder, guard), 0);
}

struct op *emit_instruction(struct binder *binder, const struct form *form, size_t out_count, const struct operand *out,
                            size_t in_count, const struct operand *in)
{
    struct op *op = add_op(binder, out_count, out, in_count, in);
    form_decode(form, &binder->instruction->mnemonic, binder->kernel->simd, op);
    apply_guard(binder, op);
    op->counted = 1;
    binder->kernel->has_stack |= op_has_effect(op, EFFECT_USES_STACK);
    return op;
}

struct op *emit_special(struct binder *binder, const struct special_register *special, struct operand out)
{
    struct op *op = add_op(binder, 1, &out, 0, NULL);
    op->detail = special;
    op->opcode = special_reads_time(special) ? OP_read_clock : OP_read_special;
    op_complete(op);
    op_choose_handler(op, binder->kernel->simd);
    binder->kernel->uses_reserved_shared |= special_uses_reserved_shared(special);
    return op;
}
