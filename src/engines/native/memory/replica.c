/* Reserves a replica's addresses, and moves the parts of its pages that the host needs. */
#include "engines/native/memory/replica_state.h"

#include "base/host/page_map.h"
#include "device/memory/registered/registrations.h"

#include <stdlib.h>
#include <string.h>

/* A process is not given fewer addresses than this for device memory, whatever the GPU has. */
#define LEAST_DEVICE_BYTES (8 * GIB)

/* Heddle's one process holds the addresses of all simulated ones, so each asks for its own, this far from the last. */
#define PROCESS_SPACING (4096 * GIB)

enum { MOST_HINTS = 8 };

/* Addresses */

/* Reserves addresses at the layout's base, or if it is not fixed, at another. The driver may ignore a hint. Its own
 * choice is the last resort, since that lies among the host's libraries, where a program may have others. */
static bool reserve(struct replica *replica, const struct memory_layout *layout, uint64_t bytes)
{
    uint64_t hints = layout->is_fixed ? 1 : MOST_HINTS;
    for (uint64_t i = 0; i < hints; i++) {
        uint64_t hint = layout->base + i * PROCESS_SPACING;
        if (!DRIVER_CALL(replica->gpu, cuMemAddressReserve, &replica->base, bytes, PAGE_BYTES, hint, 0))
            return false;
        bool takes_any = !layout->is_fixed && i + 1 == hints;
        if (replica->base == hint || takes_any) {
            replica->reserved_bytes = bytes;
            return true;
        }
        DRIVER_RELEASE(replica->gpu, cuMemAddressFree, replica->base, bytes);
    }
    return false;
}

/* Whether a GPU has the addresses for a layout, and half as many again to leave to other processes. */
static bool has_addresses_for(struct real_gpu *gpu, const struct memory_layout *layout)
{
    uint64_t bytes = round_up((layout->device_bytes + layout->host_visible_bytes) / 2 * 3, PAGE_BYTES);
    driver_address start = 0;
    if (!DRIVER_CALL(gpu, cuMemAddressReserve, &start, bytes, PAGE_BYTES, 0, 0))
        return false;
    return DRIVER_CALL(gpu, cuMemAddressFree, start, bytes);
}

/* Reserves as much of a layout as the GPU has addresses for. The layout shrinks to that if it can; if it cannot, its
 * start may still be enough. */
static bool reserve_most(struct replica *replica, struct memory_layout *layout)
{
    struct memory_layout part = *layout;
    while (!has_addresses_for(replica->gpu, &part)) {
        if (part.device_bytes == PAGE_BYTES)
            return false;
        part.device_bytes = round_up(part.device_bytes / 2, PAGE_BYTES);
        part.host_visible_bytes = round_up(part.host_visible_bytes / 4, PAGE_BYTES);
    }
    if (!reserve(replica, layout, part.device_bytes + part.host_visible_bytes))
        return false;
    if (!layout->is_fixed && part.device_bytes >= LEAST_DEVICE_BYTES)
        *layout = part;
    layout->base = replica->base;
    return true;
}

struct replica *replica_create(struct real_gpu *gpu, const struct memory *memory, struct memory_layout *layout)
{
    struct replica *replica = calloc(1, sizeof *replica);
    if (!replica)
        return NULL;
    uint64_t page_count = (layout->device_bytes + layout->host_visible_bytes) / PAGE_BYTES;
    replica->gpu = gpu;
    replica->memory = memory;
    replica->pages = calloc(page_count, sizeof *replica->pages);
    replica->listed = calloc(page_count, sizeof *replica->listed);
    replica->buffer = malloc(PAGE_BYTES);
    replica->page_map = page_map_open();
    bool is_allocated = replica->pages && replica->listed && replica->buffer;
    if (is_allocated && reserve_most(replica, layout))
        return replica;
    replica_destroy(replica);
    return NULL;
}

