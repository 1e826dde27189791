#include "gpu/warming.h"

#include "exec/ops/accesses.h"
#include "gpu/sm/coalescer/coalescer.h"

/* A warp counts as being on the SM that it would have if the CTAs took the SMs in turn. */
static void warm_line(struct l2 *l2, const struct warp *warp, const struct touched_line *touched,
                      enum request_kind kind)
{
    const struct hardware *hardware = warp->cta->launch->hardware;
    struct access_origin origin = {.pc = warp->next->machine_offset,
                                   .sm = (uint16_t)(warp->cta->index_in_grid % hardware->sm.count)};
    struct line_access access = access_to_line(touched, kind, origin);
    l2_warm(l2, &access, partition_of_sm(hardware, origin.sm));
}

static void warm_with_bulk_copy(struct l2 *l2, const struct warp *warp, const struct bulk_copy *copy)
{
    const struct address_space *memory = warp->cta->launch->memory;
    for (uint32_t index = 0; index < copy->rows; index++) {
        struct bulk_row row = bulk_copy_row(copy, index);
        while (row.bytes && address_is_mapped(memory, row.address)) {
            struct touched_line touched;
            uint32_t bytes = coalesce_stretch(memory, row.address, row.bytes, &touched);
            warm_line(l2, warp, &touched, request_kind_of_copy(copy));
            row.address += bytes;
            row.bytes -= bytes;
        }
    }
}

static void warm_with_bulk_copies(struct l2 *l2, const struct warp *warp)
{
    FOR_EACH_BIT(lane, bulk_copy_lanes(warp, warp->next, warp_next_lanes(warp))) {
        struct bulk_copy copy;
        bool is_sound = describe_next_copy(warp, (unsigned)lane, &copy);
        if (is_sound && copy.direction != BULK_TO_PEER)
            warm_with_bulk_copy(l2, warp, &copy);
    }
}

static void warm_with_lanes(struct l2 *l2, const struct warp *warp)
{
    struct access rounds[MAX_ACCESS_ROUNDS];
    unsigned round_count = warp_next_accesses(warp, rounds);
    struct touched_line lines[MAX_TOUCHED_LINES];
    size_t line_count = coalesce_rounds(rounds, round_count, warp->cta->launch->memory, lines);
    for (size_t i = 0; i < line_count; i++)
        warm_line(l2, warp, &lines[i], request_kind_of(warp->next));
}

void warm_with_operation(struct l2 *l2, const struct warp *warp)
{
    const struct op *op = warp->next;
    if (op->cost.pipe != PIPE_LSU || op->timing == TIMING_SHUFFLE || op->space == SPACE_SHARED ||
        !warp_next_lanes(warp))
        return;
    if (op->timing == TIMING_BULK_COPY)
        warm_with_bulk_copies(l2, warp);
    else
        warm_with_lanes(l2, warp);
}

/* A line that is valid, clean and only in its home is what a read from there leaves. */
void warm_with_copy(struct l2 *l2, const struct address_space *memory, uint64_t address, uint64_t bytes)
{
    uint64_t end = address + bytes;
    address = end - MIN(bytes, l2->config->size_bytes);
    while (address < end) {
        struct touched_line touched;
        address += coalesce_stretch(memory, address, (uint32_t)MIN(end - address, LINE_BYTES), &touched);
        struct line_access read = access_to_line(&touched, REQUEST_READ, (struct access_origin){0});
        l2_warm(l2, &read, home_partition(&l2->map, read.line));
    }
}
