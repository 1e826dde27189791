#include "jit/emit/memory/places.h"

#include "exec/memory/access.h"
#include "jit/emit/core/checks.h"
#include "jit/runtime/sites.h"

#define SITE_FIELD(field)                                                                                \
    sequence_stored(&e->sequence,                                                                        \
                    address_plus(CONTEXT_AT(sites[0].field),                                             \
                                 (int64_t)e->op_plan->access.site *(int64_t)sizeof(struct access_site)), \
                    sizeof(uint64_t))

/* Lanes' places */

bool lanes_are_consecutive(const struct lane_places *places, unsigned first, unsigned count, unsigned bytes)
{
    for (unsigned i = 1; i < count; i++)
        if (step_of(places, first + i) - step_of(places, first) != (int32_t)(i * bytes))
            return false;
    return !places->scale;
}

/* An address plus an index that is loaded from memory. */
static struct host_address plus_index(struct emitter *e, struct host_address address, struct host_address index_at,
                                      bool is_signed, uint32_t scale)
{
    address.index = scalar_load(&e->sequence, index_at, sizeof(uint32_t), 8, is_signed);
    address.scale = scale;
    if (is_power_of_two(scale) && scale <= 8)
        return address;
    address.index = scalar_binary(&e->sequence, X86(IMUL), 8, address.index, scalar_number(&e->sequence, scale));
    address.scale = 1;
    return address;
}

struct host_address place_of_lane(struct emitter *e, const struct lane_places *places, unsigned lane)
{
    struct host_address start = places->starts[lane / PIECE_LANES];
    if (!places->scale)
        return address_plus(start, step_of(places, lane));
    struct host_address index_at = address_plus(CONTEXT_AT(staged_indices), (int64_t)(lane * sizeof(uint32_t)));
    return plus_index(e, start, index_at, places->has_signed_indices, places->scale);
}

static struct host_address step_at(struct emitter *e, const int32_t *steps, host_value lane)
{
    return word_in_array(address_at(scalar_pointer(&e->sequence, steps), 0), lane);
}

struct host_address place_of_any_lane(struct emitter *e, const struct lane_places *places, host_value lane)
{
    if (places->scale)
        return plus_index(e, places->starts[0], word_in_array(CONTEXT_AT(staged_indices), lane),
                          places->has_signed_indices, places->scale);
    return places->steps ? plus_index(e, places->starts[0], step_at(e, places->steps, lane), true, 1)
                         : places->starts[0];
}

/* Bounds. These take the value of an address register, without the operation's offset. */

static bool is_shared(const struct emitter *e)
{
    return e->op->space == SPACE_SHARED;
}

/* Shared addresses wrap round at 32 bits. */
static struct condition lies_in_shared(struct emitter *e, host_value base, int32_t start, int32_t end)
{
    struct sequence *sequence = &e->sequence;
    host_value first = scalar_resize(sequence, scalar_plus(sequence, 4, base, start), 4, 8, false);
    return scalar_compare(sequence, 8, scalar_plus(sequence, 8, first, end - start), IS_NOT_ABOVE,
                          sequence_stored(sequence, CONTEXT_AT(shared_limit), sizeof(uint64_t)));
}

static host_value distance_from_origin(struct emitter *e, host_value base)
{
    return scalar_binary(&e->sequence, X86(SUB), 8, base, SITE_FIELD(origin));
}

/* The condition that all the bytes which the access's plan names are there. */
static struct condition is_in_bounds(struct emitter *e, host_value base)
{
    if (is_shared(e))
        return lies_in_shared(e, base, e->op_plan->access.start, e->op_plan->access.end);
    return scalar_compare(&e->sequence, 8, distance_from_origin(e, base), IS_BELOW, SITE_FIELD(limit));
}

/* Where an address register points in the host's memory. This checks nothing. */
static struct host_address translate(struct emitter *e, host_value base)
{
    struct sequence *sequence = &e->sequence;
    if (!is_shared(e))
        return address_at(scalar_binary(sequence, X86(ADD), 8, distance_from_origin(e, base), SITE_FIELD(host)),
                          -e->op_plan->access.start);
    host_value shared = sequence_stored(sequence, CONTEXT_AT(shared), sizeof(uint8_t *));
    return address_at(scalar_binary(sequence, X86(ADD), 8, scalar_resize(sequence, base, 4, 8, true), shared), 0);
}