void replica_destroy(struct replica *replica)
{
    if (!replica)
        return;
    for (size_t i = 0; i < replica->listed_count; i++) {
        const struct replica_page *page = &replica->pages[replica->listed[i]];
        if (page->is_mapped)
            DRIVER_RELEASE(replica->gpu, cuMemUnmap, replica_address(replica, replica->listed[i]), PAGE_BYTES);
        free(page->as_sent);
    }
    if (replica->reserved_bytes)
        DRIVER_RELEASE(replica->gpu, cuMemAddressFree, replica->base, replica->reserved_bytes);
    close(replica->page_map);
    free(replica->pages);
    free(replica->listed);
    free(replica->buffer);
    free(replica);
}

/* What kernels may reach */

void replica_note_page(struct replica *replica, uint64_t index)
{
    if (!replica)
        return;
    struct replica_page *page = &replica->pages[index];
    if (!page->is_listed) {
        replica->listed[replica->listed_count] = (uint32_t)index;
        replica->listed_count++;
        page->is_listed = true;
    }
    page->has_checksum = false;
    page->owner = SIDE_HOST;
    replica->is_on_gpu = false;
}

void replica_note_pointers(struct replica *replica, const uint8_t *data, uint64_t bytes)
{
    if (!replica || replica->uses_host_visible || !replica->memory->program_visible_count)
        return;
    const struct address_space *space = &replica->memory->space;
    /* A pointer may lie a little before its array, and may be packed at any multiple of four bytes. */
    struct stretch visible = {.start = space->host_visible_base - GIB, .bytes = host_visible_bytes(space) + GIB};
    struct stretch registered = registrations_extent(replica->memory);
    bool has_any = false;
    for (uint64_t offset = 0; offset + sizeof(uint64_t) <= bytes; offset += sizeof(uint32_t)) {
        uint64_t value = 0;
        memcpy(&value, data + offset, sizeof value);
        has_any |= value - visible.start < visible.bytes;
        if (value - registered.start < registered.bytes)
            has_any |= registration_at(replica->memory, value) != NULL;
    }
    replica->uses_host_visible = has_any;
}

static bool has_managed_memory(const struct memory *memory)
{
    for (const struct range *piece = memory->host_ranges.first; piece; piece = piece->after)
        if (piece->in_use && piece->kind & MEMORY_MANAGED)
            return true;
    return false;
}

bool replica_uses_host_visible(struct replica *replica)
{
    if (!replica->memory->program_visible_count)
        return false;
    if (!replica->uses_host_visible)
        replica->uses_host_visible = has_managed_memory(replica->memory);
    return replica->uses_host_visible;
}

const char *replica_why_unusable(struct replica *replica)
{
    const struct memory *memory = replica->memory;
    if (memory->alias_count)
        return "its process has mapped memory at two addresses";
    if (memory->read_only_count)
        return "its process has read-only mappings";
    if (memory->space.registered && replica_uses_host_visible(replica))
        return "it may use registered memory";
    return NULL;
}

bool replica_has_lost_data(const struct replica *replica)
{
    return replica->has_lost_data;
}

/* Moving some bytes */

/* The part of some bytes, from the address `start` on, that lies in one page. It is empty at their end. */
static struct stretch piece_from(struct stretch bytes, uint64_t start)
{
    uint64_t left = bytes.start + bytes.bytes - start;
    return (struct stretch){.start = start, .bytes = MIN(left, PAGE_BYTES - start % PAGE_BYTES)};
}

/* Loops over the parts of some bytes that lie in each page. */
#define FOR_EACH_PIECE(piece, whole)                                           \
    for (struct stretch piece = piece_from(whole, (whole).start); piece.bytes; \
         piece = piece_from(whole, piece.start + piece.bytes))

static struct replica_page *page_at(const struct replica *replica, uint64_t address)
{
    return &replica->pages[(address - replica->base) / PAGE_BYTES];
}

