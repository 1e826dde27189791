/* cudaDeviceProp, from the driver's attributes. */
#include "cuda/driver_api.h"
#include "cuda/runtime/entry.h"

#include <string.h>

enum { NAME_BYTES = 256, HEAD_BYTES = NAME_BYTES + 32, PROPERTIES_BYTES = CUDA_MAJOR == 12 ? 1032 : 1008 };

/* Marks on an attribute's number: WIDE for a member that is a size_t, and OLD for one that CUDA 13 dropped. */
enum { WIDE = 0x100, OLD = 0x200, ATTRIBUTE_BITS = 0xff };

/* The attribute behind each member after totalGlobalMem, in order, as far as the last that is ever set. */
// clang-format off
static const uint16_t members[] = {
    WIDE | 8, 12, 10, WIDE | 11, 1, 2, 3, 4, 5, 6, 7, OLD | 13, WIDE | 9, 75, 76, WIDE | 14, WIDE | 51, OLD | 15, 16,
    OLD | 17, 18, 19, OLD | 20,
    /* textures */
    21, 77, OLD | 69, 22, 23, 73, 74, 70, 71, 72, 45, 46, 24, 25, 26, 47, 48, 49, 52, 42, 43, 27, 28, 29, 53, 54,
    /* surfaces */
    55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, WIDE | 30,
    /* from concurrentKernels */
    31, 32, 33, 34, 50, 35, 40, 41, OLD | 36, 37, 38, 108, 39, 78, 79, 80, WIDE | 81, 82, 83, 84, 85, 86, OLD | 87, 88,
    89, 90, 91, 95, OLD | 96, WIDE | 97, 100, 101, 106, 109, WIDE | 111, 99, 112, 113, 114, 115, 116, 117, 118, 119,
    121, 125, 120,
};
// clang-format on

/* Fills a cudaDeviceProp, laying its members out as the compiler would. */
static enum status describe(char *properties, int device)
{
    memset(properties, 0, PROPERTIES_BYTES);
    enum status status = cuDeviceGetName(properties, NAME_BYTES, device);
    if (status == STATUS_OK)
        status = cuDeviceGetUuid(properties + NAME_BYTES, device);
    if (status == STATUS_OK)
        status = cuDeviceTotalMem_v2((size_t *)(properties + HEAD_BYTES), device);
    size_t offset = HEAD_BYTES + sizeof(size_t);
    for (size_t i = 0; i < COUNT_OF(members) && status == STATUS_OK; i++) {
        size_t bytes = members[i] & WIDE ? sizeof(size_t) : sizeof(int);
        if (members[i] & OLD && CUDA_MAJOR > 12)
            continue;
        offset = round_up(offset, bytes);
        status = cuDeviceGetAttribute((int *)(properties + offset), members[i] & ATTRIBUTE_BITS, device);
        offset += bytes;
    }
    return status;
}

EXPORT enum status cudaGetDeviceProperties(char *properties, int device)
{
    return end_call(start_driver() ?: require(properties) ?: describe(properties, device));
}

#if CUDA_MAJOR == 12
ALIAS(cudaGetDeviceProperties_v2, cudaGetDeviceProperties)
#endif
