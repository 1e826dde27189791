/* For twin.c, which keeps the addresses and moves parts of pages, and migration.c, which moves them all. */
#pragma once

#include "engines/native/twin.h"

enum side { SIDE_HOST, SIDE_CARD };

struct twin_page {
    uint64_t digest; /* of the side that is not current */
    bool has_digest, is_listed, is_mapped;
    bool may_differ; /* by the latest survey */
    enum side current;

    /* Of a page that the program sees. */
    uint32_t shown_bytes; /* from its start, which kernels may use */
    uint8_t *as_sent;     /* what the card had before the kernel; the digest is of this */
};

struct twin {
    struct card *card;
    const struct memory *memory;
    uint64_t base, reserved_bytes;
    struct twin_page *pages;
    uint32_t *listed; /* the pages that are in use on either side */
    size_t listed_count;
    size_t too_many_pages; /* with so many, the card ran out of memory; or 0 */
    uint8_t *buffer;       /* of a page */
    int page_map;
    bool is_on_card, is_on_host; /* all device memory is current there; on the host, kernels may be writing it */
    bool shows_host_memory, has_lost_data;
};

static inline uint64_t twin_address(const struct twin *twin, uint64_t page)
{
    return twin->base + page * PAGE_BYTES;
}

static inline uint8_t *twin_host(const struct twin *twin, uint64_t address)
{
    return twin->memory->space.host + (address - twin->base);
}

static inline bool twin_is_device_page(const struct twin *twin, uint64_t page)
{
    return twin_address(twin, page) < twin->memory->space.host_visible_base;
}

/* Takes the outcome of a call that data depends on. */
static inline bool twin_require(struct twin *twin, bool has_succeeded)
{
    if (!has_succeeded)
        card_abandon(twin->card, NULL);
    twin->has_lost_data |= !has_succeeded;
    return has_succeeded;
}
