/* Compiles a kernel and all that it calls, and lays out what they share. */
#include "ptx/compile/compiler.h"

#include <stdlib.h>

struct routine *compiler_need_routine(struct compiler *compiler, const struct function *function)
{
    struct kernel *kernel = compiler->kernel;
    struct routine *routine = number_map_find(&compiler->routines, (uintptr_t)function);
    if (routine)
        return routine;
    routine = ARENA_NEW(&kernel->arena, struct routine, 1);
    number_map_put(&compiler->routines, &compiler->scratch, (uintptr_t)function, routine);
    routine->function = function;
    *LIST_PUSH(&kernel->arena, &kernel->routines) = routine;
    struct draft draft = {.compiler = compiler, .routine = routine, .function = function};
    *LIST_PUSH(&compiler->scratch, &compiler->drafts) = arena_copy(&compiler->scratch, &draft, sizeof draft);
    return routine;
}

void compiler_begin(struct compiler *compiler, const struct function *function)
{
    compiler->dynamic_shared_align = 1;
    *LIST_PUSH(&compiler->scratch, &compiler->constants) = 0;
    if (compiler->target.with_plugins)
        compiler->custom_forms = custom_forms(compiler->target.with_plugins, &compiler->kernel->arena);
    compiler_need_routine(compiler, function);
}

static void lay_out_code(struct kernel *kernel)
{
    FOR_EACH_ITEM(op, &kernel->ops) {
        op->machine_offset = kernel->machine_bytes;
        kernel->machine_bytes += op->is_folded ? 0 : op->cost.issues * INSTRUCTION_BYTES;
    }
}

static void lay_out_constants(struct compiler *compiler)
{
    struct kernel *kernel = compiler->kernel;
    kernel->dynamic_shared_start = (uint32_t)round_up(kernel->static_shared_bytes, compiler->dynamic_shared_align);
    compiler->constants.items[0] = kernel->dynamic_shared_start;
    kernel->constants = ARENA_NEW(&kernel->arena, uint32_t, compiler->constants.count * 2 * WARP_SIZE);
    for (size_t slot = 0; slot < 2 * compiler->constants.count; slot++)
        for (size_t lane = 0; lane < WARP_SIZE; lane++)
            kernel->constants[slot * WARP_SIZE + lane] =
                (uint32_t)(compiler->constants.items[slot / 2] >> slot % 2 * 32);
}

static void index_routines(struct compiler *compiler)
{
    struct kernel *kernel = compiler->kernel;
    kernel->routine_of = ARENA_NEW(&kernel->arena, const struct routine *, compiler->module->functions.count);
    FOR_EACH_ITEM(routine, &kernel->routines)
        kernel->routine_of[(*routine)->function->index] = *routine;
}

static bool may_wait_for_others(const struct kernel *kernel)
{
    FOR_EACH_ITEM(op, &kernel->ops) {
        bool observes = op->timing == TIMING_ATOMIC || (op->timing == TIMING_LOAD && op->may_poll);
        if (op->timing == TIMING_FENCE || (observes && op->space != SPACE_SHARED))
            return true;
    }
    return false;
}

/* Only mapa makes a generic address of another CTA, so kernels without it pay nothing for the possibility. */
static void mark_cluster_accesses(struct kernel *kernel)
{
    bool maps_addresses = false;
    FOR_EACH_ITEM(op, &kernel->ops)
        maps_addresses |= (op->form->flags & MAPS_ADDRESSES) != 0;
    FOR_EACH_ITEM(op, &kernel->ops)
        if (maps_addresses && op->space == SPACE_GENERIC && op->cost.pipe == PIPE_LSU && !op->is_irregular)
            op->reaches_cluster = op->acts_outside_sm = true;
}

static void compile(struct compiler *compiler)
{
    struct kernel *kernel = compiler->kernel;
    const struct function *function = kernel->function;
    if (function->grid_counts_clusters && (!function->required_block.x || !function->required_cluster.x))
        source_fail(&compiler->scratch, function->unit, function->position,
                    ".blocksareclusters needs .reqntid and .reqnctapercluster");
    compiler_begin(compiler, function);
    /* Binding a call adds its callee to the list. */
    for (size_t i = 0; i < compiler->drafts.count; i++) {
        bind_function(compiler->drafts.items[i]);
        lower_rewrite(compiler->drafts.items[i]);
    }
    kernel->ops.items = arena_copy(&kernel->arena, kernel->ops.items, kernel->ops.count * sizeof(struct op));

    FOR_EACH_ITEM(item, &compiler->drafts) {
        struct draft *draft = *item;
        find_spinning_polls(draft);
        build_flow_graph(draft);
        uint32_t registers = lower_arrange(draft);
        kernel->registers = MAX(kernel->registers, registers);
        pack_registers(draft);
        kernel->most_frame_slots = MAX(kernel->most_frame_slots, MAX(draft->routine->frame_slots, 1));
        kernel->all_frames_bytes +=
            draft->routine->frame_bytes + kernel->frame_align + draft->routine->frame_slots * sizeof(uint32_t);
    }
    kernel->has_exact_registers = function->machine_registers && !compiler->module->is_from_format_1;
    lay_out_code(kernel);
    kernel->may_wait_for_others = may_wait_for_others(kernel);
    mark_cluster_accesses(kernel);
    lay_out_constants(compiler);
    if (compiler->indirect_calls.count)
        index_routines(compiler);
}

static bool try_compile(struct compiler *compiler, struct error *error)
{
    struct escape escape = {.error = error};
    if (setjmp(escape.target))
        return false;
    compiler->scratch.escape = compiler->kernel->arena.escape = &escape;
    compile(compiler);
    compiler->scratch.escape = compiler->kernel->arena.escape = NULL;
    return true;
}

struct kernel *kernel_compile(const struct module *module, const struct function *function,
                              struct compile_target target, struct error *error)
{
    struct kernel *kernel = malloc(sizeof *kernel);
    if (!kernel) {
        error_write(error, "out of memory");
        return NULL;
    }
    *kernel = (struct kernel){.module = module, .function = function, .simd = target.simd, .frame_align = 16};
    struct compiler compiler = {.kernel = kernel, .module = module, .target = target};
    bool compiled = try_compile(&compiler, error);
    arena_free(&compiler.scratch);
    if (compiled)
        return kernel;
    kernel_free(kernel);
    return NULL;
}

struct compile_target compile_target_for(const struct hardware *hardware, enum simd_level simd)
{
    const struct sm_config *sm = &hardware->sm;
    return (struct compile_target){(unsigned)hardware->compute_capability, simd, (uint32_t)sm->registers,
                                   (uint32_t)(sm->registers / sm->max_warps / WARP_SIZE / 8 * 8),
                                   hardware->plugin_count ? hardware : NULL};
}
