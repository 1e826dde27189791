#include "device/services/runtime_launches.h"

#include <inttypes.h>

/* The dim3 that two words of arguments hold. */
static struct extent extent_in(const uint64_t *words)
{
    return (struct extent){.x = (uint32_t)words[0], .y = (uint32_t)(words[0] >> 32), .z = (uint32_t)words[1]};
}

/* The shape that five words of arguments hold: a grid, a block, and a size of shared memory. */
static struct launch_command shape_in(const uint64_t *words)
{
    return (struct launch_command){.grid = extent_in(words),
                                   .block = extent_in(words + 2),
                                   .dynamic_shared_bytes = words[4],
                                   .dynamic_shared_limit = UINT32_MAX,
                                   .carve_out_percent = -1};
}

/* Makes a parameter buffer, whose address the call then returns. Null when out of memory. */
static struct child_resource *new_buffer(struct caller *caller, uint64_t bytes)
{
    struct memory *memory = &caller->context->memory;
    struct range *range = memory_allocate(memory, bytes, 1, MEMORY_DEVICE | MEMORY_MODULE);
    if (!range)
        return NULL;
    struct child_resource *buffer = child_resource_need(caller->group, RESOURCE_PARAMETER_BUFFER, range->start);
    if (buffer)
        caller->value = range->start;
    else
        memory_free(memory, range);
    return buffer;
}

enum status runtime_get_buffer(struct caller *caller)
{
    uint64_t bytes = caller->arguments[1];
    caller->gives_value = true;
    if (bytes > MAX_KERNEL_PARAM_BYTES)
        return STATUS_INVALID_VALUE;
    return new_buffer(caller, bytes) ? STATUS_OK : STATUS_OUT_OF_MEMORY;
}

enum status runtime_get_buffer_v2(struct caller *caller)
{
    caller->gives_value = true;
    struct loaded_kernel *kernel = NULL;
    enum status status = caller_find_kernel(caller, caller->arguments[0], &kernel);
    if (status != STATUS_OK)
        return status;
    struct child_resource *buffer = new_buffer(caller, kernel->description->parameter_bytes);
    if (!buffer)
        return STATUS_OUT_OF_MEMORY;
    buffer->kernel = kernel;
    buffer->shape = shape_in(caller->arguments + 1);
    return STATUS_OK;
}

/* The launches that are pending however soon children run: the caller's ancestors, and their tail launches. */
static uint64_t count_blocked_launches(const struct child_group *group)
{
    uint64_t count = 0;
    for (; group && !group->graph; group = group->parent_stream->group) {
        bool parent_is_child = group->parent_stream->first->launch.record->parent != NULL;
        count += group->tail_launches + parent_is_child;
    }
    return count;
}

/* An engine whose time is nominal runs children later than hardware would, so there only blocked launches count. */
static bool has_too_many_pending(const struct caller *caller)
{
    enum { MOST_PENDING = 1 << 20 }; /* ends a recursion that has run away */
    const struct context *context = caller->context;
    uint64_t pending = context->streams->pending_child_launches;
    uint64_t limit = context->limits[LIMIT_PENDING_LAUNCHES];
    if (pending < limit)
        return false;
    return context->device->engine->counts_cycles || pending >= MOST_PENDING ||
           count_blocked_launches(caller->group) >= limit;
}

/* Notes in the results that a launch has passed the limit on pending ones, and tells the user the first time. */
static void report_too_many_pending(const struct caller *caller)
{
    struct context *context = caller->context;
    results_note(&context->system->results, RUN_REFUSED,
                 "a launch from a kernel was refused, as too many were pending");
    if (caller->runtime->has_reported_pending_limit)
        return;
    caller->runtime->has_reported_pending_limit = true;
    struct error text;
    error_write(&text,
                "a launch from a kernel was refused, as %" PRIu64
                " are pending; cudaLimitDevRuntimePendingLaunchCount or --set pending-launches=N raises that limit",
                context->streams->pending_child_launches);
    struct program_error error = {
        .kind = PROGRAM_TOO_MANY_PENDING, .stream = caller->launch->stream, .message = text.message};
    context_report_error(context, &error);
}

/* Queues a launch with the parameters in a buffer, which may be null for a kernel that has none. */
static enum status queue_child_launch(const struct caller *caller, const struct loaded_kernel *kernel,
                                      struct launch_command shape, const struct child_resource *buffer, uint64_t stream)
{
    struct text parameters = {.start = "", .length = kernel->description->parameter_bytes};
    if (buffer)
        parameters.start = (const char *)memory_view(&caller->context->memory, buffer->key, parameters.length);
    if (!parameters.start || (!buffer && parameters.length))
        return STATUS_INVALID_VALUE;
    if (has_too_many_pending(caller)) {
        report_too_many_pending(caller);
        return STATUS_TOO_MANY_LAUNCHES;
    }
    struct command command = {.kind = COMMAND_LAUNCH, .handle = kernel->description->handle, .launch = shape};
    enum status status = caller_queue(caller, stream, command, parameters);
    if (status == STATUS_OK && stream == STREAM_TAIL)
        caller->group->tail_launches++;
    return status;
}

enum status runtime_launch(struct caller *caller)
{
    struct loaded_kernel *kernel = NULL;
    enum status status = caller_find_kernel(caller, caller->arguments[0], &kernel);
    if (status != STATUS_OK)
        return status;
    struct child_resource *buffer = child_resource_find(caller->group, RESOURCE_PARAMETER_BUFFER, caller->arguments[1]);
    status = queue_child_launch(caller, kernel, shape_in(caller->arguments + 2), buffer, caller->arguments[7]);
    if (buffer)
        child_resource_release(caller->context, caller->group, buffer);
    return status;
}

enum status runtime_launch_v2(struct caller *caller)
{
    struct child_resource *buffer = child_resource_find(caller->group, RESOURCE_PARAMETER_BUFFER, caller->arguments[0]);
    if (!buffer || !buffer->kernel)
        return STATUS_INVALID_VALUE;
    enum status status = queue_child_launch(caller, buffer->kernel, buffer->shape, buffer, caller->arguments[1]);
    child_resource_release(caller->context, caller->group, buffer);
    return status;
}
