#include "engines/native/program.h"

#include "device/work/launch.h"
#include "engines/native/rewrite.h"
#include "ptx/isa/form.h"
#include "ptx/isa/special.h"

#include <stdlib.h>

_Static_assert(TALLIES * sizeof(struct tally) <= CARD_SCRATCH_BYTES, "the tallies lie there");

static enum spin spin_at(const struct op *op)
{
    bool is_global = op->space == SPACE_GLOBAL || op->space == SPACE_GENERIC;
    if (!is_global || !(op->timing == TIMING_ATOMIC || (op->timing == TIMING_LOAD && op->may_poll)))
        return SPIN_NONE;
    return op->timing == TIMING_LOAD && opcode_says(op, ".gpu") ? SPIN_FOR_KERNELS : SPIN_FOR_ANYONE;
}

/* Atomics and loads past the L1 have other uses, so they count only in a loop that reads nothing else. */
static enum spin spin_of_loop(const struct op *first, const struct op *last, enum spin of_callees)
{
    enum spin sure = SPIN_NONE, perhaps = SPIN_NONE;
    bool reads_data = false;
    for (const struct op *op = first; op <= last; op++) {
        bool is_common = op_has(op, MOD_cg) || (op->timing == TIMING_ATOMIC && !opcode_says(op, ".sys"));
        enum spin own = op->flow == FLOW_CALL ? of_callees : spin_at(op), *kind = is_common ? &perhaps : &sure;
        *kind = MAX(*kind, own);
        reads_data |= op->timing == TIMING_LOAD && !op->may_poll && op->space == SPACE_GLOBAL;
    }
    return reads_data ? sure : MAX(sure, perhaps);
}

static void examine(struct card_program *program, const struct kernel *kernel)
{
    enum spin of_callees = SPIN_NONE;
    for (size_t i = kernel->routines.items[0]->end; i < kernel->ops.count; i++)
        of_callees = MAX(of_callees, spin_at(&kernel->ops.items[i]));
    FOR_EACH_ITEM(op, &kernel->ops) {
        const struct special_register *special = op->form == &special_register_form ? op->detail : NULL;
        enum spin spin =
            op->flow == FLOW_BRANCH ? spin_of_loop(&kernel->ops.items[op->target], op, of_callees) : SPIN_NONE;
        program->spin = MAX(program->spin, spin);
        program->reads_sm_numbers |= special && strstr(special->name, "smid");
        program->reads_clock |= op->timing == TIMING_CLOCK;
    }
}

static bool load(struct card_program *program, const struct loaded_kernel *loaded, bool counts, struct error *error)
{
    struct card *card = program->card;
    const struct function *function = loaded->kernel->function;
    struct rewriting rewriting = {&loaded->module->module, loaded->kernel, card->ptx_version,
                                  counts ? card_scratch(card) : 0};
    const char *obstacle = kernel_obstacle(loaded->kernel);
    examine(program, loaded->kernel);
    if (obstacle)
        return error_set(error, "%s", obstacle);
    if (function->unit->target > card->capability)
        return error_set(error, "its target, %.*s, is newer than the GPU's sm_%u",
                         TEXT_ARGUMENTS(function->unit->target_name), card->capability);
    char *name = strndup(function->name.start, function->name.length);
    bool is_written = rewrite_kernel(&rewriting, error);
    bool is_loaded = is_written && name && counts == (rewriting.tallies != 0) &&
                     card_load(card, rewriting.ptx, &program->module) &&
                     CARD_CALL(card, cuModuleGetFunction, &program->function, program->module, name);
    if (is_written && !is_loaded)
        error_write(error, "the driver refused it: %s", card->failure.message);
    arena_free(&rewriting.arena);
    free(name);
    return is_loaded;
}

struct card_program *card_program_of(const struct offload *offload, struct loaded_kernel *kernel)
{
    struct card_program *program = kernel->hook_data[offload->hooks.index];
    if (program)
        return program;
    program = calloc(1, sizeof *program);
    if (!program)
        return NULL;
    program->card = offload->card;
    program->card->status = STATUS_OK;
    program->counts_instructions = offload->options.counts_instructions;
    struct error error;
    if (!load(program, kernel, program->counts_instructions, &error) &&
        (program->card->status == STATUS_OUT_OF_MEMORY || !(program->obstacle = strdup(error.message)))) {
        card_program_destroy(program);
        return NULL;
    }
    kernel->hook_data[offload->hooks.index] = program;
    return program;
}

