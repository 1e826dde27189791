#include "results/profile.h"

#include "ptx/isa/shape.h"
#include "ptx/lower/lower.h"

const char *keep_name(struct arena *arena, struct text_map *names, struct text name)
{
    char *kept = text_map_find(names, name);
    if (!kept) {
        kept = arena_string(arena, name.start, name.length);
        text_map_put(names, arena, text_of(kept), kept);
    }
    return kept;
}

static uint32_t flops_of(const struct op *op)
{
    if (op->cost.pipe == UNIT_TENSOR)
        return type_is_float(op->type) ? 2 * warp_rows(op) * op->shape.n * op->shape.k / WARP_SIZE : 0;
    if (op->timing != TIMING_FLOAT)
        return 0;
    uint32_t each = is_named(op, "fma") || is_named(op, "mad")
                        ? 2
                        : is_named(op, "add") || is_named(op, "sub") || is_named(op, "mul");
    return each * type_bits(op->type) / type_bits(ptx_types[op->type].element);
}

/* From a function's name to the last line that an operation came from. */
static struct text text_of_routine(const struct kernel *kernel, const struct routine *routine)
{
    const struct function *function = routine->function;
    const char *file_start = function->unit->source.start, *file_end = file_start + function->unit->source.length;
    uint32_t last_line = 0;
    for (uint32_t i = routine->entry; i < routine->end; i++)
        last_line = MAX(last_line, kernel->ops.items[i].ptx_line);
    const char *start = function->body, *end = start;
    for (uint32_t line = function->body_position.line; start > file_start; start--)
        if (start[-1] == '\n' && line-- <= function->position.line)
            break;
    for (uint32_t line = function->body_position.line; end < file_end && line <= last_line; line++)
        end = (const char *)(memchr(end, '\n', (size_t)(file_end - end)) ?: file_end - 1) + 1;
    return (struct text){start, (size_t)(end - start)};
}

struct kernel_profile *profile_create(struct arena *arena, struct text_map *names, const struct kernel *kernel)
{
    struct kernel_profile *profile = ARENA_NEW(arena, struct kernel_profile, 1);
    *profile = (struct kernel_profile){keep_name(arena, names, kernel->function->name), 0, kernel->ops.count,
                                       ARENA_NEW(arena, struct op_profile, kernel->ops.count)};
    /* A folded operation takes no slot, so the next that does stands for it. */
    uint32_t flops = 0;
    for (size_t i = 0; i < kernel->ops.count; i++) {
        const struct op *op = &kernel->ops.items[i];
        struct source_line source = op->source ? op->source->own : (struct source_line){0};
        flops += flops_of(op);
        profile->ops[i] = (struct op_profile){
            .ptx_file = keep_name(arena, names, text_of(op->unit->name)),
            .source_file = source.file ? keep_name(arena, names, text_of(source.file)) : NULL,
            .ptx_line = op->ptx_line,
            .source_line = source.line,
            .flops = flops,
            .unit = op->cost.pipe == PIPE_MULTIPLY ? UNIT_FP32 : MIN(op->cost.pipe, ARITHMETIC_UNITS),
            .issues = MAX(op->cost.issues, 1),
            .beats = op->cost.beats};
        flops = op->is_folded ? flops : 0;
    }
    FOR_EACH_ITEM(routine, &kernel->routines) {
        const struct function *function = (*routine)->function;
        struct text text = text_of_routine(kernel, *routine);
        text.start = arena_string(arena, text.start, text.length);
        *LIST_PUSH(arena, &profile->ptx) =
            (struct excerpt){keep_name(arena, names, text_of(function->unit->name)), function->position.line, text};
    }
    return profile;
}

static struct kernel_profile *create_twin(struct arena *arena, const struct kernel_profile *profile)
{
    struct op_profile *ops = arena_copy(arena, profile->ops, profile->count * sizeof *ops);
    for (size_t i = 0; i < profile->count; i++)
        memset(ops[i].slots, 0, sizeof ops[i].slots);
    return arena_copy(arena, &(struct kernel_profile){profile->name, profile->first_code_line, profile->count, ops},
                      sizeof *profile);
}

struct kernel_profile *profile_lend(struct arena *arena, struct kernel_profile *profile)
{
    while (profile->is_lent) {
        profile->twin = profile->twin ?: create_twin(arena, profile);
        profile = profile->twin;
    }
    profile->is_lent = true;
    return profile;
}

void profile_give_back(struct kernel_profile *profile, struct counters *counters)
{
    struct unit_work work = {0}, *before = &profile->credited;
    for (const struct op_profile *op = profile->ops; op < profile->ops + profile->count; op++) {
        uint64_t executions = op->slots[SLOT_issued] / op->issues;
        work.flops += executions * op->flops;
        if (op->unit < ARITHMETIC_UNITS)
            work.operations[op->unit] += executions * op->beats;
    }
    counters->int_operations = work.operations[UNIT_INT] - before->operations[UNIT_INT];
    counters->fp32_operations = work.operations[UNIT_FP32] - before->operations[UNIT_FP32];
    counters->fp64_operations = work.operations[UNIT_FP64] - before->operations[UNIT_FP64];
    counters->sfu_operations = work.operations[UNIT_SFU] - before->operations[UNIT_SFU];
    counters->tensor_steps = work.operations[UNIT_TENSOR] - before->operations[UNIT_TENSOR];
    counters->warp_flops = work.flops - before->flops;
    profile->credited = work;
    profile->is_lent = false;
}
