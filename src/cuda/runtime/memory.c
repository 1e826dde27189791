/* The allocations in which the runtime differs from the driver, chiefly by allowing zero bytes; and questions about
 * pointers. */
#include "cuda/runtime/entry.h"
#include "cuda/runtime/registry.h"

enum { PITCH_ELEMENT_BYTES = 16, RUNTIME_MANAGED = 3 };

static enum status allocate_rows(void **pointer, size_t *pitch, size_t row_bytes, size_t rows)
{
    if (row_bytes && rows)
        return cuMemAllocPitch_v2(pointer, pitch, row_bytes, rows, PITCH_ELEMENT_BYTES);
    return SET_OUTPUT(pitch, 0) ?: SET_OUTPUT(pointer, NULL);
}

static enum status allocate_slices(struct pitched_memory *memory, struct triple size)
{
    size_t rows = 0;
    RETURN_IF_ERROR(
        SET_OUTPUT(memory, ((struct pitched_memory){.address = 0, .pitch = 0, .row_bytes = size.x, .rows = size.y})));
    return __builtin_mul_overflow(size.y, size.z, &rows)
               ? STATUS_OUT_OF_MEMORY
               : allocate_rows((void **)&memory->address, &memory->pitch, size.x, rows);
}

/* The start of cudaPointerAttributes. */
struct pointer_attributes {
    unsigned type;
    int device;
    const void *on_device, *on_host;
};

static enum status describe_pointer(struct pointer_attributes *out, const void *pointer)
{
    static const enum pointer_attribute wanted[] = {POINTER_TYPE, POINTER_DEVICE, POINTER_ON_DEVICE, POINTER_ON_HOST,
                                                    POINTER_IS_MANAGED};
    struct pointer_attributes found = {0};
    int is_managed = 0;
    enum status status = cuPointerGetAttributes(
        COUNT_OF(wanted), wanted, (void *[]){&found.type, &found.device, &found.on_device, &found.on_host, &is_managed},
        pointer);
    found.on_host = found.type == TYPE_UNREGISTERED ? pointer : found.on_host;
    found.type = is_managed ? RUNTIME_MANAGED : found.type;
    return status ?: SET_OUTPUT(out, found);
}

ENTRY(cudaMalloc, (void **pointer, size_t bytes), bytes ? cuMemAlloc_v2(pointer, bytes) : SET_OUTPUT(pointer, NULL))
ENTRY(cudaMallocManaged, (void **pointer, size_t bytes, unsigned flags),
      bytes ? cuMemAllocManaged(pointer, bytes, flags) : SET_OUTPUT(pointer, NULL))
ENTRY(cudaMallocPitch, (void **pointer, size_t *pitch, size_t row_bytes, size_t rows),
      allocate_rows(pointer, pitch, row_bytes, rows))
ENTRY(cudaMalloc3D, (struct pitched_memory * memory, struct triple size), allocate_slices(memory, size))
ENTRY(cudaPointerGetAttributes, (struct pointer_attributes * attributes, const void *pointer),
      describe_pointer(attributes, pointer))
ENTRY(cudaGetSymbolAddress, (char **address, const void *symbol),
      require(address) ?: find_variable(symbol, address, NULL))
ENTRY(cudaGetSymbolSize, (size_t * bytes, const void *symbol), require(bytes) ?: find_variable(symbol, NULL, bytes))

/* These are the driver's calls, with no flags. */
ENTRY(cudaStreamCreate, (void **stream), cuStreamCreate(stream, 0))
ENTRY(cudaEventCreate, (void **event), cuEventCreate(event, 0))
