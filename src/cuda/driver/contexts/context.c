/* The life of contexts, and each thread's stack of them. */
#include "cuda/driver/contexts/context.h"

#include "cuda/driver/contexts/ownership.h"
#include "protocol/ring.h"

#include <stdatomic.h>
#include <string.h>

enum { CONTEXT_FLAGS = 0xff, MAX_STACKED = 64, FOUR_BYTE_BANKS = 1, BANK_SETTINGS = 3, API_VERSION = 3020 };

const int carve_out_of_preference[CACHE_PREFERENCES] = {-1, 100, 0, 50};

static _Atomic bool is_initialised;
static struct context primary = {.handle = PRIMARY_CONTEXT, .id = 1};
static _Atomic uint64_t last_id = 1;
static struct context *active_contexts;
/* There is room for `context_enter` above the program's own. */
static _Thread_local void *stack[MAX_STACKED + 2];
static _Thread_local unsigned stacked;

enum status need_driver(void)
{
    return is_initialised ? STATUS_OK : STATUS_NOT_INITIALISED;
}

/* Connecting waits for the first use, since compilers call this too. */
EXPORT enum status cuInit(unsigned flags)
{
    enum status status = require(!flags) ?: is_initialised || getenv(SOCKET_VARIABLE) ? STATUS_OK : connection_open();
    is_initialised = is_initialised || status == STATUS_OK;
    return status;
}

EXPORT enum status heddle_context_status(void)
{
    return connection_status();
}

void *current_context(void)
{
    return stacked ? stack[stacked - 1] : NULL;
}

static struct context *context_of(const void *handle)
{
    return handle == PRIMARY_CONTEXT ? &primary : object_find(handle, OBJECT_CONTEXT);
}

struct context *context_current(void)
{
    return context_of(current_context());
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
    struct command command = {COMMAND_CREATE_STREAM, COMMAND_NEW_DEFAULT | COMMAND_CONTINUES};
    enum status status = first_default_stream_is_taken() ? device_call(command, NULL, &reply) : STATUS_OK;
    if (status != STATUS_OK)
        return status;
    stream_init(&context->default_stream, (uint32_t)reply.values[0], context);
    context->default_stream.is_default = true;
    activate(context);
    context->is_attached = true;
    return STATUS_OK;
}

static enum status need_current(void)
{
    /* CUDA forbids its calls in host functions, and GCC's OpenACC library counts on this code. */
    if (connection_is_host_function_thread())
        return STATUS_NOT_PERMITTED;
    if (!current_context())
        return need_driver() ?: STATUS_INVALID_CONTEXT;
    const struct context *context = context_current();
    return context && context->users ? STATUS_OK : STATUS_CONTEXT_DESTROYED;
}

enum status need_context(void)
{
    enum status status = need_current() ?: connection_open();
    if (status != STATUS_OK)
        return status;
    struct context *context = context_current();
    return context->is_attached ? STATUS_OK : LOCKED(attach(context));
}

static enum status check_context(const void *handle)
{
    return need_driver() ?: context_of(handle) ? STATUS_OK : STATUS_INVALID_CONTEXT;
}

enum status wait_for_context(void)
{
    return device_call((struct command){COMMAND_WAIT_CONTEXT}, NULL, NULL);
}

