#include "cuda/driver/contexts/context.h"

#include <pthread.h>

enum { LEAST_URGENT = 0, MOST_URGENT = -5, WAIT_AUTOMATICALLY = 1 };

/* A thread's own default streams: one for each context in which it has asked for one. They end with the thread. */
typedef LIST(void *) handle_list;
static _Thread_local handle_list own_streams;
static pthread_key_t thread_end;

int clamp_priority(int priority)
{
    return MAX(MOST_URGENT, MIN(priority, LEAST_URGENT));
}

void stream_init(struct stream *stream, uint32_t on_device, struct context *context)
{
    *stream = (struct stream){.handle = on_device, .context = context, .wait_policy = {WAIT_AUTOMATICALLY}};
}

static enum status create(void **handle, unsigned flags, int priority)
{
    struct context *context = context_current();
    struct command command = {COMMAND_CREATE_STREAM, .stream = context->default_stream.handle,
                              .new_stream = {clamp_priority(priority), flags}};
    struct reply reply = {0};
    enum status status = require(handle && flags <= STREAM_NON_BLOCKING) ?: device_call(command, NULL, &reply);
    if (status != STATUS_OK)
        return status;
    struct stream stream;
    stream_init(&stream, (uint32_t)reply.values[0], context);
    stream.flags = flags;
    stream.priority = command.new_stream.priority;
    return object_create(handle, OBJECT_STREAM, &stream, sizeof stream) ? STATUS_OK : STATUS_OUT_OF_MEMORY;
}

static void destroy_own_streams(void *streams)
{
    handle_list *list = streams;
    FOR_EACH_ITEM(handle, list)
        cuStreamDestroy(*handle);
    free(list->items);
    *list = (handle_list){0};
}

static void watch_for_thread_ends(void)
{
    pthread_key_create(&thread_end, destroy_own_streams);
}

static enum status find_own_stream(struct stream **stream)
{
    for (size_t i = own_streams.count; i-- > 0;) {
        *stream = object_find(own_streams.items[i], OBJECT_STREAM);
        if (!*stream)
            LIST_REMOVE(&own_streams, &own_streams.items[i]);
        else if ((*stream)->context == context_current())
            return STATUS_OK;
    }
    void *handle = NULL;
    enum status status = create(&handle, 0, LEAST_URGENT);
    if (status != STATUS_OK || !LIST_APPEND(&own_streams, handle))
        return status ?: STATUS_OUT_OF_MEMORY;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_thread_ends);
    pthread_setspecific(thread_end, &own_streams);
    return stream_find(handle, stream);
}

enum status stream_find(const void *handle, struct stream **stream)
{
    if (handle && handle != LEGACY_STREAM && handle != PER_THREAD_STREAM) {
        *stream = object_find(handle, OBJECT_STREAM);
        return *stream ? STATUS_OK : STATUS_INVALID_HANDLE;
    }
    enum status status = need_context();
    if (status != STATUS_OK)
        return status;
    return handle == PER_THREAD_STREAM ? find_own_stream(stream) : GIVE(stream, &context_current()->default_stream);
}

enum status stream_handle(const void *handle, uint32_t *on_device)
{
    struct stream *stream = NULL;
    return stream_for_work(handle, &stream)
               ?: stream->capture ? capture_spoil(stream, STATUS_CAPTURE_FORBIDS)
                                  : GIVE(on_device, stream->handle);
}

static enum status destroy(void *handle)
{
    struct stream *stream = object_find(handle, OBJECT_STREAM);
    if (!stream)
        return STATUS_INVALID_HANDLE;
    struct command command = {COMMAND_DESTROY_STREAM, .stream = stream->handle};
    capture_forget_stream(stream);
    free(stream->frontier.items);
    free(stream->shown_frontier);
    object_destroy(handle);
    return device_post(command, NULL);
}

static enum status wait_for_stream(const void *handle, uint16_t flags)
{
    struct command command = {COMMAND_WAIT_STREAM, flags};
    return stream_handle(handle, &command.stream) ?: device_call(command, NULL, NULL);
}

/* Null for one that a stream does not keep. */
static union attribute_value *attribute_in(struct stream *stream, unsigned id)
{
    return id == LAUNCH_WINDOW        ? &stream->window
           : id == LAUNCH_WAIT_POLICY ? &stream->wait_policy
           : id == LAUNCH_DOMAIN      ? &stream->domain
           : id == LAUNCH_DOMAIN_MAP  ? &stream->domain_map
                                      : NULL;
}

