/* The device as a whole: choosing it, waiting for it, resetting it, and its settings. There is one, numbered 0. */
#include "cuda/runtime/runtime.h"

enum { DEVICE_FLAGS = 0xff, MAP_HOST_FLAG = 8, FOUR_BYTE_BANKS = 1, BANK_SETTINGS = 3 };

const int carve_out_of_preference[CACHE_PREFERENCES] = {-1, 100, 0, 50};

static _Atomic unsigned device_flags, cache_preference;

int default_carve_out(void)
{
    return carve_out_of_preference[cache_preference];
}

/* A context that has failed still has its device. */
enum status check_device(int device)
{
    enum status status = connection_open();
    return !connection_device()->sm_count ? status : device == 0 ? STATUS_OK : STATUS_INVALID_DEVICE;
}

static enum status give(int *place, int value)
{
    enum status status = place ? check_device(0) : STATUS_INVALID_VALUE;
    if (place)
        *place = status == STATUS_OK ? value : 0;
    return conclude(status);
}

EXPORT enum status cudaGetDeviceCount(int *count)
{
    return give(count, 1);
}

EXPORT enum status cudaGetDevice(int *device)
{
    return give(device, 0);
}

EXPORT enum status cudaChooseDevice(int *device, const void *wanted)
{
    return give(wanted ? device : NULL, 0);
}

EXPORT enum status cudaSetDevice(int device)
{
    return conclude(check_device(device));
}

/* The flags choose how a host thread waits, which changes nothing that a program can see. */
EXPORT enum status cudaSetDeviceFlags(unsigned flags)
{
    if (flags > DEVICE_FLAGS)
        return conclude(STATUS_INVALID_VALUE);
    device_flags = flags;
    return conclude(check_device(0));
}

EXPORT enum status cudaGetDeviceFlags(int *flags)
{
    return give(flags, (int)(device_flags | MAP_HOST_FLAG));
}

EXPORT enum status cudaDeviceCanAccessPeer(int *can_access, int device, int peer)
{
    return device || peer ? conclude(STATUS_INVALID_DEVICE) : give(can_access, 0);
}

EXPORT enum status cudaDeviceSynchronize(void)
{
    return conclude(device_call((struct command){COMMAND_WAIT_CONTEXT}, NULL, NULL));
}

EXPORT enum status cudaDeviceReset(void)
{
    callbacks_finish();
    connection_close();
    device_flags = cache_preference = 0;
    forget_last_error();
    return STATUS_OK;
}

EXPORT enum status cudaDeviceSetLimit(unsigned limit, size_t value)
{
    return conclude(device_call((struct command){COMMAND_LIMIT, .limit = {limit, true, value}}, NULL, NULL));
}

EXPORT enum status cudaDeviceGetLimit(size_t *value, unsigned limit)
{
    struct reply reply;
    enum status status =
        value ? device_call((struct command){COMMAND_LIMIT, .limit.which = limit}, NULL, &reply) : STATUS_INVALID_VALUE;
    if (status == STATUS_OK)
        *value = reply.values[0];
    return conclude(status);
}

EXPORT enum status cudaDeviceSetCacheConfig(unsigned preference)
{
    if (preference >= CACHE_PREFERENCES)
        return conclude(STATUS_INVALID_VALUE);
    cache_preference = preference;
    return conclude(check_device(0));
}

EXPORT enum status cudaDeviceGetCacheConfig(int *preference)
{
    return give(preference, (int)cache_preference);
}

/* CUDA says that setting the bank size does nothing where it is fixed, as it has been since Maxwell. */
EXPORT enum status cudaDeviceSetSharedMemConfig(unsigned setting)
{
    return conclude(setting < BANK_SETTINGS ? check_device(0) : STATUS_INVALID_VALUE);
}

EXPORT enum status cudaDeviceGetSharedMemConfig(int *setting)
{
    return give(setting, FOUR_BYTE_BANKS);
}

/* CUDA says that these do nothing when no profiler is attached. */
EXPORT enum status cudaProfilerStart(void)
{
    return conclude(connection_open());
}

EXPORT enum status cudaProfilerStop(void) __attribute__((alias("cudaProfilerStart")));

EXPORT enum status cudaRuntimeGetVersion(int *version)
{
    if (version)
        *version = CUDA_MAJOR == 12 ? 12090 : DRIVER_VERSION;
    return conclude(version ? STATUS_OK : STATUS_INVALID_VALUE);
}

EXPORT enum status cudaDriverGetVersion(int *version)
{
    if (version)
        *version = DRIVER_VERSION;
    return conclude(version ? STATUS_OK : STATUS_INVALID_VALUE);
}

#if CUDA_MAJOR == 12
EXPORT enum status cudaThreadSynchronize(void) __attribute__((alias("cudaDeviceSynchronize")));
EXPORT enum status cudaThreadExit(void) __attribute__((alias("cudaDeviceReset")));
#endif
