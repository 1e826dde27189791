/* Moves between registers, and conversions between address spaces. */
#include "exec/ops/lanes/lanes.h"

#include "exec/cluster.h"
#include "exec/memory/places.h"

enum { MAX_SLOTS = 4 };

/* Packing may give a result slots that its sources had, so each move reads everything before it writes. */
ALWAYS_INLINE void move_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    u32 copy[8 * MAX_SLOTS][WARP_SIZE];
    unsigned slots = op->out[0].slots;
    if (op->out_count == 1 && slots <= 2) {
        const u32 *from = input(warp, op, 0);
        u32 *to = output(warp, op, 0);
        if (from != to)
            write_slots(to, from, 1, mask);
        if (from != to && slots == 2)
            write_slots(to + WARP_SIZE, from + WARP_SIZE, 1, mask);
        return;
    }
    for (unsigned i = 0; i < op->out_count; i++)
        for (unsigned slot = 0; slot < slots; slot++)
            copy_slot(copy[i * slots + slot], input(warp, op, i) + (size_t)slot * WARP_SIZE);
    for (unsigned i = 0; i < op->out_count; i++)
        for (unsigned slot = 0; slot < slots; slot++)
            write_slots(output(warp, op, i) + (size_t)slot * WARP_SIZE, copy[i * slots + slot], 1, mask);
}
SIMD_MEANING(move)

/* Doubles cross a shuffle as two words, and a slot holds just that. */
HALVES_MEANING(pack_words, 2, a, b)

ALWAYS_INLINE void unpack_words_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    u32 copy[2][WARP_SIZE];
    for (unsigned i = 0; i < 2; i++)
        copy_slot(copy[i], input(warp, op, 0) + (size_t)i * WARP_SIZE);
    for (unsigned i = 0; i < 2; i++)
        write_slots(output(warp, op, i), copy[i], 1, mask);
}
SIMD_MEANING(unpack_words)

/* Pieces of any width; pack_words is the fast case. */
static void pack_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    u32 whole[MAX_SLOTS * WARP_SIZE] = {0};
    unsigned width = type_bits(op->type) / op->in_count;
    for (unsigned bit = 0; bit < type_bits(op->type); bit += MIN(width, 32)) {
        const u32 *piece = input(warp, op, bit / width) + (size_t)(bit % width / 32) * WARP_SIZE;
        FOR_EACH_LANE(lane)
            whole[bit / 32 * WARP_SIZE + lane] |= (piece[lane] & (u32)low_bits(width)) << bit % 32;
    }
    write_slots(output(warp, op, 0), whole, op->out[0].slots, mask);
}
PLAIN_MEANING(pack)

static void unpack_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    u32 whole[MAX_SLOTS * WARP_SIZE], piece[WARP_SIZE];
    unsigned width = type_bits(op->type) / op->out_count;
    memcpy(whole, input(warp, op, 0), op->in[0].slots * sizeof piece);
    for (unsigned bit = 0; bit < type_bits(op->type); bit += MIN(width, 32)) {
        FOR_EACH_LANE(lane)
            piece[lane] = whole[bit / 32 * WARP_SIZE + lane] >> bit % 32 & (u32)low_bits(width);
        write_slots(output(warp, op, bit / width) + (size_t)(bit % width / 32) * WARP_SIZE, piece, 1, mask);
    }
}
PLAIN_MEANING(unpack)

/* Whether a generic address, which is not a constant's, lies in the operation's state space. */
static bool lies_in(const struct warp *warp, const struct op *op, u64 address)
{
    enum space space = op->space, found = space_of(address);
    if (found == SPACE_SHARED && !op->reaches_cluster && cluster_rank_of(warp->cta, (u32)address) != warp->cta->rank)
        return false;
    if (found == SPACE_LOCAL && (u32)address >= KERNEL_PARAM_START)
        return space == SPACE_PARAM || space == SPACE_GLOBAL;
    return space == found;
}

/* Whether a generic address lies among the module's constant variables. */
static bool is_constant(const struct warp *warp, u64 address)
{
    const struct launch *launch = warp->cta->launch;
    return address - launch->constant_start < launch->constant_bytes;
}

MEANING(to_generic, UNSIGNED, UNARY, (u32)a + space_window(op->space))
MEANING(from_generic, UNSIGNED, UNARY, (u32)a)
GENERAL_MEANING(is_in_space, predicate_bits(is_constant(warp, a) ? op->space == SPACE_CONST : lies_in(warp, op, a)))

static bool has_two_pieces(const struct op *op)
{
    return MAX(op->in_count, op->out_count) == 2;
}

/* Global and constant addresses are the same as generic ones. */
static bool is_generic_already(const struct op *op)
{
    return op->space == SPACE_GLOBAL || op->space == SPACE_CONST;
}

const struct meaning_row move_meanings[] = {
    {OP_move, move, .may_inline = true},
    {OP_pack, pack_words, OF_64_BITS, .when = has_two_pieces, .may_inline = true},
    {OP_pack, pack, .may_inline = true},
    {OP_unpack, unpack_words, OF_64_BITS, .when = has_two_pieces, .may_inline = true},
    {OP_unpack, unpack, .may_inline = true},
    {OP_to_generic, move, .when = is_generic_already, .may_inline = true},
    {OP_to_generic, to_generic},
    {OP_from_generic, move, .when = is_generic_already, .may_inline = true},
    {OP_from_generic, from_generic},
    {OP_is_in_space, is_in_space},
    {0},
};