static enum status wait_for_one(const struct context *context, uint16_t flags)
{
    if (!context->is_attached)
        return connection_status();
    struct command command = {COMMAND_WAIT_CONTEXT, COMMAND_ONE_CUDA_CONTEXT | flags,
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

/* Returns whether another context is still active. */
static bool deactivate(struct context *context)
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

/* Frees what a context has, while others go on. */
static void end_among_others(struct context *context)
{
    /* The calls that free things need a current context that is in use. */
    context->users++;
    if (context_enter(context) == STATUS_OK) {
        free_possessions(context);
        context_leave(STATUS_OK);
    }
    context->users--;
    if (context->default_stream.handle != DEFAULT_STREAM)
        device_post((struct command){COMMAND_DESTROY_STREAM, .stream = context->default_stream.handle}, NULL);
    driver_lock();
    limits_forget_context(context);
    driver_unlock(STATUS_OK);
}

/* The last context takes the connection with it, which frees everything and clears any failure. */
static void end_last(struct context *context)
{
    callbacks_finish();
    captures_end();
    registrations_end();
    connection_close();
    forget_possessions(context);
    /* A library that was used with no context was loaded for the primary one. */
    forget_possessions(&primary);
    primary.id = ++last_id;
}

static void end(struct context *context)
{
    wait_for_one(context, COMMAND_EXITS);
    if (!deactivate(context))
        end_last(context);
    else if (context->is_attached)
        end_among_others(context);
    context->is_active = false;
    context->is_attached = false;
}

static enum status push(void *handle)
{
    if (stacked >= MAX_STACKED)
        return unsupported("stacking contexts this deep");
    stack[stacked++] = handle;
    return STATUS_OK;
}

EXPORT enum status cuDevicePrimaryCtxRetain(void **context, int device)
{
    enum status status = check_device(device) ?: GIVE(context, PRIMARY_CONTEXT);
    if (status != STATUS_OK)
        return status;
    primary.users++;
    return LOCKED(activate(&primary));
}

EXPORT enum status cuDevicePrimaryCtxReset(int device)
{
    enum status status = need_driver() ?: device ? STATUS_INVALID_DEVICE : STATUS_OK;
    if (status != STATUS_OK || connection_is_host_function_thread())
        return status ?: STATUS_NOT_PERMITTED;
    end(&primary);
    primary.id = ++last_id;
    primary.flags = 0;
    primary.cache_preference = 0;
    memset(primary.limits, 0, sizeof primary.limits);
    return STATUS_OK;
}

EXPORT enum status cuDevicePrimaryCtxRelease(int device)
{
    if (device || !primary.users)
        return check_device(device) ?: STATUS_INVALID_CONTEXT;
    return --primary.users ? STATUS_OK : cuDevicePrimaryCtxReset(device);
}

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
    return check_device(device) ?: GIVE(flags, primary.flags) ?: GIVE(is_active, primary.is_active);
}

EXPORT enum status cuCtxCreate(void **handle, unsigned flags, int device)
{
    enum status status = check_device(device) ?: require(handle && flags <= CONTEXT_FLAGS);
    if (status != STATUS_OK)
        return status;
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

EXPORT enum status cuCtxDestroy(void *handle)
{
    struct context *context = object_find(handle, OBJECT_CONTEXT);
    if (!context)
        return need_driver() ?: handle ? STATUS_INVALID_CONTEXT : STATUS_INVALID_VALUE;
    if (connection_is_host_function_thread())
        return STATUS_NOT_PERMITTED;
    end(context);
    stacked -= current_context() == handle;
    object_destroy(handle);
    return STATUS_OK;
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
    return OFFER(handle, stack[stacked]);
}

EXPORT enum status cuCtxSetCurrent(void *handle)
{
    enum status status = handle ? check_context(handle) : need_driver();
    stacked -= status == STATUS_OK && stacked;
    return status ?: handle ? push(handle) : STATUS_OK;
}

EXPORT enum status cuCtxGetCurrent(void **handle)
{
    return need_driver() ?: GIVE(handle, current_context());
}

EXPORT enum status cuCtxGetDevice_v2(int *device, const void *handle)
{
    return (handle ? check_context(handle) : need_current()) ?: GIVE(device, 0);
}

EXPORT enum status cuCtxGetDevice(int *device)
{
    return cuCtxGetDevice_v2(device, NULL);
}

EXPORT enum status cuCtxGetId(const void *handle, uint64_t *id)
{
    return cuCtxGetDevice_v2(&(int){0}, handle) ?: GIVE(id, context_of(handle ?: current_context())->id);
}

EXPORT enum status cuCtxGetApiVersion(const void *handle, unsigned *version)
{
    return cuCtxGetDevice_v2(&(int){0}, handle) ?: GIVE(version, API_VERSION);
}

EXPORT enum status cuCtxSynchronize_v2(const void *handle)
{
    enum status status = (handle ? check_context(handle) : need_context()) ?: check_no_capture();
    return status ?: wait_for_one(context_of(handle ?: current_context()), 0);
}

ENTRY(cuCtxSynchronize, (void), cuCtxSynchronize_v2(NULL))
ENTRY(cuCtxGetFlags, (unsigned *flags), GIVE(flags, context_current()->flags))
ENTRY(cuCtxSetFlags, (unsigned flags), set_flags(context_current(), flags))
ENTRY(cuCtxGetCacheConfig, (unsigned *preference), GIVE(preference, context_current()->cache_preference))
ENTRY(cuCtxSetCacheConfig, (unsigned preference),
      set_below(&context_current()->cache_preference, preference, CACHE_PREFERENCES))
/* CUDA says that setting the bank size does nothing where it is fixed, as it has been since Maxwell. */
ENTRY(cuCtxSetSharedMemConfig, (unsigned setting), require(setting < BANK_SETTINGS))
ENTRY(cuCtxGetSharedMemConfig, (unsigned *setting), GIVE(setting, FOUR_BYTE_BANKS))
ENTRY(cuFuncSetSharedMemConfig, (void *function, unsigned setting),
      function_find(function, &(struct function *){NULL}) ?: require(setting < BANK_SETTINGS))
/* No line ever persists. */
ENTRY(cuCtxResetPersistingL2Cache, (void), STATUS_OK)

ALIAS(cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxRelease)
ALIAS(cuDevicePrimaryCtxReset_v2, cuDevicePrimaryCtxReset)
ALIAS(cuDevicePrimaryCtxSetFlags_v2, cuDevicePrimaryCtxSetFlags)
ALIAS(cuCtxCreate_v2, cuCtxCreate)
ALIAS(cuCtxDestroy_v2, cuCtxDestroy)
ALIAS(cuCtxPushCurrent_v2, cuCtxPushCurrent)
ALIAS(cuCtxPopCurrent_v2, cuCtxPopCurrent)
