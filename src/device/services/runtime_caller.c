#include "device/services/runtime_caller.h"

#include "base/clocked/clock.h"
#include "device/work/child_commands.h"

uint64_t caller_thread_key(const struct caller *caller)
{
    return caller->call->cta * MAX_CTA_THREADS + caller->call->thread;
}

enum status caller_give(const struct caller *caller, void *data, size_t bytes)
{
    uint64_t address = caller->arguments[0];
    if (!address)
        return STATUS_INVALID_VALUE;
    bool is_stored = caller->call->transfer(caller->call, address, data, bytes, true);
    return is_stored ? STATUS_OK : STATUS_INVALID_VALUE;
}

enum status caller_find_kernel(const struct caller *caller, uint64_t address, struct loaded_kernel **kernel)
{
    struct loaded_module *module = caller->launch->kernel->module;
    const struct function *function = module_function_at(&module->module, address);
    if (!function || !function->is_kernel)
        return STATUS_INVALID_FUNCTION;
    return kernel_need(caller->context, module, function, kernel);
}

struct stream *caller_own_stream(const struct caller *caller, enum resource_kind kind, uint64_t key)
{
    struct child_resource *resource = child_resource_need(caller->group, kind, key);
    if (!resource)
        return NULL;
    if (!resource->stream)
        resource->stream = child_group_add_stream(caller->context, caller->group);
    return resource->stream;
}

/* The stream that a cudaStream_t names for the calling thread, or null. */
static struct stream *stream_named(const struct caller *caller, uint64_t name)
{
    struct child_group *group = caller->group;
    if (name == STREAM_PER_THREAD || (!name && caller->call->has_own_stream))
        return caller_own_stream(caller, RESOURCE_THREAD_STREAM, caller_thread_key(caller));
    if (name <= STREAM_LEGACY)
        return caller_own_stream(caller, RESOURCE_CTA_STREAM, caller->call->cta);
    if (name == STREAM_TAIL) {
        if (!group->tail)
            group->tail = child_group_add_stream(caller->context, group);
        return group->tail;
    }
    if (name == STREAM_FIRE_AND_FORGET)
        return child_group_add_stream(caller->context, group);
    const struct child_resource *named = child_resource_find(group, RESOURCE_NAMED_STREAM, name);
    return named ? named->stream : NULL;
}

enum status caller_queue(const struct caller *caller, uint64_t stream_name, struct command command, struct text payload)
{
    const struct device *device = caller->context->device;
    struct stream *stream = stream_named(caller, stream_name);
    if (!stream)
        return STATUS_INVALID_HANDLE;
    uint64_t now_ps = cycle_to_ps(caller->call->cycle, device->hardware->sm.hertz);
    enum status status = queue_child_command(caller->context, stream, command, payload, now_ps);
    if (stream_name == STREAM_FIRE_AND_FORGET)
        stream_destroy(caller->context, stream);
    if (device->engine->interrupt)
        device->engine->interrupt(device->engine);
    return status;
}
