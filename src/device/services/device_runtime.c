/* CUDA's device runtime: the calls with which a kernel launches kernels. They arrive while an engine runs, one at a
 * time, and only queue work, which the device takes up when the engine returns. */
#include "base/clocked/clock.h"
#include "device/internal.h"
#include "protocol/attributes.h"
#include "protocol/boxes.h"

#include <inttypes.h>

/* The values of cudaStream_t. */
enum { STREAM_LEGACY = 1, STREAM_PER_THREAD, STREAM_TAIL, STREAM_FIRE_AND_FORGET, FIRST_NAMED_STREAM = 256 };
enum {
    STREAM_NON_BLOCKING = 1,
    EVENT_NO_TIMING = 2,
    DEVICE_TO_DEVICE = 3,
    INFERRED_DIRECTION = 4,
    FOUR_BYTE_BANKS = 1
};

struct caller {
    const struct runtime_call *call;
    const uint64_t *arguments;
    struct context *context;
    struct family *family;
    bool gives_value; /* in place of its status */
    uint64_t value;
};

typedef enum status runtime_handler(struct caller *caller);

static uint64_t thread_key(const struct caller *caller)
{
    return caller->call->cta * MAX_CTA_THREADS + caller->call->thread;
}

/* Stores a result where the first argument points. */
static enum status give(const struct caller *caller, void *data, size_t bytes)
{
    uint64_t address = caller->arguments[0];
    return address && caller->call->transfer(caller->call, address, data, bytes, true) ? STATUS_OK
                                                                                       : STATUS_INVALID_VALUE;
}

