/* Streams and events. A cudaStream_t or a cudaEvent_t is a number in a table here, not an address, so that a stale or
 * wild one is an error and not a crash, and so that queuing work on one needs no reply. */
#include "cuda/runtime/runtime.h"

#include <pthread.h>
#include <stdlib.h>

enum { STREAM_NON_BLOCKING = 1, EVENT_NO_TIMING = 2, EVENT_INTERPROCESS = 4, EVENT_FLAGS = 7 };
enum { LEAST_URGENT = 0, MOST_URGENT = -5, FIRST_NUMBER = 0x48440000 };

struct object {
    enum object_kind { OBJECT_NONE, OBJECT_STREAM, OBJECT_EVENT } kind;
    uint32_t handle, generation;
    unsigned flags;
    int priority;
};

static struct {
    pthread_mutex_t lock;
    struct object *objects;
    size_t count, capacity;
} table = {PTHREAD_MUTEX_INITIALIZER};

static _Thread_local struct object own_stream;

static enum status create(struct object *object)
{
    struct command command = {object->kind == OBJECT_STREAM ? COMMAND_CREATE_STREAM : COMMAND_CREATE_EVENT,
                              .new_stream = {object->priority, object->flags & STREAM_NON_BLOCKING}};
    struct reply reply;
    enum status status = device_call(command, NULL, &reply);
    object->handle = (uint32_t)reply.values[0];
    object->generation = status == STATUS_OK ? connection_generation() : 0;
    return status;
}

static enum status create_numbered(void **number, struct object object)
{
    enum status status = number ? create(&object) : STATUS_INVALID_VALUE;
    if (status != STATUS_OK)
        return status;
    pthread_mutex_lock(&table.lock);
    struct object *larger =
        table.count == table.capacity ? reallocarray(table.objects, 2 * table.capacity + 16, sizeof object) : NULL;
    if (larger) {
        table.objects = larger;
        table.capacity = 2 * table.capacity + 16;
    }
    if (table.count < table.capacity) {
        *number = (void *)(FIRST_NUMBER + table.count);
        table.objects[table.count++] = object;
    } else {
        status = STATUS_OUT_OF_MEMORY;
    }
    pthread_mutex_unlock(&table.lock);
    return status;
}

static enum status look_up(const void *number, enum object_kind kind, bool forgets, struct object *object)
{
    size_t index = (uintptr_t)number - FIRST_NUMBER;
    enum status status = connection_open();
    pthread_mutex_lock(&table.lock);
    *object = index < table.count ? table.objects[index] : (struct object){0};
    bool valid = object->kind == kind && object->generation == connection_generation();
    if (valid && forgets)
        table.objects[index].kind = OBJECT_NONE;
    pthread_mutex_unlock(&table.lock);
    return status != STATUS_OK || valid ? status : STATUS_INVALID_HANDLE;
}

static enum status find_stream(void *stream, struct object *object)
{
    if (stream && stream != LEGACY_STREAM && stream != PER_THREAD_STREAM)
        return look_up(stream, OBJECT_STREAM, false, object);
    *object = (struct object){OBJECT_STREAM, DEFAULT_STREAM};
    enum status status = connection_open();
    if (stream != PER_THREAD_STREAM || status != STATUS_OK)
        return status;
    if (own_stream.generation != connection_generation() && (status = create(object)) == STATUS_OK)
        own_stream = *object;
    *object = own_stream;
    return status;
}

enum status stream_handle(void *stream, uint32_t *handle)
{
    struct object object;
    enum status status = find_stream(stream, &object);
    *handle = object.handle;
    return status;
}

EXPORT enum status cudaStreamCreateWithPriority(void **stream, unsigned flags, int priority)
{
    struct object object = {OBJECT_STREAM, .flags = flags, .priority = MAX(MOST_URGENT, MIN(priority, LEAST_URGENT))};
    return conclude(flags > STREAM_NON_BLOCKING ? STATUS_INVALID_VALUE : create_numbered(stream, object));
}

EXPORT enum status cudaStreamCreateWithFlags(void **stream, unsigned flags)
{
    return cudaStreamCreateWithPriority(stream, flags, LEAST_URGENT);
}

EXPORT enum status cudaStreamCreate(void **stream)
{
    return cudaStreamCreateWithFlags(stream, 0);
}

EXPORT enum status cudaStreamDestroy(void *stream)
{
    struct object object;
    enum status status = look_up(stream, OBJECT_STREAM, true, &object);
    return conclude(status != STATUS_OK
                        ? status
                        : device_post((struct command){COMMAND_DESTROY_STREAM, .stream = object.handle}, NULL));
}

EXPORT enum status cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    if (least)
        *least = LEAST_URGENT;
    if (greatest)
        *greatest = MOST_URGENT;
    return conclude(connection_open());
}

enum stream_fact { FLAGS, PRIORITY, DEVICE };

static enum status describe_stream(void *stream, enum stream_fact fact, int *value)
{
    struct object object;
    enum status status = value ? find_stream(stream, &object) : STATUS_INVALID_VALUE;
    if (status == STATUS_OK)
        *value = fact == FLAGS ? (int)object.flags : fact == PRIORITY ? object.priority : 0;
    return status;
}

