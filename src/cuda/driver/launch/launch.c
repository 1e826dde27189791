#include "cuda/driver/launch/launch.h"

#include "cuda/driver/contexts/context.h"
#include "cuda/driver/contexts/objects.h"
#include "cuda/driver/contexts/stream_state.h"
#include "cuda/driver/launch/nvtx.h"
#include "cuda/driver/link/connection.h"
#include "cuda/driver/modules/modules.h"
#include "cuda/driver/streams/capture.h"
#include "cuda/driver/streams/streams.h"
#include "cuda/refusals.h"

#include <string.h>

/* The keys in cuLaunchKernel's `extra`: CU_LAUNCH_PARAM_END, _BUFFER_POINTER and _BUFFER_SIZE. */
enum { EXTRA_END, EXTRA_BUFFER, EXTRA_SIZE };

/* Takes a call's arguments from `extra`, in which the program has packed them itself. */
static enum status copy_buffer(void *const *extra, struct kernel_call *call)
{
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (; (uintptr_t)extra[0] != EXTRA_END; extra += 2) {
        if ((uintptr_t)extra[0] > EXTRA_SIZE)
            return STATUS_INVALID_VALUE;
        if ((uintptr_t)extra[0] == EXTRA_BUFFER)
            buffer = extra[1];
        else
            size = extra[1];
    }
    /* A structure of the parameters may be padded beyond the last. */
    if (call->parameter_bytes && (!buffer || !size || *size < call->parameter_bytes))
        return STATUS_INVALID_VALUE;
    if (call->parameter_bytes)
        memcpy(call->parameters, buffer, call->parameter_bytes);
    return STATUS_OK;
}

enum status kernel_call_prepare(const struct kernel_request *request, struct kernel_call *call)
{
    struct function *function = NULL;
    RETURN_IF_ERROR(function_find(request->function, &function));
    RETURN_IF_ERROR(require(!request->arguments || !request->extra));
    const struct kernel_description *description = function->description;
    *call = (struct kernel_call){.function = request->function,
                                 .shape = {.grid = request->grid,
                                           .block = request->block,
                                           .dynamic_shared_bytes = request->shared_bytes,
                                           .carve_out_percent = -1},
                                 .parameters = call->parameters,
                                 .parameter_bytes = description->parameter_bytes};
    if (request->extra)
        return copy_buffer(request->extra, call);
    memset(call->parameters, 0, call->parameter_bytes);
    for (uint32_t i = 0; i < description->parameter_count; i++) {
        if (!request->arguments || !request->arguments[i])
            return STATUS_INVALID_VALUE;
        memcpy(call->parameters + description->parameters[i].offset, request->arguments[i],
               description->parameters[i].bytes);
    }
    return STATUS_OK;
}

enum status kernel_call_command(const struct kernel_call *call, enum command_kind kind, struct command *command)
{
    struct function *function = NULL;
    uint32_t on_device = 0;
    RETURN_IF_ERROR(function_find_on_device(call->function, &function, &on_device));
    const struct kernel_attributes *settings = &function->attributes;
    *command = (struct command){
        .kind = kind, .payload_bytes = call->parameter_bytes, .handle = on_device, .launch = call->shape};
    struct launch_command *shape = &command->launch;
    shape->dynamic_shared_limit = (uint32_t)settings->max_dynamic_shared_bytes;
    if (shape->carve_out_percent < 0)
        shape->carve_out_percent = settings->carve_out_percent < 0 ? default_carve_out() : settings->carve_out_percent;
    if (!shape->cluster.x)
        shape->cluster = settings->cluster;
    if (extent_volume(shape->cluster) <= PORTABLE_CLUSTER_CTAS || settings->allows_large_clusters)
        return STATUS_OK;
    complain("kernel %s: a cluster of over %d CTAs needs cudaFuncAttributeNonPortableClusterSizeAllowed",
             function->name, PORTABLE_CLUSTER_CTAS);
    return STATUS_INVALID_CLUSTER;
}

/* Turns the status of a launch into the driver API's, which has no error of its own for an impossible shape. */
static enum status driver_status(enum status status)
{
    return status == STATUS_INVALID_CONFIGURATION ? STATUS_INVALID_VALUE : status;
}

/* Checks a launch as the device will. */
static enum status check_command(const struct kernel_call *call, const struct command *command, struct error *error)
{
    const struct function *function = object_find(call->function, OBJECT_KERNEL);
    struct launch_command shape = launch_in_ctas(function->description, command->launch);
    return driver_status(launch_check(function->description, &shape, error));
}

enum status kernel_call_check(const struct kernel_call *call)
{
    struct command command;
    struct error error;
    enum status status = kernel_call_command(call, COMMAND_LAUNCH, &command);
    if (status != STATUS_OK)
        return heddle_note_launch(status);
    status = check_command(call, &command, &error);
    if (status != STATUS_OK)
        complain("kernel %s cannot be put in a graph: %s",
                 ((struct function *)object_find(call->function, OBJECT_KERNEL))->name, error.message);
    return heddle_note_launch(status);
}

