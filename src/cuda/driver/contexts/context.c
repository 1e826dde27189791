#include "cuda/driver/contexts/context.h"

#include "cuda/driver/contexts/objects.h"
#include "cuda/driver/link/connection.h"
#include "protocol/ring.h"

#include <stdatomic.h>
#include <string.h>

enum { CONTEXT_FLAGS = 0xff, MAX_STACKED = 64, FOUR_BYTE_BANKS = 1, API_VERSION = 3020 };

const int carve_out_of_preference[CACHE_PREFERENCES] = {-1, 100, 0, 50};

static _Atomic bool is_initialised;
static struct context primary = {.handle = PRIMARY_CONTEXT, .id = 1};
static _Atomic uint64_t last_id = 1;
static struct context *active_contexts;

/* The handles of this thread's contexts, the current one last. There is room for context_enter above the program's. */
static _Thread_local void *stack[MAX_STACKED + 2];
static _Thread_local unsigned stacked;

enum status need_driver(void)
{
    return is_initialised ? STATUS_OK : STATUS_NOT_INITIALISED;
}

/* Connecting waits for the first use, since compilers call this too. */
EXPORT enum status cuInit(unsigned flags)
{
    RETURN_IF_ERROR(require(!flags));
    if (!is_initialised && !getenv(SOCKET_VARIABLE))
        RETURN_IF_ERROR(connection_open());
    is_initialised = true;
    return STATUS_OK;
}

enum status check_device(int device)
{
    enum status status = need_driver() ?: connection_open();
    bool has_ever_connected = connection_device()->sm_count != 0;
    if (!has_ever_connected)
        return status;
    return device == 0 ? STATUS_OK : STATUS_INVALID_DEVICE;
}

EXPORT enum status heddle_context_status(void)
{
    return connection_status();
}

void *context_current_handle(void)
{
    return stacked ? stack[stacked - 1] : NULL;
}

struct context *context_find(const void *handle)
{
    return handle == PRIMARY_CONTEXT ? &primary : object_find(handle, OBJECT_CONTEXT);
}

struct context *context_current(void)
{
    return context_find(context_current_handle());
}

struct context *contexts_active(void)
{
    return active_contexts;
}

struct context *context_with_id(uint64_t id)
{
    if (id == primary.id)
        return &primary;
    driver_lock();
    struct context *context = active_contexts;
    while (context && context->id != id)
        context = context->next_active;
    driver_unlock(STATUS_OK);
    return context;
}

uint64_t context_current_id(void)
{
    return (context_current() ?: &primary)->id;
}

void context_renew_id(struct context *context)
{
    context->id = ++last_id;
}

/* Puts a context on the list of active ones, at its first use. Needs the driver's lock. */
static enum status activate(struct context *context)
{
    if (context->is_active)
        return STATUS_OK;
    context->first_object = objects_count();
    context->next_active = active_contexts;
    active_contexts = context;
    context->is_active = true;
    return STATUS_OK;
}

/* Whether some context has the default stream that came with the connection. */
static bool first_default_stream_is_taken(void)
{
    for (const struct context *context = active_contexts; context; context = context->next_active)
        if (context->is_attached && context->default_stream.handle == DEFAULT_STREAM)
            return true;
    return false;
}

/* Gives the context its default stream. A connection comes with one, which is all that most programs need. */
static enum status attach(struct context *context)
{
    if (context->is_attached)
        return STATUS_OK;
    struct reply reply = {0};
    struct command command = {.kind = COMMAND_CREATE_STREAM, .flags = COMMAND_NEW_DEFAULT | COMMAND_CONTINUES};
    if (first_default_stream_is_taken())
        RETURN_IF_ERROR(device_call(command, NULL, &reply));
    context->default_stream = stream_new((uint32_t)reply.values[0], context);
    context->default_stream.is_default = true;
    activate(context);
    context->is_attached = true;
    return STATUS_OK;
}

