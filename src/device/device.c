/* The device and its contexts, and the loop that moves time along. */
#include "base/clocked/clock.h"
#include "device/internal.h"
#include "device/transfers.h"
#include "engines/native/native.h"
#include "engines/native/twin.h"
#include "tools/capture/capture.h"

#include <stdlib.h>

struct device *device_create(const struct device_options *options)
{
    struct device *device = calloc(1, sizeof *device);
    if (!device)
        return NULL;
    if ((options->selection.samples && !(device->sampler = sampler_create())) ||
        (options->checks && !(device->checker = checker_create(device))) ||
        (options->card && !(device->native = native_engine_create(device)))) {
        sampler_destroy(device->sampler);
        checker_destroy(device->checker);
        free(device);
        return NULL;
    }
    device->options = *options;
    device->results.is_sampled = options->selection.samples;
    device->description = describe_hardware(options->hardware);
    pthread_mutex_init(&device->services_lock, NULL);
    device->engine = options->timed && !options->selection.fast_forward && !options->selection.count
                         ? options->timed
                         : options->functional;
    if (options->card)
        twins_attach(options->card, &device->physical);
    if (device->checker)
        shadows_attach(device->checker, &device->physical);
    device->physical.is_guarded = options->checks;
    copy_warming_attach(&device->copy_warming, &device->physical);
    device->physical.device_pages_left = options->hardware->dram.size_bytes / PAGE_BYTES;
    return device;
}

void engine_catch_up(struct engine *engine, uint64_t ps)
{
    while (engine->now_ps < ps && !engine->has_failed)
        engine->advance(engine, ps);
}

void device_report(const struct device *device, const char *format, ...)
{
    struct error text = {""};
    va_list arguments;
    va_start(arguments, format);
    error_append_list(&text, format, arguments);
    va_end(arguments);
    device->options.report(device->options.listener, text.message);
}

static void free_context(struct context *context)
{
    abandon_work(context);
    pursue_retirements(context, true);
    for (struct waiter *waiter = context->waiters, *next = NULL; waiter; waiter = next) {
        next = waiter->next;
        free(waiter);
    }
    handles_free(&context->streams, free);
    handles_free(&context->events, free);
    handles_free(&context->graphs, loaded_graph_destroy);
    handles_free(&context->kernels, loaded_kernel_destroy);
    handles_free(&context->modules, loaded_module_destroy);
    services_destroy(context);
    shadow_destroy(context->shadow);
    memory_destroy(&context->memory);
    free(context);
}

void device_destroy(struct device *device)
{
    device->options.functional->destroy(device->options.functional);
    if (device->options.timed)
        device->options.timed->destroy(device->options.timed);
    if (device->options.warming)
        device->options.warming->destroy(device->options.warming);
    if (device->native)
        device->native->destroy(device->native);
    for (struct context *context = device->contexts, *next = NULL; context; context = next) {
        next = context->next;
        free_context(context);
    }
    card_close(device->options.card);
    free(device->verification.allocations.items);
    free(device->range_sets.objects);
    sampler_destroy(device->sampler);
    checker_destroy(device->checker);
    capture_destroy(device->capture);
    results_free(&device->results);
    physical_memory_destroy(&device->physical);
    pthread_mutex_destroy(&device->services_lock);
    free(device);
}

struct context *device_open_context(struct device *device, struct client *client, struct error *error)
{
    struct context *context = calloc(1, sizeof *context);
    if (!context) {
        error_write(error, "out of memory");
        return NULL;
    }
    context->device = device;
    services_init(context);
    if (!memory_init(&context->memory, &device->physical, usual_layout(device->options.hardware->dram.size_bytes),
                     error) ||
        (device->checker && !(context->shadow = shadow_create(context)) && !error_set(error, "out of memory"))) {
        free_context(context);
        return NULL;
    }
    context->client = client;
    context->image_capability = (unsigned)device->options.hardware->compute_capability;
    context->number = device->contexts_opened++;
    context->clock_ps = MAX(device->engine->now_ps, device->results.end_ps);
    struct context **last = &device->contexts;
    while (*last)
        last = &(*last)->next;
    return *last = context;
}