static enum status give_int(const struct caller *caller, uint64_t value)
{
    return give(caller, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
}

static struct stream *own_stream(const struct caller *caller, enum belonging_kind kind, uint64_t key)
{
    struct belonging *belonging = belonging_need(caller->family, kind, key);
    if (belonging && !belonging->stream)
        belonging->stream = family_add_stream(caller->context, caller->family);
    return belonging ? belonging->stream : NULL;
}

static struct stream *stream_named(const struct caller *caller, uint64_t name)
{
    struct family *family = caller->family;
    if (name == STREAM_PER_THREAD || (!name && caller->call->has_own_stream))
        return own_stream(caller, OWN_THREAD_STREAM, thread_key(caller));
    if (name <= STREAM_LEGACY)
        return own_stream(caller, OWN_CTA_STREAM, caller->call->cta);
    if (name == STREAM_TAIL)
        return family->tail = family->tail ? family->tail : family_add_stream(caller->context, family);
    if (name == STREAM_FIRE_AND_FORGET)
        return family_add_stream(caller->context, family);
    const struct belonging *named = belonging_find(family, OWN_NAMED_STREAM, name);
    return named ? named->stream : NULL;
}

static enum status queue(const struct caller *caller, uint64_t stream_name, struct command command, struct text payload)
{
    struct device *device = caller->context->device;
    struct stream *stream = stream_named(caller, stream_name);
    if (!stream)
        return STATUS_INVALID_HANDLE;
    uint64_t now_ps = cycle_to_ps(caller->call->cycle, device->options.hardware->sm.hertz);
    enum status status = queue_in_stream(caller->context, stream, command, payload, now_ps);
    if (stream_name == STREAM_FIRE_AND_FORGET)
        stream_destroy(caller->context, stream);
    if (device->engine->is_timed)
        device->engine->submit(device->engine, NULL);
    return status;
}

/* Launches */

static enum status kernel_at(const struct caller *caller, uint64_t address, const struct loaded_kernel **kernel)
{
    struct loaded_module *module = caller->family->home->first->launch.kernel->module;
    const struct function *function = module_function_at(&module->module, address);
    if (!function || !function->is_kernel)
        return STATUS_INVALID_FUNCTION;
    return module_kernel(caller->context, module, function, kernel);
}

static struct extent extent_in(const uint64_t *words)
{
    return (struct extent){(uint32_t)words[0], (uint32_t)(words[0] >> 32), (uint32_t)words[1]};
}

/* From a grid, a block and a size. */
static struct launch_command shape_in(const uint64_t *words)
{
    return (struct launch_command){extent_in(words), extent_in(words + 2), words[4], UINT32_MAX, -1};
}

static struct belonging *new_buffer(struct caller *caller, uint64_t bytes)
{
    struct memory *memory = &caller->context->memory;
    struct range *range = memory_allocate(memory, bytes, 1, MEMORY_DEVICE | MEMORY_MODULE);
    struct belonging *buffer = range ? belonging_need(caller->family, OWN_BUFFER, range->start) : NULL;
    if (buffer)
        caller->value = buffer->key;
    else if (range)
        memory_free(memory, range);
    return buffer;
}

static enum status get_buffer(struct caller *caller)
{
    caller->gives_value = true;
    if (caller->arguments[1] > MAX_KERNEL_PARAM_BYTES)
        return STATUS_INVALID_VALUE;
    return new_buffer(caller, caller->arguments[1]) ? STATUS_OK : STATUS_OUT_OF_MEMORY;
}

static enum status get_shaped_buffer(struct caller *caller)
{
    const struct loaded_kernel *kernel = NULL;
    enum status status = kernel_at(caller, caller->arguments[0], &kernel);
    struct belonging *buffer = status == STATUS_OK ? new_buffer(caller, kernel->description->parameter_bytes) : NULL;
    caller->gives_value = true;
    if (!buffer)
        return status ?: STATUS_OUT_OF_MEMORY;
    buffer->kernel = kernel;
    buffer->shape = shape_in(caller->arguments + 1);
    return STATUS_OK;
}

/* The launches that are pending however soon children run: the caller's ancestors, and their tail launches. */
static uint64_t count_blocked_launches(const struct family *family)
{
    uint64_t count = 0;
    for (; family && !family->graph; family = family->home->owner)
        count += family->tail_launches + (family->home->first->launch.record->parent != NULL);
    return count;
}

/* The functional engine runs children later than a card would, so there only blocked launches count to the limit. */
static bool has_too_many_pending(const struct caller *caller)
{
    enum { MOST_PENDING = 1 << 20 }; /* ends a recursion that has run away */
    const struct context *context = caller->context;
    uint64_t limit = context->limits[LIMIT_PENDING_LAUNCHES];
    if (context->pending_launches < limit)
        return false;
    return context->device->engine->is_timed || context->pending_launches >= MOST_PENDING ||
           count_blocked_launches(caller->family) >= limit;
}

static enum status check_pending(const struct caller *caller)
{
    struct context *context = caller->context;
    if (!has_too_many_pending(caller))
        return STATUS_OK;
    if (!context->was_told_of_pending_limit)
        device_report(
            context->device,
            "a launch from a kernel was refused, as %" PRIu64
            " are pending; cudaLimitDevRuntimePendingLaunchCount or --set pending-launches=N raises that limit",
            context->pending_launches);
    if (!context->was_told_of_pending_limit && context->device->checker)
        checker_count_error(context->device->checker);
    context->was_told_of_pending_limit = true;
    results_note(&context->device->results, RUN_REFUSED,
                 "a launch from a kernel was refused, as too many were pending");
    return STATUS_TOO_MANY_LAUNCHES;
}

/* Uses the buffer up. */
static enum status launch(const struct caller *caller, const struct loaded_kernel *kernel, struct launch_command shape,
                          struct belonging *buffer, uint64_t stream)
{
    size_t bytes = kernel->description->parameter_bytes;
    struct text parameters = {buffer  ? (const char *)memory_view(&caller->context->memory, buffer->key, bytes)
                              : bytes ? NULL
                                      : "",
                              bytes};
    struct command command = {COMMAND_LAUNCH, .handle = kernel->description->handle, .launch = shape};
    enum status status = !parameters.start ? STATUS_INVALID_VALUE
                                           : check_pending(caller) ?: queue(caller, stream, command, parameters);
    caller->family->tail_launches += status == STATUS_OK && stream == STREAM_TAIL;
    if (buffer)
        belonging_release(caller->context, caller->family, buffer);
    return status;
}

static enum status launch_buffer(struct caller *caller)
{
    const struct loaded_kernel *kernel = NULL;
    struct belonging *buffer = belonging_find(caller->family, OWN_BUFFER, caller->arguments[1]);
    return kernel_at(caller, caller->arguments[0], &kernel)
               ?: launch(caller, kernel, shape_in(caller->arguments + 2), buffer, caller->arguments[7]);
}

static enum status launch_shaped_buffer(struct caller *caller)
{
    struct belonging *buffer = belonging_find(caller->family, OWN_BUFFER, caller->arguments[0]);
    return buffer && buffer->kernel ? launch(caller, buffer->kernel, buffer->shape, buffer, caller->arguments[1])
                                    : STATUS_INVALID_VALUE;
}

/* Streams and events */

static enum status new_stream(struct caller *caller)
{
    uint64_t name = FIRST_NAMED_STREAM + (uint64_t)caller->context->streams.count;
    if (caller->arguments[1] != STREAM_NON_BLOCKING)
        return STATUS_INVALID_VALUE;
    return own_stream(caller, OWN_NAMED_STREAM, name) ? give(caller, &name, sizeof name) : STATUS_OUT_OF_MEMORY;
}

static enum status new_event(struct caller *caller)
{
    if (caller->arguments[1] != EVENT_NO_TIMING)
        return STATUS_INVALID_VALUE;
    uint64_t name = event_create(caller->context);
    return name && belonging_need(caller->family, OWN_EVENT, name) ? give(caller, &name, sizeof name)
                                                                   : STATUS_OUT_OF_MEMORY;
}

static enum status destroy_named(struct caller *caller)
{
    enum belonging_kind kind = caller->call->function == RUNTIME_StreamDestroy ? OWN_NAMED_STREAM : OWN_EVENT;
    struct belonging *named = belonging_find(caller->family, kind, caller->arguments[0]);
    if (named)
        belonging_release(caller->context, caller->family, named);
    return named ? STATUS_OK : STATUS_INVALID_HANDLE;
}

static enum status use_event(struct caller *caller)
{
    bool waits = caller->call->function == RUNTIME_StreamWaitEvent;
    uint64_t event = caller->arguments[waits], stream = caller->arguments[!waits];
    if (!belonging_find(caller->family, OWN_EVENT, event))
        return STATUS_INVALID_HANDLE;
    if (caller->arguments[2] || stream == STREAM_TAIL || stream == STREAM_FIRE_AND_FORGET)
        return STATUS_INVALID_VALUE;
    struct command command = {waits ? COMMAND_AWAIT_EVENT : COMMAND_RECORD_EVENT, .handle = (uint32_t)event};
    return queue(caller, stream, command, text_of(""));
}

/* Memory */

static enum status queue_box(const struct caller *caller, enum command_kind kind, struct copy_command box,
                             uint64_t slices, uint64_t stream)
{
    box.further_slices = slices - 1;
    return box.row_bytes && box.rows && slices ? queue(caller, stream, (struct command){kind, .copy = box}, text_of(""))
                                               : STATUS_OK;
}

static enum status check_direction(uint64_t direction)
{
    return direction == DEVICE_TO_DEVICE || direction == INFERRED_DIRECTION ? STATUS_OK : STATUS_INVALID_DIRECTION;
}

static enum status copy_row(struct caller *caller)
{
    const uint64_t *in = caller->arguments;
    return check_direction(in[3])
               ?: queue_box(caller, COMMAND_COPY, (struct copy_command){in[0], in[1], in[2], 1}, 1, in[4]);
}

static enum status copy_rows(struct caller *caller)
{
    const uint64_t *in = caller->arguments;
    struct copy_command box = {in[0], in[2], in[4], in[5], in[1], in[3]};
    return check_direction(in[6]) ?: queue_box(caller, COMMAND_COPY, box, 1, in[7]);
}

static uint64_t corner_of(struct box_side side)
{
    return side.memory.address + side.corner.x + (side.corner.y + side.corner.z * side.memory.rows) * side.memory.pitch;
}

static enum status copy_slices(struct caller *caller)
{
    struct box_copy copy;
    if (!caller->call->transfer(caller->call, caller->arguments[0], &copy, sizeof copy, false) || copy.to.array ||
        copy.from.array)
        return STATUS_INVALID_VALUE;
    struct pitched_memory to = copy.to.memory, from = copy.from.memory;
    struct copy_command box = {corner_of(copy.to),
                               corner_of(copy.from),
                               copy.size.x,
                               copy.size.y,
                               to.pitch,
                               from.pitch,
                               .to_slice_pitch = to.pitch * to.rows,
                               from.pitch * from.rows};
    return check_direction(copy.direction) ?: queue_box(caller, COMMAND_COPY, box, copy.size.z, caller->arguments[1]);
}

static enum status fill_row(struct caller *caller)
{
    const uint64_t *in = caller->arguments;
    return queue_box(caller, COMMAND_FILL, (struct copy_command){in[0], in[1], in[2], 1}, 1, in[3]);
}

static enum status fill_rows(struct caller *caller)
{
    const uint64_t *in = caller->arguments;
    return queue_box(caller, COMMAND_FILL, (struct copy_command){in[0], in[2], in[3], in[4], in[1]}, 1, in[5]);
}

static enum status fill_slices(struct caller *caller)
{
    const uint64_t *in = caller->arguments;
    struct copy_command box = {in[0], in[4], in[5], in[6], in[1], .to_slice_pitch = in[1] * in[3]};
    return queue_box(caller, COMMAND_FILL, box, in[7], in[8]);
}

static enum status allocate(struct caller *caller)
{
    uint64_t address = heap_allocate(caller->context, caller->arguments[1]);
    return give(caller, &address, sizeof address) ?: address ? STATUS_OK : STATUS_OUT_OF_MEMORY;
}

static enum status release(struct caller *caller)
{
    return !caller->arguments[0] || heap_release(caller->context, caller->arguments[0]) ? STATUS_OK
                                                                                        : STATUS_INVALID_VALUE;
}

/* Questions */

static enum status last_error(struct caller *caller)
{
    struct belonging *error = belonging_find(caller->family, OWN_LAST_ERROR, thread_key(caller));
    caller->gives_value = true;
    caller->value = error ? error->status : STATUS_OK;
    if (error && caller->call->function == RUNTIME_GetLastError)
        belonging_release(caller->context, caller->family, error);
    return STATUS_OK;
}

static enum status error_words(struct caller *caller)
{
    struct status_words words = status_words((enum status)caller->arguments[0]);
    caller->gives_value = true;
    caller->value = context_string(caller->context,
                                   caller->call->function == RUNTIME_GetErrorName ? words.runtime_name : words.message);
    return STATUS_OK;
}

static enum status fixed_setting(struct caller *caller)
{
    static const int settings[RUNTIME_FUNCTION_COUNT] = {[RUNTIME_GetDeviceCount] = 1,
                                                         [RUNTIME_RuntimeGetVersion] = DRIVER_VERSION,
                                                         [RUNTIME_DeviceGetSharedMemConfig] = FOUR_BYTE_BANKS};
    return give_int(caller, (uint64_t)settings[caller->call->function]);
}

static enum status get_attribute(struct caller *caller)
{
    uint64_t attribute = caller->arguments[1];
    if (caller->arguments[2] || attribute - 1 >= LAST_ATTRIBUTE)
        return caller->arguments[2] ? STATUS_INVALID_DEVICE : STATUS_INVALID_VALUE;
    return give_int(caller, device_attribute(&caller->context->device->description, (unsigned)attribute));
}

static enum status get_limit(struct caller *caller)
{
    uint64_t limit = caller->arguments[1];
    return limit < LIMIT_COUNT ? give(caller, &caller->context->limits[limit], sizeof(uint64_t))
                               : STATUS_UNSUPPORTED_LIMIT;
}

static enum status get_kernel_attributes(struct caller *caller)
{
    const struct loaded_kernel *kernel = NULL;
    enum status status = kernel_at(caller, caller->arguments[1], &kernel);
    if (status != STATUS_OK)
        return status;
    struct kernel_attributes attributes = kernel_attributes(&caller->context->device->description, kernel->description);
    return give(caller, &attributes, sizeof attributes);
}

static enum status get_occupancy(struct caller *caller)
{
    const struct loaded_kernel *kernel = NULL;
    struct launch_command shape = {
        {1, 1, 1}, {(uint32_t)caller->arguments[2], 1, 1}, caller->arguments[3], UINT32_MAX, -1};
    return kernel_at(caller, caller->arguments[1], &kernel)
               ?: give_int(caller, launch_footprint(caller->context->device, kernel, &shape).ctas_per_sm);
}

static runtime_handler *const handlers[RUNTIME_FUNCTION_COUNT] = {
    [RUNTIME_GetParameterBuffer] = get_buffer,
    [RUNTIME_GetParameterBufferV2] = get_shaped_buffer,
    [RUNTIME_LaunchDevice] = launch_buffer,
    [RUNTIME_LaunchDeviceV2] = launch_shaped_buffer,
    [RUNTIME_StreamCreateWithFlags] = new_stream,
    [RUNTIME_StreamDestroy] = destroy_named,
    [RUNTIME_StreamWaitEvent] = use_event,
    [RUNTIME_EventCreateWithFlags] = new_event,
    [RUNTIME_EventRecord] = use_event,
    [RUNTIME_EventRecordWithFlags] = use_event,
    [RUNTIME_EventDestroy] = destroy_named,
    [RUNTIME_MemcpyAsync] = copy_row,
    [RUNTIME_Memcpy2DAsync] = copy_rows,
    [RUNTIME_Memcpy3DAsync] = copy_slices,
    [RUNTIME_MemsetAsync] = fill_row,
    [RUNTIME_Memset2DAsync] = fill_rows,
    [RUNTIME_Memset3DAsync] = fill_slices,
    [RUNTIME_Malloc] = allocate,
    [RUNTIME_Free] = release,
    [RUNTIME_GetLastError] = last_error,
    [RUNTIME_PeekAtLastError] = last_error,
    [RUNTIME_GetErrorString] = error_words,
    [RUNTIME_GetErrorName] = error_words,
    [RUNTIME_GetDevice] = fixed_setting,
    [RUNTIME_GetDeviceCount] = fixed_setting,
    [RUNTIME_RuntimeGetVersion] = fixed_setting,
    [RUNTIME_DeviceGetAttribute] = get_attribute,
    [RUNTIME_DeviceGetLimit] = get_limit,
    [RUNTIME_DeviceGetCacheConfig] = fixed_setting,
    [RUNTIME_DeviceGetSharedMemConfig] = fixed_setting,
    [RUNTIME_FuncGetAttributes] = get_kernel_attributes,
    [RUNTIME_OccupancyMaxActiveBlocksPerMultiprocessor] = get_occupancy,
    [RUNTIME_OccupancyMaxActiveBlocksPerMultiprocessorWithFlags] = get_occupancy,
};

uint64_t device_runtime_call(struct context *context, const struct runtime_call *call)
{
    struct caller caller = {call, call->arguments, context, family_of(stream_of_launch(call->launch))};
    if (!caller.family)
        return STATUS_OUT_OF_MEMORY;
    enum status status = handlers[call->function](&caller);
    struct belonging *error =
        status != STATUS_OK ? belonging_need(caller.family, OWN_LAST_ERROR, thread_key(&caller)) : NULL;
    if (error)
        error->status = status;
    return caller.gives_value ? caller.value : status;
}
