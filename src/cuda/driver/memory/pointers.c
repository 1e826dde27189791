#include "cuda/driver/memory/pointers.h"

#include "cuda/driver/contexts/context.h"
#include "cuda/driver/contexts/objects.h"
#include "cuda/driver/contexts/ownership.h"
#include "cuda/driver/link/connection.h"
#include "cuda/driver/memory/host_register.h"
#include "cuda/driver/memory/memory.h"
#include "cuda/driver/memory/pools.h"
#include "cuda/driver/memory/virtual_memory.h"

#include <search.h>
#include <string.h>

enum { NO_DEVICE = -2, HOST_MAPPED = 2 };

/* The attributes that only the driver knows. */
enum { POINTER_MAPPING_SIZE = POINTER_POOL + 1, POINTER_MAPPING_START, POINTER_BLOCK_ID, POINTER_DECOMPRESSES };

/* All that is known of what a pointer points at. */
struct pointee {
    struct allocation allocation;
    struct mapped_memory mapping; /* the same bytes, unless the allocation is of reserved addresses */
    enum memory_type type;
    const void *on_device, *on_host;
    uint64_t serial; /* found only if an attribute needs it */
};

/* The serial numbers of the allocations for which blocking calls are to wait: a search tree, under the driver's lock.
 */
static void *synchronous_serials;
static _Atomic size_t synchronous_count;

bool blocking_calls_always_wait(void)
{
    return synchronous_count;
}

