/* The engine behind cp.async.bulk, which turns a copy into lines without holding its warp. */
#include "gpu/sm/lsu.h"

/* One that is too large or not there is about to fault. */
void bulk_begin(struct sm *sm, struct resident_warp *warp, uint64_t cycle)
{
    struct cta *cta = warp->warp->cta;
    FOR_EACH_BIT(lane, warp_next_lanes(warp->warp)) {
        struct bulk_copy copy = bulk_copy_of(warp->warp, warp->warp->next, (unsigned)lane);
        if (!copy.bytes || copy.bytes > cta->shared_limit)
            continue;
        struct warp_access *access =
            lsu_begin_access(sm, warp, ceil_div(copy.global_address % LINE_BYTES + copy.bytes, LINE_BYTES), cycle);
        access->bulk = copy;
        access->kind = copy.to_shared ? REQUEST_READ : REQUEST_WRITE;
        if (!copy.to_shared)
            join_open_group(access);
        *(sm->lsu.first_bulk ? &sm->lsu.last_bulk->next_bulk : &sm->lsu.first_bulk) = access;
        sm->lsu.last_bulk = access;
        cta->copies_in_flight++;
    }
}

/* Bulk copies feed the queue a line a cycle, whenever an instruction could. */
void bulk_feed(struct sm *sm, uint64_t cycle)
{
    struct warp_access *access = sm->lsu.first_bulk;
    if (!access || sm->lsu.queued >= sm->config->lsu.queue ||
        sm->lsu.lines.left <= sm->config->sub_cores * MAX_TOUCHED_LINES)
        return;
    const struct address_space *memory = access->warp->warp->cta->launch->memory;
    uint64_t address = access->bulk.global_address + access->bulk_bytes_queued, start = address % LINE_BYTES;
    uint64_t end = MIN(LINE_BYTES, start + access->bulk.bytes - access->bulk_bytes_queued);
    struct touched_line touched = {address_translate(memory, address) ? address_physical(memory, address) / LINE_BYTES
                                                                      : 0};
    for (uint64_t first = 0; first < end; first += SECTOR_BYTES)
        touched.bytes[first / SECTOR_BYTES] = (uint32_t)(low_bits(end - first) & ~low_bits(start - MIN(start, first)));
    lsu_queue_line(sm, access, &touched, cycle);
    access->bulk_bytes_queued += (uint32_t)(end - start);
    if (access->bulk_bytes_queued == access->bulk.bytes)
        sm->lsu.first_bulk = access->next_bulk;
    clocked_wake_at(&sm->clocked, cycle + 1);
}
