/* Host functions in streams. One thread runs them, in the order in which the device reaches them. */
#include "cuda/driver/driver.h"

#include <pthread.h>
#include <string.h>

/* A hold's token. */
struct callback {
    void (*function)(void *data);
    void (*stream_callback)(void *stream, enum status status, void *data);
    void *stream, *data;
};

_Static_assert(sizeof(struct callback) == sizeof(((struct command *)0)->token), "it travels whole");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_t runner;
static _Atomic bool has_runner;

static void *run_all(void *unused)
{
    connection_note_host_function_thread();
    for (struct reply reply; device_call_regardless((struct command){COMMAND_AWAIT_HOLD}, &reply) == STATUS_OK;) {
        struct callback callback;
        memcpy(&callback, reply.values, sizeof callback);
        if (callback.stream_callback)
            callback.stream_callback(callback.stream, reply.context_status, callback.data);
        else if (reply.context_status == STATUS_OK)
            callback.function(callback.data);
        device_call_regardless((struct command){COMMAND_RELEASE_HOLD}, &reply);
    }
    return unused;
}

static void forget_runner(void)
{
    has_runner = false;
}

enum status callbacks_start(void)
{
    pthread_mutex_lock(&lock);
    static bool watches_forks;
    watches_forks = watches_forks || pthread_atfork(NULL, NULL, forget_runner) == 0;
    has_runner = has_runner || pthread_create(&runner, NULL, run_all, NULL) == 0;
    pthread_mutex_unlock(&lock);
    return has_runner ? STATUS_OK : STATUS_OUT_OF_MEMORY;
}

bool callbacks_have_started(void)
{
    return has_runner;
}

void callbacks_finish(void)
{
    pthread_mutex_lock(&lock);
    if (has_runner) {
        device_call_regardless((struct command){COMMAND_END_HOLDS}, &(struct reply){0});
        pthread_join(runner, NULL);
    }
    has_runner = false;
    pthread_mutex_unlock(&lock);
}

static struct command hold_for(struct callback callback, uint32_t stream)
{
    struct command command = {COMMAND_HOLD, .stream = stream};
    memcpy(command.token, &callback, sizeof callback);
    return command;
}

struct command host_command(struct host_request request)
{
    return hold_for((struct callback){request.function, .data = request.data}, DEFAULT_STREAM);
}

static enum status add_callback(struct callback callback)
{
    struct stream *stream = NULL;
    enum status status =
        require(callback.function || callback.stream_callback) ?: stream_for_work(callback.stream, &stream);
    if (status != STATUS_OK || !stream->capture)
        return status ?: callbacks_start() ?: device_call(hold_for(callback, stream->handle), NULL, NULL);
    return callback.function
               ? capture_request(stream, &(struct node_request){NODE_HOST, .host = {callback.function, callback.data}})
               : capture_spoil(stream, STATUS_CAPTURE_FORBIDS);
}

ENTRY_WITH_TWIN(cuLaunchHostFunc, _ptsz, (void *stream, void (*function)(void *), void *data),
                add_callback((struct callback){function, NULL, STREAM(stream), data}))
ENTRY_WITH_TWIN(cuStreamAddCallback, _ptsz,
                (void *stream, void (*function)(void *, enum status, void *), void *data, unsigned flags),
                require(!flags) ?: add_callback((struct callback){NULL, function, STREAM(stream), data}))
