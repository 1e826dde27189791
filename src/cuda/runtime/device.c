/* The device as a whole: starting it, choosing it and resetting it. */
#include "cuda/driver_api.h"
#include "cuda/runtime/entry.h"

#include <pthread.h>

enum { MAP_HOST_FLAG = 8 };

/* The primary context's handle, once the runtime has retained it. */
static void *primary;

enum status start_driver(void)
{
    return cuInit(0);
}

/* Makes a device's primary context current. The runtime retains it once, and never releases it. */
static enum status use_primary(int device)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    enum status status = cuDeviceGet(&device, device);
    if (status == STATUS_OK && !primary)
        status = cuDevicePrimaryCtxRetain(&primary, device);
    pthread_mutex_unlock(&lock);
    return status ?: cuCtxSetCurrent(primary);
}

enum status enter_context(void)
{
    void *current = NULL;
    RETURN_IF_ERROR(start_driver());
    RETURN_IF_ERROR(cuCtxGetCurrent(&current));
    return current ? STATUS_OK : use_primary(0);
}

static enum status check_device(int device)
{
    return cuDeviceGet(&device, device);
}

EXPORT enum status cudaRuntimeGetVersion(int *version)
{
    return end_call(SET_OUTPUT(version, CUDA_MAJOR == 12 ? 12090 : DRIVER_VERSION));
}

EXPORT enum status cudaDriverGetVersion(int *version)
{
    return end_call(SET_OUTPUT(version, DRIVER_VERSION));
}

/* Gives the device's flags. Host memory is always mapped, so that flag is always set. */
static enum status get_flags(unsigned *flags)
{
    RETURN_IF_ERROR(cuDevicePrimaryCtxGetState(0, flags, &(int){0}));
    *flags |= MAP_HOST_FLAG;
    return STATUS_OK;
}

static enum status init_device(int device, unsigned device_flags, unsigned sets_flags)
{
    RETURN_IF_ERROR(check_device(device));
    RETURN_IF_ERROR(require(sets_flags <= 1));
    return sets_flags ? cuDevicePrimaryCtxSetFlags(device, device_flags) : STATUS_OK;
}

static enum status reset_device(void)
{
    clear_last_error();
    return cuDevicePrimaryCtxReset(0);
}

/* Finds one of the driver's functions. With no flag, it has the kind of default stream that the caller was built
 * with. */
static enum status find_entry_point(const char *name, void **function, int version, uint64_t flags, int *outcome,
                                    bool per_thread)
{
    enum { PER_THREAD_FLAG = 2 };
    if (!flags && per_thread)
        flags = PER_THREAD_FLAG;
    return cuGetProcAddress_v2(name, function, version, flags, outcome);
}

#undef ENTERED
#define ENTERED(body) end_call(start_driver() ?: (body))

ENTRY(cudaGetDevice, (int *device), cuDeviceGet(device, 0))
ENTRY(cudaChooseDevice, (int *device, const void *wanted), require(wanted) ?: cuDeviceGet(device, 0))
ENTRY(cudaSetDevice, (int device), use_primary(device))
ENTRY(cudaSetValidDevices, (const int *devices, int count),
      require(count == 0 || (count == 1 && devices)) ?: check_device(count ? *devices : 0))
ENTRY(cudaInitDevice, (int device, unsigned device_flags, unsigned sets_flags),
      init_device(device, device_flags, sets_flags))
ENTRY(cudaSetDeviceFlags, (unsigned flags), cuDevicePrimaryCtxSetFlags(0, flags))
ENTRY(cudaGetDeviceFlags, (unsigned *flags), get_flags(flags))
ENTRY(cudaDeviceReset, (void), reset_device())
/* The one device has no peer. */
ENTRY(cudaDeviceEnablePeerAccess, (void), STATUS_INVALID_DEVICE)
ALIAS(cudaDeviceDisablePeerAccess, cudaDeviceEnablePeerAccess)
ALIAS(cudaDeviceGetP2PAttribute, cudaDeviceEnablePeerAccess)
ENTRY_WITH_PER_THREAD(cudaGetDriverEntryPoint, _ptsz, (const char *name, void **function, uint64_t flags, int *outcome),
                      find_entry_point(name, function, CUDA_MAJOR * 1000, flags, outcome, per_thread))
ENTRY_WITH_PER_THREAD(cudaGetDriverEntryPointByVersion, _ptsz,
                      (const char *name, void **function, int version, uint64_t flags, int *outcome),
                      find_entry_point(name, function, version, flags, outcome, per_thread))

#if CUDA_MAJOR == 12
ALIAS(cudaThreadExit, cudaDeviceReset)
#endif
