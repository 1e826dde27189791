#include "engines/native/twin_state.h"

#include "base/host/page_map.h"
#include "device/memory/registered/registrations.h"

#include <stdlib.h>
#include <string.h>

#define LEAST_DEVICE_SPAN (8 * GIB)
/* One process holds the addresses of all contexts, so each asks for its own. */
#define CONTEXT_SPACING (4096 * GIB)

enum { MOST_HINTS = 8 };

/* The driver may ignore a hint. Its own choice lies among the host's libraries, where a program may have others. */
static bool reserve(struct twin *twin, const struct memory_layout *layout, uint64_t bytes)
{
    for (uint64_t tries = 0; tries < (layout->is_fixed ? 1 : MOST_HINTS); tries++) {
        uint64_t hint = layout->base + tries * CONTEXT_SPACING;
        if (!CARD_CALL(twin->card, cuMemAddressReserve, &twin->base, bytes, PAGE_BYTES, hint, 0))
            return false;
        if (twin->base == hint || (!layout->is_fixed && tries + 1 == MOST_HINTS))
            return (twin->reserved_bytes = bytes);
        twin->card->cuMemAddressFree(twin->base, bytes);
    }
    return false;
}

static bool has_addresses(struct card *card, uint64_t bytes)
{
    card_address start = 0;
    return CARD_CALL(card, cuMemAddressReserve, &start, bytes, PAGE_BYTES, 0, 0) &&
           CARD_CALL(card, cuMemAddressFree, start, bytes);
}

/* Where the card has too few addresses, a third of them are left to others, and the layout shrinks; or if it cannot,
 * its start may be enough. */
static bool reserve_most(struct twin *twin, struct memory_layout *layout)
{
    struct memory_layout part = *layout;
    while (!has_addresses(twin->card, round_up((part.device_bytes + part.host_visible_bytes) / 2 * 3, PAGE_BYTES))) {
        if (part.device_bytes == PAGE_BYTES)
            return false;
        part.device_bytes = round_up(part.device_bytes / 2, PAGE_BYTES);
        part.host_visible_bytes = round_up(part.host_visible_bytes / 4, PAGE_BYTES);
    }
    if (!reserve(twin, layout, part.device_bytes + part.host_visible_bytes))
        return false;
    if (!layout->is_fixed && part.device_bytes >= LEAST_DEVICE_SPAN)
        *layout = part;
    layout->base = twin->base;
    return true;
}

struct twin *twin_create(struct card *card, const struct memory *memory, struct memory_layout *layout)
{
    uint64_t page_count = (layout->device_bytes + layout->host_visible_bytes) / PAGE_BYTES;
    struct twin *twin = malloc(sizeof *twin);
    if (!twin)
        return NULL;
    *twin = (struct twin){card,
                          memory,
                          .pages = calloc(page_count, sizeof *twin->pages),
                          .listed = calloc(page_count, sizeof *twin->listed),
                          .buffer = malloc(PAGE_BYTES),
                          .page_map = page_map_open()};
    if (twin->pages && twin->listed && twin->buffer && reserve_most(twin, layout))
        return twin;
    twin_destroy(twin);
    return NULL;
}

void twin_destroy(struct twin *twin)
{
    if (!twin)
        return;
    for (size_t i = 0; i < twin->listed_count; i++) {
        const struct twin_page *page = &twin->pages[twin->listed[i]];
        if (page->is_mapped && card_enter(twin->card))
            twin->card->cuMemUnmap(twin_address(twin, twin->listed[i]), PAGE_BYTES);
        free(page->as_sent);
    }
    if (twin->reserved_bytes && card_enter(twin->card))
        twin->card->cuMemAddressFree(twin->base, twin->reserved_bytes);
    close(twin->page_map);
    free(twin->pages);
    free(twin->listed);
    free(twin->buffer);
    free(twin);
}

void twin_note_page(struct twin *twin, uint64_t page)
{
    if (!twin)
        return;
    struct twin_page *state = &twin->pages[page];
    if (!state->is_listed)
        twin->listed[twin->listed_count++] = (uint32_t)page;
    state->is_listed = true;
    state->has_digest = false;
    state->current = SIDE_HOST;
    twin->is_on_card = false;
}

