#include "ir/passes/draft.h"

#include "base/invariant.h"
#include "ir/number_map.h"

void builder_begin(struct kernel_builder *builder)
{
    builder->dynamic_shared_align = 1;
    *LIST_PUSH(&builder->scratch, &builder->constants) = 0;
    builder_need_routine(builder, builder->kernel->function);
}

struct routine *builder_need_routine(struct kernel_builder *builder, const struct function *function)
{
    struct kernel *kernel = builder->kernel;
    struct routine *routine = number_map_find(&builder->routines, (uintptr_t)function);
    if (routine)
        return routine;
    routine = ARENA_NEW(&kernel->arena, struct routine, 1);
    routine->function = function;
    number_map_put(&builder->routines, &builder->scratch, (uintptr_t)function, routine);
    *LIST_PUSH(&kernel->arena, &kernel->routines) = routine;

    struct draft *draft = ARENA_NEW(&builder->scratch, struct draft, 1);
    *draft = (struct draft){.builder = builder, .scratch = &builder->scratch, .routine = routine};
    for (int slot = 0; slot < LINKAGE_SLOTS; slot++)
        draft_new_register(draft, TYPE_u32);
    *LIST_PUSH(&builder->scratch, &builder->drafts) = draft;
    return routine;
}

struct operand constant_operand(struct kernel_builder *builder, uint64_t bits, unsigned slots)
{
    uint32_t *slot = number_map_find(&builder->constant_slots, bits);
    if (!slot) {
        slot = ARENA_NEW(&builder->scratch, uint32_t, 1);
        *slot = (uint32_t)(2 * builder->constants.count);
        number_map_put(&builder->constant_slots, &builder->scratch, bits, slot);
        *LIST_PUSH(&builder->scratch, &builder->constants) = bits;
    }
    return (struct operand){.index = *slot, .file = FILE_CONSTANTS, .slots = (uint8_t)slots};
}

bool constant_of(const struct kernel_builder *builder, struct operand operand, uint64_t *bits)
{
    if (operand.file != FILE_CONSTANTS || operand.index == dynamic_shared_operand().index || operand.slots > 2)
        return false;
    *bits = constant_bits(builder, operand) & low_bits(UINT64_C(32) * operand.slots);
    return true;
}

struct operand draft_new_register(struct draft *draft, enum ptx_type type)
{
    struct operand operand = {.index = (uint32_t)draft->registers.count, .file = FILE_FRAME, .slots = type_slots(type)};
    *LIST_PUSH(draft->scratch, &draft->registers) =
        (struct virtual_register){.slots = operand.slots, .is_predicate = type == TYPE_pred};
    return operand;
}

void draft_give_operands(struct draft *draft, struct op *op, size_t out_count, const struct operand *out,
                         size_t in_count, const struct operand *in)
{
    op->out = ARENA_NEW(&draft->builder->kernel->arena, struct operand, out_count + in_count + 1);
    op->in = op->out + out_count;
    op->out_count = (uint8_t)out_count;
    op->in_count = (uint8_t)in_count;
    for (size_t i = 0; i < out_count; i++)
        op->out[i] = out[i];
    for (size_t i = 0; i < in_count; i++)
        op->in[i] = in[i];
}

void draft_renumber_targets(struct draft *draft, const uint32_t *places)
{
    FOR_EACH_ITEM(op, &draft->ops) {
        size_t count = 0;
        uint32_t *targets = branch_targets(op, &count);
        for (size_t i = 0; i < count; i++)
            targets[i] = places[targets[i]];
    }
}

void draft_remove_dropped_ops(struct draft *draft)
{
    struct op *ops = draft->ops.items;
    uint32_t *places = ARENA_NEW(draft->scratch, uint32_t, draft_length(draft));
    uint32_t kept = 0;
    for (uint32_t i = 0; i < draft_length(draft); i++) {
        places[i] = kept;
        if (ops[i].run) {
            ops[kept++] = ops[i];
            continue;
        }
        INVARIANT(i + 1 < draft_length(draft));
        ops[i + 1].counted += ops[i].counted;
    }
    draft->ops.count = kept;
    draft_renumber_targets(draft, places);
}

void draft_place(struct draft *draft)
{
    draft->routine->entry = draft->builder->placed_ops;
    draft->builder->placed_ops += draft_length(draft);
    draft->routine->end = draft->builder->placed_ops;
}

const struct flow_graph *draft_flow_graph(struct draft *draft)
{
    return flow_graph_build(draft->scratch, draft->ops.items, draft_length(draft), NULL);
}

const struct liveness *draft_liveness(struct draft *draft, const struct flow_graph *graph)
{
    uint32_t count = (uint32_t)draft->registers.count;
    uint8_t *weights = ARENA_NEW(draft->scratch, uint8_t, count);
    for (uint32_t id = 0; id < count; id++)
        weights[id] = (uint8_t)register_weight(draft, id);
    struct liveness_options options = {.register_count = count, .first_register = LINKAGE_SLOTS, .weights = weights};
    return liveness_find(draft->scratch, graph, options);
}

struct worklist draft_worklist(struct draft *draft, enum direction direction)
{
    return worklist_create(draft->scratch, draft->ops.items, draft_length(draft), (uint32_t)draft->registers.count,
                           direction);
}

struct register_use *draft_count_uses(struct draft *draft)
{
    struct register_use *uses = ARENA_NEW(draft->scratch, struct register_use, draft->registers.count);
    FOR_EACH_ITEM(op, &draft->ops) {
        for (const struct operand *in = op->in; in < op->in + op_read_count(op); in++)
            if (in->file == FILE_FRAME)
                uses[in->index].reads++;
        for (const struct operand *out = op->out; out < op->out + op->out_count; out++) {
            uses[out->index].writes++;
            uses[out->index].writer = op;
        }
    }
    return uses;
}
