/* What a program says about the simulation itself: its ranges, its region of interest, and when to stop. */
#include "device/internal.h"
#include "tools/check/hooks.h"

enum status name_ranges(struct request *request)
{
    struct device *device = request->context->device;
    struct range_set *set = results_name_ranges(&device->results, request->payload);
    if (set && !set->handle)
        set->handle = handles_add(&device->range_sets, set);
    request->reply.values[0] = set ? set->handle : 0;
    return request->reply.values[0] ? STATUS_OK : STATUS_OUT_OF_MEMORY;
}

static enum status switch_mode(struct device *device, bool is_timed)
{
    struct device_options *options = &device->options;
    struct error error;
    if (is_timed && options->checks) {
        device_report(device, "cannot switch to timing, since --check runs functionally");
        return STATUS_NOT_SUPPORTED;
    }
    if (is_timed && !options->timed && !(options->timed = options->create_timed(options, &error))) {
        device_report(device, "cannot switch to timing: %s", error.message);
        return STATUS_OUT_OF_MEMORY;
    }
    device->mode = is_timed ? MODE_TIMING : MODE_FUNCTIONAL;
    return STATUS_OK;
}

enum status control(struct request *request)
{
    struct context *context = request->context;
    struct device *device = context->device;
    uint64_t value = request->command->control.value;
    device->results.end_ps = MAX(device->results.end_ps, device->engine->now_ps);
    switch (request->command->control.action) {
    case CONTROL_PROFILE: context->is_profiled = value; return STATUS_OK;
    case CONTROL_SWITCH: return switch_mode(device, value);
    case CONTROL_STATISTICS:
        if (value & STATISTICS_DUMP && !results_dump(&device->results))
            return STATUS_OUT_OF_MEMORY;
        if (value & STATISTICS_RESET)
            results_reset(&device->results);
        return STATUS_OK;
    case CONTROL_LAUNCH_FAILED:
        results_note(&device->results, RUN_REFUSED, "a launch failed: %s", status_words((enum status)value).message);
        checker_launch_failed(context, (enum status)value);
        return STATUS_OK;
    case CONTROL_FILE_REFUSED:
        results_note(&device->results, RUN_REFUSED,
                     "a program or a library has a static runtime that cannot be replaced");
        return STATUS_OK;
    case CONTROL_STOP:
        device->was_told_to_stop = true;
        device->exit_status = (int)MIN(value, UINT8_MAX);
        return STATUS_OK;
    default: return STATUS_INVALID_VALUE;
    }
}

void device_listen_to_dumps(struct device *device, void (*on_dump)(void *listener), void *listener)
{
    device->results.on_dump = on_dump;
    device->results.dump_listener = listener;
}

size_t device_finished_kernels(const struct device *device)
{
    return device->results.finished.count;
}

bool device_was_told_to_stop(const struct device *device, int *exit_status)
{
    if (device->was_told_to_stop)
        *exit_status = device->exit_status;
    return device->was_told_to_stop;
}

struct circumstances circumstances_of(const struct request *request)
{
    const struct context *context = request->context;
    if (request->stream->owner)
        return request->stream->owner->home->first->circumstances;
    return (struct circumstances){handles_find(&context->device->range_sets, request->command->ranges),
                                  context->is_profiled, context->device->mode};
}

bool launch_is_timed(struct device *device, const struct kernel_record *record, struct circumstances circumstances)
{
    const struct selection *selection = &device->options.selection;
    uint64_t number = ++device->host_launches;
    uint64_t matched = selection_matches(selection, record, number, circumstances.is_profiled);
    bool is_selected = matched || !selection->count;
    device->results.matched_selectors |= matched;
    if (circumstances.mode != MODE_AS_SELECTED)
        return circumstances.mode == MODE_TIMING;
    return device->options.timed && number > selection->fast_forward && is_selected;
}
