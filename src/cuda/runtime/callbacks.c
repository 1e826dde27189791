/* Host functions in streams. One thread runs them, in the order in which the device reaches them, for as long as any
 * are pending. */
#include "cuda/runtime/runtime.h"

#include <pthread.h>
#include <stdlib.h>

struct callback {
    void (*function)(void *data);
    void (*stream_callback)(void *stream, enum status status, void *data);
    void *stream, *data;
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t finished;
    size_t pending;
    bool has_thread;
} runner = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static bool run_next(void)
{
    struct reply reply;
    if (device_call_regardless((struct command){COMMAND_AWAIT_HOLD}, &reply) != STATUS_OK)
        return false;
    struct callback *callback = (struct callback *)(uintptr_t)reply.values[0];
    if (callback->stream_callback)
        callback->stream_callback(callback->stream, reply.context_status, callback->data);
    else if (reply.context_status == STATUS_OK)
        callback->function(callback->data);
    free(callback);
    return device_call_regardless((struct command){COMMAND_RELEASE_HOLD}, &reply) == STATUS_OK;
}

static void *run_all(void *unused)
{
    for (bool more = true; more;) {
        bool ran = run_next();
        pthread_mutex_lock(&runner.lock);
        runner.pending = ran ? runner.pending - 1 : 0;
        more = runner.has_thread = runner.pending > 0;
        pthread_cond_broadcast(&runner.finished);
        pthread_mutex_unlock(&runner.lock);
    }
    return unused;
}

void callbacks_finish(void)
{
    pthread_mutex_lock(&runner.lock);
    while (runner.has_thread)
        pthread_cond_wait(&runner.finished, &runner.lock);
    pthread_mutex_unlock(&runner.lock);
}

static enum status add_callback(struct callback wanted)
{
    struct command command = {COMMAND_HOLD};
    enum status status = wanted.function || wanted.stream_callback ? stream_handle(wanted.stream, &command.stream)
                                                                   : STATUS_INVALID_VALUE;
    struct callback *callback = status == STATUS_OK ? malloc(sizeof wanted) : NULL;
    if (!callback)
        return status == STATUS_OK ? STATUS_OUT_OF_MEMORY : status;
    *callback = wanted;
    command.token = (uintptr_t)callback;
    pthread_t thread;
    pthread_mutex_lock(&runner.lock);
    status = device_call(command, NULL, NULL);
    runner.pending += status == STATUS_OK;
    if (status != STATUS_OK)
        free(callback);
    else if (!runner.has_thread && (runner.has_thread = pthread_create(&thread, NULL, run_all, NULL) == 0))
        pthread_detach(thread);
    else if (!runner.has_thread)
        status = STATUS_OUT_OF_MEMORY;
    pthread_mutex_unlock(&runner.lock);
    return status; // NOLINT(clang-analyzer-unix.Malloc): the token comes back to run_next, which frees it
}

EXPORT_WITH_TWIN(cudaLaunchHostFunc, _ptsz, (void *stream, void (*function)(void *), void *data),
                 add_callback((struct callback){function, NULL, STREAM(stream), data}))
EXPORT_WITH_TWIN(cudaStreamAddCallback, _ptsz,
                 (void *stream, void (*function)(void *, enum status, void *), void *data, unsigned flags),
                 flags ? STATUS_INVALID_VALUE : add_callback((struct callback){NULL, function, STREAM(stream), data}))
