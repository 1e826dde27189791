/* Joins the checker to the device: each hook, and each event of memory, is passed to the part that it concerns. */
#include "tools/check/check.h"

#include "tools/check/leaks.h"
#include "tools/check/refusals.h"
#include "tools/check/shadow/objects.h"
#include "tools/check/shadow/shadow.h"
#include "tools/check/steps.h"
#include "tools/check/streams/lifetimes.h"
#include "tools/check/streams/transfers.h"

#include <stdlib.h>

struct checker {
    struct hooks hooks;
    struct memory_listener memory_listener;
    struct findings findings;
};

static struct checker *checker_of(struct hooks *hooks)
{
    return CONTAINER_OF(hooks, struct checker, hooks);
}

/* Null before the context has opened, and once it is being destroyed. */
static struct checked_process *process_of(const struct hooks *hooks, const struct context *context)
{
    return context->hook_data[hooks->index];
}

/* Processes */

static bool context_opened(struct hooks *hooks, struct context *context)
{
    struct checked_process *process = malloc(sizeof *process);
    if (!process)
        return false;
    *process = (struct checked_process){.context = context, .findings = &checker_of(hooks)->findings};
    context->hook_data[hooks->index] = process;
    process->shadow = shadow_create();
    process->variables = variable_index_create();
    process->tasks = task_table_create();
    process->timeline = timeline_create();
    return process->shadow && process->variables && process->tasks && process->timeline;
}

static void program_ended(struct hooks *hooks, struct context *context)
{
    if (!context->has_no_program && context->status == STATUS_OK)
        report_leaks(process_of(hooks, context));
}

static void context_destroyed(struct hooks *hooks, struct context *context)
{
    struct checked_process *process = process_of(hooks, context);
    if (!process)
        return;
    context->hook_data[hooks->index] = NULL;
    shadow_destroy(process->shadow);
    variable_index_destroy(process->variables);
    task_table_destroy(process->tasks);
    timeline_destroy(process->timeline);
    lifetimes_destroy(process);
    free(process);
}

/* Launches */

static bool grid_created(struct hooks *hooks, struct kernel_launch *launch)
{
    /* A real GPU shows no steps. A launch that is tried on one is checked when it runs again on the executor. */
    if (launch->context->device->engine->is_external)
        return true;
    launch->hook_data[hooks->index] = launch_watcher_create(process_of(hooks, launch->context), launch);
    return launch->hook_data[hooks->index];
}

static void grid_destroyed(struct hooks *hooks, struct kernel_launch *launch)
{
    launch_watcher_destroy(launch->hook_data[hooks->index]);
    launch->hook_data[hooks->index] = NULL;
}

/* Work in streams */

static void work_queued(struct hooks *hooks, const struct request *request)
{
    timeline_work_queued(process_of(hooks, request->context), request);
}

static void work_started(struct hooks *hooks, struct context *context, const struct stream *stream)
{
    timeline_work_started(process_of(hooks, context), stream);
    lifetime_note_work_started(process_of(hooks, context), stream);
}

static void transfer_starting(struct hooks *hooks, struct context *context, const struct stream *stream)
{
    transfer_check_before(process_of(hooks, context), stream);
}

static void work_ended(struct hooks *hooks, struct context *context, const struct stream *stream)
{
    bool is_transfer = stream->first->kind == WORK_COPY || stream->first->kind == WORK_FILL;
    if (is_transfer && context->status == STATUS_OK)
        transfer_check_after(process_of(hooks, context), stream);
    timeline_work_ended(process_of(hooks, context), stream);
}

static void graph_node_follows(struct hooks *hooks, struct context *context, const struct stream *stream,
                               uint32_t earlier)
{
    timeline_node_follows(process_of(hooks, context), stream, earlier);
}

static void wait_ended(struct hooks *hooks, struct context *context, const struct waiter *waiter)
{
    timeline_wait_ended(process_of(hooks, context), waiter);
}

static void allocated_in_stream(struct hooks *hooks, struct request *request, uint64_t address)
{
    lifetime_note_async_allocation(process_of(hooks, request->context), request, address);
}