static enum status get_attribute(const void *handle, unsigned id, union attribute_value *value)
{
    struct stream *stream = NULL;
    return stream_find(handle, &stream) ?: id == LAUNCH_PRIORITY ? GIVE(value, (union attribute_value){stream->priority})
           : require(attribute_in(stream, id)) ?: GIVE(value, *attribute_in(stream, id));
}

static enum status set_attribute(const void *handle, unsigned id, const union attribute_value *value)
{
    struct stream *stream = NULL;
    enum status status = stream_find(handle, &stream) ?: require(value);
    if (status != STATUS_OK || id == LAUNCH_PRIORITY)
        return status
                   ?: clamp_priority(value->number) == stream->priority ? STATUS_OK
                                                                        : unsupported("changing a stream's priority");
    return launch_apply(&(struct launch_command){0}, &(struct launch_attribute){id, *value}, 1)
               ?: GIVE(attribute_in(stream, id), *value);
}

static enum status copy_attributes(const void *to, const void *from)
{
    static const unsigned ids[] = {LAUNCH_WINDOW, LAUNCH_WAIT_POLICY, LAUNCH_DOMAIN, LAUNCH_DOMAIN_MAP};
    enum status status = STATUS_OK;
    union attribute_value value;
    for (size_t i = 0; i < COUNT_OF(ids) && status == STATUS_OK; i++)
        status = get_attribute(from, ids[i], &value) ?: set_attribute(to, ids[i], &value);
    return status;
}

/* For a stream that has been found. */
static const struct stream *known(const void *handle)
{
    struct stream *stream = NULL;
    stream_find(handle, &stream);
    return stream;
}

#define QUESTION(name, parameters, body)                            \
    ENTRY_WITH_TWIN(name, _ptsz, (void *stream, UNPACK parameters), \
                    stream_find(STREAM(stream), &(struct stream *){NULL}) ?: (body))

QUESTION(cuStreamGetFlags, (unsigned *flags), GIVE(flags, known(STREAM(stream))->flags))
QUESTION(cuStreamGetPriority, (int *priority), GIVE(priority, known(STREAM(stream))->priority))
QUESTION(cuStreamGetId, (uint64_t * id),
         GIVE(id, known(STREAM(stream))->context->id << 32 | known(STREAM(stream))->handle))
QUESTION(cuStreamGetDevice, (int *device), GIVE(device, 0))
QUESTION(cuStreamGetCtx, (void **context), GIVE(context, known(STREAM(stream))->context->handle))
QUESTION(cuStreamGetCtx_v2, (void **context, void **green),
         OFFER(green, NULL) ?: OFFER(context, known(STREAM(stream))->context->handle))

ENTRY(cuStreamCreate, (void **stream, unsigned flags), create(stream, flags, LEAST_URGENT))
ENTRY(cuStreamCreateWithPriority, (void **stream, unsigned flags, int priority), create(stream, flags, priority))
ENTRY(cuCtxGetStreamPriorityRange, (int *least, int *greatest),
      OFFER(least, LEAST_URGENT) ?: OFFER(greatest, MOST_URGENT))
ENTRY_WITH_TWIN(cuStreamSynchronize, _ptsz, (void *stream), wait_for_stream(STREAM(stream), 0))
ENTRY_WITH_TWIN(cuStreamQuery, _ptsz, (void *stream), wait_for_stream(STREAM(stream), COMMAND_POLLS))
ENTRY_WITH_TWIN(cuStreamGetAttribute, _ptsz, (void *stream, unsigned id, union attribute_value *value),
                get_attribute(STREAM(stream), id, value))
ENTRY_WITH_TWIN(cuStreamSetAttribute, _ptsz, (void *stream, unsigned id, const union attribute_value *value),
                set_attribute(STREAM(stream), id, value))
ENTRY_WITH_TWIN(cuStreamCopyAttributes, _ptsz, (void *to, void *from), copy_attributes(STREAM(to), STREAM(from)))

/* Python's collector destroys objects in any thread, which may have no context. */
EXPORT enum status cuStreamDestroy(void *stream)
{
    return need_driver() ?: destroy(stream);
}

ALIAS(cuStreamDestroy_v2, cuStreamDestroy)
