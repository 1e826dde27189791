#include "engines/native/code/properties.h"

#include "exec/calls/call.h"
#include "ir/analysis/flow_graph.h"

/* What only Heddle can run. It all rests on state that is Heddle's own: the program's output, the heap, the streams,
 * handles, and the addresses of code. */

static const char *why_call_is_not_native(const struct call_site *site)
{
    if (!site->system)
        return site->callee ? NULL : "it calls a function through a pointer";
    struct text name = text_of(site->system->name);
    /* The driver has this one too. */
    if (text_is(name, "__assertfail"))
        return NULL;
    if (text_is(name, "vprintf"))
        return "it calls printf";
    return runtime_function_named(name) ? "it calls the device runtime" : "it calls malloc or free";
}

static const char *why_op_is_not_native(const struct op *op)
{
    if (op->opcode == OP_call)
        return why_call_is_not_native(op->detail);
    if (op->opcode == OP_custom)
        return "it has a custom instruction";
    if (op_has_effect(op, EFFECT_ON_TEXTURE_OBJECT))
        return "it uses a texture or a surface";
    return op_uses_tensor_map(op) ? "it uses a tensor map" : NULL;
}

const char *kernel_why_not_native(const struct kernel *kernel)
{
    if (kernel->function->grid_counts_clusters)
        return "its grid counts clusters";
    FOR_EACH_ITEM(op, &kernel->ops) {
        const char *reason = why_op_is_not_native(op);
        if (reason)
            return reason;
    }
    return NULL;
}

/* What differs from one GPU to another */

bool kernel_reads_clock(const struct kernel *kernel)
{
    FOR_EACH_ITEM(op, &kernel->ops)
        if (op->opcode == OP_read_clock)
            return true;
    return false;
}

bool kernel_reads_sm_numbers(const struct kernel *kernel)
{
    FOR_EACH_ITEM(op, &kernel->ops) {
        const struct special_register *special = op_special_register(op);
        if (special && (special->kind == SPECIAL_SM_INDEX || special->kind == SPECIAL_SM_COUNT))
            return true;
    }
    return false;
}

/* Loops that wait */

static void add_waits(struct spin_waits *sum, struct spin_waits waits)
{
    sum->for_gpu |= waits.for_gpu;
    sum->for_host |= waits.for_host;
}

static bool only_reads(const struct op *op)
{
    return op_has_effect(op, EFFECT_READS_MEMORY) && !op_has_effect(op, EFFECT_WRITES_MEMORY);
}

/* Whose writes an operation could be waiting for, if a loop repeated it. */
static struct spin_waits waits_of_op(const struct op *op)
{
    bool is_global = op->space == SPACE_GLOBAL || op->space == SPACE_GENERIC;
    bool is_poll = only_reads(op) && op->may_poll;
    if (!is_global || !(is_poll || op_has_effect(op, EFFECT_ATOMIC)))
        return (struct spin_waits){0};
    bool stays_in_gpu = is_poll && op_has(op, MOD_gpu);
    return (struct spin_waits){.for_gpu = true, .for_host = !stays_in_gpu};
}

/* Whether an operation is of a kind that kernels mostly use for other things than waiting: an atomic within the GPU, or
 * a load that only goes past the L1. */
static bool has_other_uses(const struct op *op)
{
    return op_has(op, MOD_cg) || (op_has_effect(op, EFFECT_ATOMIC) && !op_has(op, MOD_sys));
}

/* Whose writes one loop may wait for. Operations that have other uses count only if the loop reads no other data. */
static struct spin_waits waits_of_loop(const struct flow_graph *graph, const struct flow_loop *loop,
                                       struct spin_waits of_callees)
{
    struct spin_waits likely = {0};
    struct spin_waits possible = {0};
    bool reads_data = false;
    for (uint32_t i = graph->blocks[loop->first_block].first; i < graph->blocks[loop->last_block].end; i++) {
        const struct op *op = &graph->ops[i];
        struct spin_waits own = op->opcode == OP_call ? of_callees : waits_of_op(op);
        add_waits(has_other_uses(op) ? &possible : &likely, own);
        reads_data |= only_reads(op) && !op->may_poll && op->space == SPACE_GLOBAL;
    }
    if (!reads_data)
        add_waits(&likely, possible);
    return likely;
}

/* A call is taken to do whatever any function but the kernel's own does. */
static struct spin_waits waits_of_kernel(struct arena *arena, const struct kernel *kernel)
{
    struct spin_waits of_callees = {0};
    for (size_t i = kernel->routines.items[0]->end; i < kernel->ops.count; i++)
        add_waits(&of_callees, waits_of_op(&kernel->ops.items[i]));
    const struct flow_graph *graph = flow_graph_build(arena, kernel->ops.items, (uint32_t)kernel->ops.count, NULL);
    struct spin_waits waits = {0};
    FOR_EACH_ITEM(loop, &graph->loops)
        add_waits(&waits, waits_of_loop(graph, loop, of_callees));
    return waits;
}

/* Runs the analysis. False if the arena runs out. */
static bool try_analysis(struct arena *arena, const struct kernel *kernel, struct spin_waits *waits)
{
    struct error ignored;
    struct escape escape = {.error = &ignored};
    arena->escape = &escape;
    if (setjmp(escape.target)) {
        arena->escape = NULL;
        return false;
    }
    *waits = waits_of_kernel(arena, kernel);
    arena->escape = NULL;
    return true;
}

bool kernel_find_spin_waits(const struct kernel *kernel, struct spin_waits *waits)
{
    struct arena arena = {0};
    bool is_found = try_analysis(&arena, kernel, waits);
    arena_free(&arena);
    return is_found;
}