static void free_deferred(struct hooks *hooks, struct context *context, uint64_t address)
{
    lifetime_note_host_free(process_of(hooks, context), address);
}

static void stream_destroyed(struct hooks *hooks, struct context *context, uint32_t handle)
{
    timeline_stream_destroyed(process_of(hooks, context), handle);
}

static void event_destroyed(struct hooks *hooks, struct context *context, uint32_t handle)
{
    timeline_event_destroyed(process_of(hooks, context), handle);
}

/* Errors that the device finds */

static bool program_error(struct hooks *hooks, struct context *context, const struct program_error *error)
{
    return check_program_error(process_of(hooks, context), error);
}

static void launch_failed(struct hooks *hooks, struct context *context, enum status status)
{
    check_failed_launch(process_of(hooks, context), status);
}

static void transfer_refused(struct hooks *hooks, struct context *context, const struct copy_command *copy,
                             bool has_source)
{
    check_refused_transfer(process_of(hooks, context), copy, has_source);
}

/* Memory */

/* The process that has some memory, or null as for `process_of`. */
static struct checked_process *owner_of(struct memory_listener *listener, struct memory *memory)
{
    const struct checker *checker = CONTAINER_OF(listener, struct checker, memory_listener);
    return process_of(&checker->hooks, CONTAINER_OF(memory, struct context, memory));
}

static void on_allocate(struct memory_listener *listener, struct memory *memory, const struct range *allocation)
{
    struct checked_process *process = owner_of(listener, memory);
    if (process)
        lifetimes_note_allocation(process, allocation);
}

static void on_free(struct memory_listener *listener, struct memory *memory, const struct range *allocation)
{
    (void)allocation;
    struct checked_process *process = owner_of(listener, memory);
    if (process)
        process->frees++;
}

static void on_write(struct memory_listener *listener, struct memory *memory, const struct memory_write *write)
{
    struct shadow *shadow = owner_of(listener, memory)->shadow;
    /* Only in the program's own device memory is every write seen. All other memory counts as initialised. */
    const struct range *source = write->source ? memory_find(memory, write->source) : NULL;
    if (source && source->kind == MEMORY_DEVICE)
        shadow_copy_initialised(shadow, write->target, write->source);
    else
        shadow_mark_initialised(shadow, write->target);
}

/* The checker itself */

static void destroy(struct hooks *hooks)
{
    struct checker *checker = checker_of(hooks);
    free(checker->findings.digests.items);
    free(checker);
}

struct checker *checker_attach(struct system *system)
{
    struct checker *checker = malloc(sizeof *checker);
    if (!checker)
        return NULL;
    *checker =
        (struct checker){.hooks = {.context_opened = context_opened,
                                   .program_ended = program_ended,
                                   .context_destroyed = context_destroyed,
                                   .grid_created = grid_created,
                                   .grid_destroyed = grid_destroyed,
                                   .work_queued = work_queued,
                                   .work_started = work_started,
                                   .transfer_starting = transfer_starting,
                                   .work_ended = work_ended,
                                   .graph_node_follows = graph_node_follows,
                                   .wait_ended = wait_ended,
                                   .allocated_in_stream = allocated_in_stream,
                                   .free_deferred = free_deferred,
                                   .stream_destroyed = stream_destroyed,
                                   .event_destroyed = event_destroyed,
                                   .program_error = program_error,
                                   .launch_failed = launch_failed,
                                   .transfer_refused = transfer_refused,
                                   .destroy = destroy},
                         .memory_listener = {.on_allocate = on_allocate, .on_free = on_free, .on_write = on_write},
                         .findings.system = system};
    system_add_hooks(system, &checker->hooks);
    physical_memory_add_listener(&system->gpu->physical, &checker->memory_listener);
    /* An overrun must land in no other allocation, and the compiler must not have dropped it. */
    system->gpu->physical.is_guarded = true;
    system->options.keeps_accesses = true;
    return checker;
}

struct check_totals checker_totals(const struct checker *checker)
{
    return checker->findings.totals;
}
