/* cudaDeviceProp and cudaDeviceAttr, from one table. What Heddle does not have (textures, for one) reads as zero. */
#include "cuda/runtime/runtime.h"

#include <string.h>

enum { NAME_BYTES = 256, UUID_BYTES = 16, HEAD_BYTES = NAME_BYTES + UUID_BYTES + 12, LAST_ATTRIBUTE = 147 };
enum { PROPERTIES_BYTES = CUDA_MAJOR == 12 ? 1032 : 1008 };

/* The size of a member; CUDA 13 dropped some, which it still has as attributes. */
enum { INT = 4, SIZE = 8, INT_IN_12 = CUDA_MAJOR == 12 ? INT : 0 };

struct property {
    unsigned bytes;
    int attribute; /* or 0 */
    uint64_t value;
};

/* Calls `visit` for each member of cudaDeviceProp after its head, in order, as far as the last that is not zero. */
static void list_properties(void (*visit)(struct property property, void *subject), void *subject)
{
    const struct device_description *gpu = connection_device();
    const struct property properties[] = {
        {SIZE, 0, gpu->memory_bytes},
        {SIZE, 8, gpu->cta_shared_bytes},
        {INT, 12, MIN(gpu->sm_registers, 65536)}, /* regsPerBlock */
        {INT, 10, WARP_SIZE},
        {SIZE, 11, INT32_MAX}, /* memPitch */
        {INT, 1, gpu->cta_threads},
        {INT, 2, MAX_BLOCK_XY},
        {INT, 3, MAX_BLOCK_XY},
        {INT, 4, MAX_BLOCK_Z},
        {INT, 5, MAX_GRID_X},
        {INT, 6, MAX_GRID_YZ},
        {INT, 7, MAX_GRID_YZ},
        {INT_IN_12, 13, gpu->sm_khz},
        {SIZE, 9, CONSTANT_MEMORY_BYTES},
        {INT, 75, gpu->major},
        {INT, 76, gpu->minor},
        {SIZE, 14, 512},       /* textureAlignment */
        {SIZE, 51, 32},        /* texturePitchAlignment */
        {INT_IN_12, 15, true}, /* deviceOverlap */
        {INT, 16, gpu->sm_count},
        {INT + INT_IN_12},          /* kernelExecTimeoutEnabled, integrated */
        {INT, 19, true},            /* canMapHostMemory */
        {39 * INT + 2 * INT_IN_12}, /* computeMode, and the limits of textures and surfaces */
        {SIZE, 30, 512},            /* surfaceAlignment */
        {INT, 31, true},            /* concurrentKernels */
        {5 * INT},                  /* ECCEnabled to tccDriver */
        {INT, 40, 2},               /* asyncEngineCount */
        {INT, 41, true},            /* unifiedAddressing */
        {INT_IN_12, 36, gpu->memory_khz},
        {INT, 37, gpu->memory_bus_bits},
        {INT, 38, gpu->l2_bytes},
        {INT}, /* persistingL2CacheMaxSize */
        {INT, 39, gpu->sm_threads},
        {INT, 78, true}, /* streamPrioritiesSupported */
        {INT, 79, true}, /* globalL1CacheSupported */
        {INT, 80, true}, /* localL1CacheSupported */
        {SIZE, 81, gpu->sm_shared_bytes},
        {INT, 82, gpu->sm_registers},
        {INT, 83, true}, /* managedMemory */
        {3 * INT},       /* isMultiGpuBoard to hostNativeAtomicSupported */
        {INT_IN_12, 87, gpu->single_to_double_ratio},
        {INT},           /* pageableMemoryAccess */
        {INT, 89, true}, /* concurrentManagedAccess */
        {2 * INT},       /* computePreemptionSupported, canUseHostPointerForRegisteredMem */
        {INT, 95, true}, /* cooperativeLaunch */
        {INT_IN_12},     /* cooperativeMultiDeviceLaunch */
        {SIZE, 97, gpu->cta_shared_opt_in_bytes},
        {2 * INT}, /* pageableMemoryAccessUsesHostPageTables, directManagedMemAccessFromHost */
        {INT, 106, gpu->sm_ctas},
        {INT}, /* accessPolicyMaxWindowSize */
        {SIZE, 111, gpu->cta_reserved_shared_bytes},
        {INT, 99, true}, /* hostRegisterSupported */
    };
    for (size_t i = 0; i < COUNT_OF(properties); i++)
        visit(properties[i], subject);
}

struct writer {
    char *start;
    size_t offset;
};

static void write_member(struct property property, void *subject)
{
    struct writer *writer = subject;
    if (property.value && property.bytes) {
        writer->offset = round_up(writer->offset, property.bytes);
        memcpy(writer->start + writer->offset, &property.value, property.bytes);
    }
    writer->offset += property.bytes;
}

static void pick_attribute(struct property property, void *subject)
{
    struct property *wanted = subject;
    if (property.attribute == wanted->attribute)
        wanted->value = property.value;
}

EXPORT enum status cudaGetDeviceProperties(char *properties, int device)
{
    enum status status = properties ? check_device(device) : STATUS_INVALID_VALUE;
    if (status != STATUS_OK)
        return conclude(status);
    memset(properties, 0, PROPERTIES_BYTES);
    memcpy(properties, connection_device()->name, sizeof connection_device()->name);
    memcpy(properties + NAME_BYTES, "heddle-simulator", UUID_BYTES);
    list_properties(write_member, &(struct writer){properties, HEAD_BYTES});
    return STATUS_OK;
}

#if CUDA_MAJOR == 12
EXPORT enum status cudaGetDeviceProperties_v2(char *properties, int device)
    __attribute__((alias("cudaGetDeviceProperties")));
#endif

EXPORT enum status cudaDeviceGetAttribute(int *value, int attribute, int device)
{
    enum status status =
        value && attribute > 0 && attribute <= LAST_ATTRIBUTE ? check_device(device) : STATUS_INVALID_VALUE;
    if (status != STATUS_OK)
        return conclude(status);
    struct property wanted = {.attribute = attribute};
    list_properties(pick_attribute, &wanted);
    *value = (int)wanted.value;
    return STATUS_OK;
}