static int compare_serials(const void *left, const void *right)
{
    return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

/* Whether the allocation with a serial number has CU_POINTER_ATTRIBUTE_SYNC_MEMOPS set. */
static bool is_synchronous(uint64_t serial)
{
    driver_lock();
    bool is_found = tfind((void *)(uintptr_t)serial, &synchronous_serials, compare_serials);
    driver_unlock(STATUS_OK);
    return is_found;
}

/* Sets or clears that attribute. The driver's lock must be held. */
static enum status set_synchronous(uint64_t serial, bool is_wanted)
{
    void *key = (void *)(uintptr_t)serial;
    if (is_synchronous(serial) == is_wanted)
        return STATUS_OK;
    if (!is_wanted) {
        tdelete(key, &synchronous_serials, compare_serials);
        synchronous_count--;
        return STATUS_OK;
    }
    if (!tsearch(key, &synchronous_serials, compare_serials))
        return STATUS_OUT_OF_MEMORY;
    synchronous_count++;
    return STATUS_OK;
}

/* Finds all that is known of a pointer but its serial number. An unknown pointer has the type TYPE_UNREGISTERED. */
static enum status find_pointee(const void *pointer, struct pointee *pointee)
{
    *pointee = (struct pointee){.type = TYPE_UNREGISTERED};
    const struct allocation *allocation = &pointee->allocation;
    enum status status = find_allocation(pointer, &pointee->allocation);
    uint64_t kind = allocation->kind;
    if (status != STATUS_OK || !kind || (kind == MEMORY_RESERVED && !mapping_find(pointer, &pointee->mapping)))
        return status;
    if (kind != MEMORY_RESERVED) {
        bool is_read_only = kind & MEMORY_REGISTERED && allocation->tag & REGISTER_READ_ONLY;
        pointee->mapping = (struct mapped_memory){.start = allocation->start,
                                                  .bytes = allocation->bytes,
                                                  .rights = is_read_only ? ACCESS_READ : ACCESS_READ_WRITE,
                                                  .backing_start = allocation->start};
    }
    pointee->type = kind & (MEMORY_PINNED | MEMORY_STAGING) ? TYPE_HOST : TYPE_DEVICE;
    pointee->on_device = pointer;
    pointee->on_host = connection_classify(pointer) == ADDRESS_DEVICE ? NULL : pointer;
    return STATUS_OK;
}

/* Fills in a pointee's serial number, which may take a call on the device. */
static enum status find_serial(struct pointee *pointee)
{
    const void *start = pointee->mapping.backing_start;
    struct registration registered;
    if (pointee->serial || !start)
        return STATUS_OK;
    if (registration_find(start, &registered)) {
        pointee->serial = registered.serial;
        return STATUS_OK;
    }
    struct reply reply;
    enum status status =
        device_call((struct command){.kind = COMMAND_FIND_SERIAL, .memory.address = (uintptr_t)start}, NULL, &reply);
    pointee->serial = reply.values[0];
    return status;
}

/* The handle of the context that an allocation belongs to. Memory from pools and mappings belongs to no context, and
 * counts as the current one's. */
static void *context_of_allocation(const struct allocation *allocation)
{
    void *owner = ownership_find(owned_kind_of(allocation->kind), (uintptr_t)allocation->start);
    if (owner)
        return owner;
    return context_current_handle() ?: PRIMARY_CONTEXT;
}

/* Writes one attribute to the program's `value`, in the size that CUDA gives that attribute. */
static enum status give_attribute(void *value, unsigned attribute, struct pointee *pointee)
{
    bool needs_serial =
        attribute == POINTER_BUFFER_ID || attribute == POINTER_BLOCK_ID || attribute == POINTER_SYNCS_COPIES;
    if (needs_serial)
        RETURN_IF_ERROR(find_serial(pointee));
    const struct allocation *allocation = &pointee->allocation;
    bool known = pointee->type != TYPE_UNREGISTERED;
    const struct {
        size_t bytes;
        uint64_t value;
    } attributes[] = {
        [POINTER_CONTEXT] = {sizeof(void *), known ? (uintptr_t)context_of_allocation(allocation) : 0},
        [POINTER_TYPE] = {sizeof(int), pointee->type},
        [POINTER_ON_DEVICE] = {sizeof(void *), (uintptr_t)pointee->on_device},
        [POINTER_ON_HOST] = {sizeof(void *), (uintptr_t)pointee->on_host},
        [POINTER_SYNCS_COPIES] = {sizeof(int), pointee->serial && is_synchronous(pointee->serial)},
        [POINTER_BUFFER_ID] = {sizeof(uint64_t), pointee->serial},
        [POINTER_IS_MANAGED] = {sizeof(int), (allocation->kind & MEMORY_MANAGED) != 0},
        [POINTER_DEVICE] = {sizeof(int), known ? 0 : (uint64_t)NO_DEVICE},
        [POINTER_CAN_BE_SHARED] = {sizeof(int)},
        [POINTER_START] = {sizeof(void *), (uintptr_t)allocation->start},
        [POINTER_SIZE] = {sizeof(size_t), allocation->bytes},
        [POINTER_IS_MAPPED] = {sizeof(int), known},
        [POINTER_HANDLE_TYPES] = {sizeof(uint64_t), pointee->mapping.handle_types},
        [POINTER_HAS_RDMA] = {sizeof(int)},
        [POINTER_ACCESS] = {sizeof(int), pointee->mapping.rights},
        [POINTER_POOL] = {sizeof(void *), allocation_is_pooled(allocation) ? allocation->tag : 0},
        [POINTER_MAPPING_SIZE] = {sizeof(size_t), pointee->mapping.bytes},
        [POINTER_MAPPING_START] = {sizeof(void *), (uintptr_t)pointee->mapping.start},
        [POINTER_BLOCK_ID] = {sizeof(uint64_t), pointee->serial},
        [POINTER_DECOMPRESSES] = {sizeof(bool)},
    };
    if (!value || !attribute || attribute >= COUNT_OF(attributes))
        return STATUS_INVALID_VALUE;
    if (!attributes[attribute].bytes)
        return unsupported("asking for a pointer's peer-to-peer tokens");
    memcpy(value, &attributes[attribute].value, attributes[attribute].bytes);
    return STATUS_OK;
}

EXPORT enum status cuPointerGetAttributes(unsigned count, const enum pointer_attribute *attributes, void **values,
                                          const void *pointer)
{
    struct pointee pointee;
    enum status status = need_driver();
    if (status == STATUS_OK)
        status = require(attributes && values);
    if (status == STATUS_OK)
        status = find_pointee(pointer, &pointee);
    for (unsigned i = 0; i < count && status == STATUS_OK; i++)
        status = give_attribute(values[i], attributes[i], &pointee);
    return status;
}

/* Whether an attribute has a value for a pointer. Reserved addresses with nothing mapped have only their bounds. */
static bool has_attribute(const struct pointee *pointee, enum pointer_attribute attribute)
{
    if (attribute == POINTER_START || attribute == POINTER_SIZE || attribute == POINTER_IS_MAPPED)
        return pointee->allocation.kind;
    return attribute == POINTER_ON_HOST ? pointee->on_host != NULL : pointee->type != TYPE_UNREGISTERED;
}

/* Unlike cuPointerGetAttributes, this call fails where there is no answer. */
EXPORT enum status cuPointerGetAttribute(void *value, enum pointer_attribute attribute, const void *pointer)
{
    struct pointee pointee;
    RETURN_IF_ERROR(need_driver());
    RETURN_IF_ERROR(require(value));
    RETURN_IF_ERROR(find_pointee(pointer, &pointee));
    RETURN_IF_ERROR(require(has_attribute(&pointee, attribute)));
    return give_attribute(value, attribute, &pointee);
}

static enum status find_bounds(void **start, size_t *bytes, const void *pointer)
{
    struct pointee pointee;
    RETURN_IF_ERROR(find_pointee(pointer, &pointee));
    if (pointee.type == TYPE_UNREGISTERED)
        return STATUS_NOT_FOUND;
    return SET_OPTIONAL(start, pointee.mapping.start) ?: SET_OPTIONAL(bytes, pointee.mapping.bytes);
}

/* With unified addressing all pinned memory is mapped, whether or not that was asked for. */
static enum status find_host_flags(unsigned *flags, const void *pointer)
{
    struct allocation found;
    RETURN_IF_ERROR(find_allocation(pointer, &found));
    RETURN_IF_ERROR(require(found.kind & MEMORY_PINNED));
    return SET_OUTPUT(flags, (allocation_is_pooled(&found) ? 0 : (unsigned)found.tag) | HOST_MAPPED);
}

static enum status set_attribute(const void *value, enum pointer_attribute attribute, const void *pointer)
{
    struct pointee pointee;
    RETURN_IF_ERROR(require(value && attribute == POINTER_SYNCS_COPIES));
    RETURN_IF_ERROR(find_pointee(pointer, &pointee));
    RETURN_IF_ERROR(find_serial(&pointee));
    RETURN_IF_ERROR(require(pointee.serial));
    return LOCKED(set_synchronous(pointee.serial, *(const uint8_t *)value));
}

ENTRY(cuMemGetAddressRange_v2, (void **start, size_t *bytes, const void *pointer), find_bounds(start, bytes, pointer))
ENTRY(cuMemHostGetFlags, (unsigned *flags, const void *pointer), find_host_flags(flags, pointer))
ENTRY(cuMemHostGetDevicePointer_v2, (void **on_device, const void *pointer, unsigned flags),
      require(!flags && connection_classify(pointer) != ADDRESS_DEVICE)
          ?: cuPointerGetAttribute(on_device, POINTER_ON_DEVICE, pointer))
ENTRY(cuPointerSetAttribute, (const void *value, enum pointer_attribute attribute, const void *pointer),
      set_attribute(value, attribute, pointer))