static enum status wait_for_stream(void *stream, uint16_t flags)
{
    struct command command = {COMMAND_WAIT_STREAM, flags};
    enum status status = stream_handle(stream, &command.stream);
    return status != STATUS_OK ? status : device_call(command, NULL, NULL);
}

EXPORT_WITH_TWIN(cudaStreamGetFlags, _ptsz, (void *stream, int *flags), describe_stream(STREAM(stream), FLAGS, flags))
EXPORT_WITH_TWIN(cudaStreamGetPriority, _ptsz, (void *stream, int *priority),
                 describe_stream(STREAM(stream), PRIORITY, priority))
EXPORT_WITH_TWIN(cudaStreamGetDevice, _ptsz, (void *stream, int *device),
                 describe_stream(STREAM(stream), DEVICE, device))
/* Capture cannot be begun, so every stream's answer is "none", which is 0 as its device is. */
EXPORT_WITH_TWIN(cudaStreamIsCapturing, _ptsz, (void *stream, int *capture),
                 describe_stream(STREAM(stream), DEVICE, capture))
EXPORT_WITH_TWIN(cudaStreamSynchronize, _ptsz, (void *stream), wait_for_stream(STREAM(stream), 0))
EXPORT_WITH_TWIN(cudaStreamQuery, _ptsz, (void *stream), wait_for_stream(STREAM(stream), COMMAND_POLLS))

EXPORT enum status cudaEventCreateWithFlags(void **event, unsigned flags)
{
    bool valid = flags <= EVENT_FLAGS && (!(flags & EVENT_INTERPROCESS) || flags & EVENT_NO_TIMING);
    return conclude(valid ? create_numbered(event, (struct object){OBJECT_EVENT, .flags = flags})
                          : STATUS_INVALID_VALUE);
}

EXPORT enum status cudaEventCreate(void **event)
{
    return cudaEventCreateWithFlags(event, 0);
}

static enum status post_event_command(enum command_kind kind, void *event, void *stream, unsigned flags)
{
    struct command command = {kind};
    struct object object;
    /* The one flag there is means something only during capture. */
    enum status status = flags ? STATUS_INVALID_VALUE : stream_handle(stream, &command.stream);
    if (status != STATUS_OK ||
        (status = look_up(event, OBJECT_EVENT, kind == COMMAND_DESTROY_EVENT, &object)) != STATUS_OK)
        return status;
    command.handle = object.handle;
    return device_post(command, NULL);
}

EXPORT_WITH_TWIN(cudaEventRecord, _ptsz, (void *event, void *stream),
                 post_event_command(COMMAND_RECORD_EVENT, event, STREAM(stream), 0))
EXPORT_WITH_TWIN(cudaEventRecordWithFlags, _ptsz, (void *event, void *stream, unsigned flags),
                 post_event_command(COMMAND_RECORD_EVENT, event, STREAM(stream), flags))
EXPORT_WITH_TWIN(cudaStreamWaitEvent, _ptsz, (void *stream, void *event, unsigned flags),
                 post_event_command(COMMAND_AWAIT_EVENT, event, STREAM(stream), flags))

EXPORT enum status cudaEventDestroy(void *event)
{
    return conclude(post_event_command(COMMAND_DESTROY_EVENT, event, NULL, 0));
}

static enum status wait_for_event(void *event, uint16_t flags)
{
    struct object object;
    enum status status = look_up(event, OBJECT_EVENT, false, &object);
    return status != STATUS_OK
               ? status
               : device_call((struct command){COMMAND_WAIT_EVENT, flags, .handle = object.handle}, NULL, NULL);
}

EXPORT enum status cudaEventSynchronize(void *event)
{
    return conclude(wait_for_event(event, 0));
}

EXPORT enum status cudaEventQuery(void *event)
{
    return conclude(wait_for_event(event, COMMAND_POLLS));
}

/* Asking is a poll, so that a program that asks in a loop sees the event come. */
static enum status event_time(void *event, uint64_t *picoseconds)
{
    struct object object;
    struct reply reply = {0};
    enum status status = look_up(event, OBJECT_EVENT, false, &object);
    if (status == STATUS_OK)
        status = object.flags & EVENT_NO_TIMING ? STATUS_INVALID_HANDLE : wait_for_event(event, COMMAND_POLLS);
    if (status == STATUS_OK)
        status = device_call((struct command){COMMAND_EVENT_TIME, .handle = object.handle}, NULL, &reply);
    *picoseconds = reply.values[0];
    return status;
}

EXPORT enum status cudaEventElapsedTime(float *milliseconds, void *start, void *end)
{
    uint64_t start_ps = 0, end_ps = 0;
    enum status status = milliseconds ? event_time(start, &start_ps) : STATUS_INVALID_VALUE;
    if (status == STATUS_OK && (status = event_time(end, &end_ps)) == STATUS_OK)
        *milliseconds = (float)((double)(int64_t)(end_ps - start_ps) * 1e-9);
    return conclude(status);
}

#if CUDA_MAJOR == 12
EXPORT enum status cudaEventElapsedTime_v2(float *milliseconds, void *start, void *end)
    __attribute__((alias("cudaEventElapsedTime")));
#endif
