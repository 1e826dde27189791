#include "cuda/driver/streams/callbacks.h"

#include "cuda/driver/contexts/context.h"
#include "cuda/driver/contexts/stream_state.h"
#include "cuda/driver/link/connection.h"
#include "cuda/driver/streams/capture.h"
#include "cuda/driver/streams/streams.h"

#include <pthread.h>
#include <string.h>

/* What to call. It travels as the command's token, which the device hands back when the stream gets there. One of the
 * two functions is set. */
struct callback {
    void (*function)(void *data);
    void (*stream_callback)(void *stream, enum status status, void *data);
    void *stream, *data;
};

_Static_assert(sizeof(struct callback) == sizeof(((struct command *)0)->token), "a callback fills a command's token");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_t runner;
static _Atomic bool has_runner;

/* The thread's body: waits for each callback, runs it, and lets its stream go on. */
static void *run_all(void *unused)
{
    connection_mark_callback_thread();
    for (;;) {
        struct reply reply;
        if (device_call_after_failure((struct command){.kind = COMMAND_AWAIT_HOLD}, &reply) != STATUS_OK)
            return unused;
        struct callback callback;
        memcpy(&callback, reply.values, sizeof callback);
        if (callback.stream_callback)
            callback.stream_callback(callback.stream, reply.context_status, callback.data);
        else if (reply.context_status == STATUS_OK)
            callback.function(callback.data);
        device_call_after_failure((struct command){.kind = COMMAND_RELEASE_HOLD}, &reply);
    }
}

/* Runs in the child of a fork, which has none of its parent's threads. */
static void forget_runner(void)
{
    has_runner = false;
}

enum status callbacks_start(void)
{
    pthread_mutex_lock(&lock);
    static bool watches_forks;
    if (!watches_forks)
        watches_forks = pthread_atfork(NULL, NULL, forget_runner) == 0;
    if (!has_runner)
        has_runner = pthread_create(&runner, NULL, run_all, NULL) == 0;
    pthread_mutex_unlock(&lock);
    return require_memory(has_runner);
}

bool callbacks_have_started(void)
{
    return has_runner;
}

void callbacks_finish(void)
{
    pthread_mutex_lock(&lock);
    if (has_runner) {
        device_call_after_failure((struct command){.kind = COMMAND_END_HOLDS}, &(struct reply){0});
        pthread_join(runner, NULL);
    }
    has_runner = false;
    pthread_mutex_unlock(&lock);
}

static struct command callback_command(struct callback callback, uint32_t stream)
{
    struct command command = {.kind = COMMAND_HOLD, .stream = stream};
    memcpy(command.token, &callback, sizeof callback);
    return command;
}

struct command host_callback_command(struct host_request request)
{
    return callback_command((struct callback){.function = request.function, .data = request.data}, DEFAULT_STREAM);
}

/* Queues a callback in its stream. CUDA can capture a host function, but not the older kind of stream callback. */
static enum status add_callback(struct callback callback)
{
    struct stream *stream = NULL;
    RETURN_IF_ERROR(require(callback.function || callback.stream_callback));
    RETURN_IF_ERROR(stream_for_work(callback.stream, &stream));
    if (!stream->capture)
        return callbacks_start() ?: device_call(callback_command(callback, stream->handle), NULL, NULL);
    if (!callback.function)
        return capture_invalidate(stream, STATUS_CAPTURE_FORBIDS);
    return capture_request(
        stream,
        &(struct node_request){.type = NODE_HOST, .host = {.function = callback.function, .data = callback.data}});
}

ENTRY_WITH_PER_THREAD(cuLaunchHostFunc, _ptsz, (void *stream, void (*function)(void *), void *data),
                      add_callback((struct callback){
                          .function = function, .stream_callback = NULL, .stream = STREAM(stream), .data = data}))
ENTRY_WITH_PER_THREAD(cuStreamAddCallback, _ptsz,
                      (void *stream, void (*function)(void *, enum status, void *), void *data, unsigned flags),
                      require(!flags)
                          ?: add_callback((struct callback){.function = NULL,
                                                            .stream_callback = function,
                                                            .stream = STREAM(stream),
                                                            .data = data}))
