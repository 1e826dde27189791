/* A context's memory. Device memory is private to the simulator; above it lie the pages that the program maps too, at
 * the same addresses. The host maps a page when it is allocated, and gives it memory when it is touched. */
#pragma once

#include "device/memory/allocator/allocator.h"
#include "device/memory/host/host_span.h"
#include "device/mirror.h"
#include "exec/launch.h"
#include "protocol/command.h"

/* The GPU's physical pages, which all contexts share. They exist only as numbers, for the timing models. */
struct physical_memory {
    uint64_t device_pages_left;
    uint32_t next_new;
    uint32_t *returned;
    size_t returned_count, returned_capacity;
    uint64_t last_serial;  /* of any allocation */
    unsigned wide_layouts; /* contexts that have one */
    bool is_guarded;       /* allocations are, for the checker */
    struct mirror *mirror; /* null unless they lie in a platform's memory, which must then hold the shared ones too */
    struct card *card;     /* null unless kernels run on the host's GPU */
};

struct stretch {
    uint64_t start, bytes;
};

/* Where a context's addresses lie. */
struct layout {
    uint64_t base, device_bytes, host_visible_bytes;
    bool is_fixed; /* a program holds such addresses already, so no others can be chosen */
};

/* The least that a GPU with so much memory needs. */
struct layout usual_layout(uint64_t dram_bytes);

struct memory {
    struct address_space space;
    struct host_span span; /* behind `space` */
    struct physical_memory *physical;
    struct ranges device_ranges, host_ranges;
    uint32_t *page_users;     /* the allocations that each page holds part of */
    uint64_t device_page_end; /* no device page from here on has been mapped */
    bool has_wide_layout;
    int host_refusal; /* the errno with which the host refused the latest allocation, or 0 */

    int host_visible_fd;
    uint64_t shared_bytes;        /* of that file, which are mapped */
    bool has_system_pages;        /* some host-visible pages lie in a guest's memory, and not in that file */
    size_t program_visible_count; /* pinned, managed and registered allocations */
    uint64_t frees;

    /* Kept by mappings.c. */
    uint32_t *next_alias; /* by page: the next in the ring of its aliases, plus one; 0 if it never had any */
    size_t alias_count, read_only_count; /* of pages */

    struct registrations *registrations; /* null until the program has lent or registered memory */
    struct twin *twin;                   /* null unless it is on the host's GPU too */
};

/* After a failure, the memory must still be destroyed. */
bool memory_init(struct memory *memory, struct physical_memory *physical, struct layout layout, struct error *error);
void memory_destroy(struct memory *memory);

/* Moves the addresses of a memory in which nothing has been allocated, for a program that cannot have the usual ones.
 */
bool memory_relocate(struct memory *memory, uint64_t host_visible_base);

/* `kind` is a mask of enum memory_kind. Null when there is no room. */
struct range *memory_allocate(struct memory *memory, uint64_t bytes, uint64_t align, uint32_t kind);
/* The same, but it gets only its addresses. */
struct range *memory_allocate_unbacked(struct memory *memory, uint64_t bytes, uint64_t align, uint32_t kind);
/* Gives pages to an allocation that has none. False when there are too few. */
bool memory_back(struct memory *memory, struct range *range);
/* Takes its pages away, and leaves it its addresses. */
void memory_unback(struct memory *memory, struct range *range);
void memory_free(struct memory *memory, struct range *range);
struct range *memory_find(const struct memory *memory, uint64_t address);

/* The host's view of bytes that lie within one allocation; else null. A twin must be told by the caller. */
uint8_t *memory_locate(const struct memory *memory, uint64_t address, uint64_t bytes);
/* The same, with the bytes brought back from any twin. */
uint8_t *memory_view(const struct memory *memory, uint64_t address, uint64_t bytes);

/* Puts part of a file behind host-visible addresses, having first copied their contents there if asked. */
bool memory_share(struct memory *memory, uint64_t address, uint64_t bytes, int file, uint64_t offset,
                  bool keeps_contents);
/* Gives all of those addresses empty pages of their own. */
void memory_unshare(struct memory *memory);

/* Pages, by their index in the page table */

static inline uint64_t memory_page_of(const struct memory *memory, uint64_t address)
{
    return (address - memory->space.base) / PAGE_BYTES;
}

static inline uint8_t *memory_page_on_host(const struct memory *memory, uint64_t page)
{
    return memory->space.host + page * PAGE_BYTES;
}

static inline bool memory_page_is_host_visible(const struct memory *memory, uint64_t page)
{
    return page >= memory_page_of(memory, memory->space.host_visible_base);
}

/* A zeroed table with an entry for each page, which costs only what is touched. Null when out of memory. */
uint32_t *memory_create_page_table(const struct memory *memory);

/* Gives the host's memory to pages that have none. False, with `host_refusal` set, on failure. */
bool memory_map_on_host(struct memory *memory, uint64_t first_page, uint64_t count);

/* The first mapped page from `page` on, or else the number of pages. */
uint64_t memory_next_page(const struct memory *memory, uint64_t page);

/* Whether the pages of these bytes are all mapped, or all not. */
bool memory_pages_are(const struct memory *memory, struct stretch stretch, bool mapped);
