/* Cuts a kernel into blocks and chunks, and gathers what the IR's analyses say about them. */
#include "jit/plan/plan.h"

#include "exec/ops/evaluate.h"
#include "jit/plan/accesses.h"
#include "jit/plan/methods.h"

#include <stdlib.h>

/* In operations. */
enum { LONGEST_BLOCK = 1024, CHUNK_OPS = 512, LARGEST_PLANNED = 1 << 17 };

/* The scalars that one block may start with. */
enum { MOST_SCALARS = 64 };

/* The times that the interpreter goes through a chunk before it is compiled. A kernel that is one chunk has proved hot
 * already, and waits only until the routes of its accesses have been seen. */
enum { HOT_PASSES = 128, TRIAL_PASSES = 4 };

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
    plan->quick_barrier = NO_BARRIER;
    plan->leaves_no_trace = true;
    for (uint32_t i = 0; i < plan->kernel->ops.count; i++) {
        plan->ops[i].patterns = uniformity->operands[i];
        plan->ops[i].is_dead_after = dead_operands[i];
        choose_method(plan, uniformity, i);
    }
}

/* `ended_in` says, by slot, the last block in which a register has been found to die or to be written. */
static void find_final_results(struct plan *plan, const struct plan_block *block, const struct plan_block **ended_in)
{
    for (uint32_t index = block->end; index-- > block->first;) {
        const struct op *op = &plan->kernel->ops.items[index];
        struct op_plan *own = &plan->ops[index];
        for (unsigned i = 0; i < op->out_count; i++) {
            if (i < 32 && !own->is_dead_after[i] && ended_in[op->out[i].index] != block)
                own->final_results |= (uint32_t)bit_at(i);
            ended_in[op->out[i].index] = block;
        }
        for (unsigned i = 0; i < op_read_count(op); i++)
            if (op->in[i].file == FILE_FRAME && own->is_dead_after[op->out_count + i])
                ended_in[op->in[i].index] = block;
    }
}

static int64_t ops_in(const struct plan *plan, const struct chunk *chunk)
{
    return plan->blocks.items[chunk->end_block - 1].end - plan->blocks.items[chunk->first_block].first;
}

static void form_chunks(struct plan *plan)
{
    const struct plan_block *blocks = plan->blocks.items;
    uint32_t count = (uint32_t)plan->blocks.count;
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        end = first + 1;
        while (end < count && blocks[end].end - blocks[first].first <= CHUNK_OPS)
            end++;
        *LIST_PUSH(&plan->arena, &plan->chunks) =
            (struct chunk){.first_block = first, .end_block = end, .awaits_compiler = true};
    }
    FOR_EACH_ITEM(chunk, &plan->chunks) {
        chunk->coldness = ops_in(plan, chunk) * (plan->chunks.count > 1 ? HOT_PASSES : TRIAL_PASSES);
        for (uint32_t index = blocks[chunk->first_block].first; index < blocks[chunk->end_block - 1].end; index++)
            plan->ops[index].chunk = chunk;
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

    struct uniformity_options options = {.block = plan->block,
                                         .assumptions = plan->assumptions,
                                         .evaluator = {.can_evaluate = op_can_evaluate, .evaluate = op_evaluate},
                                         .most_per_block = MOST_SCALARS};
    struct uniformity *uniformity = uniformity_find(&plan->arena, kernel, liveness, options);
    refuse_unless(plan, uniformity);

    plan->wanted_parameters = uniformity->wanted_parameters;
    plan->wants_warps_inside = uniformity->wants_warps_inside;
    list_blocks(plan, liveness, uniformity);
    plan_ops(plan, liveness, uniformity);
    const struct plan_block **ended_in = ARENA_NEW(&plan->arena, const struct plan_block *, kernel->most_frame_slots);
    FOR_EACH_ITEM(block, &plan->blocks) {
        find_final_results(plan, block, ended_in);
        share_checks(plan, block);
    }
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

struct plan *plan_create(const struct kernel *kernel, struct extent block, const struct assumptions *assumptions,
                         struct error *error)
{
    struct plan *plan = malloc(sizeof *plan);
    if (!plan) {
        error_write(error, "out of memory");
        return NULL;
    }
    *plan = (struct plan){.kernel = kernel, .block = block, .assumptions = *assumptions};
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

void plan_reroute(struct op_plan *op_plan, enum route route)
{
    if (atomic_exchange(&op_plan->access.route, route) == route)
        return;
    /* The wait gathers the changes of the chunk's other accesses. */
    if (!op_plan->chunk->awaits_compiler)
        op_plan->chunk->coldness = (int64_t)HOT_PASSES * CHUNK_OPS;
    op_plan->chunk->awaits_compiler = true;
}
