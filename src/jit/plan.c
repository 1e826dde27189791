/* Cuts a kernel into blocks and chunks, and gathers what the IR's analyses say about them. */
#include "jit/plan.h"

#include "exec/ops/evaluate.h"
#include "jit/loads.h"
#include "jit/methods.h"

#include <stdlib.h>

/* In operations. LLVM's time grows faster than the size of a block or a function does. */
enum { LONGEST_BLOCK = 256, CHUNK_OPS = 384, LARGEST_PLANNED = 1 << 17 };

/* The scalars that one block may start with. */
enum { MOST_SCALARS = 64 };

/* The times that the interpreter goes through a chunk before it is worth compiling. */
enum { HOT_PASSES = 2000 };

static void refuse_unless(struct plan *plan, bool fits)
{
    if (!fits)
        escape_with(plan->arena.escape, "the kernel is too large to compile");
}

static void list_blocks(struct plan *plan, const struct liveness *liveness, const struct uniformity *uniformity)
{
    const struct flow_graph *graph = liveness->graph;
    for (uint32_t i = 0; i < graph->block_count; i++) {
        const struct block_uniformity *known = &uniformity->blocks[i];
        *LIST_PUSH(&plan->arena, &plan->blocks) = (struct plan_block){
            .first = graph->blocks[i].first,
            .end = graph->blocks[i].end,
            .scalars = {.items = known->patterns.items, .count = known->patterns.count},
            .live = liveness->blocks[i].live_in,
        };
    }
    plan->block_at = ARENA_NEW(&plan->arena, struct plan_block *, graph->op_count + 1);
    FOR_EACH_ITEM(block, &plan->blocks)
        plan->block_at[block->first] = block;
    FOR_EACH_ITEM(op, &plan->kernel->ops)
        if (op->join != NO_JOIN)
            plan->block_at[op->join]->is_join = true;
}

static void plan_ops(struct plan *plan, const struct liveness *liveness, struct uniformity *uniformity)
{
    bool **dead_operands = liveness_dead_operands(&plan->arena, liveness);
    plan->ops = ARENA_NEW(&plan->arena, struct op_plan, plan->kernel->ops.count);
    for (uint32_t i = 0; i < plan->kernel->ops.count; i++) {
        plan->ops[i].patterns = uniformity->operands[i];
        plan->ops[i].is_dead_after = dead_operands[i];
        choose_method(plan, uniformity, i);
    }
}

static void defer_loads(struct plan *plan)
{
    for (uint32_t i = 0; i + 1 < plan->kernel->ops.count; i++) {
        struct op_plan *own = &plan->ops[i];
        struct op_plan *next = &plan->ops[i + 1];
        bool both_call = own->method == METHOD_HANDLER && next->method == METHOD_HANDLER && !plan->block_at[i + 1];
        if (both_call && own->deferred + 1 < LONGEST_LOAD_GROUP && can_defer_load(&plan->kernel->ops.items[i])) {
            own->method = METHOD_DEFERRED;
            next->deferred = own->deferred + 1;
        }
    }
}

/* A kernel that is one chunk is compiled as soon as it is hot. In a larger one, each chunk must prove hot itself. */
static void form_chunks(struct plan *plan)
{
    struct plan_block *blocks = plan->blocks.items;
    uint32_t count = (uint32_t)plan->blocks.count;
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        end = first + 1;
        while (end < count && blocks[end].end - blocks[first].first <= CHUNK_OPS)
            end++;
        bool is_all = first == 0 && end == count;
        int64_t ops = blocks[end - 1].end - blocks[first].first;
        *LIST_PUSH(&plan->arena, &plan->chunks) =
            (struct chunk){.first_block = first, .end_block = end, .coldness = is_all ? 0 : HOT_PASSES * ops};
    }
    FOR_EACH_ITEM(chunk, &plan->chunks)
        for (uint32_t i = chunk->first_block; i < chunk->end_block; i++) {
            blocks[i].chunk = chunk;
            blocks[i].place = i - chunk->first_block;
        }
}

static void fill_plan(struct plan *plan)
{
    const struct kernel *kernel = plan->kernel;
    refuse_unless(plan, kernel->ops.count <= LARGEST_PLANNED);
    struct block_limits limits = {.ends_block = op_ends_compiled_block, .longest = LONGEST_BLOCK};
    const struct flow_graph *graph =
        flow_graph_build(&plan->arena, kernel->ops.items, (uint32_t)kernel->ops.count, &limits);

    refuse_unless(plan, liveness_sets_fit(graph, kernel->most_frame_slots));
    const struct liveness *liveness = liveness_find(
        &plan->arena, graph, (struct liveness_options){.register_count = kernel->most_frame_slots, .keeps_sets = true});

    struct uniformity_options options = {.block = plan->variant.block,
                                         .evaluator = {.can_evaluate = op_can_evaluate, .evaluate = op_evaluate},
                                         .most_per_block = MOST_SCALARS};
    struct uniformity *uniformity = uniformity_find(&plan->arena, kernel, liveness, options);
    refuse_unless(plan, uniformity);

    list_blocks(plan, liveness, uniformity);
    plan_ops(plan, liveness, uniformity);
    defer_loads(plan);
    form_chunks(plan);
}

static bool try_to_fill_plan(struct plan *plan, struct error *error)
{
    struct escape escape = {.error = error};
    if (setjmp(escape.target))
        return false;
    plan->arena.escape = &escape;
    fill_plan(plan);
    plan->arena.escape = NULL;
    return true;
}

struct plan *plan_create(const struct kernel *kernel, struct plan_variant variant, struct error *error)
{
    struct plan *plan = malloc(sizeof *plan);
    if (!plan) {
        error_write(error, "out of memory");
        return NULL;
    }
    *plan = (struct plan){.kernel = kernel, .variant = variant};
    if (try_to_fill_plan(plan, error))
        return plan;
    plan_free(plan);
    return NULL;
}

void plan_free(struct plan *plan)
{
    if (plan)
        arena_free(&plan->arena);
    free(plan);
}
