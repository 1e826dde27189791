#include "engines/native/card.h"

#include "protocol/attributes.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define DRIVER_LIBRARY "libcuda.so.1"

enum { LEAST_DRIVER = 12000, DEFAULT_STACK_BYTES = 1024 };
enum { LOCATION_DEVICE = 1, BACKING_PINNED = 1, READ_AND_WRITE = 3, MINIMUM_GRANULARITY = 0 };

_Static_assert(sizeof(struct card_backing) == 32 && sizeof(struct card_launch_attribute) == 72 &&
                   sizeof(struct card_launch) == 56,
               "as in cuda.h");

/* After these, the driver's documentation says, the process must be started again. */
static bool is_sticky(int result)
{
    enum { UNCORRECTABLE = 214, UNKNOWN = 999 };
    return result == STATUS_ILLEGAL_ADDRESS || result == STATUS_TIMEOUT || result == STATUS_ASSERT ||
           (result >= STATUS_STACK && result <= STATUS_LAUNCH_FAILURE) || result == STATUS_DEVICE_UNAVAILABLE ||
           result == UNCORRECTABLE || result == UNKNOWN;
}

bool card_judge(struct card *card, const char *call, int result)
{
    const char *text = NULL;
    card->status = (enum status)result;
    if (result == STATUS_OK || result == STATUS_NOT_READY)
        return result == STATUS_OK;
    card->cuGetErrorString(result, &text);
    error_write(&card->failure, "%s (error %d, from %s)", text ?: "an unknown error", result, call);
    card->is_lost |= is_sticky(result);
    return false;
}

/* A context is current on one thread, and a library's user may call from any. */
bool card_enter(struct card *card)
{
    return !card->is_lost &&
           (!card->context || card_judge(card, "cuCtxSetCurrent", card->cuCtxSetCurrent(card->context)));
}

void card_abandon(struct card *card, const char *why)
{
    if (!card->is_lost && why)
        error_write(&card->failure, "%s", why);
    card->is_lost = true;
}

int card_attribute(struct card *card, int attribute)
{
    int value = 0;
    return CARD_CALL(card, cuDeviceGetAttribute, &value, attribute, card->device) ? value : 0;
}

/* The driver has threads of its own, so it is never unloaded. */
static bool load_driver(struct card *card, struct error *error)
{
    void *library = dlopen(DRIVER_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return error_set(error, "there is no NVIDIA driver (%s)", dlerror());
    const char *missing = NULL;
#define X(name, suffix, ...)                                     \
    if (!(*(void **)&card->name = dlsym(library, #name suffix))) \
        missing = #name;
    CARD_CALLS(X)
#undef X
    return !missing || error_set(error, "its driver has no %s; one for CUDA 12 or later is needed", missing);
}

/* CUDA 12.4 reads PTX 8.4, and so on, except that 12.6 brought no new version. */
static unsigned newest_ptx(int driver)
{
    unsigned major = (unsigned)driver / 1000, minor = (unsigned)driver % 1000 / 10;
    return 10 * (major - 4) + MIN(minor - (major == 12 && minor >= 6), 9);
}

static struct card_backing backing_for(const struct card *card)
{
    return (struct card_backing){BACKING_PINNED, .location = {LOCATION_DEVICE, card->device}};
}

static bool connect_to_device(struct card *card, struct error *error)
{
    int version = 0;
    size_t granule = 0;
    bool is_there = CARD_CALL(card, cuInit, 0) && CARD_CALL(card, cuDriverGetVersion, &version) &&
                    CARD_CALL(card, cuDeviceGet, &card->device, 0) &&
                    CARD_CALL(card, cuDeviceGetName, card->name, sizeof card->name - 1, card->device) &&
                    CARD_CALL(card, cuDevicePrimaryCtxRetain, &card->context, card->device) &&
                    CARD_CALL(card, cuEventCreate, &card->events[0], 0) &&
                    CARD_CALL(card, cuEventCreate, &card->events[1], 0);
    if (!is_there)
        return error_set(error, "%s", card->failure.message);
    if (version < LEAST_DRIVER)
        return error_set(error, "its driver is for CUDA %d; one for CUDA 12 or later is needed", version / 1000);
    struct card_backing backing = backing_for(card);
    if (!card_attribute(card, ATTRIBUTE_VIRTUAL_MEMORY) ||
        !CARD_CALL(card, cuMemGetAllocationGranularity, &granule, &backing, MINIMUM_GRANULARITY) || !granule ||
        MAPPING_GRANULE % granule)
        return error_set(error, "the %s cannot map memory in pages of 2 MiB", card->name);
    card->ptx_version = newest_ptx(version);
    card->capability = (unsigned)(10 * card_attribute(card, ATTRIBUTE_MAJOR) + card_attribute(card, ATTRIBUTE_MINOR));
    card->sm_count = (uint32_t)card_attribute(card, ATTRIBUTE_SM_COUNT);
    card->stack_bytes = DEFAULT_STACK_BYTES;
    return true;
}

struct card *card_open(struct error *error)
{
    struct card *card = calloc(1, sizeof *card);
    error_write(error, "out of memory");
    if (card && load_driver(card, error) && connect_to_device(card, error))
        return card;
    error_prepend(error, "cannot use the host's GPU: ");
    card_close(card);
    return NULL;
}

static void give_back(struct card *card)
{
    for (size_t i = 0; i < COUNT_OF(card->events); i++)
        if (card->events[i])
            card->cuEventDestroy(card->events[i]);
    if (card->digest_module)
        card->cuModuleUnload(card->digest_module);
    if (card->scratch)
        card->cuMemFree(card->scratch);
    card->cuDevicePrimaryCtxRelease(card->device);
}

void card_close(struct card *card)
{
    if (card && card->context && card_enter(card))
        give_back(card);
    free(card);
}

card_address card_scratch(struct card *card)
{
    return card->scratch || CARD_CALL(card, cuMemAlloc, &card->scratch, CARD_SCRATCH_BYTES) ? card->scratch : 0;
}

/* The memory lasts until it is unmapped. */
bool card_map(struct card *card, card_address start, size_t bytes)
{
    struct card_backing backing = backing_for(card);
    struct card_access access = {backing.location, READ_AND_WRITE};
    uint64_t handle = 0;
    if (!CARD_CALL(card, cuMemCreate, &handle, bytes, &backing, 0))
        return false;
    bool is_mapped = CARD_CALL(card, cuMemMap, start, bytes, 0, handle, 0);
    bool is_usable = is_mapped && CARD_CALL(card, cuMemSetAccess, start, bytes, &access, 1);
    if (is_mapped && !is_usable)
        card->cuMemUnmap(start, bytes);
    card->cuMemRelease(handle);
    return is_usable;
}

bool card_load(struct card *card, const char *ptx, void **module)
{
    enum { ERROR_LOG = 5, ERROR_LOG_BYTES = 6 };
    char log[256] = "";
    int options[] = {ERROR_LOG, ERROR_LOG_BYTES};
    void *values[] = {log, (void *)(sizeof log - 1)};
    if (CARD_CALL(card, cuModuleLoadDataEx, module, ptx, COUNT_OF(options), options, values))
        return true;
    if (log[0])
        error_write(&card->failure, "%.*s", (int)strcspn(log, "\n"), log);
    return false;
}
