/* A kernel launch, from its command to its record. */
#include "base/clocked/clock.h"
#include "device/internal.h"
#include "engines/native/native.h"
#include "engines/native/twin.h"
#include "exec/explain.h"
#include "tools/check/hooks.h"
#include "tools/sample/sampling.h"

#include <inttypes.h>
#include <stdlib.h>

enum { WORKSPACE_BYTES = 64 };

/* What a launch keeps beside its grid. */
struct running_grid {
    struct grid grid;
    struct stream *stream;
};

struct stream *stream_of_launch(const struct launch *launch)
{
    return CONTAINER_OF(launch, struct running_grid, grid.launch)->stream;
}

struct footprint launch_footprint(const struct device *device, const struct loaded_kernel *kernel,
                                  const struct launch_command *shape)
{
    bool allowed = extent_volume(shape->block) <= kernel->description->max_threads &&
                   shape->dynamic_shared_bytes <= shape->dynamic_shared_limit;
    return allowed ? footprint_of(&device->options.hardware->sm, kernel->kernel, extent_volume(shape->block),
                                  shape->dynamic_shared_bytes, MIN(shape->carve_out_percent, 100))
                   : (struct footprint){0};
}

static uint64_t ctas_per_gpu(const struct device *device, const struct loaded_kernel *kernel,
                             const struct launch_command *shape)
{
    uint64_t cluster_ctas = MAX(extent_volume(launch_cluster(kernel->description, shape)), 1);
    return cluster_ctas > MAX(kernel->description->max_cluster_ctas, 1)
               ? 0
               : footprint_ctas_per_gpu(&device->options.hardware->sm, launch_footprint(device, kernel, shape),
                                        cluster_ctas);
}

static uint64_t cycle_at(const struct device *device, uint64_t ps)
{
    return ps_to_cycle(ps, device->options.hardware->sm.hertz);
}

enum status query_occupancy(struct request *request)
{
    const struct loaded_kernel *kernel = handles_find(&request->context->kernels, request->command->handle);
    if (!kernel)
        return STATUS_INVALID_HANDLE;
    const struct launch_command *shape = &request->command->launch;
    request->reply.values[0] = launch_footprint(request->context->device, kernel, shape).ctas_per_sm;
    request->reply.values[1] = ctas_per_gpu(request->context->device, kernel, shape);
    return STATUS_OK;
}

static enum status check(const struct device *device, const struct loaded_kernel *kernel,
                         const struct launch_command *shape, struct error *error)
{
    enum status status = launch_check(kernel->description, shape, error);
    if (status != STATUS_OK || (!shape->is_cooperative && !launch_cluster(kernel->description, shape).x))
        return status;
    uint64_t room = ctas_per_gpu(device, kernel, shape);
    if (!room) {
        error_write(error, "this GPU is too small for one of its clusters");
        return STATUS_INVALID_CLUSTER;
    }
    error_write(error, "a cooperative grid must fit the GPU at once, which holds %" PRIu64 " of its %" PRIu64 " CTAs",
                room, extent_volume(shape->grid));
    return !shape->is_cooperative || extent_volume(shape->grid) <= room ? STATUS_OK : STATUS_GRID_TOO_LARGE;
}

/* The kernel that launches into a stream, or null if the program or a graph does. */
static const struct work *parent_in(const struct stream *stream)
{
    return stream->owner && stream->owner->home->first->kind == WORK_KERNEL ? stream->owner->home->first : NULL;
}

/* The root of a family is what keeps a module from going. */
static bool may_use_unloaded(const struct stream *stream, const struct loaded_module *module)
{
    while (stream->owner && stream->owner->home->owner)
        stream = stream->owner->home;
    return stream->owner && stream->owner->home->first->order <= module->last_order;
}