static void check_alignment(struct emitter *e, host_value base)
{
    struct sequence *sequence = &e->sequence;
    uint64_t low_bits_mask = op_access_bytes(e->op) - 1;
    uint64_t number = 0;
    if (!low_bits_mask || (scalar_is_number(sequence, base, &number) && !((number + e->op->offset) & low_bits_mask)))
        return;
    host_value address = scalar_plus(sequence, 4, base, e->op->offset & (int64_t)low_bits_mask);
    check_access(e, scalar_shares_no_bit(sequence, address, (uint32_t)low_bits_mask));
}

/* Addresses that have a pattern */

static bool is_known_to_be_aligned(const struct emitter *e)
{
    struct pattern address = input_pattern(e, 0);
    unsigned bytes = op_access_bytes(e->op);
    return bit_at(MIN(address.known_bits, 32)) >= bytes && (address.known + (uint64_t)e->op->offset) % bytes == 0;
}

static bool is_within_static_shared(const struct emitter *e)
{
    struct pattern address = input_pattern(e, 0);
    const struct access_plan *access = &e->op_plan->access;
    int64_t base = (int32_t)address.known;
    return is_shared(e) && pattern_is_constant(address) && base + access->start >= 0 &&
           base + access->end <= e->plan->kernel->static_shared_bytes;
}

static struct host_address *leaders_place(const struct emitter *e)
{
    return &e->places[e->plan->ops[e->op_plan->access.leader].access.site];
}

bool access_has_own_check(const struct emitter *e)
{
    if (e->op_plan->access.leader != op_number(e))
        return !leaders_place(e)->base;
    return !is_within_static_shared(e) || !is_known_to_be_aligned(e);
}

static bool steps_never_fall(const int32_t *steps)
{
    for (unsigned lane = 1; lane < WARP_SIZE; lane++)
        if (steps[lane] < steps[lane - 1])
            return false;
    return true;
}

/* In `if (i >= n) s[i - n]`, the lanes that are left out lie before shared memory. It is then enough that the first and
 * the last of the others pass. */
static bool may_check_outer_lanes(const struct emitter *e)
{
    const int32_t *steps = input_pattern(e, 0).steps;
    return is_shared(e) && !all_lanes_perform(e) && steps && steps_never_fall(steps);
}

static void check_outer_lanes(struct emitter *e, host_value base, const int32_t *steps)
{
    struct sequence *sequence = &e->sequence;
    const struct access_plan *access = &e->op_plan->access;
    host_value from_top = scalar_of_bits(sequence, X86(LZCNT), e->lanes);
    host_value outer_lanes[] = {scalar_of_bits(sequence, X86(TZCNT), e->lanes),
                                scalar_binary(sequence, X86(XOR), 4, from_top, scalar_number(sequence, WARP_SIZE - 1))};
    for (size_t i = 0; i < COUNT_OF(outer_lanes); i++) {
        host_value step = scalar_load(sequence, step_at(e, steps, outer_lanes[i]), 4, 4, false);
        host_value own = scalar_binary(sequence, X86(ADD), 4, base, step);
        check_access(e, lies_in_shared(e, own, access->start, access->end - steps[WARP_SIZE - 1]));
    }
}

static void check_bounds(struct emitter *e, host_value base)
{
    if (!may_check_outer_lanes(e)) {
        check_access(e, is_in_bounds(e, base));
        return;
    }
    sequence_if(&e->sequence, condition_not(is_in_bounds(e, base)));
    check_outer_lanes(e, base, input_pattern(e, 0).steps);
    sequence_end_if(&e->sequence);
}