/* Fails unless this thread may call CUDA, and has a live current context. It does not connect. */
static enum status need_current(void)
{
    /* CUDA forbids its calls in host functions, and GCC's OpenACC library counts on this code. */
    if (connection_is_callback_thread())
        return STATUS_NOT_PERMITTED;
    if (!context_current_handle())
        return need_driver() ?: STATUS_INVALID_CONTEXT;
    const struct context *context = context_current();
    return context && context->users ? STATUS_OK : STATUS_CONTEXT_DESTROYED;
}

enum status need_context(void)
{
    RETURN_IF_ERROR(need_current());
    RETURN_IF_ERROR(connection_open());
    struct context *context = context_current();
    return context->is_attached ? STATUS_OK : LOCKED(attach(context));
}

enum status check_context(const void *handle)
{
    RETURN_IF_ERROR(need_driver());
    return context_find(handle) ? STATUS_OK : STATUS_INVALID_CONTEXT;
}

enum status contexts_wait(void)
{
    return device_call((struct command){.kind = COMMAND_WAIT_CONTEXT}, NULL, NULL);
}

enum status context_wait(const struct context *context, uint16_t flags)
{
    if (!context->is_attached)
        return connection_status();
    struct command command = {.kind = COMMAND_WAIT_CONTEXT,
                              .flags = COMMAND_ONE_CUDA_CONTEXT | flags,
                              .stream = context->default_stream.handle};
    return device_call(command, NULL, NULL);
}

int default_carve_out(void)
{
    return carve_out_of_preference[(context_current() ?: &primary)->cache_preference];
}

enum status note_unmodelled(const char *what, _Atomic bool *was_said)
{
    if (!atomic_exchange(was_said, true))
        complain("%s is accepted, but has no effect on timing here", what);
    return STATUS_OK;
}

enum status context_enter(const struct context *context)
{
    if (stacked == COUNT_OF(stack))
        return unsupported("stacking contexts this deep");
    stack[stacked++] = context->handle;
    return STATUS_OK;
}

enum status context_leave(enum status status)
{
    stacked--;
    return status;
}

bool context_deactivate(struct context *context)
{
    driver_lock();
    struct context **link = &active_contexts;
    while (*link && *link != context)
        link = &(*link)->next_active;
    if (*link)
        *link = context->next_active;
    bool others_remain = active_contexts != NULL;
    driver_unlock(STATUS_OK);
    return others_remain;
}

/* Makes a context current, above the thread's others. */
static enum status push(void *handle)
{
    if (stacked >= MAX_STACKED)
        return unsupported("stacking contexts this deep");
    stack[stacked++] = handle;
    return STATUS_OK;
}

EXPORT enum status cuDevicePrimaryCtxRetain(void **context, int device)
{
    RETURN_IF_ERROR(check_device(device));
    RETURN_IF_ERROR(SET_OUTPUT(context, PRIMARY_CONTEXT));
    primary.users++;
    return LOCKED(activate(&primary));
}

/* Stores a setting, if it is below the limit. */
static enum status set_below(_Atomic unsigned *setting, unsigned value, unsigned limit)
{
    if (value < limit)
        *setting = value;
    return require(value < limit);
}

/* The flags choose how a host thread waits, which changes nothing that a program can see. */
static enum status set_flags(struct context *context, unsigned flags)
{
    return set_below(&context->flags, flags, CONTEXT_FLAGS + 1);
}

EXPORT enum status cuDevicePrimaryCtxSetFlags(int device, unsigned flags)
{
    return check_device(device) ?: set_flags(&primary, flags);
}

EXPORT enum status cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *is_active)
{
    RETURN_IF_ERROR(check_device(device));
    RETURN_IF_ERROR(SET_OUTPUT(flags, primary.flags));
    return SET_OUTPUT(is_active, primary.is_active);
}

