/* The state of a replica (replica.h), which only replica.c and migration.c may use. */
#pragma once

#include "engines/native/memory/replica.h"

enum side { SIDE_HOST, SIDE_GPU };

struct replica_page {
    enum side owner;   /* the side that is up to date */
    bool is_listed;    /* its index is in the replica's list */
    bool is_mapped;    /* the GPU has memory behind it */
    bool may_differ;   /* between the sides; it means something only during one migration */
    bool has_checksum; /* the next field is valid */
    uint64_t checksum; /* of the side that is not the owner */

    /* Of a host-visible page. */
    uint32_t visible_bytes; /* from its start, which kernels may use; 0 if it stays off the GPU */
    uint8_t *as_sent;       /* what the GPU had before the kernel, or null; the checksum is then of this */
};

struct replica {
    struct real_gpu *gpu;
    const struct memory *memory;
    uint64_t base, reserved_bytes; /* its addresses on the GPU, which may be only the first of the process's */

    struct replica_page *pages; /* by their index in the process's page table */
    uint32_t *listed;           /* the indices of the pages that are in use on either side */
    size_t listed_count;
    size_t too_many_pages; /* with so many listed, the GPU ran out of memory; or 0 */

    bool is_on_gpu;         /* the GPU owns all of device memory */
    bool is_on_host;        /* the host owns all of it, and kernels on the CPU may be writing it */
    bool uses_host_visible; /* kernels have been given a pinned address, or the process has had managed memory */
    bool has_lost_data;

    uint8_t *buffer; /* room for one page */
    int page_map;    /* see base/host/page_map.h */
};

/* The address of the page at an index. */
static inline uint64_t replica_address(const struct replica *replica, uint64_t index)
{
    return replica->base + index * PAGE_BYTES;
}

/* Where the host keeps the byte at an address. */
static inline uint8_t *replica_host_bytes(const struct replica *replica, uint64_t address)
{
    return replica->memory->space.host + (address - replica->base);
}

/* Whether the page at an index is device memory, and not host-visible. */
static inline bool replica_is_device_page(const struct replica *replica, uint64_t index)
{
    return replica_address(replica, index) < replica->memory->space.host_visible_base;
}

/* Takes the outcome of a driver's call that the process's data depends on, and returns it. */
static inline bool replica_require(struct replica *replica, bool has_succeeded)
{
    if (has_succeeded)
        return true;
    real_gpu_abandon(replica->gpu, NULL);
    replica->has_lost_data = true;
    return false;
}