enum status queue_launch(struct request *request)
{
    struct context *context = request->context;
    struct device *device = context->device;
    const struct loaded_kernel *kernel = handles_find(&context->kernels, request->command->handle);
    if (!kernel || !request->stream ||
        (kernel->module->is_unloaded && !may_use_unloaded(request->stream, kernel->module)))
        return STATUS_INVALID_HANDLE;
    if (request->payload.length != kernel->description->parameter_bytes)
        return STATUS_INVALID_VALUE;
    const struct launch_command in_ctas = launch_in_ctas(kernel->description, request->command->launch),
                                *shape = &in_ctas;
    struct error error;
    enum status status = check(device, kernel, shape, &error);
    if (status != STATUS_OK) {
        char name[256];
        kernel_display_name(kernel->kernel->function->name, name, sizeof name);
        report_refused_launch(context, request->stream, name, error.message);
        results_note(&device->results, RUN_REFUSED, "kernel %s cannot be launched: %s", name, error.message);
        return status;
    }
    struct kernel_record *record = results_add(&device->results, kernel->kernel->function->name);
    if (!record)
        return STATUS_OUT_OF_MEMORY;
    record->grid = shape->grid;
    record->block = shape->block;
    record->context = context->number;
    const struct work *parent = parent_in(request->stream);
    record->parent = parent ? parent->launch.record : NULL;
    record->stream = request->stream->handle;
    record->launch_cycle = cycle_at(device, request->time_ps);
    record->ranges = circumstances_of(request).ranges;
    bool is_timed = parent ? parent->launch.is_timed : launch_is_timed(device, record, circumstances_of(request));
    status = enqueue(
        request, (struct work){WORK_KERNEL,
                               .launch = {kernel, *shape, record, ++device->launches, is_timed,
                                          .capture_number =
                                              parent ? 0 : capture_choose(device, record, circumstances_of(request))}});
    context->pending_launches += parent && status == STATUS_OK;
    return status;
}

/* Returns whether the launch may start on the engine that runs. The device changes engine only once it has drained. */
static bool select_engine(struct context *context, const struct stream *stream)
{
    struct device *device = context->device;
    const struct device_options *options = &device->options;
    const struct work *work = stream->first;
    bool is_for_card = offload_is_wanted(context, stream);
    if (is_for_card && !engine_is_drained(device->engine) && device->change_of_engine != CHANGE_POSTPONED) {
        device->change_of_engine = CHANGE_AWAITED;
        return false;
    }
    struct engine *wanted = is_for_card && offload_start(context, stream) ? device->native
                            : work->launch.is_timed                       ? options->timed
                            : work->launch.warms                          ? options->warming
                                                                          : options->functional;
    if (wanted != device->engine && engine_is_drained(device->engine)) {
        engine_catch_up(wanted, device->engine->now_ps);
        device->engine = wanted;
    }
    bool may_start = wanted == device->engine || device->change_of_engine == CHANGE_POSTPONED;
    device->change_of_engine = may_start ? CHANGE_NONE : CHANGE_AWAITED;
    return may_start;
}

static bool give_workspace(struct context *context, struct launch *launch)
{
    const struct range *range = memory_allocate(&context->memory, WORKSPACE_BYTES, 1, MEMORY_DEVICE | MEMORY_MODULE);
    if (range)
        memset(memory_view(&context->memory, launch->workspace = range->start, WORKSPACE_BYTES), 0, WORKSPACE_BYTES);
    return range;
}