enum status launch_wait_if_blocking(uint32_t stream)
{
    static _Atomic enum { UNREAD, RETURNS, BLOCKS } setting;
    if (setting == UNREAD) {
        const char *value = getenv("CUDA_LAUNCH_BLOCKING");
        setting = value && strtol(value, NULL, 10) != 0 ? BLOCKS : RETURNS;
    }
    struct command wait = {.kind = COMMAND_WAIT_STREAM, .flags = COMMAND_CONTINUES, .stream = stream};
    return setting == BLOCKS ? device_call(wait, NULL, NULL) : STATUS_OK;
}

/* Sends a launch to the device, and waits for a reply only if the launch might be refused. */
static enum status send(const struct kernel_call *call, uint32_t stream)
{
    struct command command;
    struct error ignored;
    RETURN_IF_ERROR(kernel_call_command(call, COMMAND_LAUNCH, &command));
    command.stream = stream;
    command.ranges = nvtx_current_ranges();
    /* A launch that will be refused is still sent, so that the device tells the user why. Only it knows what fits. */
    if (!command.launch.is_cooperative && !command.launch.cluster.x &&
        check_command(call, &command, &ignored) == STATUS_OK)
        return device_post(command, call->parameters);
    return driver_status(device_call(command, call->parameters, NULL));
}

/* Records the events that a launch's attributes name. An event that a kernel may trigger early is recorded when the
 * kernel ends, which CUDA allows. */
static enum status record_events(const struct launch_request *request, void *stream)
{
    enum status status = STATUS_OK;
    for (unsigned i = 0; i < request->attribute_count && status == STATUS_OK; i++)
        if (request->attributes[i].id == LAUNCH_TRIGGERED_EVENT || request->attributes[i].id == LAUNCH_STARTED_EVENT)
            status = cuEventRecord((void *)(uintptr_t)request->attributes[i].value.words[0], stream);
    return status;
}

/* Packs a launch, and sends it or, if the stream is being captured, adds a node for it. */
static enum status launch_in_stream(struct stream *stream, const struct launch_request *request,
                                    const struct kernel_request *wanted)
{
    uint8_t parameters[MAX_PARAMETER_BYTES];
    struct kernel_call call = {.parameters = parameters};
    RETURN_IF_ERROR(kernel_call_prepare(wanted, &call));
    RETURN_IF_ERROR(function_check_context(wanted->function));
    RETURN_IF_ERROR(apply_launch_attributes(&call.shape, request->attributes, request->attribute_count));
    if (!stream->capture)
        return send(&call, stream->handle);
    /* A node has no stream, so it keeps the priority of the one that it was captured from. */
    call.shape.priority = MIN(call.shape.priority, stream->priority);
    return capture_kernel(stream, &call);
}

/* Does the work of every entry point that launches a kernel. The kernel runs in its stream's context, with that
 * context's copy of its library. */
static enum status launch(const struct launch_request *request, void *stream_handle, void *function, void **arguments,
                          void **extra)
{
    struct kernel_request wanted = {.function = function,
                                    .grid = request->grid,
                                    .block = request->block,
                                    .shared_bytes = request->shared_bytes,
                                    .arguments = arguments,
                                    .extra = extra};
    struct stream *stream = NULL;
    enum status status = stream_for_work(stream_handle, &stream) ?: context_enter(stream->context);
    if (status == STATUS_OK)
        status = context_leave(launch_in_stream(stream, request, &wanted));
    status = heddle_note_launch(status) ?: record_events(request, stream_handle);
    return status != STATUS_OK || stream->capture ? status : launch_wait_if_blocking(stream->handle);
}

static const struct launch_attribute cooperative = {.id = LAUNCH_COOPERATIVE, .value = {.number = true}};

#define LAUNCH_PARAMETERS                                                                                  \
    void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, \
        unsigned block_z, unsigned shared_bytes, void *stream, void **arguments

/* The request that LAUNCH_PARAMETERS describe. It has the attribute `cooperative`, or no attributes. */
#define REQUEST(is_cooperative)                                                                               \
    &(struct launch_request)                                                                                  \
    {                                                                                                         \
        .grid = {grid_x, grid_y, grid_z}, .block = {block_x, block_y, block_z}, .shared_bytes = shared_bytes, \
        .stream = NULL, .attributes = &cooperative, .attribute_count = is_cooperative                         \
    }

ENTRY_WITH_PER_THREAD(cuLaunchKernel, _ptsz, (LAUNCH_PARAMETERS, void **extra),
                      launch(REQUEST(false), STREAM(stream), function, arguments, extra))
ENTRY_WITH_PER_THREAD(cuLaunchCooperativeKernel, _ptsz, (LAUNCH_PARAMETERS),
                      launch(REQUEST(true), STREAM(stream), function, arguments, NULL))
ENTRY_WITH_PER_THREAD(cuLaunchKernelEx, _ptsz,
                      (const struct launch_request *request, void *function, void **arguments, void **extra),
                      request ? launch(request, STREAM(request->stream), function, arguments, extra)
                              : STATUS_INVALID_VALUE)

EXPORT enum status heddle_note_launch(enum status status)
{
    if (status == STATUS_OK || status == STATUS_UNLOADING || !connection_is_open())
        return status;
    struct command command = {.kind = COMMAND_CONTROL, .control = {.action = CONTROL_LAUNCH_FAILED, .value = status}};
    device_call_after_failure(command, &(struct reply){0});
    return status;
}