void replica_download(struct replica *replica, struct stretch bytes)
{
    if (!replica)
        return;
    FOR_EACH_PIECE(piece, bytes) {
        struct replica_page *page = page_at(replica, piece.start);
        if (page->owner != SIDE_GPU)
            continue;
        page->has_checksum = false;
        uint8_t *host = replica_host_bytes(replica, piece.start);
        replica_require(replica, DRIVER_CALL(replica->gpu, cuMemcpyDtoH, host, piece.start, piece.bytes));
    }
}

void replica_upload(struct replica *replica, struct stretch bytes)
{
    if (!replica)
        return;
    FOR_EACH_PIECE(piece, bytes) {
        struct replica_page *page = page_at(replica, piece.start);
        if (page->owner != SIDE_GPU)
            continue;
        page->has_checksum = false;
        const uint8_t *host = replica_host_bytes(replica, piece.start);
        replica_require(replica, DRIVER_CALL(replica->gpu, cuMemcpyHtoD, piece.start, host, piece.bytes));
    }
}

void replica_move_pages_to_host(struct replica *replica, struct stretch bytes)
{
    if (!replica)
        return;
    FOR_EACH_PIECE(piece, bytes) {
        struct replica_page *page = page_at(replica, piece.start);
        if (page->owner != SIDE_GPU)
            continue;
        replica_download(replica,
                         (struct stretch){.start = piece.start - piece.start % PAGE_BYTES, .bytes = PAGE_BYTES});
        page->owner = SIDE_HOST;
        replica->is_on_gpu = false;
    }
}

/* Copies and fills on the GPU */

static bool gpu_owns(const struct replica *replica, struct stretch bytes)
{
    FOR_EACH_PIECE(piece, bytes)
        if (page_at(replica, piece.start)->owner != SIDE_GPU)
            return false;
    return true;
}

/* Fills one row with values of 1, 2 or 4 bytes. */
static bool call_memset(struct real_gpu *gpu, const struct copy_command *fill, uint64_t value_bytes)
{
    uint64_t count = fill->row_bytes / value_bytes;
    switch (value_bytes) {
    case 4: return DRIVER_CALL(gpu, cuMemsetD32, fill->to, (uint32_t)fill->from, count);
    case 2: return DRIVER_CALL(gpu, cuMemsetD16, fill->to, (uint16_t)fill->from, count);
    default: return DRIVER_CALL(gpu, cuMemsetD8, fill->to, (uint8_t)fill->from, count);
    }
}

/* Performs a fill of one row that the GPU owns, unless it is misaligned. */
static bool perform_fill(struct replica *replica, const struct copy_command *fill)
{
    uint64_t value_bytes = fill->value_bytes == 2 || fill->value_bytes == 4 ? fill->value_bytes : 1;
    if ((fill->to | fill->row_bytes) % value_bytes != 0)
        return false;
    replica_require(replica, call_memset(replica->gpu, fill, value_bytes));
    return true;
}

/* Performs a copy to one row that the GPU owns, if it owns the source too and the two do not overlap. */
static bool perform_copy(struct replica *replica, const struct copy_command *copy)
{
    uint64_t distance = MAX(copy->to, copy->from) - MIN(copy->to, copy->from);
    if (distance < copy->row_bytes ||
        !gpu_owns(replica, (struct stretch){.start = copy->from, .bytes = copy->row_bytes}))
        return false;
    replica_require(replica, DRIVER_CALL(replica->gpu, cuMemcpyDtoD, copy->to, copy->from, copy->row_bytes));
    return true;
}

bool replica_perform_transfer(struct replica *replica, const struct copy_command *copy, bool is_fill)
{
    if (copy->rows > 1 || copy->further_slices)
        return false;
    if (!gpu_owns(replica, (struct stretch){.start = copy->to, .bytes = copy->row_bytes}))
        return false;
    return is_fill ? perform_fill(replica, copy) : perform_copy(replica, copy);
}