static struct grid *create_grid(struct context *context, struct stream *stream)
{
    const struct work *work = stream->first;
    struct device *device = context->device;
    struct loaded_kernel *kernel = (struct loaded_kernel *)work->launch.kernel;
    const struct launch_command *shape = &work->launch.shape;
    struct running_grid *running = calloc(1, sizeof *running);
    if (!running)
        return NULL;
    struct grid *grid = &running->grid;
    running->stream = stream;
    grid->launch = (struct launch){.kernel = kernel->kernel,
                                   .hardware = device->options.hardware,
                                   .memory = &context->memory.space,
                                   .services = &context->services,
                                   .grid = shape->grid,
                                   .block = shape->block,
                                   .cluster = launch_cluster(kernel->description, shape),
                                   .number = work->launch.number,
                                   .is_timed = device->engine->is_timed,
                                   .dynamic_shared_bytes = (uint32_t)shape->dynamic_shared_bytes,
                                   .stack_limit_bytes = (uint32_t)context->limits[LIMIT_STACK],
                                   .constant_start = kernel->module->constant_start,
                                   .constant_bytes = kernel->module->constant_bytes,
                                   .parameters = work->payload};
    grid->footprint = launch_footprint(device, kernel, shape);
    grid->observers = device->options.observers;
    grid->record = work->launch.record;
    grid->warmed =
        device->options.warms_caches || device->engine == device->options.warming ? device->options.timed : NULL;
    grid->cta_count = extent_volume(shape->grid);
    const struct hardware *hardware = device->options.hardware;
    /* A kernel that another launches has a latency of its own instead. */
    uint64_t set_up_ps =
        grid->record->parent ? 0 : hardware->kernel_set_up_ps + (kernel->profile ? 0 : hardware->first_set_up_ps);
    grid->opening_cycle = cycle_at(device, device->engine->now_ps) + cycle_at(device, set_up_ps);
    if (device->engine->is_timed &&
        (kernel->profile = kernel->profile ?: results_add_profile(&device->results, kernel->kernel)))
        grid->profile = results_lend_profile(&device->results, kernel->profile);
    if ((grid->profile || !device->engine->is_timed) && launch_prepare(&grid->launch) &&
        (!device->checker || (grid->checked = checked_grid_create(context, &grid->launch))) &&
        (!shape->is_cooperative || device->engine == device->native || give_workspace(context, &grid->launch)))
        return grid;
    grid_destroy(grid);
    return NULL;
}

void launch_begin(struct context *context, struct stream *stream)
{
    struct work *work = stream->first;
    struct device *device = context->device;
    struct kernel_record *record = work->launch.record;
    if (device->sampler && work->launch.is_timed && !record->parent && !record->sampled &&
        !sampling_choose(context, stream)) {
        context_fail(context, STATUS_OUT_OF_MEMORY);
        return;
    }
    if (device->grids_running == device->options.hardware->concurrent_kernels ||
        (device->verification.work && device->verification.work != work) || !select_engine(context, stream))
        return;
    if (device->engine != device->native)
        twin_to_host(context->memory.twin);
    offload_check_data(context);
    if (context->status != STATUS_OK)
        return;
    if (work->launch.capture_number)
        capture_begin(context, work);
    struct grid *grid = work->launch.grid = create_grid(context, stream);
    if (!grid) {
        context_fail(context, STATUS_OUT_OF_MEMORY);
        return;
    }
    struct engine *engine = device->engine;
    const struct sm_config *sm = &device->options.hardware->sm;
    record->is_timed = engine->is_timed;
    record->is_native = engine == device->native;
    record->registers = MIN(grid->launch.kernel->registers, grid->footprint.warp_registers / WARP_SIZE);
    record->shared_bytes = grid->launch.shared_bytes;
    record->ctas_per_sm = grid->footprint.ctas_per_sm;
    record->l1_bytes = (uint32_t)(sm->l1.size_bytes - grid->footprint.carve_out_bytes);
    record->slots_per_cycle = engine->is_timed || record->sampled ? (uint32_t)(sm->count * sm->sub_cores) : 0;
    record->start_cycle = cycle_at(device, engine->now_ps);
    if (record->sampled)
        sampling_watch(grid);

    grid->priority = MIN(stream->priority, work->launch.shape.priority);
    struct grid **link = &engine->grids;
    while (*link && (*link)->priority <= grid->priority)
        link = &(*link)->next;
    grid->next = *link;
    *link = grid;
    device->grids_running++;
    deadlock_reset_watch(device);
    engine->submit(engine, grid);
}