struct check_totals device_check_totals(const struct device *device)
{
    return device->checker ? checker_totals(device->checker) : (struct check_totals){0};
}

const char *device_card_name(const struct device *device)
{
    return device->options.card ? device->options.card->name : NULL;
}

bool device_verifies(const struct device *device)
{
    return device->options.verifies;
}

void *context_view(const struct context *context, uint64_t address)
{
    return memory_view_allocation((struct memory *)&context->memory, address);
}

void context_note_write(struct context *context, uint64_t address, uint64_t bytes)
{
    deadlock_reset_watch(context->device);
    memory_note_host_write(&context->memory, address, bytes);
}

const struct address_space *context_address_space(const struct context *context)
{
    return &context->memory.space;
}

int context_host_visible_fd(const struct context *context)
{
    return context->memory.host_visible_fd;
}

uint64_t context_clock(const struct context *context)
{
    return context->clock_ps;
}

void context_set_clock(struct context *context, uint64_t ps)
{
    context->clock_ps = MAX(context->clock_ps, ps);
}

void context_answer(struct context *context, uint32_t slot, struct reply reply, const void *payload)
{
    reply.context_status = context->status;
    reply.has_output = services_have_output(context);
    if (context->client)
        context->client->answer(context->client, slot, &reply, payload);
}

void context_fail(struct context *context, enum status status)
{
    if (context->status != STATUS_OK)
        return;
    context->status = status;
    /* A deadlock has been noted as one. */
    if (status != STATUS_UNLOADING && status != STATUS_TIMEOUT)
        results_note(&context->device->results, RUN_FAULTED, "%s", status_words(status).message);
    for (struct stream *stream = context->busy.first; stream; stream = stream->next_busy)
        if (stream->first && stream->first->kind == WORK_KERNEL && stream->first->launch.grid)
            grid_stop(context->device, stream->first->launch.grid);
}

static void free_closed_contexts(struct device *device)
{
    for (struct context **link = &device->contexts; *link;) {
        struct context *context = *link;
        if (context->client || context->busy.first) {
            link = &context->next;
            continue;
        }
        *link = context->next;
        services_report_output(context);
        free_context(context);
    }
}

static void lose_client(struct context *context)
{
    struct device *device = context->device;
    context->client = NULL;
    if (device->checker && !context->is_replayed && context->status == STATUS_OK)
        checker_report_leaks(device->checker, context);
    device->is_stalled = false;
}

void device_close_context(struct context *context)
{
    lose_client(context);
    context_fail(context, STATUS_UNLOADING);
    free_closed_contexts(context->device);
}

void device_leave_context(struct context *context)
{
    lose_client(context);
    exit_begin(context, NULL);
    free_closed_contexts(context->device);
}

/* Does all that can be done at the present time. Returns when something next can, and whether a wait has ended. */
static uint64_t settle(struct device *device, bool *answered)
{
    uint64_t next_ps = NEVER;
    for (bool moved = true; moved;) {
        moved = false;
        next_ps = NEVER;
        for (struct context *context = device->contexts; context; context = context->next)
            moved |= pursue_streams(context, &next_ps);
    }
    for (struct context *context = device->contexts; context; context = context->next) {
        *answered |= answer_waiters(context);
        for (const struct waiter *waiter = context->waiters; waiter; waiter = waiter->next)
            next_ps = MIN(next_ps, waiter->deadline_ps);
    }
    free_closed_contexts(device);
    return next_ps;
}

/* Simulated time stands still while a host function runs, so that its speed does not show. */
static bool is_held(const struct device *device)
{
    for (const struct context *context = device->contexts; context; context = context->next)
        if (context->is_held && context->client && device->options.timed)
            return true;
    return false;
}

static bool has_exit_to_watch(const struct device *device)
{
    for (const struct context *context = device->contexts; context; context = context->next)
        if (exit_awaits_host_function(context))
            return true;
    return false;
}