void card_program_destroy(struct card_program *program)
{
    if (!program)
        return;
    if (program->module && card_enter(program->card))
        program->card->cuModuleUnload(program->module);
    free(program->obstacle);
    free(program);
}

static bool raise_limits(struct card_program *program, const struct context *context, const struct work *work)
{
    struct card *card = program->card;
    const struct launch_command *shape = &work->launch.shape;
    uint32_t shared = (uint32_t)shape->dynamic_shared_bytes, stack = (uint32_t)context->limits[LIMIT_STACK];
    if ((shared > program->shared_limit &&
         !CARD_CALL(card, cuFuncSetAttribute, program->function, CARD_FUNCTION_DYNAMIC_SHARED, (int)shared)) ||
        (stack > card->stack_bytes && !CARD_CALL(card, cuCtxSetLimit, CARD_LIMIT_STACK, stack)))
        return false;
    program->shared_limit = MAX(program->shared_limit, shared);
    card->stack_bytes = MAX(card->stack_bytes, stack);
    return extent_volume(launch_cluster(work->launch.kernel->description, shape)) <= PORTABLE_CLUSTER_CTAS ||
           CARD_CALL(card, cuFuncSetAttribute, program->function, CARD_FUNCTION_LARGE_CLUSTERS, true);
}

/* CTAs that wait for each other may count on all being resident, as they are on the modelled GPU. */
static bool cannot_starve(const struct card_program *program, const struct device *device, const struct work *work)
{
    struct card *card = program->card;
    const struct launch_command *shape = &work->launch.shape;
    uint64_t ctas = extent_volume(shape->grid);
    int ctas_per_sm = 0;
    if (!program->spin ||
        ctas > launch_footprint(device, work->launch.kernel, shape).ctas_per_sm * device->hardware->sm.count)
        return true;
    return CARD_CALL(card, cuOccupancyMaxActiveBlocksPerMultiprocessor, &ctas_per_sm, program->function,
                     (int)extent_volume(shape->block), shape->dynamic_shared_bytes) &&
           (ctas <= (uint64_t)ctas_per_sm * card->sm_count ||
            error_set(&card->failure, "its CTAs may wait for each other, and do not all fit"));
}

static bool start(struct card_program *program, const struct work *work, void **parameters)
{
    struct card *card = program->card;
    const struct launch_command *shape = &work->launch.shape;
    struct card_launch_attribute attributes[2];
    struct card_launch launch = {shape->grid, shape->block, (uint32_t)shape->dynamic_shared_bytes, NULL, attributes};
    if (shape->is_cooperative)
        attributes[launch.attribute_count++] = (struct card_launch_attribute){CARD_LAUNCH_COOPERATIVE, {true}};
    if (shape->cluster.x)
        attributes[launch.attribute_count++] =
            (struct card_launch_attribute){CARD_LAUNCH_CLUSTER, {shape->cluster.x, shape->cluster.y, shape->cluster.z}};
    if (!CARD_CALL(card, cuEventRecord, card->events[0], NULL) ||
        !CARD_CALL(card, cuLaunchKernelEx, &launch, program->function, parameters, NULL))
        return false;
    /* It has started, so a failure from here on is the kernel's. */
    if (!CARD_CALL(card, cuEventRecord, card->events[1], NULL))
        card_abandon(card, NULL);
    return true;
}

bool card_program_launch(struct card_program *program, const struct kernel_launch *launch)
{
    const struct context *context = launch->context;
    const struct work *work = work_of_launch(launch);
    struct card *card = program->card;
    const struct kernel_description *description = work->launch.kernel->description;
    void **parameters = calloc(description->parameter_count + 1, sizeof *parameters);
    if (!parameters)
        return error_set(&card->failure, "the host is out of memory");
    for (uint32_t i = 0; i < description->parameter_count; i++)
        parameters[i] = (void *)(work->payload + description->parameters[i].offset);
    bool has_started = raise_limits(program, context, work) && cannot_starve(program, context->device, work) &&
                       (!program->counts_instructions ||
                        CARD_CALL(card, cuMemsetD8, card->scratch, 0, TALLIES * sizeof(struct tally))) &&
                       start(program, work, parameters);
    free(parameters);
    return has_started;
}
