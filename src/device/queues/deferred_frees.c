#include "device/queues/deferred_frees.h"

#include "device/modules/modules.h"
#include "device/queues/stream.h"

#include <stdlib.h>

struct deferred_free {
    uint64_t order;               /* it waits for the work up to this */
    struct loaded_module *module; /* what it frees; or if this is null, the allocation at `address` */
    uint64_t address;
    struct deferred_free *next;
};

/* A queue, oldest first. */
struct deferred_frees {
    struct deferred_free *first, *last;
};

bool deferred_frees_create(struct context *context)
{
    context->deferred_frees = calloc(1, sizeof *context->deferred_frees);
    return context->deferred_frees != NULL;
}

static void perform_first(struct context *context)
{
    struct deferred_free *first = context->deferred_frees->first;
    context->deferred_frees->first = first->next;
    if (first->module)
        module_discard(context, first->module);
    else
        context_free(context, first->address, MEMORY_DEVICE | MEMORY_STAGING);
    free(first);
}

void deferred_frees_destroy(struct context *context)
{
    while (context->deferred_frees && context->deferred_frees->first)
        perform_first(context);
    free(context->deferred_frees);
}

void deferred_frees_perform(struct context *context)
{
    const struct deferred_frees *frees = context->deferred_frees;
    while (frees->first && !context_has_work_up_to(context, frees->first->order))
        perform_first(context);
}

/* Queues a free behind all of the context's present work. Returns false when out of memory. */
static bool defer(struct context *context, struct deferred_free wanted)
{
    struct deferred_frees *frees = context->deferred_frees;
    struct deferred_free *added = malloc(sizeof *added);
    if (!added)
        return false;
    *added = wanted;
    added->order = context->streams->last_order;
    if (frees->first)
        frees->last->next = added;
    else
        frees->first = added;
    frees->last = added;
    return true;
}

enum status handle_deferred_free(struct request *request)
{
    struct context *context = request->context;
    uint64_t address = request->command->memory.address;
    CALL_HOOKS(context->system, free_deferred, context, address);
    if (!defer(context, (struct deferred_free){.address = address}))
        return STATUS_OUT_OF_MEMORY;
    deferred_frees_perform(context);
    return STATUS_OK;
}

enum status handle_unload_module(struct request *request)
{
    struct context *context = request->context;
    struct loaded_module *loaded = module_find_loaded(context, request->command->handle);
    if (!loaded)
        return STATUS_INVALID_HANDLE;
    if (!defer(context, (struct deferred_free){.module = loaded}))
        return STATUS_OUT_OF_MEMORY;
    module_unload(context, loaded, context->streams->last_order);
    deferred_frees_perform(context);
    return STATUS_OK;
}