enum device_need device_need(const struct device *device)
{
    enum device_need need = DEVICE_IDLE;
    if (device->is_stalled)
        return has_exit_to_watch(device) ? DEVICE_OWES_PROGRESS : DEVICE_IDLE;
    if (is_held(device))
        return DEVICE_OWES_PROGRESS;
    for (const struct context *context = device->contexts; context; context = context->next) {
        if (context->waiters || (context->busy.first && (!device->options.timed || !context->client)))
            return DEVICE_MUST_RUN;
        if (context->busy.first)
            need = MAX(need, context->memory.program_visible_count || context->holds_queued ? DEVICE_OWES_PROGRESS
                                                                                            : DEVICE_HOLDS_WORK);
    }
    return need;
}

/* Returns when something next can be done, or 0 if a wait has ended or nothing can be. */
static uint64_t look_ahead(struct device *device)
{
    for (struct context *context = device->contexts; context; context = context->next)
        exit_watch(context);
    bool answered = false;
    uint64_t next_ps = settle(device, &answered);
    while (!answered && next_ps == NEVER && engine_is_drained(device->engine) && backlog_widen(device))
        next_ps = settle(device, &answered);
    device->is_stalled = !answered && next_ps == NEVER && engine_is_drained(device->engine);
    return answered || device->is_stalled ? 0 : next_ps;
}

static bool run_engine(struct device *device, uint64_t limit_ps, struct error *error)
{
    deadlock_advance_engine(device, limit_ps);
    if (device->engine->has_failed)
        return error_set(error, "the SystemC kernel has failed");
    uint64_t ended_before = device->grids_ended;
    if (settle(device, &(bool){false}) != NEVER)
        return true;
    if (device->grids_ended == ended_before && backlog_widen(device))
        deadlock_reset_watch(device);
    else
        deadlock_watch(device);
    return true;
}

bool device_advance(struct device *device, struct error *error)
{
    bool unprompted = device_need(device) != DEVICE_MUST_RUN;
    uint64_t next_ps = look_ahead(device);
    if (!next_ps || (is_held(device) && !unprompted))
        return true;
    device->results.ran_unprompted |= unprompted;
    return run_engine(device, next_ps, error);
}

bool device_advance_to(struct device *device, uint64_t limit_ps, struct error *error)
{
    struct engine *engine = device->engine;
    /* The functional engine's time is nominal. It keeps up, so that timing takes over in the system's present. */
    if (!engine->is_timed && limit_ps != NEVER)
        engine->now_ps = MAX(engine->now_ps, limit_ps);
    uint64_t next_ps = look_ahead(device);
    if (device->engine->is_timed)
        next_ps = MIN(next_ps, limit_ps);
    return next_ps <= device->engine->now_ps || run_engine(device, next_ps, error);
}

/* The system may yet help a stuck kernel, however slowly its host runs, so the grace never ends. */
uint64_t device_settle(struct device *device)
{
    uint64_t next_ps = settle(device, &(bool){false});
    device->watch.stuck_since_seconds = 0;
    /* The system settles only between slices, and so nothing else would make room for a kernel that others spin on. */
    while (next_ps == NEVER && device->watch.slices && backlog_widen(device))
        next_ps = settle(device, &(bool){false});
    if (next_ps == NEVER)
        deadlock_watch(device);
    return next_ps;
}

bool device_has_work(const struct device *device)
{
    for (const struct context *context = device->contexts; context; context = context->next)
        if (context->waiters || context->busy.first)
            return !device->is_stalled;
    return false;
}

bool device_awaits_program(const struct device *device)
{
    return !device_has_work(device) || is_held(device);
}

bool device_is_timing(const struct device *device)
{
    return device->engine->is_timed && device_has_work(device);
}

uint64_t device_time(const struct device *device)
{
    return device->engine->now_ps;
}

struct device_progress device_progress(const struct device *device)
{
    return (struct device_progress){device->kernels_done,
                                    ps_to_cycle(device->engine->now_ps, device->options.hardware->sm.hertz),
                                    device->engine->grids};
}

const struct engine *device_timed_engine(const struct device *device)
{
    return device->options.timed;
}

const struct results *device_results(struct device *device)
{
    device->results.end_ps = MAX(device->results.end_ps, device->engine->now_ps);
    results_number(&device->results);
    return &device->results;
}