/* Once the device has been asked for a store's bytes, the store is certain to be made, here or by the interpreter. */
static struct host_address reach_through_device(struct emitter *e, host_value base)
{
    struct sequence *sequence = &e->sequence;
    struct step_range steps = pattern_range(input_pattern(e, 0));
    bool writes = e->op->opcode == OP_store;
    if (writes && input_pattern(e, 0).steps && !all_lanes_perform(e))
        check_access(e, scalar_compare_with(sequence, 4, e->lanes, IS_EQUAL, ALL_LANES));
    int64_t start = e->op->offset + steps.least;
    host_value arguments[] = {sequence_pinned(sequence, CONTEXT_REGISTER), scalar_plus(sequence, 8, base, start),
                              scalar_number(sequence, (uint64_t)(steps.most - steps.least) + op_access_bytes(e->op)),
                              scalar_number(sequence, writes ? INTENT_WRITE : INTENT_READ)};
    host_value place = sequence_call(sequence, (uintptr_t)reach_registered, arguments, COUNT_OF(arguments));
    check_access(e, scalar_compare_with(sequence, 8, place, IS_UNEQUAL, 0));
    return address_at(place, -((int64_t)e->op_plan->access.near_offset + steps.least));
}

static struct host_address locate_base(struct emitter *e, enum route route)
{
    const struct access_plan *access = &e->op_plan->access;
    bool is_leader = access->leader == op_number(e);
    if (!is_leader && leaders_place(e)->base)
        return *leaders_place(e);
    host_value base = read_base(e, e->op->in[0]);
    if (!is_known_to_be_aligned(e))
        check_alignment(e, base);
    if (route == ROUTE_REGISTERED)
        return reach_through_device(e, base);
    if (!is_within_static_shared(e))
        check_bounds(e, base);
    struct host_address place = translate(e, base);
    if (is_leader)
        *leaders_place(e) = place;
    return place;
}

struct lane_places locate_pattern(struct emitter *e, enum route route)
{
    struct host_address start = address_plus(locate_base(e, route), e->op_plan->access.near_offset);
    const int32_t *steps = input_pattern(e, 0).steps;
    return (struct lane_places){.starts = {start, start, start, start},
                                .steps = steps,
                                .has_wild_lanes =
                                    may_check_outer_lanes(e) && steps[WARP_SIZE - 1] > SHARED_SLACK_BYTES};
}

/* Irregular addresses */

/* Gives the lanes that do not perform the access the word of one that does. */
static struct lanes with_idle_lanes_filled(struct emitter *e, struct lanes word)
{
    if (all_lanes_perform(e))
        return word;
    lanes_store(e, CONTEXT_AT(staged_indices), word);
    struct host_address first =
        word_in_array(CONTEXT_AT(staged_indices), scalar_of_bits(&e->sequence, X86(TZCNT), e->lanes));
    host_value filler = vector_load(&e->sequence, X86(VBROADCASTSS), VECTOR_BYTES, first, sizeof(uint32_t));
    return lanes_select(e, lanes_from_mask(e, e->lanes), word, lanes_repeat(filler));
}

/* The origin is the high word, which must be the same in all lanes. */
static struct indexed split_at_high_word(struct emitter *e)
{
    struct sequence *sequence = &e->sequence;
    struct lanes high = with_idle_lanes_filled(e, read_word(e, e->op->in[0], 1));
    host_value first = lanes_first_word(e, high, 0);
    host_value differences = lanes_fold(e, X86(VPOR), LANES(VPXOR, high, lanes_broadcast(e, first)));
    check_access(e, vectors_share_no_bit(differences, differences));
    struct indexed address = indexed_word(e, read_word(e, e->op->in[0], 0), false);
    address.origin = scalar_shift(sequence, X86(SHL), 8, first, scalar_number(sequence, 32));
    return address;
}

struct indexed read_irregular_address(struct emitter *e)
{
    struct indexed address = peek_value(e, e->op->in[0]).indexed;
    if (is_shared(e))
        address = indexed_word(e, read_word(e, e->op->in[0], 0), true);
    else if (!address.scale)
        address = split_at_high_word(e);
    address.index = with_idle_lanes_filled(e, address.index);

    check_alignment(e, address.origin);
    unsigned bytes = op_access_bytes(e->op);
    unsigned unaligned_bits = (bytes - 1) >> lowest_bit(address.scale); /* of an index, which must be clear */
    if (unaligned_bits)
        check_access(e,
                     vectors_share_no_bit(lanes_fold(e, X86(VPOR), address.index), NUMBER(unaligned_bits).pieces[0]));
    return address;
}

/* The address register of a lane that has some index. */
static host_value with_index(struct emitter *e, struct indexed address, host_value index)
{
    struct sequence *sequence = &e->sequence;
    host_value extended = scalar_resize(sequence, index, 4, 8, address.is_signed);
    host_value bytes = scalar_binary(sequence, X86(IMUL), 8, extended, scalar_number(sequence, address.scale));
    return scalar_binary(sequence, X86(ADD), 8, bytes, address.origin);
}

