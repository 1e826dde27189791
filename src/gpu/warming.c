#include "gpu/warming.h"

#include "exec/bulk.h"
#include "gpu/sm/coalescer.h"
#include "ptx/isa/form.h"

/* As in l2.c, all but a plain write fetch what they touch, and that follows `l2.writes`. Evicted lines just vanish. */
static void warm_slice(struct l2_slice *slice, const struct touched_line *touched, bool fetches, bool writes)
{
    const struct write_policy *policy = slice->policies->l2_writes;
    struct cache_line evicted;
    struct cache_line *line = fetches || policy->allocates ? cache_claim(&slice->cache, touched->line, &evicted)
                                                           : cache_find(&slice->cache, touched->line);
    for (unsigned sector = 0; line && sector < COUNT_OF(touched->bytes); sector++) {
        uint32_t bytes = touched->bytes[sector];
        line->valid |= (unsigned)(fetches || policy->fetches ? bytes != 0 : bytes == UINT32_MAX) << sector;
        line->dirty |= (unsigned)(writes && bytes && !policy->writes_through) << sector;
    }
}

/* A CTA, if there is one, reads through the partition that it would have if the CTAs took the SMs in turn. */
static void warm_line(struct l2_slice *slices, const struct cta *cta, const struct touched_line *touched, bool fetches,
                      bool writes)
{
    const struct hardware *hardware = slices->hardware;
    const struct mapping *mapping = slices->policies->l2_mapping;
    uint32_t home = l2_home(&hardware->l2, mapping, touched->line);
    uint32_t own = cta && !writes ? partition_of_sm(hardware, cta->index_in_grid % hardware->sm.count) : home;
    warm_slice(&slices[l2_slice_in(&hardware->l2, mapping, home, touched->line)], touched, fetches, writes);
    if (own != home)
        warm_slice(&slices[l2_slice_in(&hardware->l2, mapping, own, touched->line)], touched, true, false);
    for (uint32_t other = 0; writes && other < l2_partitions(&hardware->l2); other++)
        if (other != home)
            cache_drop(&slices[l2_slice_in(&hardware->l2, mapping, other, touched->line)].cache, touched->line);
}

static void warm_bulk_copy(struct l2_slice *slices, const struct cta *cta, const struct bulk_copy *copy)
{
    const struct address_space *memory = cta->launch->memory;
    bool writes = copy->direction == BULK_TO_GLOBAL;
    for (uint32_t index = 0; index < copy->rows; index++)
        for (struct bulk_row row = bulk_copy_row(copy, index); row.bytes && address_is_mapped(memory, row.address);) {
            struct touched_line touched;
            uint32_t bytes = coalesce_stretch(memory, row.address, row.bytes, &touched);
            warm_line(slices, cta, &touched, !writes || copy->reduces, writes);
            row.address += bytes;
            row.bytes -= bytes;
        }
}

static size_t global_lines(const struct warp *warp, uint32_t mask, struct touched_line *lines)
{
    const struct op *op = warp->next;
    struct access rounds[MAX_ACCESS_ROUNDS];
    unsigned count = 1;
    if (op->form->describe)
        count = op->form->describe(warp, op, mask, rounds);
    else
        warp_next_access(warp, rounds);
    return coalesce_rounds(rounds, count, warp->cta->launch->memory, lines);
}

void warm_slices(struct l2_slice *slices, const struct warp *warp)
{
    const struct op *op = warp->next;
    if (op->cost.pipe != PIPE_LSU || op->timing == TIMING_SHUFFLE || op->space == SPACE_SHARED)
        return;
    uint32_t mask = warp_next_lanes(warp);
    if (mask && op->timing == TIMING_BULK_COPY) {
        FOR_EACH_BIT(lane, bulk_copy_lanes(warp, op, mask)) {
            struct bulk_copy copy;
            if (!bulk_copy_of(warp, op, (unsigned)lane, &copy) && copy.direction != BULK_TO_PEER && copy.row_bytes &&
                copy.row_bytes <= warp->cta->shared_limit)
                warm_bulk_copy(slices, warp->cta, &copy);
        }
    } else if (mask) {
        struct touched_line lines[MAX_TOUCHED_LINES];
        bool stores = op->timing == TIMING_STORE;
        for (size_t i = 0, count = global_lines(warp, mask, lines); i < count; i++)
            warm_line(slices, warp->cta, &lines[i], !stores, stores || op->timing == TIMING_ATOMIC);
    }
}

void warm_with_copy(struct l2_slice *slices, const struct address_space *memory, uint64_t address, uint64_t bytes)
{
    const struct l2_config *config = &slices->hardware->l2;
    uint64_t end = address + bytes;
    for (address = end - (config->keeps_copies ? MIN(bytes, config->size_bytes) : 0); address < end;) {
        struct touched_line touched;
        address += coalesce_stretch(memory, address, (uint32_t)MIN(end - address, LINE_BYTES), &touched);
        warm_line(slices, NULL, &touched, true, false);
    }
}
