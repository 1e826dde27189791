/* Bulk copies and reductions. Data moves when one is issued; the timed engine decides when its barrier hears of it. */
#include "exec/memory/places.h"
#include "exec/ops/lanes/lanes.h"
#include "exec/ops/memory/bulk.h"
#include "exec/ops/memory/mbarrier.h"
#include "exec/ops/memory/reduce.h"

#include <inttypes.h>

enum { CHUNK_BYTES = 16, TENSOR_ALIGNMENT = 128 };

/* Finds a stretch of the cluster's shared memory. Null after a fault. */
static u8 *shared_bytes(struct warp *warp, const struct op *op, unsigned lane, u32 address, u64 bytes, u32 align)
{
    u8 *place = cluster_translate(warp->cta, address, bytes);
    if (place && address % align == 0)
        return place;
    warp_fault(warp, op, lane, place ? FAULT_MISALIGNED : FAULT_ILLEGAL_ADDRESS, "%" PRIu64 "-byte copy at 0x%x is %s",
               bytes, address, place ? "misaligned" : "outside shared memory");
    return NULL;
}

/* A reduction counts as a write of its whole row, so that no element reaches registered memory in pieces. */
static enum intent intent_of(const struct op *op)
{
    return op_has(op, MOD_bulk_group) ? INTENT_WRITE : INTENT_READ;
}

/* Finds a row in global memory. Null after a fault. */
static u8 *global_bytes(struct warp *warp, const struct op *op, unsigned lane, struct bulk_row row, u32 align)
{
    u8 *place = address_reach(warp->cta->launch->memory, row.address, row.bytes, intent_of(op));
    bool aligned = (row.address | row.bytes) % align == 0;
    if (place && aligned)
        return place;
    warp_fault(warp, op, lane, aligned ? FAULT_ILLEGAL_ADDRESS : FAULT_MISALIGNED,
               "%u-byte copy at 0x%" PRIx64 " is %s", row.bytes, row.address,
               aligned ? "outside device memory, or read-only" : "misaligned");
    return NULL;
}

/* Copies some bytes, or reduces them into their target element by element. */
static void deliver(const struct op *op, const struct bulk_copy *copy, u8 *to, const u8 *from, u32 bytes)
{
    if (!copy->reduces) {
        memmove(to, from, bytes);
        return;
    }
    enum ptx_type type = copy->is_tensor ? tensor_element_type(&copy->map) : op->type;
    type = type == TYPE_tf32 ? TYPE_f32 : type;
    for (unsigned done = 0, each = type_bytes(type); done + each <= bytes; done += each)
        reduce_in_place(op, type, to + done, copy->direction == BULK_TO_GLOBAL, read_element(from + done, each));
}

/* Performs a copy that has no tensor map, with `address` as its end in shared memory. False after a fault. */
static bool move_plainly(struct warp *warp, const struct op *op, unsigned lane, const struct bulk_copy *copy,
                         u32 address)
{
    u8 *shared = shared_bytes(warp, op, lane, address, copy->row_bytes, CHUNK_BYTES);
    if (!shared)
        return false;
    u8 *other = copy->direction == BULK_TO_PEER
                    ? shared_bytes(warp, op, lane, (u32)copy->address, copy->row_bytes, CHUNK_BYTES)
                    : global_bytes(warp, op, lane, bulk_copy_row(copy, 0), CHUNK_BYTES);
    if (!other)
        return false;
    if (copy->direction == BULK_TO_GLOBAL)
        deliver(op, copy, other, shared, copy->row_bytes);
    else
        deliver(op, copy, shared, other, copy->row_bytes);
    return true;
}

/* Between a row's bytes in order and their places in shared memory, which starts at `shared`. */
static void swizzle_row(const struct bulk_copy *copy, u8 *shared, u32 offset, u8 *row)
{
    u32 pattern = tensor_swizzle_bytes(&copy->map) / CHUNK_BYTES - 1;
    for (u32 done = 0; done < copy->row_bytes; done += CHUNK_BYTES) {
        u8 *chunk = shared + ((offset + done) ^ ((offset + done) / LINE_BYTES & pattern) * CHUNK_BYTES);
        memcpy(copy->direction == BULK_TO_GLOBAL ? row + done : chunk,
               copy->direction == BULK_TO_GLOBAL ? chunk : row + done, CHUNK_BYTES);
    }
}