void twin_note_pointers(struct twin *twin, const uint8_t *data, uint64_t bytes)
{
    if (!twin || twin->shows_host_memory || !twin->memory->program_visible_count)
        return;
    const struct address_space *space = &twin->memory->space;
    /* A pointer may be packed, or lie a little before its array. */
    uint64_t first = space->host_visible_base - GIB, span = host_visible_bytes(space) + GIB, value = 0;
    struct stretch registered = registrations_extent(twin->memory);
    bool has_any = false;
    for (uint64_t done = 0; done + sizeof value <= bytes; done += sizeof(uint32_t)) {
        memcpy(&value, data + done, sizeof value);
        has_any |= value - first < span;
        if (value - registered.start < registered.bytes)
            has_any |= registration_at(twin->memory, value) != NULL;
    }
    twin->shows_host_memory = has_any;
}

bool twin_shows_host_memory(struct twin *twin)
{
    const struct memory *memory = twin->memory;
    for (const struct range *range = memory->host_ranges.first;
         range && memory->program_visible_count && !twin->shows_host_memory; range = range->after)
        twin->shows_host_memory = range->in_use && range->kind & MEMORY_MANAGED;
    return twin->shows_host_memory && memory->program_visible_count;
}

const char *twin_obstacle(struct twin *twin)
{
    const struct memory *memory = twin->memory;
    if (memory->alias_count)
        return "its process has mapped memory at two addresses";
    if (memory->read_only_count)
        return "its process has read-only mappings";
    if (memory->space.registered && twin_shows_host_memory(twin))
        return "it may use registered memory";
    return NULL;
}

bool twin_has_lost_data(const struct twin *twin)
{
    return twin->has_lost_data;
}

/* Visits the part of some bytes that is in each page. */
#define FOR_EACH_PIECE(at, piece, address, bytes)                 \
    for (uint64_t at = (address), end_ = at + (bytes), piece = 0; \
         (piece = MIN(end_ - at, PAGE_BYTES - at % PAGE_BYTES)) != 0; at += piece)

static struct twin_page *page_at(const struct twin *twin, uint64_t address)
{
    return &twin->pages[(address - twin->base) / PAGE_BYTES];
}

void twin_fetch(struct twin *twin, uint64_t address, uint64_t bytes)
{
    FOR_EACH_PIECE(at, piece, address, twin ? bytes : 0) {
        if (page_at(twin, at)->current != SIDE_CARD)
            continue;
        page_at(twin, at)->has_digest = false;
        twin_require(twin, CARD_CALL(twin->card, cuMemcpyDtoH, twin_host(twin, at), at, piece));
    }
}

void twin_store(struct twin *twin, uint64_t address, uint64_t bytes)
{
    FOR_EACH_PIECE(at, piece, address, twin ? bytes : 0) {
        struct twin_page *page = page_at(twin, at);
        if (page->current != SIDE_CARD)
            continue;
        page->has_digest = false;
        twin_require(twin, CARD_CALL(twin->card, cuMemcpyHtoD, at, twin_host(twin, at), piece));
    }
}

void twin_yield(struct twin *twin, uint64_t address, uint64_t bytes)
{
    FOR_EACH_PIECE(at, piece, address, twin ? bytes : 0) {
        struct twin_page *page = page_at(twin, at);
        twin->is_on_card &= page->current != SIDE_CARD;
        twin_fetch(twin, at - at % PAGE_BYTES, PAGE_BYTES);
        page->current = SIDE_HOST;
    }
}

static bool is_all_on_card(const struct twin *twin, uint64_t address, uint64_t bytes)
{
    FOR_EACH_PIECE(at, piece, address, bytes)
        if (page_at(twin, at)->current != SIDE_CARD)
            return false;
    return true;
}

static bool fill_on_card(struct card *card, const struct copy_command *fill, uint64_t width)
{
    uint64_t count = fill->row_bytes / width;
    return width == 4   ? CARD_CALL(card, cuMemsetD32, fill->to, (uint32_t)fill->from, count)
           : width == 2 ? CARD_CALL(card, cuMemsetD16, fill->to, (uint16_t)fill->from, count)
                        : CARD_CALL(card, cuMemsetD8, fill->to, (uint8_t)fill->from, count);
}

bool twin_transfer(struct twin *twin, const struct copy_command *copy, bool fills)
{
    uint64_t bytes = copy->row_bytes, width = copy->value_bytes == 2 || copy->value_bytes == 4 ? copy->value_bytes : 1;
    bool is_plain = fills ? (copy->to | bytes) % width == 0
                          : MAX(copy->to, copy->from) - MIN(copy->to, copy->from) >= bytes &&
                                is_all_on_card(twin, copy->from, bytes);
    if (!is_plain || copy->rows > 1 || copy->further_slices || !is_all_on_card(twin, copy->to, bytes))
        return false;
    twin_require(twin, fills ? fill_on_card(twin->card, copy, width)
                             : CARD_CALL(twin->card, cuMemcpyDtoD, copy->to, copy->from, bytes));
    return true;
}
