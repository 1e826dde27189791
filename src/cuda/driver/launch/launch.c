#include "cuda/driver/contexts/context.h"
#include "cuda/refusals.h"

#include <string.h>

enum { EXTRA_END, EXTRA_BUFFER, EXTRA_SIZE };

static enum status copy_buffer(void *const *extra, struct kernel_call *call)
{
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (; (uintptr_t)extra[0] != EXTRA_END; extra += 2) {
        if ((uintptr_t)extra[0] > EXTRA_SIZE)
            return STATUS_INVALID_VALUE;
        *((uintptr_t)extra[0] == EXTRA_BUFFER ? &buffer : (const void **)&size) = extra[1];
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
    enum status status = function_find(request->function, &function) ?: require(!request->arguments || !request->extra);
    if (status != STATUS_OK)
        return status;
    const struct kernel_description *description = function->description;
    *call = (struct kernel_call){request->function,
                                 {request->grid, request->block, request->shared_bytes, .carve_out_percent = -1},
                                 call->parameters,
                                 description->parameter_bytes};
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
    enum status status = function_find_on_device(call->function, &function, &on_device);
    if (status != STATUS_OK)
        return status;
    const struct kernel_attributes *settings = &function->attributes;
    *command =
        (struct command){kind, .payload_bytes = call->parameter_bytes, .handle = on_device, .launch = call->shape};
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

/* The driver has no error of its own for an impossible shape. */
static enum status as_drivers(enum status status)
{
    return status == STATUS_INVALID_CONFIGURATION ? STATUS_INVALID_VALUE : status;
}

static enum status check_command(const struct kernel_call *call, const struct command *command, struct error *error)
{
    const struct function *function = object_find(call->function, OBJECT_KERNEL);
    struct launch_command shape = launch_in_ctas(function->description, command->launch);
    return as_drivers(launch_check(function->description, &shape, error));
}

enum status kernel_call_check(const struct kernel_call *call)
{
    struct command command;
    struct error error;
    enum status status = kernel_call_command(call, COMMAND_LAUNCH, &command);
    if (status == STATUS_OK && (status = check_command(call, &command, &error)) != STATUS_OK)
        complain("kernel %s cannot be put in a graph: %s",
                 ((struct function *)object_find(call->function, OBJECT_KERNEL))->name, error.message);
    return heddle_note_launch(status);
}

enum status launch_apply(struct launch_command *shape, const struct launch_attribute *attributes, unsigned count)
{
    static _Atomic bool was_said;
    enum status status = require(attributes || !count);
    for (unsigned i = 0; i < count && status == STATUS_OK; i++) {
        const union attribute_value *value = &attributes[i].value;
        switch (attributes[i].id) {
        case LAUNCH_COOPERATIVE: shape->is_cooperative = value->number != 0; break;
        case LAUNCH_CLUSTER: shape->cluster = value->cluster; break;
        case LAUNCH_PRIORITY: shape->priority = clamp_priority(value->number); break;
        case LAUNCH_CARVE_OUT:
            status = require(value->number >= 0 && (shape->carve_out_percent = value->number) <= 100);
            break;
        case LAUNCH_WINDOW:
            status = value->words[1] ? note_unmodelled("an access policy window", &was_said) : STATUS_OK;
            break;
        /* These give leave, or state a preference, and a GPU need not follow them. */
        case LAUNCH_IGNORED:
        case LAUNCH_WAIT_POLICY:
        case LAUNCH_CLUSTER_POLICY:
        case LAUNCH_MAY_START_EARLY:
        case LAUNCH_DOMAIN_MAP:
        case LAUNCH_DOMAIN:
        case LAUNCH_PREFERRED_CLUSTER:
        case LAUNCH_LINK_POLICY:
        /* These need the stream. */
        case LAUNCH_TRIGGERED_EVENT:
        case LAUNCH_STARTED_EVENT: break;
        case LAUNCH_UPDATABLE:
            status = value->number ? unsupported("a node that kernels can update") : STATUS_OK;
            break;
        default: status = STATUS_INVALID_VALUE;
        }
    }
    return status;
}

enum status launch_block(uint32_t stream)
{
    static _Atomic enum { UNREAD, RETURNS, BLOCKS } setting;
    if (setting == UNREAD) {
        const char *value = getenv("CUDA_LAUNCH_BLOCKING");
        setting = value && strtol(value, NULL, 10) != 0 ? BLOCKS : RETURNS;
    }
    struct command wait = {COMMAND_WAIT_STREAM, COMMAND_CONTINUES, .stream = stream};
    return setting == BLOCKS ? device_call(wait, NULL, NULL) : STATUS_OK;
}

static enum status send(const struct kernel_call *call, uint32_t stream)
{
    struct command command;
    struct error ignored;
    enum status status = kernel_call_command(call, COMMAND_LAUNCH, &command);
    if (status != STATUS_OK)
        return status;
    command.stream = stream;
    command.ranges = open_ranges();
    /* A launch that will be refused is still sent, so that the device tells the user why. Only it knows what fits. */
    if (!command.launch.is_cooperative && !command.launch.cluster.x &&
        check_command(call, &command, &ignored) == STATUS_OK)
        return device_post(command, call->parameters);
    return as_drivers(device_call(command, call->parameters, NULL));
}

/* An event that a kernel may trigger early is recorded when the kernel ends, which CUDA allows. */
static enum status record_events(const struct launch_request *request, void *stream)
{
    enum status status = STATUS_OK;
    for (unsigned i = 0; i < request->attribute_count && status == STATUS_OK; i++)
        if (request->attributes[i].id == LAUNCH_TRIGGERED_EVENT || request->attributes[i].id == LAUNCH_STARTED_EVENT)
            status = cuEventRecord((void *)(uintptr_t)request->attributes[i].value.words[0], stream);
    return status;
}

static enum status launch_in(struct stream *stream, const struct launch_request *request,
                             const struct kernel_request *wanted)
{
    uint8_t parameters[MAX_PARAMETER_BYTES];
    struct kernel_call call = {.parameters = parameters};
    enum status status = kernel_call_prepare(wanted, &call);
    status = status ?: function_check_context(wanted->function);
    status = status ?: launch_apply(&call.shape, request->attributes, request->attribute_count);
    if (status != STATUS_OK)
        return status;
    return stream->capture ? capture_kernel(stream, &call) : send(&call, stream->handle);
}

/* The kernel runs in its stream's context, with that context's copy of its library. */
static enum status launch(const struct launch_request *request, void *stream_name, void *function, void **arguments,
                          void **extra)
{
    struct kernel_request wanted = {function, request->grid, request->block, request->shared_bytes, arguments, extra};
    struct stream *stream = NULL;
    enum status status = stream_for_work(stream_name, &stream) ?: context_enter(stream->context);
    if (status == STATUS_OK)
        status = context_leave(launch_in(stream, request, &wanted));
    status = heddle_note_launch(status) ?: record_events(request, stream_name);
    return status != STATUS_OK || stream->capture ? status : launch_block(stream->handle);
}

static const struct launch_attribute cooperative = {LAUNCH_COOPERATIVE, {true}};

#define LAUNCH_PARAMETERS                                                                                  \
    void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, \
        unsigned block_z, unsigned shared_bytes, void *stream, void **arguments
#define REQUEST(is_cooperative)                                                                                 \
    &(struct launch_request)                                                                                    \
    {                                                                                                           \
        {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, NULL, &cooperative, is_cooperative \
    }

ENTRY_WITH_TWIN(cuLaunchKernel, _ptsz, (LAUNCH_PARAMETERS, void **extra),
                launch(REQUEST(false), STREAM(stream), function, arguments, extra))
ENTRY_WITH_TWIN(cuLaunchCooperativeKernel, _ptsz, (LAUNCH_PARAMETERS),
                launch(REQUEST(true), STREAM(stream), function, arguments, NULL))
ENTRY_WITH_TWIN(cuLaunchKernelEx, _ptsz,
                (const struct launch_request *request, void *function, void **arguments, void **extra),
                request ? launch(request, STREAM(request->stream), function, arguments, extra) : STATUS_INVALID_VALUE)