void grid_stop(struct device *device, struct grid *grid)
{
    grid->stopped = true;
    deadlock_reset_watch(device);
    device->engine->submit(device->engine, grid);
}

void grid_destroy(struct grid *grid)
{
    if (!grid)
        return;
    checked_grid_destroy(grid->checked);
    if (grid->profile)
        profile_give_back(grid->profile, &grid->record->counters);
    grid_free_ctas(grid);
    launch_release(&grid->launch);
    free(grid);
}

enum status fault_status(enum fault_kind kind)
{
    static const enum status statuses[] = {
        [FAULT_ILLEGAL_ADDRESS] = STATUS_ILLEGAL_ADDRESS,
        [FAULT_MISALIGNED] = STATUS_MISALIGNED,
        [FAULT_ADDRESS_SPACE] = STATUS_ADDRESS_SPACE,
        [FAULT_ILLEGAL_INSTRUCTION] = STATUS_ILLEGAL_INSTRUCTION,
        [FAULT_INVALID_PC] = STATUS_INVALID_PC,
        [FAULT_STACK] = STATUS_ILLEGAL_ADDRESS,
        [FAULT_TRAP] = STATUS_LAUNCH_FAILURE,
        [FAULT_ASSERT] = STATUS_ASSERT,
        [FAULT_DEADLOCK] = STATUS_TIMEOUT,
        [FAULT_HOST_MEMORY] = STATUS_OUT_OF_MEMORY,
    };
    return statuses[kind];
}

bool launch_finish(struct context *context, struct work *work)
{
    struct device *device = context->device;
    struct grid *grid = work->launch.grid, **link = &device->engine->grids;
    while (*link != grid)
        link = &(*link)->next;
    *link = grid->next;
    work->launch.grid = NULL;
    device->grids_running--;
    device->grids_ended++;
    if (device->verification.work == work && device->engine == device->native) {
        device->verification.has_failed_on_card = grid->fault;
        grid_destroy(grid);
        return true;
    }
    work->launch.has_ended = !grid->stopped;
    if (grid->record->sampled)
        work->due_ps = sampling_measure(grid);
    if (grid->fault && context->status == STATUS_OK) {
        device_report(device, "%s%s", device->checker ? "error: " : "", grid->message.message);
        results_note(&device->results, grid->fault == FAULT_DEADLOCK ? RUN_DEADLOCKED : RUN_FAULTED, "%s",
                     grid->message.message);
        if (device->checker)
            checker_count_error(device->checker);
        context_fail(context, fault_status(grid->fault));
    }
    if (grid->launch.workspace)
        memory_free(&context->memory, memory_find(&context->memory, grid->launch.workspace));
    grid_destroy(grid);
    offload_check_data(context);
    deadlock_reset_watch(device);
    return false;
}

void launch_conclude(struct context *context, struct stream *stream)
{
    const struct work *work = stream->first;
    struct kernel_record *record = work->launch.record;
    record->completed = work->launch.has_ended && (!work->family || !stream_is_dropped(context, stream));
    record->end_cycle = cycle_at(context->device, context->device->engine->now_ps);
    if (context->device->verification.work == work)
        verification_end(context, work);
    if (record->is_timed)
        counters_fill_slots(&record->counters, (record->end_cycle - record->start_cycle) * record->slots_per_cycle);
    if (record->completed &&
        (!results_complete(&context->device->results, record) || (record->sampled && !sampling_learn(context, stream))))
        context_fail(context, STATUS_OUT_OF_MEMORY);
    TELL_OBSERVERS(context->device->options.observers, on_launch, record, work->launch.number);
    if (work->launch.capture_number)
        capture_conclude(context, work);
    context->device->kernels_done += record->completed;
    context->pending_launches -= record->parent != NULL;
}
