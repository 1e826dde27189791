/* Decides which launches go to the card. */
#include "engines/native/native.h"
#include "engines/native/program.h"
#include "engines/native/twin.h"

PRINTF_LIKE(3) static bool keep_on_cpu(struct context *context, const struct work *work, const char *format, ...)
{
    struct error reason = {""};
    va_list arguments;
    va_start(arguments, format);
    error_append_list(&reason, format, arguments);
    va_end(arguments);
    work->launch.record->why_not_native =
        results_keep_text(&context->device->results, text_of(reason.message)) ?: "the host is out of memory";
    return false;
}

/* A kernel is alone on the card, and sees the host's memory as it was at its start. A cooperative one spins at its own
 * barrier. */
static bool may_wait_for_outsiders(struct context *context, const struct work *work, enum spin spin)
{
    bool has_streams = context->streams.count;
    return spin == SPIN_FOR_ANYONE ? has_streams || twin_shows_host_memory(context->memory.twin)
                                   : spin == SPIN_FOR_KERNELS && has_streams && !work->launch.shape.is_cooperative;
}

bool offload_is_wanted(struct context *context, const struct stream *stream)
{
    struct device *device = context->device;
    struct card *card = device->options.card;
    const struct work *work = stream->first;
    const struct kernel_record *record = work->launch.record;
    twin_note_pointers(context->memory.twin, work->payload, work->payload_bytes);
    if (!card || record->why_not_native || device->verification.work == work ||
        (!device->options.verifies && (work->launch.is_timed || work->launch.warms)))
        return false;
    const char *obstacle = record->parent                ? "another kernel launched it"
                           : work->launch.capture_number ? "it is captured"
                           : !device->options.verifies && observers_see_steps(device->options.observers, false)
                               ? "its instructions are traced or observed"
                           : !context->memory.twin && !card->is_lost ? "the GPU cannot give its process's addresses"
                                                                     : NULL;
    if (obstacle)
        return keep_on_cpu(context, work, "%s", obstacle);
    if (card->is_lost)
        return keep_on_cpu(context, work, "the GPU has stopped: %s", card->failure.message);
    if ((obstacle = twin_obstacle(context->memory.twin)))
        return keep_on_cpu(context, work, "%s", obstacle);
    const struct card_program *program = card_program_of(device, work->launch.kernel);
    if (!program || program->obstacle)
        return keep_on_cpu(context, work, "%s", program ? program->obstacle : "there is no memory for its code");
    if (may_wait_for_outsiders(context, work, program->spin))
        return keep_on_cpu(context, work, "it may wait for the host or for another stream");
    /* The program has sized its buffers for the modelled GPU. */
    if (program->reads_sm_numbers && !device->options.verifies && card->sm_count != device->options.hardware->sm.count)
        return keep_on_cpu(context, work, "it reads the number of its SM, and the GPU has another count of them");
    return true;
}

bool offload_start(struct context *context, const struct stream *stream)
{
    struct device *device = context->device;
    struct card *card = device->options.card;
    const struct work *work = stream->first;
    if (!engine_is_drained(device->engine))
        return keep_on_cpu(context, work, "a kernel on the CPU was waiting for it");
    if (!twin_to_card(context->memory.twin, device->options.verifies))
        return keep_on_cpu(context, work, "the GPU has %s: %s", card->is_lost ? "stopped" : "too little memory",
                           card->failure.message);
    if (!card_program_launch(work->launch.kernel->on_card, context, work))
        return keep_on_cpu(context, work, "the GPU cannot launch it: %s", card->failure.message);
    if (device->options.verifies && !verification_begin(context, work))
        context_fail(context, STATUS_OUT_OF_MEMORY);
    return true;
}

void offload_check_data(struct context *context)
{
    if (context->status != STATUS_OK || !context->memory.twin || !twin_has_lost_data(context->memory.twin))
        return;
    device_report(context->device, "a process's data was on the host's GPU, which has stopped: %s",
                  context->device->options.card->failure.message);
    context_fail(context, STATUS_LAUNCH_FAILURE);
}
