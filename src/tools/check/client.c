/* Joins the checker to the device's hooks. */
#include "device/work/launch.h"
#include "tools/check/state.h"

static struct checker *checker_of(struct hooks *hooks)
{
    return CONTAINER_OF(hooks, struct checker, hooks);
}

static bool grid_created(struct hooks *hooks, struct kernel_launch *launch)
{
    (void)hooks;
    launch->grid->checked = checked_grid_create(launch->context, &launch->grid->launch);
    return launch->grid->checked != NULL;
}

static void grid_destroyed(struct hooks *hooks, struct kernel_launch *launch)
{
    (void)hooks;
    checked_grid_destroy(launch->grid->checked);
}

#define FORWARD(name, parameters, call)                       \
    static void name(struct hooks *hooks, LIST_OF parameters) \
    {                                                         \
        (void)hooks;                                          \
        call;                                                 \
    }
#define LIST_OF(...) __VA_ARGS__

FORWARD(work_queued, (const struct request *request), checker_work_queued(request))
FORWARD(work_started, (struct context * context, const struct stream *stream), checker_work_started(context, stream))
FORWARD(transfer_starting, (struct context * context, const struct stream *stream),
        checker_transfer_is_due(context, stream))
FORWARD(work_ended, (struct context * context, const struct stream *stream), checker_work_ended(context, stream))
FORWARD(graph_node_follows, (struct context * context, const struct stream *stream, uint32_t earlier),
        checker_node_follows(context, stream, earlier))
FORWARD(wait_ended, (struct context * context, const struct waiter *waiter), checker_wait_ended(context, waiter))
FORWARD(allocated_in_stream, (struct request * request, uint64_t address),
        checker_allocated_in_stream(request, address))
FORWARD(free_deferred, (struct context * context, uint64_t address), checker_memory_retired(context, address))
FORWARD(launch_failed, (struct context * context, enum status status), checker_launch_failed(context, status))
FORWARD(transfer_refused, (struct context * context, const struct copy_command *copy, bool has_source),
        checker_transfer_refused(context, copy, has_source))
FORWARD(stream_destroyed, (struct context * context, uint32_t handle), checker_stream_destroyed(context, handle))
FORWARD(event_destroyed, (struct context * context, uint32_t handle), checker_event_destroyed(context, handle))
FORWARD(context_destroyed, (struct context * context), shadow_destroy(context->shadow))

static bool program_error(struct hooks *hooks, struct context *context, const struct program_error *error)
{
    if (error->kind == PROGRAM_LAUNCH_REFUSED) {
        report_refused_launch(context, error->stream, error->message);
        return true;
    }
    checker_count_error(checker_of(hooks));
    if (error->kind == PROGRAM_KERNEL_FAULTED)
        system_report(context->system, "error: %s", error->message);
    return error->kind == PROGRAM_KERNEL_FAULTED;
}

/* A restored context's memory may be laid out for a GPU of another size. */
static bool make_shadow(struct hooks *hooks, struct context *context)
{
    (void)hooks;
    shadow_destroy(context->shadow);
    context->shadow = shadow_create(context);
    return context->shadow != NULL;
}

static void program_ended(struct hooks *hooks, struct context *context)
{
    if (!context->has_no_program && context->status == STATUS_OK)
        checker_report_leaks(checker_of(hooks), context);
}

static void destroy(struct hooks *hooks)
{
    checker_destroy(checker_of(hooks));
}

struct checker *checker_attach(struct system *system)
{
    struct checker *checker = checker_create(system->gpu);
    if (!checker)
        return NULL;
    checker->hooks = (struct hooks){.grid_created = grid_created,
                                    .grid_destroyed = grid_destroyed,
                                    .work_queued = work_queued,
                                    .work_started = work_started,
                                    .transfer_starting = transfer_starting,
                                    .work_ended = work_ended,
                                    .graph_node_follows = graph_node_follows,
                                    .wait_ended = wait_ended,
                                    .allocated_in_stream = allocated_in_stream,
                                    .free_deferred = free_deferred,
                                    .program_error = program_error,
                                    .launch_failed = launch_failed,
                                    .transfer_refused = transfer_refused,
                                    .context_opened = make_shadow,
                                    .context_restored = make_shadow,
                                    .program_ended = program_ended,
                                    .context_destroyed = context_destroyed,
                                    .stream_destroyed = stream_destroyed,
                                    .event_destroyed = event_destroyed,
                                    .destroy = destroy};
    system_add_hooks(system, &checker->hooks);
    shadows_attach(checker, &system->gpu->physical);
    system->gpu->physical.is_guarded = true;
    system->gpu->checker = checker;
    return checker;
}
