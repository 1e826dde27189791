/* Turns a function's instructions into operations on virtual registers. */
#include "exec/memory/places.h"
#include "ptx/compile/compiler.h"
#include "ptx/compile/notes.h"
#include "ptx/isa/special.h"

static void give_operands(struct draft *draft, struct op *op, size_t out_count, const struct operand *out,
                          size_t in_count, const struct operand *in)
{
    op->out = ARENA_NEW(&draft->compiler->kernel->arena, struct operand, out_count + in_count + 1);
    op->in = op->out + out_count;
    op->out_count = (uint8_t)out_count;
    op->in_count = (uint8_t)in_count;
    for (size_t i = 0; i < out_count + in_count; i++)
        op->out[i] = i < out_count ? out[i] : in[i - out_count];
}

static struct op *add_op(struct draft *draft, size_t out_count, const struct operand *out, size_t in_count,
                         const struct operand *in)
{
    struct op *op = LIST_PUSH(&draft->compiler->scratch, &draft->compiler->kernel->ops);
    *op = (struct op){.unit = draft->function->unit};
    give_operands(draft, op, out_count, out, in_count, in);
    op->mnemonic = draft->instruction->mnemonic.name.start;
    op->ptx_line = draft->instruction->position.line;
    op->source = draft->instruction->source;
    op->keeps_loop_rolled = draft->instruction->keeps_loop_rolled || draft->function->ptx->keeps_loops_rolled ||
                            draft->function->unit->ptx->keeps_loops_rolled;
    return op;
}

static struct op *give_opcode(const struct draft *draft, struct op *op, const char *opcode_text)
{
    struct text rest = text_of(opcode_text), words[MAX_OPCODE_WORDS];
    struct mnemonic opcode = {text_split(&rest, '.'), words};
    while (rest.length)
        words[opcode.word_count++] = text_split(&rest, '.');
    op->mnemonic = opcode_text;
    form_decode(form_next_match(&(struct form_cursor){0}, &opcode), &opcode, draft->compiler->target.simd, op);
    return op;
}

struct op *emit(struct draft *draft, const char *opcode, const struct operand *out, size_t in_count,
                const struct operand *in)
{
    return give_opcode(draft, add_op(draft, out != NULL, out, in_count, in), opcode);
}

void recast(struct draft *draft, struct op *op, const char *opcode, size_t out_count, const struct operand *out,
            size_t in_count, const struct operand *in)
{
    *op = (struct op){.counted = op->counted,
                      .is_folded = op->is_folded,
                      .unit = op->unit,
                      .source = op->source,
                      .ptx_line = op->ptx_line};
    give_operands(draft, op, out_count, out, in_count, in);
    give_opcode(draft, op, opcode);
}

void apply_guard(struct draft *draft, struct op *op)
{
    const struct term *guard = draft->instruction->guard;
    if (!guard)
        return;
    const struct variable *declared = find_register(draft, guard);
    if (!declared || declared->type != TYPE_pred)
        draft_fail(draft, guard->position, "\"%.*s\" is not a predicate register", TEXT_ARGUMENTS(guard->name));
    op->guard = guard->negated ? GUARD_UNLESS : GUARD_IF;
    op->in[op->in_count] = register_operand(draft, find_local(draft, guard), 0);
}

struct op *emit_instruction(struct draft *draft, const struct form *form, size_t out_count, const struct operand *out,
                            size_t in_count, const struct operand *in)
{
    struct op *op = add_op(draft, out_count, out, in_count, in);
    form_decode(form, &draft->instruction->mnemonic, draft->compiler->target.simd, op);
    apply_guard(draft, op);
    op->counted = 1;
    draft->compiler->kernel->has_stack |= (form->flags & USES_STACK) != 0;
    return op;
}

struct op *emit_special(struct draft *draft, const struct special_register *special, struct operand out)
{
    struct op *op = add_op(draft, 1, &out, 0, NULL);
    form_decode(&special_register_form, &(struct mnemonic){0}, draft->compiler->target.simd, op);
    op->detail = special;
    draft->compiler->kernel->uses_reserved_shared |= special->uses_reserved_shared;
    op->opcode = special->reads_time ? OP_read_clock : OP_read_special;
    op->timing = special->reads_time ? TIMING_CLOCK : TIMING_MOVE;
    return op;
}

/* An instruction's index, until `resolve_labels` makes it an operation's. */
static uint32_t label_instruction(struct draft *draft, const struct term *term)
{
    const struct local *label = find_local(draft, term);
    if (!label || label->kind != LOCAL_LABEL)
        draft_fail(draft, term->position, "there is no label \"%.*s\"", TEXT_ARGUMENTS(term->name));
    return (uint32_t)label->instruction;
}