/* Fills a row with what lies inside the tensor, and with zeros or NaNs around that. */
static void load_row(const struct bulk_copy *copy, struct bulk_row inside, const u8 *global, u8 *row)
{
    for (u32 i = 0; inside.bytes < copy->row_bytes && i < copy->row_bytes / 2; i++)
        ((u16 *)row)[i] = copy->map.fills_with_nan ? OUT_OF_BOUNDS_NAN : 0;
    if (inside.bytes)
        memcpy(row + inside.skipped_bytes, global, inside.bytes);
    u32 *words = (u32 *)(row + inside.skipped_bytes);
    for (u32 i = 0; tensor_element_type(&copy->map) == TYPE_tf32 && i < inside.bytes / 4; i++)
        words[i] = (u32)float_encode(TYPE_tf32, float_of_bits(words[i]), ROUND_NEAREST_EVEN);
}

/* Performs a copy through a tensor map. False after a fault. A swizzle only permutes the chunks within a span, and
 * rows are whole spans, so it keeps to the box's bytes. */
static bool move_box(struct warp *warp, const struct op *op, unsigned lane, const struct bulk_copy *copy, u32 address)
{
    u8 *box = shared_bytes(warp, op, lane, address, (u64)copy->rows * copy->row_pitch, TENSOR_ALIGNMENT);
    u32 start = shared_offset(address);
    for (u32 index = 0; box && index < copy->rows; index++) {
        _Alignas(CHUNK_BYTES) u8 row[MAX_BOX_EXTENT * sizeof(u64)];
        struct bulk_row inside = bulk_copy_row(copy, index);
        u8 *global =
            inside.bytes ? global_bytes(warp, op, lane, inside, tensor_element_bytes(copy->map.element)) : NULL;
        if (inside.bytes && !global)
            return false;
        /* A row that is neither clipped nor converted goes straight to its places. */
        bool is_staged =
            inside.bytes < copy->row_bytes || copy->reduces || tensor_element_type(&copy->map) == TYPE_tf32;
        if (is_staged && copy->direction == BULK_TO_SHARED)
            load_row(copy, inside, global, row);
        swizzle_row(copy, box - start, start + index * copy->row_pitch, is_staged ? row : global);
        if (is_staged && copy->direction == BULK_TO_GLOBAL && global)
            deliver(op, copy, global, row + inside.skipped_bytes, inside.bytes);
    }
    return box;
}

/* Performs one lane's copy for each CTA that it goes to. False after a fault. */
static bool perform(struct warp *warp, const struct op *op, unsigned lane, const struct bulk_copy *copy)
{
    u32 ranks = bulk_copy_ranks(warp->cta, copy);
    FOR_EACH_BIT(rank, ranks) {
        u32 address = cluster_address(copy->shared_address, rank);
        u32 barrier = cluster_address(copy->barrier_address, rank);
        if (rank == warp->cta->rank) {
            address = shared_offset(address);
            barrier = shared_offset(barrier);
        }
        bool has_moved =
            copy->is_tensor ? move_box(warp, op, lane, copy, address) : move_plainly(warp, op, lane, copy, address);
        if (!has_moved)
            return false;
        if (copy->direction != BULK_TO_GLOBAL &&
            !shared_bytes(warp, op, lane, barrier, sizeof(struct mbarrier), sizeof(struct mbarrier)))
            return false;
    }
    return true;
}

static void copy_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    FOR_EACH_BIT(lane, bulk_copy_lanes(warp, op, mask)) {
        struct bulk_copy copy;
        const char *problem = bulk_copy_of(warp, op, lane, &copy);
        if (problem) {
            warp_fault(warp, op, lane, FAULT_ILLEGAL_INSTRUCTION, "the tensor map at 0x%" PRIx64 " %s", copy.address,
                       problem);
            return;
        }
        if (!copy.row_bytes)
            continue;
        if (!perform(warp, op, lane, &copy))
            return;
        if (!warp->cta->launch->is_timed)
            bulk_copy_complete(warp->cta, &copy);
    }
    warp_note_store(warp, SPACE_SHARED);
}
PLAIN_MEANING(copy)

const struct meaning_row bulk_copy_meanings[] = {
    {OP_bulk_copy, copy},
    {0},
};
