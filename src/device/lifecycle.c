#include "device/lifecycle.h"

#include "device/commands/controls.h"
#include "device/modules/kernels.h"
#include "device/queues/deferred_frees.h"
#include "device/queues/event.h"
#include "device/queues/host_callbacks.h"
#include "device/services/output.h"
#include "device/services/services.h"
#include "device/waits/deadlock.h"
#include "device/waits/teardown.h"
#include "device/waits/waits.h"
#include "device/work/graphs.h"
#include "device/work/scheduler.h"

#include <stdlib.h>

/* Contexts */

/* Frees a context that is not in its system's list. It may have been only partly made. */
static void free_context(struct context *context)
{
    if (context->streams)
        scheduler_abandon_work(context);
    deferred_frees_destroy(context);
    waits_destroy(context);
    teardown_destroy(context);
    poll_history_destroy(context);
    host_callbacks_destroy(context);
    graphs_destroy(context);
    events_destroy(context);
    streams_destroy(context);
    kernels_destroy(context);
    modules_destroy(context);
    services_destroy(context);
    CALL_HOOKS(context->system, context_destroyed, context);
    memory_destroy(&context->memory);
    free(context);
}

/* Gives a context the state of each of the device's modules, and of each hook client. False when out of memory. */
static bool create_parts(struct context *context)
{
    static bool (*const creators[])(struct context * context) = {
        modules_create,      streams_create,  host_callbacks_create, deferred_frees_create,
        poll_history_create, teardown_create, services_create};
    for (size_t i = 0; i < COUNT_OF(creators); i++)
        if (!creators[i](context))
            return false;
    FOR_EACH_HOOK(client, context->system, context_opened)
        if (!client->context_opened(client, context))
            return false;
    return true;
}

/* Fills a context that knows only its system and its GPU. */
static bool build_context(struct context *context, struct error *error)
{
    struct device *device = context->device;
    context->image_capability = (unsigned)device->hardware->compute_capability;
    if (!memory_init(&context->memory, &device->physical, usual_layout(device->hardware->dram.size_bytes), error))
        return false;
    if (!create_parts(context))
        return error_set(error, "out of memory");
    return true;
}

struct context *context_open(struct system *system, struct client *client, struct error *error)
{
    struct context *context = calloc(1, sizeof *context);
    if (!context) {
        error_write(error, "out of memory");
        return NULL;
    }
    context->system = system;
    context->device = system->gpu;
    if (!build_context(context, error)) {
        free_context(context);
        return NULL;
    }
    context->client = client;
    context->number = system->contexts_opened;
    system->contexts_opened++;
    context->clock_ps = MAX(system->now_ps, system->results.end_ps);
    struct context **end = &system->contexts;
    while (*end)
        end = &(*end)->next;
    *end = context;
    return context;
}

void system_free_ended_contexts(struct system *system)
{
    for (struct context **link = &system->contexts; *link;) {
        struct context *context = *link;
        if (context->client || context_is_busy(context)) {
            link = &context->next;
            continue;
        }
        *link = context->next;
        output_report(context);
        free_context(context);
    }
}

static void end_program(struct context *context)
{
    context->client = NULL;
    CALL_HOOKS(context->system, program_ended, context);
    context->system->is_stalled = false;
}

void context_close(struct context *context)
{
    end_program(context);
    context_fail(context, STATUS_UNLOADING);
    system_free_ended_contexts(context->system);
}

void context_leave(struct context *context)
{
    end_program(context);
    teardown_begin(context, NULL);
    system_free_ended_contexts(context->system);
}

/* The system */

struct system *system_create(const struct system_options *options, struct engine *default_engine)
{
    struct system *system = calloc(1, sizeof *system);
    struct device *gpu = system ? device_create(system, options->hardware, default_engine) : NULL;
    if (!gpu) {
        default_engine->destroy(default_engine);
        free(system);
        return NULL;
    }
    system->options = *options;
    system->gpu = gpu;
    pthread_mutex_init(&system->services_lock, NULL);
    if (controls_create(system) && deadlock_watch_create(system))
        return system;
    system_destroy(system);
    return NULL;
}

void system_destroy(struct system *system)
{
    device_destroy_engines(system->gpu);
    while (system->contexts) {
        struct context *context = system->contexts;
        system->contexts = context->next;
        free_context(context);
    }
    while (system->hooks) {
        struct hooks *client = system->hooks;
        system->hooks = client->next;
        if (client->destroy)
            client->destroy(client);
    }
    device_destroy(system->gpu);
    deadlock_watch_destroy(system);
    controls_destroy(system);
    results_free(&system->results);
    pthread_mutex_destroy(&system->services_lock);
    free(system);
}