static struct jump_table *bind_jump_table(struct draft *draft, const struct term *term)
{
    const struct local *list = find_local(draft, term);
    if (!list || list->kind != LOCAL_TARGETS)
        draft_fail(draft, term->position, "there are no .branchtargets \"%.*s\"", TEXT_ARGUMENTS(term->name));
    size_t count = list->targets.items.count;
    struct jump_table *table =
        arena_array(&draft->compiler->kernel->arena, 1, sizeof *table + count * sizeof(uint32_t));
    for (table->count = 0; table->count < count; table->count++)
        table->targets[table->count] = label_instruction(draft, &list->targets.items.items[table->count]);
    return table;
}

/* Gives the accesses whose opcode does not say it their size and space. A copy's first input is its global address. */
static void shape_access(struct draft *draft, struct op *op)
{
    if (op->form->flags & MOVES_MATRICES) {
        op->vector = 8;
        op->address_lanes = (uint32_t)low_bits(8 * (op->out_count + op->in_count - 1U));
    }
    if (op->timing == TIMING_ASYNC_COPY || op->timing == TIMING_BULK_COPY)
        op->space = SPACE_GLOBAL;
    if (op->timing != TIMING_ASYNC_COPY)
        return;
    uint64_t bytes = op->in[2].file == FILE_CONSTANTS ? draft->compiler->constants.items[op->in[2].index / 2] : 0;
    if (bytes != 4 && bytes != 8 && bytes != 16)
        draft_fail(draft, draft->instruction->position, "cp.async copies 4, 8 or 16 bytes");
    op->vector = (uint8_t)(bytes / 4);
}

/* Whether -dlcm or -flcm sends a load past the L1. ptxas leaves alone those that are read-only or name an eviction
 * policy, and -dlcm those that name a cache too. */
static bool options_bypass_l1(const struct op *op)
{
    const struct ptxas_options *options = &op->unit->ptx->options;
    if (options->default_load_cache != LOAD_CACHE_L2_ONLY && options->forced_load_cache != LOAD_CACHE_L2_ONLY)
        return false;
    if (!text_is(form_name(op->form), "ld") || op_has(op, MOD_nc) || opcode_says(op, ".L1::"))
        return false;
    if (options->forced_load_cache != LOAD_CACHE_UNSPECIFIED)
        return options->forced_load_cache == LOAD_CACHE_L2_ONLY;
    return !opcode_says(op, ".ca") && !opcode_says(op, ".cs") && !opcode_says(op, ".lu");
}

static void finish_access(struct draft *draft, struct op *op, struct address address)
{
    shape_access(draft, op);
    if (op_access_bytes(op) > MAX_ACCESS_BYTES)
        draft_fail(draft, draft->instruction->position, "an access moves at most %d bytes", MAX_ACCESS_BYTES);
    /* A tensor map's address is generic, even where a parameter's name gives it. */
    op->offset = address.offset + (int64_t)(op->timing == TIMING_BULK_COPY ? space_window(address.space) : 0);
    if (op->space == SPACE_GENERIC)
        op->space = address.space;
    bool writes = op->timing == TIMING_STORE || op->timing == TIMING_ATOMIC || op->timing == TIMING_BULK_COPY;
    if (writes && op->space == SPACE_CONST)
        draft_fail(draft, draft->instruction->position, "constant memory cannot be written");
    op->acts_outside_sm |= op->reaches_cluster || (writes && (op->space == SPACE_GENERIC || op->space == SPACE_GLOBAL));
    op->may_poll = op_has(op, MOD_volatile) || op_has(op, MOD_relaxed) || op_has(op, MOD_acquire) ||
                   op_has(op, MOD_cv) || op_has(op, MOD_cg);
    op->bypasses_l1 = op->may_poll || options_bypass_l1(op);
}

static struct operand carry_flag(struct draft *draft)
{
    if (!draft->carry)
        draft->carry = new_register(draft, TYPE_pred).index;
    return (struct operand){draft->carry, FILE_FRAME, 1};
}

static bool sets_carry(const struct mnemonic *opcode)
{
    for (size_t i = 0; i < opcode->word_count; i++)
        if (text_is(opcode->words[i], "cc"))
            return true;
    return false;
}

