/* Binds a function, instruction by instruction. */
#include "ptx/compile/binder.h"

/* Labels */

/* The index of the instruction that follows a label. bind_function turns it into an operation's at its end. */
static uint32_t label_instruction(struct binder *binder, const struct term *term)
{
    const struct local *label = find_local(binder, term);
    if (!label || label->kind != LOCAL_LABEL)
        bind_fail(binder, term->position, "there is no label \"%.*s\"", TEXT_ARGUMENTS(term->name));
    return (uint32_t)label->instruction;
}

static struct jump_table *bind_jump_table(struct binder *binder, const struct term *term)
{
    const struct local *list = find_local(binder, term);
    if (!list || list->kind != LOCAL_TARGETS)
        bind_fail(binder, term->position, "there are no .branchtargets \"%.*s\"", TEXT_ARGUMENTS(term->name));
    size_t bytes = sizeof(struct jump_table) + list->targets.items.count * sizeof(uint32_t);
    struct jump_table *table = arena_array(&binder->kernel->arena, 1, bytes);
    FOR_EACH_ITEM(label, &list->targets.items)
        table->targets[table->count++] = label_instruction(binder, label);
    return table;
}

/* Instructions */

/* The operands of an instruction's own operation, as they are bound. */
struct bound_operands {
    struct operand out[MAX_LEAVES], in[MAX_LEAVES];
    size_t out_count, in_count;
    bool has_address;
    struct address address;
    const struct term *label; /* or null */
};

static void bind_leaf(struct binder *binder, const struct leaf *leaf, struct bound_operands *bound)
{
    switch (leaf->role) {
    case LEAF_INPUT: bound->in[bound->in_count++] = bind_input(binder, leaf->term, leaf->type, leaf->component); break;
    case LEAF_OUTPUT:
        bound->out[bound->out_count++] = bind_output(binder, leaf->term, leaf->type, leaf->component);
        break;
    case LEAF_UPDATE: {
        struct operand updated = bind_output(binder, leaf->term, leaf->type, leaf->component);
        bound->out[bound->out_count++] = updated;
        bound->in[bound->in_count++] = updated;
        break;
    }
    case LEAF_ADDRESS:
        /* The address is the first input, wherever it is written. */
        bound->has_address = true;
        bound->address = bind_address(binder, leaf->term);
        memmove(bound->in + 1, bound->in, bound->in_count * sizeof bound->in[0]);
        bound->in[0] = bound->address.base;
        bound->in_count++;
        break;
    case LEAF_ADDRESS_VALUE: bound->in[bound->in_count++] = address_value(binder, leaf->term); break;
    case LEAF_LABEL: bound->label = leaf->term; break;
    case LEAF_IGNORED: break;
    }
}

static struct operand carry_flag(struct binder *binder)
{
    if (!binder->carry)
        binder->carry = draft_new_register(binder->draft, TYPE_pred).index;
    return (struct operand){.index = binder->carry, .file = FILE_FRAME, .slots = 1};
}

/* Adds the operands that PTX does not write: the carry flag, and the members of a collective that has no .sync. */
static void bind_implied_operands(struct binder *binder, const struct match *match, struct bound_operands *bound)
{
    if (op_has_effect(&match->decoded, EFFECT_READS_CARRY))
        bound->in[bound->in_count++] = carry_flag(binder);
    if (match->form->flags & IMPLIES_MEMBERS) {
        struct operand members = draft_new_register(binder->draft, TYPE_b32);
        emit(binder, "activemask.b32", &members, 0, NULL);
        bound->in[bound->in_count++] = members;
    }
    if (op_has(&match->decoded, MOD_cc))
        bound->out[bound->out_count++] = carry_flag(binder);
}

/* Binds any instruction but a call, or a move from a special register. */
static void bind_ordinary(struct binder *binder, struct match *match)
{
    const struct video_selector *selectors = match->form->flags & HAS_SELECTORS ? bind_selectors(binder, match) : NULL;
    struct bound_operands bound = {0};
    for (size_t i = 0; i < match->leaf_count; i++)
        bind_leaf(binder, &match->leaves[i], &bound);
    bind_implied_operands(binder, match, &bound);

    struct op *op = emit_instruction(binder, match->form, bound.out_count, bound.out, bound.in_count, bound.in);
    if (selectors)
        op->detail = selectors;
    if (bound.has_address)
        finish_access(binder, op, bound.address);
    if (bound.label && op->flow == FLOW_TABLE)
        op->detail = bind_jump_table(binder, bound.label);
    else if (bound.label)
        op->target = label_instruction(binder, bound.label);
}

/* The special register that an instruction only moves to a register, or null. */
static const struct special_register *moved_special(struct binder *binder, const struct match *match)
{
    if (match->decoded.opcode != OP_move || match->leaf_count != 2)
        return NULL;
    const struct special_register *special = find_special(binder, match->leaves[1].term);
    return type_slots(match->leaves[0].type) <= 2 ? special : NULL;
}

static void bind_instruction(struct binder *binder)
{
    struct match match;
    match_instruction(binder, &match);
    if (match.decoded.opcode == OP_call) {
        bind_call(binder, match.form);
        return;
    }
    const struct special_register *special = moved_special(binder, &match);
    if (special) {
        struct operand result = bind_output(binder, match.leaves[0].term, match.leaves[0].type, 0);
        struct op *op = emit_special(binder, special, result);
        apply_guard(binder, op);
        op->counted = 1;
        return;
    }
    if (match.decoded.opcode == OP_return)
        store_register_results(binder);
    bind_ordinary(binder, &match);
}

/* Functions */

/* The body lives only as long as the compiler, so each source place that it names is copied to the kernel. */
static void keep_source_places(struct binder *binder)
{
    const struct source_place *original = NULL;
    const struct source_place *copy = NULL;
    FOR_EACH_ITEM(instruction, &binder->body.instructions) {
        if (instruction->source != original)
            copy = arena_copy(&binder->kernel->arena, instruction->source, sizeof *copy);
        original = instruction->source;
        instruction->source = copy;
    }
}

static void bind_body(struct binder *binder)
{
    /* What is added at the function's start and end has the place of its name. */
    const struct instruction heading = {.position = binder->function->position, .scope = binder->body.parameters};
    size_t count = binder->body.instructions.count;
    binder->first_ops = ARENA_NEW(binder->scratch, uint32_t, count + 1);
    binder->instruction = &heading;
    load_register_parameters(binder);
    for (size_t i = 0; i < count; i++) {
        binder->first_ops[i] = draft_length(binder->draft);
        binder->instruction = &binder->body.instructions.items[i];
        bind_instruction(binder);
    }
    /* A function may run off its end. */
    binder->first_ops[count] = draft_length(binder->draft);
    binder->instruction = &heading;
    store_register_results(binder);
    emit(binder, "ret", NULL, 0, NULL);
    binder->instruction = NULL;
}

struct binder *bind_function(struct compiler *compiler, struct draft *draft)
{
    const struct function *function = draft->routine->function;
    struct binder *binder = ARENA_NEW(draft->scratch, struct binder, 1);
    *binder = (struct binder){.compiler = compiler,
                              .draft = draft,
                              .builder = draft->builder,
                              .kernel = draft->builder->kernel,
                              .function = function,
                              .scratch = draft->scratch};
    parse_body(binder->scratch, function, &binder->body);
    keep_source_places(binder);
    /* A device function's parameters and results start its frame. */
    draft->routine->frame_bytes = function->is_kernel ? 0 : (uint32_t)function->signature.bytes;
    bind_body(binder);
    draft_renumber_targets(draft, binder->first_ops);
    return binder;
}
