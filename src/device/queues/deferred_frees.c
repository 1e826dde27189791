/* What a client has done with, but its queued work may not have. */
#include "device/internal.h"
#include "tools/check/hooks.h"

static bool retire(struct context *context, struct retirement wanted)
{
    struct retirement *retirement = malloc(sizeof wanted);
    if (!retirement)
        return false;
    *retirement = wanted;
    retirement->order = context->last_order;
    *(context->first_retirement ? &context->last_retirement->next : &context->first_retirement) = retirement;
    context->last_retirement = retirement;
    pursue_retirements(context, false);
    return true;
}

enum status retire_memory(struct request *request)
{
    checker_memory_retired(request->context, request->command->memory.address);
    return retire(request->context, (struct retirement){.address = request->command->memory.address})
               ? STATUS_OK
               : STATUS_OUT_OF_MEMORY;
}

enum status unload_module(struct request *request)
{
    struct context *context = request->context;
    struct loaded_module *loaded = handles_find(&context->modules, request->command->handle);
    if (!loaded)
        return STATUS_INVALID_HANDLE;
    loaded->is_unloaded = true;
    loaded->last_order = context->last_order;
    if (!retire(context, (struct retirement){.module = loaded}))
        return STATUS_OUT_OF_MEMORY;
    handles_remove(&context->modules, request->command->handle);
    return STATUS_OK;
}

void pursue_retirements(struct context *context, bool is_final)
{
    for (struct retirement *first = NULL;
         (first = context->first_retirement) && (is_final || !context_has_work_up_to(context, first->order));) {
        context->first_retirement = first->next;
        if (first->module)
            module_discard(context, first->module);
        else
            context_free(context, first->address, MEMORY_DEVICE | MEMORY_STAGING);
        free(first);
    }
}
