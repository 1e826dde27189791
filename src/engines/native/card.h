/* The host's own GPU, through the CUDA driver API. The driver is loaded at run time, and its types and numbers are
 * restated here, so nothing of CUDA's is needed to build. All work goes to the default stream, in order. */
#pragma once

#include "base/error.h"
#include "base/geometry.h"
#include "device/memory/listener.h"
#include "protocol/status.h"

typedef uint64_t card_address;

struct card_location {
    int type, device;
};

/* CUmemAllocationProp */
struct card_backing {
    int type, handle_types;
    struct card_location location;
    void *security;
    uint64_t flags;
};

/* CUmemAccessDesc */
struct card_access {
    struct card_location location;
    int rights;
};

/* CUlaunchAttribute */
struct card_launch_attribute {
    uint32_t name;
    _Alignas(8) uint32_t value[16];
};

/* CUlaunchConfig */
struct card_launch {
    struct extent grid, block;
    uint32_t shared_bytes;
    void *stream;
    struct card_launch_attribute *attributes;
    uint32_t attribute_count;
};

enum {
    CARD_LAUNCH_COOPERATIVE = 2,
    CARD_LAUNCH_CLUSTER = 4,
    CARD_FUNCTION_DYNAMIC_SHARED = 8,
    CARD_FUNCTION_CARVE_OUT = 9,
    CARD_FUNCTION_LARGE_CLUSTERS = 14,
    CARD_LIMIT_STACK = 0,
};

/* X(name, the suffix of the version that has these parameters, the parameters) */
#define CARD_CALLS(X)                                                                                          \
    X(cuInit, "", unsigned flags)                                                                              \
    X(cuDriverGetVersion, "", int *version)                                                                    \
    X(cuGetErrorString, "", int result, const char **text)                                                     \
    X(cuDeviceGet, "", int *device, int ordinal)                                                               \
    X(cuDeviceGetName, "", char *name, int size, int device)                                                   \
    X(cuDeviceGetAttribute, "", int *value, int attribute, int device)                                         \
    X(cuDeviceTotalMem, "_v2", size_t *bytes, int device)                                                      \
    X(cuDevicePrimaryCtxRetain, "", void **context, int device)                                                \
    X(cuDevicePrimaryCtxRelease, "_v2", int device)                                                            \
    X(cuCtxSetCurrent, "", void *context)                                                                      \
    X(cuCtxSetLimit, "", int limit, size_t value)                                                              \
    X(cuMemGetAllocationGranularity, "", size_t *bytes, const struct card_backing *backing, int option)        \
    X(cuMemAddressReserve, "", card_address *start, size_t bytes, size_t align, card_address hint, uint64_t)   \
    X(cuMemAddressFree, "", card_address start, size_t bytes)                                                  \
    X(cuMemCreate, "", uint64_t *handle, size_t bytes, const struct card_backing *backing, uint64_t flags)     \
    X(cuMemRelease, "", uint64_t handle)                                                                       \
    X(cuMemMap, "", card_address start, size_t bytes, size_t offset, uint64_t handle, uint64_t flags)          \
    X(cuMemUnmap, "", card_address start, size_t bytes)                                                        \
    X(cuMemSetAccess, "", card_address start, size_t bytes, const struct card_access *access, size_t count)    \
    X(cuMemAlloc, "_v2", card_address *start, size_t bytes)                                                    \
    X(cuMemFree, "_v2", card_address start)                                                                    \
    X(cuMemcpyHtoD, "_v2", card_address to, const void *from, size_t bytes)                                    \
    X(cuMemcpyDtoH, "_v2", void *to, card_address from, size_t bytes)                                          \
    X(cuMemcpyDtoD, "_v2", card_address to, card_address from, size_t bytes)                                   \
    X(cuMemsetD8, "_v2", card_address to, uint8_t value, size_t count)                                         \
    X(cuMemsetD16, "_v2", card_address to, uint16_t value, size_t count)                                       \
    X(cuMemsetD32, "_v2", card_address to, uint32_t value, size_t count)                                       \
    X(cuModuleLoadDataEx, "", void **module, const void *image, unsigned count, int *options, void **values)   \
    X(cuModuleUnload, "", void *module)                                                                        \
    X(cuModuleGetFunction, "", void **function, void *module, const char *name)                                \
    X(cuFuncSetAttribute, "", void *function, int attribute, int value)                                        \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, "", int *ctas, void *function, int threads, size_t shared)  \
    X(cuLaunchKernelEx, "", const struct card_launch *launch, void *function, void **parameters, void **extra) \
    X(cuEventCreate, "", void **event, unsigned flags)                                                         \
    X(cuEventDestroy, "_v2", void *event)                                                                      \
    X(cuEventRecord, "", void *event, void *stream)                                                            \
    X(cuEventQuery, "", void *event)                                                                           \
    X(cuEventSynchronize, "", void *event)                                                                     \
    X(cuEventElapsedTime, "", float *milliseconds, void *start, void *end)

enum { CARD_SCRATCH_BYTES = 64 << 10 };

struct card {
#define X(name, suffix, ...) int (*name)(__VA_ARGS__);
    CARD_CALLS(X)
#undef X
    char name[128];
    int device;
    unsigned capability, ptx_version; /* as 90 for 9.0; the second is the newest that the driver reads */
    void *context, *events[2];
    card_address scratch;
    void *digest_kernel, *digest_module;
    uint32_t sm_count, stack_bytes;
    struct memory_listener memory_listener; /* keeps the twins (twin_listener.c) */

    enum status status;   /* of the latest call; Heddle's numbers are CUDA's */
    struct error failure; /* of the latest that failed */
    bool is_lost;         /* for the rest of this process, as after a fault; calls then fail at once */
};

/* The first GPU that the driver shows. Null on failure. */
struct card *card_open(struct error *error);
void card_close(struct card *card);

/* Makes a call, and is whether it succeeded. */
#define CARD_CALL(card, name, ...) (card_enter(card) && card_judge(card, #name, (card)->name(__VA_ARGS__)))
bool card_enter(struct card *card);
bool card_judge(struct card *card, const char *call, int result);
void card_abandon(struct card *card, const char *why);

/* 0 on failure, as for the next. */
int card_attribute(struct card *card, int attribute);
/* Allocated at its first use, so that it takes none of the addresses that the first context would like. */
card_address card_scratch(struct card *card);
/* Puts memory of the GPU's own behind reserved addresses. */
bool card_map(struct card *card, card_address start, size_t bytes);
/* On failure, `failure` has the compiler's first complaint. */
bool card_load(struct card *card, const char *ptx, void **module);