/* The lanes of a row: the CTA's width, as far as that is whole pieces that divide a warp. */
static unsigned row_lanes(const struct emitter *e)
{
    struct extent block = e->plan->block;
    bool is_narrow = block.x < WARP_SIZE && block.y * block.z > 1;
    return is_narrow ? MAX(1U << lowest_bit(block.x), PIECE_LANES) : WARP_SIZE;
}

/* Lanes of 16 bytes are moved one by one in any case. */
bool may_form_rows(const struct emitter *e, struct indexed address)
{
    unsigned bytes = op_access_bytes(e->op);
    return all_lanes_perform(e) && bytes < HALF_VECTOR_BYTES && bytes % address.scale == 0;
}

/* Each lane's distance from the first of its row, at so much a lane. */
static const int32_t *steps_in_rows(struct emitter *e, struct arena *arena, unsigned stride)
{
    int32_t *steps = ARENA_NEW(arena, int32_t, WARP_SIZE);
    FOR_EACH_LANE(lane)
        steps[lane] = (int32_t)(lane % row_lanes(e) * stride);
    return steps;
}

struct condition forms_rows(struct emitter *e, struct indexed address)
{
    struct lanes firsts;
    FOR_EACH_PIECE(i) {
        host_value first_piece = address.index.pieces[i - i % (row_lanes(e) / PIECE_LANES)];
        firsts.pieces[i] = vector_unary(&e->sequence, X86(VPBROADCASTD), VECTOR_BYTES,
                                        OPERAND(REGISTER, first_piece, HALF_VECTOR_BYTES), NO_IMMEDIATE);
    }
    struct lanes steps = lanes_table(e, steps_in_rows(e, &e->scratch, op_access_bytes(e->op) / address.scale));
    host_value differences = lanes_fold(e, X86(VPOR), LANES(VPXOR, LANES(VPSUBD, address.index, steps), firsts));
    return vectors_share_no_bit(differences, differences);
}

struct lane_places locate_rows(struct emitter *e, struct indexed address)
{
    unsigned bytes = op_access_bytes(e->op);
    unsigned row_pieces = row_lanes(e) / PIECE_LANES;
    struct lane_places places = {.steps = steps_in_rows(e, e->lasting, bytes)};
    for (unsigned piece = 0; piece < PIECES; piece += row_pieces) {
        host_value first_index = lanes_first_word(e, address.index, piece);
        host_value last_index = scalar_plus(&e->sequence, 4, first_index, (row_lanes(e) - 1) * bytes / address.scale);
        host_value first = with_index(e, address, first_index);
        check_access(e, is_in_bounds(e, first));
        check_access(e, is_in_bounds(e, with_index(e, address, last_index)));
        for (unsigned i = piece; i < piece + row_pieces; i++)
            places.starts[i] = address_plus(translate(e, first), e->op_plan->access.near_offset);
    }
    return places;
}

static host_value extreme_index(struct emitter *e, struct indexed address, ZydisMnemonic if_signed,
                                ZydisMnemonic if_unsigned)
{
    host_value extreme = lanes_reduce(e, address.is_signed ? if_signed : if_unsigned, address.index);
    return lanes_first_word(e, lanes_repeat(extreme), 0);
}

/* All that lies between two addresses that pass the check is there too. */
struct lane_places locate_scattered(struct emitter *e, struct indexed address)
{
    host_value least = extreme_index(e, address, X86(VPMINSD), X86(VPMINUD));
    host_value greatest = extreme_index(e, address, X86(VPMAXSD), X86(VPMAXUD));
    check_access(e, is_in_bounds(e, with_index(e, address, least)));
    check_access(e, is_in_bounds(e, with_index(e, address, greatest)));
    lanes_store(e, CONTEXT_AT(staged_indices), address.index);
    struct host_address start = address_plus(translate(e, address.origin), e->op_plan->access.near_offset);
    return (struct lane_places){.starts = {start, start, start, start},
                                .scale = address.scale,
                                .has_signed_indices = address.is_signed,
                                .all_coincide = scalar_compare(&e->sequence, 4, least, IS_EQUAL, greatest)};
}
