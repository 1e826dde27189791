/* The device as a whole: starting it, choosing it and resetting it. */
#include "cuda/runtime/runtime.h"

#include <pthread.h>

enum { MAP_HOST_FLAG = 8 };

static void *primary;

enum status start_driver(void)
{
    return cuInit(0);
}

static enum status use_primary(int device)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    enum status status = cuDeviceGet(&device, device)
                             ?: primary ? STATUS_OK
                                        : cuDevicePrimaryCtxRetain(&primary, device);
    pthread_mutex_unlock(&lock);
    return status ?: cuCtxSetCurrent(primary);
}

enum status enter(void)
{
    void *current = NULL;
    return start_driver() ?: cuCtxGetCurrent(&current) ?: current ? STATUS_OK : use_primary(0);
}

static enum status check_device(int device)
{
    return cuDeviceGet(&device, device);
}

EXPORT enum status cudaRuntimeGetVersion(int *version)
{
    return conclude(GIVE(version, CUDA_MAJOR == 12 ? 12090 : DRIVER_VERSION));
}

EXPORT enum status cudaDriverGetVersion(int *version)
{
    return conclude(GIVE(version, DRIVER_VERSION));
}

static enum status get_flags(unsigned *flags)
{
    return cuDevicePrimaryCtxGetState(0, flags, &(int){0}) ?: (*flags |= MAP_HOST_FLAG, STATUS_OK);
}

static enum status reset_device(void)
{
    clear_last_error();
    return cuDevicePrimaryCtxReset(0);
}

/* With no flag, the stream is as the caller was built to mean it. */
static enum status find_entry_point(const char *name, void **function, int version, uint64_t flags, int *outcome,
                                    bool per_thread)
{
    return cuGetProcAddress_v2(name, function, version, flags ?: per_thread ? 2 : 0, outcome);
}

#undef ENTERED
#define ENTERED(body) conclude(start_driver() ?: (body))

ENTRY(cudaGetDevice, (int *device), cuDeviceGet(device, 0))
ENTRY(cudaChooseDevice, (int *device, const void *wanted), require(wanted) ?: cuDeviceGet(device, 0))
ENTRY(cudaSetDevice, (int device), use_primary(device))
ENTRY(cudaSetValidDevices, (const int *devices, int count),
      require(count == 0 || (count == 1 && devices)) ?: check_device(count ? *devices : 0))
ENTRY(cudaInitDevice, (int device, unsigned device_flags, unsigned sets_flags),
      check_device(device) ?: require(sets_flags <= 1) ?: sets_flags ? cuDevicePrimaryCtxSetFlags(device, device_flags) : STATUS_OK)
ENTRY(cudaSetDeviceFlags, (unsigned flags), cuDevicePrimaryCtxSetFlags(0, flags))
ENTRY(cudaGetDeviceFlags, (unsigned *flags), get_flags(flags))
ENTRY(cudaDeviceReset, (void), reset_device())
/* The one device has no peer. */
ENTRY(cudaDeviceEnablePeerAccess, (void), STATUS_INVALID_DEVICE)
ALIAS(cudaDeviceDisablePeerAccess, cudaDeviceEnablePeerAccess)
ALIAS(cudaDeviceGetP2PAttribute, cudaDeviceEnablePeerAccess)
ENTRY_WITH_TWIN(cudaGetDriverEntryPoint, _ptsz, (const char *name, void **function, uint64_t flags, int *outcome),
                find_entry_point(name, function, CUDA_MAJOR * 1000, flags, outcome, per_thread))
ENTRY_WITH_TWIN(cudaGetDriverEntryPointByVersion, _ptsz,
                (const char *name, void **function, int version, uint64_t flags, int *outcome),
                find_entry_point(name, function, version, flags, outcome, per_thread))

#if CUDA_MAJOR == 12
ALIAS(cudaThreadExit, cudaDeviceReset)
#endif
