#include "device/core/context.h"

void context_answer(struct context *context, uint32_t slot, struct reply reply, const void *payload)
{
    reply.context_status = context->status;
    reply.has_output = context->has_output;
    if (context->client)
        context->client->answer(context->client, slot, &reply, payload);
}

void context_fail(struct context *context, enum status status)
{
    if (context->status != STATUS_OK)
        return;
    context->status = status;
    /* An exit is no fault, and a deadlock has been noted as one already. */
    if (status != STATUS_UNLOADING && status != STATUS_TIMEOUT)
        results_note(&context->system->results, RUN_FAULTED, "%s", status_words(status).message);
    for (struct grid *grid = context->device->engine->grids; grid; grid = grid->next)
        if (grid->launch.memory == &context->memory.space)
            device_stop_grid(context->device, grid);
}

void context_report_error(struct context *context, const struct program_error *error)
{
    bool is_reported = false;
    FOR_EACH_HOOK(client, context->system, program_error)
        is_reported |= client->program_error(client, context, error);
    if (!is_reported)
        system_report(context->system, "%s", error->message);
}

void context_set_clock(struct context *context, uint64_t ps)
{
    context->clock_ps = MAX(context->clock_ps, ps);
}

struct range *context_find_allocation(const struct context *context, uint64_t address, uint32_t kinds)
{
    struct range *range = memory_find(&context->memory, address);
    if (!range || range->start != address || range->kind & MEMORY_MODULE)
        return NULL;
    return range->kind & kinds ? range : NULL;
}

enum status context_free(struct context *context, uint64_t address, uint32_t kinds)
{
    struct range *range = context_find_allocation(context, address, kinds);
    if (!range)
        return STATUS_INVALID_VALUE;
    memory_free(&context->memory, range);
    return STATUS_OK;
}

void context_note_write(struct context *context, uint64_t address, uint64_t bytes)
{
    system_note_activity(context->system);
    memory_note_host_write(&context->memory, address, bytes);
}
