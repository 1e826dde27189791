/* Bulk copies and reductions. Data moves when one is issued; the timed engine decides when its barrier hears of it. */
#include "exec/bulk.h"
#include "exec/mbarrier.h"
#include "exec/memory/places.h"
#include "ptx/isa/lanes.h"
#include "ptx/isa/reduce.h"

#include <inttypes.h>

enum { CHUNK_BYTES = 16, TENSOR_ALIGNMENT = 128 };

/* This and global_bytes give null after a fault. */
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

/* Each of the following is false after a fault. */
static bool move_plainly(struct warp *warp, const struct op *op, unsigned lane, const struct bulk_copy *copy,
                         u32 address)
{
    u8 *shared = shared_bytes(warp, op, lane, address, copy->row_bytes, CHUNK_BYTES);
    u8 *other = !shared ? NULL
                : copy->direction == BULK_TO_PEER
                    ? shared_bytes(warp, op, lane, (u32)copy->address, copy->row_bytes, CHUNK_BYTES)
                    : global_bytes(warp, op, lane, bulk_copy_row(copy, 0), CHUNK_BYTES);
    bool to_global = copy->direction == BULK_TO_GLOBAL;
    if (other)
        deliver(op, copy, to_global ? other : shared, to_global ? shared : other, copy->row_bytes);
    return other;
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

/* A swizzle only permutes the chunks within a span, and rows are whole spans, so it keeps to the box's bytes. */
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

static bool perform(struct warp *warp, const struct op *op, unsigned lane, const struct bulk_copy *copy)
{
    u32 ranks = bulk_copy_ranks(warp->cta, copy);
    FOR_EACH_BIT(rank, ranks) {
        u32 address = cluster_address(copy->shared_address, rank),
            barrier = cluster_address(copy->barrier_address, rank);
        if (rank == warp->cta->rank)
            address = shared_offset(address), barrier = shared_offset(barrier);
        if (!(copy->is_tensor ? move_box : move_plainly)(warp, op, lane, copy, address))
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
        if (problem)
            warp_fault(warp, op, lane, FAULT_ILLEGAL_INSTRUCTION, "the tensor map at 0x%" PRIx64 " %s", copy.address,
                       problem);
        if (problem || (copy.row_bytes && !perform(warp, op, lane, &copy)))
            return;
        if (copy.row_bytes && !warp->cta->launch->is_timed)
            bulk_copy_complete(warp->cta, &copy);
    }
    warp_note_store(warp, SPACE_SHARED);
}
PLAIN_MEANING(copy)

#define TO_BARRIER ".mbarrier::complete_tx::bytes"
#define HINT "{.L2::cache_hint}"
#define POLICY ", policy:b64?"
#define TILED ".tensor.1d|2d|3d|4d|5d{.tile}"
#define PIXELS ".tensor.3d|4d|5d"
#define ANY_REDUCTION ".add|min|max|inc|dec|and|or|xor"

// clang-format off
#define LOADS(words, operands) \
    {"cp.async.bulk" words ".$shared.global" TO_BARRIER HINT " " operands POLICY, copy, TIMING_BULK_COPY, 90}, \
    {"cp.async.bulk" words ".shared::cluster.global.multicast::cluster" TO_BARRIER HINT " " operands ", r:b16" POLICY, \
     copy, TIMING_BULK_COPY, 90}
#define STORE(words, operands) \
    {"cp.async.bulk" words ".global.shared::cta.bulk_group" HINT " " operands POLICY, copy, TIMING_BULK_COPY, 90}
#define TO_PEER(words) \
    {"cp.async.bulk" words ".shared::cluster.shared::cta" TO_BARRIER " [b], [a], c:u32, [e]", copy, TIMING_BULK_COPY, \
     90, COPIES_TO_PEER}
#define REDUCTION(words) STORE(".reduce" words, "[a], [b], c:u32")
#define PREFETCH(words, operands) {"cp.async.bulk.prefetch" words ".L2.global" HINT " " operands POLICY, only_timing, TIMING_MOVE, 90}
// clang-format on

const struct form bulk_forms[] = {
    LOADS("", "[b], [a], c, [e]"),
    LOADS(TILED, "[b], [a, x*N], [e]"),
    LOADS(PIXELS ".im2col", "[b], [a, x*N], [e], o*I"),
    STORE("", "[a], [b], c"),
    STORE(TILED, "[a, x*N], [b]"),
    STORE(PIXELS ".im2col_no_offs", "[a, x*N], [b]"),
    STORE(".reduce" ANY_REDUCTION TILED, "[a, x*N], [b]"),
    STORE(".reduce" ANY_REDUCTION PIXELS ".im2col_no_offs", "[a, x*N], [b]"),
    REDUCTION(".add.u32|s32|u64|$float"),
    REDUCTION(".add.noftz.f16|bf16"),
    REDUCTION(".min|max.$word|f16|bf16"),
    REDUCTION(".inc|dec.u32"),
    REDUCTION(".$bool.b32|b64"),
    TO_PEER(""),
    TO_PEER(".reduce.add.u32|s32|u64"),
    TO_PEER(".reduce.min|max.u32|s32"),
    TO_PEER(".reduce.inc|dec.u32"),
    TO_PEER(".reduce.$bool.b32"),
    PREFETCH("", "[a], c"),
    PREFETCH(TILED, "[a, x*N]"),
    PREFETCH(PIXELS ".im2col", "[a, x*N], o*I"),
    {"cp.async.bulk.commit_group", only_timing, TIMING_ASYNC_COMMIT, 90},
    {"cp.async.bulk.wait_group{.read} a", only_timing, TIMING_ASYNC_WAIT, 90},
    {0},
};