static void bind_leaves(struct draft *draft, struct match *match)
{
    const struct video_selector *selectors = match->form->flags & HAS_SELECTORS ? bind_selectors(draft, match) : NULL;
    struct operand out[MAX_LEAVES], in[MAX_LEAVES];
    size_t out_count = 0, in_count = 0;
    struct address address = {0};
    const struct term *label = NULL, *address_term = NULL;
    for (const struct leaf *leaf = match->leaves; leaf < match->leaves + match->leaf_count; leaf++)
        switch (leaf->role) {
        case LEAF_OUTPUT: out[out_count++] = bind_output(draft, leaf->term, leaf->type, leaf->component); break;
        case LEAF_INPUT: in[in_count++] = bind_input(draft, leaf->term, leaf->type, leaf->component); break;
        case LEAF_UPDATE:
            out[out_count] = bind_output(draft, leaf->term, leaf->type, leaf->component);
            in[in_count++] = out[out_count++];
            break;
        case LEAF_LABEL: label = leaf->term; break;
        case LEAF_ADDRESS_VALUE: in[in_count++] = address_value(draft, leaf->term); break;
        case LEAF_IGNORED: break;
        case LEAF_ADDRESS:
            address_term = leaf->term;
            address = bind_address(draft, address_term);
            memmove(in + 1, in, in_count++ * sizeof in[0]);
            in[0] = address.base;
        }
    if (match->form->flags & USES_CARRY)
        in[in_count++] = carry_flag(draft);
    if (match->form->flags & IMPLIES_MEMBERS) {
        in[in_count] = new_register(draft, TYPE_b32);
        emit(draft, "activemask.b32", &in[in_count++], 0, NULL);
    }
    if (sets_carry(&draft->instruction->mnemonic))
        out[out_count++] = carry_flag(draft);

    struct op *op = emit_instruction(draft, match->form, out_count, out, in_count, in);
    if (selectors)
        op->detail = selectors;
    if (address_term)
        finish_access(draft, op, address);
    if (label && op->flow == FLOW_TABLE)
        op->detail = bind_jump_table(draft, label);
    else if (label)
        op->target = label_instruction(draft, label);
}

static void bind_instruction(struct draft *draft)
{
    struct match match;
    match_instruction(draft, &match);
    if (match.form->flow == FLOW_CALL) {
        bind_call(draft, match.form);
        return;
    }
    const struct leaf *leaves = match.leaves;
    bool is_plain_move = text_is(draft->instruction->mnemonic.name, "mov") && match.leaf_count == 2;
    const struct special_register *special = is_plain_move ? find_special(draft, leaves[1].term) : NULL;
    if (special && type_slots(leaves[0].type) <= 2) {
        struct op *op = emit_special(draft, special, bind_output(draft, leaves[0].term, leaves[0].type, 0));
        apply_guard(draft, op);
        op->counted = 1;
        return;
    }
    if (match.form->flow == FLOW_RETURN)
        bind_register_parameters(draft, true);
    bind_leaves(draft, &match);
}

static void resolve_labels(struct draft *draft, const uint32_t *first_ops)
{
    struct op *ops = draft->compiler->kernel->ops.items;
    for (struct op *op = ops + draft->routine->entry; op < ops + draft->routine->end; op++) {
        size_t count = 0;
        for (uint32_t *targets = branch_targets(op, &count); count--;)
            targets[count] = first_ops[targets[count]];
    }
}

/* The body lives only as long as the compiler, so each source line that it names is copied to the kernel. */
static void keep_source_lines(struct draft *draft)
{
    const struct source_place *original = NULL, *copy = NULL;
    FOR_EACH_ITEM(instruction, &draft->body.instructions) {
        if (instruction->source != original)
            copy = arena_copy(&draft->compiler->kernel->arena, instruction->source, sizeof *copy);
        original = instruction->source;
        instruction->source = copy;
    }
}

void bind_function(struct draft *draft)
{
    struct compiler *compiler = draft->compiler;
    const struct function *function = draft->function;
    parse_body(&compiler->scratch, function, &draft->body);
    keep_source_lines(draft);
    for (int i = 0; i < LINKAGE_SLOTS; i++)
        new_register(draft, TYPE_u32);
    draft->routine->entry = (uint32_t)compiler->kernel->ops.count;
    draft->routine->frame_bytes = function->is_kernel ? 0 : (uint32_t)function->signature.bytes;

    struct instruction frame = {.position = function->position, .scope = draft->body.parameters};
    size_t count = draft->body.instructions.count;
    uint32_t *first_ops = ARENA_NEW(&compiler->scratch, uint32_t, count + 1);
    draft->instruction = &frame;
    bind_register_parameters(draft, false);
    for (size_t i = 0; i < count; i++) {
        first_ops[i] = (uint32_t)compiler->kernel->ops.count;
        draft->instruction = &draft->body.instructions.items[i];
        bind_instruction(draft);
    }
    /* A function may run off its end. */
    first_ops[count] = (uint32_t)compiler->kernel->ops.count;
    draft->instruction = &frame;
    bind_register_parameters(draft, true);
    emit(draft, "ret", NULL, 0, NULL);
    draft->instruction = NULL;
    draft->routine->end = (uint32_t)compiler->kernel->ops.count;
    resolve_labels(draft, first_ops);
    take_notes(draft, first_ops);
}