EXPORT enum status cuCtxCreate(void **handle, unsigned flags, int device)
{
    RETURN_IF_ERROR(check_device(device));
    RETURN_IF_ERROR(require(handle && flags <= CONTEXT_FLAGS));
    struct context wanted = {.id = ++last_id, .flags = flags, .users = 1};
    struct context *context = object_create(handle, OBJECT_CONTEXT, &wanted, sizeof wanted);
    if (!context)
        return STATUS_OUT_OF_MEMORY;
    context->handle = *handle;
    return LOCKED(activate(context)) ?: push(*handle);
}

EXPORT enum status cuCtxCreate_v3(void **handle, const void *affinities, int count, unsigned flags, int device)
{
    return affinities && count ? unsupported("a context on part of the GPU") : cuCtxCreate(handle, flags, device);
}

/* CUctxCreateParams */
struct context_parameters {
    const void *affinities;
    int affinity_count;
    const void *graphics;
};

EXPORT enum status cuCtxCreate_v4(void **handle, const struct context_parameters *given, unsigned flags, int device)
{
    if (given && given->graphics)
        return unsupported("a context shared with graphics");
    return cuCtxCreate_v3(handle, given ? given->affinities : NULL, given ? given->affinity_count : 0, flags, device);
}

EXPORT enum status cuCtxPushCurrent(void *handle)
{
    return check_context(handle) ?: push(handle);
}

EXPORT enum status cuCtxPopCurrent(void **handle)
{
    if (!stacked)
        return need_current();
    stacked--;
    return SET_OPTIONAL(handle, stack[stacked]);
}

EXPORT enum status cuCtxSetCurrent(void *handle)
{
    RETURN_IF_ERROR(handle ? check_context(handle) : need_driver());
    if (stacked)
        stacked--;
    return handle ? push(handle) : STATUS_OK;
}

EXPORT enum status cuCtxGetCurrent(void **handle)
{
    return need_driver() ?: SET_OUTPUT(handle, context_current_handle());
}

EXPORT enum status cuCtxGetDevice_v2(int *device, const void *handle)
{
    RETURN_IF_ERROR(handle ? check_context(handle) : need_current());
    return SET_OUTPUT(device, 0);
}

EXPORT enum status cuCtxGetDevice(int *device)
{
    return cuCtxGetDevice_v2(device, NULL);
}

EXPORT enum status cuCtxGetId(const void *handle, uint64_t *id)
{
    RETURN_IF_ERROR(cuCtxGetDevice_v2(&(int){0}, handle));
    return SET_OUTPUT(id, context_find(handle ?: context_current_handle())->id);
}

EXPORT enum status cuCtxGetApiVersion(const void *handle, unsigned *version)
{
    return cuCtxGetDevice_v2(&(int){0}, handle) ?: SET_OUTPUT(version, API_VERSION);
}

ENTRY(cuCtxGetFlags, (unsigned *flags), SET_OUTPUT(flags, context_current()->flags))
ENTRY(cuCtxSetFlags, (unsigned flags), set_flags(context_current(), flags))
ENTRY(cuCtxGetCacheConfig, (unsigned *preference), SET_OUTPUT(preference, context_current()->cache_preference))
ENTRY(cuCtxSetCacheConfig, (unsigned preference),
      set_below(&context_current()->cache_preference, preference, CACHE_PREFERENCES))
/* CUDA says that setting the bank size does nothing where it is fixed, as it has been since Maxwell. */
ENTRY(cuCtxSetSharedMemConfig, (unsigned setting), require(setting < BANK_SETTINGS))
ENTRY(cuCtxGetSharedMemConfig, (unsigned *setting), SET_OUTPUT(setting, FOUR_BYTE_BANKS))

/* The modelled L2 has no persisting lines to reset. */
ENTRY(cuCtxResetPersistingL2Cache, (void), STATUS_OK)

ALIAS(cuDevicePrimaryCtxSetFlags_v2, cuDevicePrimaryCtxSetFlags)
ALIAS(cuCtxCreate_v2, cuCtxCreate)
ALIAS(cuCtxPushCurrent_v2, cuCtxPushCurrent)
ALIAS(cuCtxPopCurrent_v2, cuCtxPopCurrent)
