/* The order of the calls here is the format. A change needs a new version, and must go on loading the old. */
#include "tools/checkpoint/checkpoint.h"

#include "attach/port/port_state.h"
#include "device/internal.h"
#include "device/memory/archive.h"

#include <inttypes.h>

static void *archive_stream(struct archive *archive, struct context *context, void *object)
{
    struct stream *stream = object ?: calloc(1, sizeof *stream);
    if (!stream)
        return NULL;
    stream->handle = object ? stream->handle : context->streams.count;
    ARCHIVE(archive, stream->priority);
    ARCHIVE(archive, stream->is_independent);
    if (archive->format >= 2)
        ARCHIVE(archive, stream->default_handle);
    return stream;
}

static void *archive_event(struct archive *archive, struct context *context, void *object)
{
    struct event *event = object ?: calloc(1, sizeof *event);
    if (!event)
        return NULL;
    ARCHIVE(archive, event->mark.stream);
    ARCHIVE(archive, event->mark.order);
    ARCHIVE(archive, event->time_ps);
    archive_require(archive, event->mark.order <= context->last_order);
    return event;
}

static void *archive_kernel(struct archive *archive, struct context *context, void *object)
{
    const struct loaded_kernel *saved = object;
    struct loaded_module *module =
        handles_find(&context->modules, (uint32_t)archive_number(archive, saved ? saved->module->handle : 0));
    uint64_t index = archive_number(archive, saved ? saved->kernel->function->index : 0);
    if (saved || archive->has_failed || !module || index >= module->module.functions.count ||
        !module->module.functions.items[index]->is_kernel || module->kernel_handles[index])
        return object;
    /* It takes the next handle, which is the one being loaded. */
    const struct loaded_kernel *kernel = NULL;
    uint32_t handle = context->kernels.count--;
    module_kernel(context, module, module->module.functions.items[index], &kernel);
    context->kernels.count = handle;
    return (void *)kernel;
}

static void *archive_graph(struct archive *archive, struct context *context, void *object)
{
    bool is_unloaded = false;
    struct text saved = object ? graph_image(object, &is_unloaded) : (struct text){0};
    char *image = archive_block(archive, saved.start, &saved.length);
    ARCHIVE(archive, is_unloaded);
    if (object || !image)
        return object;
    struct error error;
    struct loaded_graph *graph = graph_build(context, (struct text){image, saved.length}, is_unloaded, &error);
    free(image);
    return graph;
}

static void archive_context(struct archive *archive, struct context *context)
{
    ARCHIVE(archive, context->number);
    ARCHIVE(archive, context->clock_ps);
    ARCHIVE(archive, context->status);
    ARCHIVE(archive, context->last_order);
    ARCHIVE(archive, context->is_profiled);
    ARCHIVE(archive, context->hold_slot);
    ARCHIVE(archive, context->holds_end);
    archive_what_kernels_see(archive, context);
    archive_handles(archive, context, &context->kernels, archive_kernel);
    archive_handles(archive, context, &context->streams, archive_stream);
    archive_handles(archive, context, &context->events, archive_event);
    archive_handles(archive, context, &context->graphs, archive_graph);
}

static void archive_client(struct archive *archive, struct port_client *client)
{
    struct error error;
    if (archive->is_loading &&
        !(client->context = device_open_context(client->port->device, &client->client, &error))) {
        archive_fail(archive, "%s", error.message);
        return;
    }
    archive_context(archive, client->context);
    archive_require(archive, port_lend_system(client));
    client->awaited = client->context->hold_slot != 0;
    uint64_t count = archive_number(archive, client->shared_pages.count);
    for (size_t i = 0; i < count && !archive->has_failed; i++) {
        struct shared_page page = archive->is_loading ? (struct shared_page){0} : client->shared_pages.items[i];
        ARCHIVE(archive, page.device_address);
        ARCHIVE(archive, page.system_address);
        archive_require(archive, !archive->is_loading || port_share_page(client, page, false) == STATUS_OK);
    }
}

static void archive_range_names(struct archive *archive, struct device *device)
{
    uint64_t count = archive_number(archive, device->range_sets.count);
    for (uint32_t handle = 1; handle <= count && !archive->has_failed; handle++) {
        const struct range_set *saved = handles_find(&device->range_sets, handle);
        struct text names = saved ? saved->names : (struct text){0};
        names.start = archive_block(archive, names.start, &names.length);
        if (saved || !names.start)
            continue;
        struct range_set *set = results_name_ranges(&device->results, names);
        archive_require(archive, set && (set->handle = handles_add(&device->range_sets, set)));
        free((char *)names.start);
    }
}

static void archive_device(struct archive *archive, struct device *device)
{
    uint64_t own = device->options.hardware->compute_capability, saved = archive_number(archive, own);
    if (saved != own)
        archive_fail(archive,
                     "its GPU has compute capability %" PRIu64 ".%" PRIu64 ", and this one %" PRIu64 ".%" PRIu64
                     "; choose another with --gpu",
                     saved / 10, saved % 10, own / 10, own % 10);
    uint64_t now_ps = archive_number(archive, device->engine->now_ps);
    if (archive->is_loading && archive_require(archive, now_ps <= INT64_MAX)) {
        engine_catch_up(device->engine, now_ps);
        device->results.start_ps = device->results.reset_ps = device->results.end_ps = now_ps;
    }
    ARCHIVE(archive, device->launches);
    physical_memory_archive(archive, &device->physical);
    archive_range_names(archive, device);
}

void port_archive(struct port *port, struct archive *archive)
{
    struct heddle_registers drivers = *port->registers;
    archive_device(archive, port->device);
    archive_bytes(archive, &drivers, sizeof drivers);
    archive_bytes(archive, &port->own, sizeof port->own);
    archive_require(archive, port->own.state != HEDDLE_RUNNING || port->own.ring_bytes >= HEDDLE_LEAST_RING_BYTES);
    ARCHIVE(archive, port->driver_ps);
    for (size_t i = 0; i < MAX_PORT_CONTEXTS; i++)
        if (archive_number(archive, port->clients[i].context != NULL) && !archive->has_failed)
            archive_client(archive, port_client_at(port, i));
    ARCHIVE(archive, port->device->contexts_opened);
    if (archive->is_loading)
        *port->registers = drivers;
}

bool port_is_drained(const struct port *port)
{
    for (const struct context *context = port->device->contexts; context; context = context->next)
        if (context->busy.first || context->waiters || !context->client)
            return false;
    return !port->backlog.length && !port->closings.count;
}

bool device_reset_timing(struct device *device, struct error *error)
{
    struct engine *old = device->options.timed,
                  *fresh = old ? device->options.create_timed(&device->options, error) : NULL;
    if (!fresh)
        return !old;
    engine_catch_up(fresh, device->engine->now_ps);
    device->options.timed = fresh;
    device->engine = device->engine == old ? fresh : device->engine;
    old->destroy(old);
    return true;
}
