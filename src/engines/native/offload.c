/* Decides which launches go to the card, and brings memory back for those that do not. */
#include "device/queues/stream.h"
#include "engines/native/native.h"
#include "engines/native/program.h"
#include "engines/native/twin.h"

#include <stdlib.h>

static struct offload *offload_of(struct hooks *hooks)
{
    return CONTAINER_OF(hooks, struct offload, hooks);
}

/* Notes in a launch's record why it stays on the CPU. Returns false. */
PRINTF_LIKE(2) static bool keep_on_cpu(const struct kernel_launch *launch, const char *format, ...)
{
    struct error reason = {""};
    va_list arguments;
    va_start(arguments, format);
    error_append_list(&reason, format, arguments);
    va_end(arguments);
    const char *kept = results_keep_text(&launch->context->system->results, text_of(reason.message));
    launch->record->why_not_native = kept ? kept : "the host is out of memory";
    return false;
}

/* A kernel is alone on the card, and sees the host's memory as it was at its start. A cooperative one spins at its own
 * barrier. */
static bool may_wait_for_outsiders(const struct kernel_launch *launch, struct twin *twin, enum spin spin)
{
    bool has_streams = launch->context->streams->by_handle.count;
    if (spin == SPIN_FOR_ANYONE)
        return has_streams || twin_shows_host_memory(twin);
    return spin == SPIN_FOR_KERNELS && has_streams && !launch->shape.is_cooperative;
}

/* Whether a launch can run on the card, whatever its kernel's code. */
static bool launch_suits_card(const struct offload *offload, const struct kernel_launch *launch, struct twin *twin)
{
    const struct card *card = offload->card;
    if (launch->record->parent)
        return keep_on_cpu(launch, "another kernel launched it");
    if (launch->needs_executor)
        return keep_on_cpu(launch, "%s", launch->needs_executor);
    if (offload->options.steps_are_observed && !offload->options.is_for_trials)
        return keep_on_cpu(launch, "its instructions are traced or observed");
    if (card->is_lost)
        return keep_on_cpu(launch, "the GPU has stopped: %s", card->failure.message);
    if (!twin)
        return keep_on_cpu(launch, "the GPU cannot give its process's addresses");
    const char *obstacle = twin_obstacle(twin);
    return !obstacle || keep_on_cpu(launch, "%s", obstacle);
}

/* Whether a launch's kernel can run on the card. It is loaded there if need be. */
static bool kernel_suits_card(const struct offload *offload, const struct kernel_launch *launch, struct twin *twin)
{
    const struct card_program *program = card_program_of(offload, launch->kernel);
    if (!program || program->obstacle)
        return keep_on_cpu(launch, "%s", program ? program->obstacle : "there is no memory for its code");
    if (may_wait_for_outsiders(launch, twin, program->spin))
        return keep_on_cpu(launch, "it may wait for the host or for another stream");
    /* The program has sized its buffers for the modelled GPU. */
    bool has_other_sms = offload->card->sm_count != launch->context->device->hardware->sm.count;
    if (program->reads_sm_numbers && !offload->options.is_for_trials && has_other_sms)
        return keep_on_cpu(launch, "it reads the number of its SM, and the GPU has another count of them");
    return true;
}

/* Starts a launch on the card. Returns false if it is the CPU's after all. */
static bool start(const struct offload *offload, const struct kernel_launch *launch, struct twin *twin)
{
    const struct card *card = offload->card;
    if (!engine_is_drained(launch->context->device->engine))
        return keep_on_cpu(launch, "a kernel on the CPU was waiting for it");
    if (!twin_to_card(twin, offload->options.is_for_trials))
        return keep_on_cpu(launch, "the GPU has %s: %s", card->is_lost ? "stopped" : "too little memory",
                           card->failure.message);
    if (!card_program_launch(card_program_of(offload, launch->kernel), launch))
        return keep_on_cpu(launch, "the GPU cannot launch it: %s", card->failure.message);
    return true;
}

struct engine *offload_choose_engine(struct offload *offload, struct kernel_launch *launch)
{
    const struct device *device = launch->context->device;
    struct twin *twin = twin_of(offload->card, &launch->context->memory);
    if (launch->record->why_not_native || !launch_suits_card(offload, launch, twin) ||
        !kernel_suits_card(offload, launch, twin))
        return NULL;
    bool waits_for_drain = !engine_is_drained(device->engine) && device->engine_change != ENGINE_CHANGE_POSTPONED;
    if (waits_for_drain)
        return offload->engine;
    return start(offload, launch, twin) ? offload->engine : NULL;
}

/* Fails a context that has lost data with the card. */
static void check_data(const struct offload *offload, struct context *context)
{
    const struct twin *twin = twin_of(offload->card, &context->memory);
    if (context->status != STATUS_OK || !twin || !twin_has_lost_data(twin))
        return;
    system_report(context->system, "a process's data was on the host's GPU, which has stopped: %s",
                  offload->card->failure.message);
    context_fail(context, STATUS_LAUNCH_FAILURE);
}

/* The hooks */

static void launch_ready(struct hooks *hooks, struct kernel_launch *launch)
{
    const struct work *work = work_of_launch(launch);
    twin_note_pointers(twin_of(offload_of(hooks)->card, &launch->context->memory), work->payload, work->payload_bytes);
}

static struct engine *choose_engine(struct hooks *hooks, struct kernel_launch *launch)
{
    struct offload *offload = offload_of(hooks);
    if (offload->options.is_for_trials || launch->fidelity != FIDELITY_VALUES)
        return NULL;
    return offload_choose_engine(offload, launch);
}

static void launch_starting(struct hooks *hooks, struct kernel_launch *launch)
{
    const struct offload *offload = offload_of(hooks);
    launch->record->is_native = launch->context->device->engine == offload->engine;
    if (!launch->record->is_native)
        twin_to_host(twin_of(offload->card, &launch->context->memory));
    check_data(offload, launch->context);
}

static void grid_ended(struct hooks *hooks, struct kernel_launch *launch)
{
    if (!launch->is_trial)
        check_data(offload_of(hooks), launch->context);
}

static void work_ended(struct hooks *hooks, struct context *context, const struct stream *stream)
{
    if (stream->first->kind == WORK_COPY || stream->first->kind == WORK_FILL)
        check_data(offload_of(hooks), context);
}

static void kernel_destroyed(struct hooks *hooks, struct loaded_kernel *kernel)
{
    card_program_destroy(kernel->hook_data[hooks->index]);
}

static void destroy(struct hooks *hooks)
{
    struct offload *offload = offload_of(hooks);
    card_close(offload->card);
    free(offload);
}

struct offload *offload_attach(struct system *system, struct offload_options options, struct error *error)
{
    struct card *card = card_open(error);
    if (!card)
        return NULL;
    struct offload *offload = malloc(sizeof *offload);
    struct engine *engine = offload ? native_engine_create(offload) : NULL;
    if (!engine) {
        free(offload);
        card_close(card);
        error_write(error, "out of memory");
        return NULL;
    }
    *offload = (struct offload){.hooks = {.launch_ready = launch_ready,
                                          .choose_engine = choose_engine,
                                          .launch_starting = launch_starting,
                                          .grid_ended = grid_ended,
                                          .work_ended = work_ended,
                                          .kernel_destroyed = kernel_destroyed,
                                          .destroy = destroy},
                                .options = options,
                                .system = system,
                                .card = card,
                                .engine = engine};
    device_adopt_engine(system->gpu, engine);
    system_add_hooks(system, &offload->hooks);
    twins_attach(card, &system->gpu->physical);
    return offload;
}
