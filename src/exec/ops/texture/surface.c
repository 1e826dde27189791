/* suld, sust and sured. Their inputs are the handle, the layer if there is one, the coordinates, and any data. */
#include "exec/ops/lanes/half.h"
#include "exec/ops/memory/reduce.h"
#include "exec/ops/texture/accesses.h"
#include "exec/ops/texture/object.h"

enum surface_problem { SURFACE_SOUND, SURFACE_MISSING, SURFACE_MISALIGNED, SURFACE_OUT_OF_RANGE };

/* Where the lanes that share one handle will go. */
struct surface_access {
    struct texture_object object;
    u32 lanes, inside;      /* the rest of the lanes are outside the surface, and read zeros or write nothing */
    unsigned bytes;         /* for each lane */
    unsigned faulting_lane; /* the lane to blame, if there is a problem */
    u64 addresses[WARP_SIZE];
};

/* The first of the inputs that hold what is stored. */
static unsigned data_input(const struct op *op)
{
    return 1 + is_layered(op) + op->shape.dimensions;
}

/* Whether a store converts its channels to the surface's format, and does not just move bytes. */
static bool is_formatted(const struct op *op)
{
    return op_has(op, MOD_p) && op->opcode == OP_surface_store;
}

/* Finds where the lanes go that have the same handle as the lowest of `mask`. */
ALWAYS_INLINE enum surface_problem find_places(const struct warp *warp, const struct op *op, u32 mask,
                                               struct surface_access *access)
{
    static const u32 zeros[WARP_SIZE];
    struct texture_level level;
    access->faulting_lane = lowest_bit(mask);
    access->lanes = lanes_with_first_handle(warp, op, mask);
    if (!texture_object_open(warp, input_bits(warp, op, 0, access->faulting_lane), SURFACE_MAGIC, &access->object) ||
        !texture_object_level(&access->object, 0, &level))
        return SURFACE_MISSING;
    unsigned bytes = access->bytes = is_formatted(op) ? access->object.texel_bytes : op_access_bytes(op);
    unsigned first = 1 + is_layered(op), shift = op_has(op, MOD_p) ? 0 : lowest_bit(bytes);
    const u32 *x = input(warp, op, first), *y = op->shape.dimensions > 1 ? input(warp, op, first + 1) : zeros;
    const u32 *z = op->shape.dimensions > 2 ? input(warp, op, 3) : zeros;
    if (is_layered(op))
        z = input(warp, op, 1);
    s32 columns = (s32)MIN((u64)level.width * access->object.texel_bytes / bytes, INT32_MAX);
    u32 outside = 0, misaligned = 0, slice_floor = is_layered(op) ? level.slices - 1 : 0;
    FOR_EACH_LANE(lane) {
        s32 column = (s32)x[lane] >> shift, row = (s32)y[lane];
        u32 slice = (s32)z[lane] < 0 ? slice_floor : MIN(z[lane], level.slices - 1);
        s32 near_column = MAX(0, MIN(column, columns - 1)), near_row = MAX(0, MIN(row, (s32)level.height - 1));
        outside |= lane_bits[lane] & predicate_bits((near_column != column) | (near_row != row) | (slice != z[lane]));
        misaligned |= lane_bits[lane] & predicate_bits((u32)column << shift != x[lane]);
        access->addresses[lane] = level.address + ((u64)slice * level.height + (u32)near_row) * level.row_pitch +
                                  (u64)(u32)near_column * bytes;
    }
    outside = columns ? outside & access->lanes : access->lanes;
    misaligned &= access->lanes;
    access->inside = access->lanes & ~(op_has(op, MOD_clamp) && columns ? 0 : outside);
    bool traps = outside && !op_has(op, MOD_clamp) && !op_has(op, MOD_zero);
    if (!misaligned && !traps)
        return SURFACE_SOUND;
    access->faulting_lane = lowest_bit(misaligned ? misaligned : outside);
    return misaligned ? SURFACE_MISALIGNED : SURFACE_OUT_OF_RANGE;
}

unsigned surface_accesses(const struct warp *warp, const struct op *op, u32 mask, struct access *rounds)
{
    struct surface_access access;
    *rounds = (struct access){0};
    for (; mask && find_places(warp, op, mask, &access) == SURFACE_SOUND; mask &= ~access.lanes) {
        rounds->global_lanes |= access.inside;
        rounds->bytes = access.bytes;
        FOR_EACH_BIT(lane, access.inside)
            rounds->addresses[lane] = access.addresses[lane];
    }
    return 1;
}

static void report(struct warp *warp, const struct op *op, enum surface_problem problem, unsigned lane)
{
    if (problem == SURFACE_MISSING)
        texture_object_refuse(warp, op, lane, SURFACE_MAGIC);
    else
        warp_fault(warp, op, lane, problem == SURFACE_MISALIGNED ? FAULT_MISALIGNED : FAULT_ILLEGAL_ADDRESS,
                   "an access to a surface, at x = %d, is %s", (s32)input(warp, op, 1 + is_layered(op))[lane],
                   problem == SURFACE_MISALIGNED ? "misaligned" : "outside it");
}

/* `place` is null outside the surface. */
typedef void lane_action(struct warp *warp, const struct op *op, const struct texture_object *object, unsigned lane,
                         u8 *place);

/* Calls `act` for each lane's place, and stops at the first fault. */
ALWAYS_INLINE void visit(struct warp *warp, const struct op *op, u32 mask, lane_action *act)
{
    struct surface_access access;
    enum intent intent = op->opcode == OP_surface_load ? INTENT_READ : INTENT_MAY_WRITE;
    for (; mask; mask &= ~access.lanes) {
        enum surface_problem problem = find_places(warp, op, mask, &access);
        if (problem != SURFACE_SOUND) {
            report(warp, op, problem, access.faulting_lane);
            return;
        }
        FOR_EACH_BIT(lane, access.lanes) {
            bool is_inside = access.inside >> lane & 1;
            u8 *place = is_inside
                            ? address_reach(warp->cta->launch->memory, access.addresses[lane], access.bytes, intent)
                            : NULL;
            if (is_inside && (!place || access.addresses[lane] & (access.bytes - 1))) {
                report(warp, op, place ? SURFACE_MISALIGNED : SURFACE_MISSING, lane);
                return;
            }
            act(warp, op, &access.object, lane, place);
        }
    }
    if (op->opcode != OP_surface_load)
        warp_note_store(warp, SPACE_GLOBAL);
}

#define SURFACE_MEANING(name)                                                         \
    ALWAYS_INLINE void name##_lanes(struct warp *warp, const struct op *op, u32 mask) \
    {                                                                                 \
        visit(warp, op, mask, name##_one);                                            \
    }                                                                                 \
    SIMD_MEANING(name)

ALWAYS_INLINE void load_one(struct warp *warp, const struct op *op, const struct texture_object *object, unsigned lane,
                            u8 *place)
{
    (void)object;
    for (unsigned i = 0; i < op->vector; i++)
        output_bits(warp, op, i, lane,
                    place ? read_element(place + i * type_bytes(op->type), type_bytes(op->type)) : 0);
}

ALWAYS_INLINE void store_one(struct warp *warp, const struct op *op, const struct texture_object *object, unsigned lane,
                             u8 *place)
{
    (void)object;
    for (unsigned i = 0; place && i < op->vector; i++)
        write_element(place + i * type_bytes(op->type), type_bytes(op->type),
                      input_bits(warp, op, data_input(op) + i, lane));
}

/* The bits that a channel of a surface holds for a value that a formatted store gives it. */
static u32 encode_channel(const struct texture_object *object, u32 given)
{
    bool is_signed = object->kind == TEXEL_SIGNED;
    s64 most = (s64)low_bits(8 * object->channel_bytes - is_signed);
    if (object->kind == TEXEL_FLOAT)
        return object->channel_bytes == 2 ? float_to_half(float_of_bits(given)) : given;
    if (!(object->flags & TEXTURE_NORMALIZES_INTEGERS))
        return (u32)(is_signed ? MAX(-most - 1, MIN((s32)given, most)) : MIN(given, most));
    double value = isnan(float_of_bits(given)) ? 0 : fmax(is_signed ? -1 : 0, fmin(float_of_bits(given), 1));
    return (u32)(s64)rint(value * (double)most);
}

ALWAYS_INLINE void store_formatted_one(struct warp *warp, const struct op *op, const struct texture_object *object,
                                       unsigned lane, u8 *place)
{
    for (unsigned i = 0; place && i < object->channels; i++)
        write_element(place + i * object->channel_bytes, object->channel_bytes,
                      encode_channel(object, (u32)input_bits(warp, op, data_input(op) + i, lane)));
}

ALWAYS_INLINE void reduce_one(struct warp *warp, const struct op *op, const struct texture_object *object,
                              unsigned lane, u8 *place)
{
    enum ptx_type type =
        op_has(op, MOD_p) ? type_with(object->kind == TEXEL_SIGNED ? CLASS_SIGNED : CLASS_UNSIGNED, type_bits(op->type))
                          : op->type;
    if (place)
        reduce_in_place(op, type, place, true, input_bits(warp, op, data_input(op), lane));
}

SURFACE_MEANING(load)
SURFACE_MEANING(store)
SURFACE_MEANING(store_formatted)
SURFACE_MEANING(reduce)

const struct meaning_row surface_meanings[] = {
    {OP_surface_load, load},
    {OP_surface_store, store_formatted, .with = MOD_p},
    {OP_surface_store, store},
    {OP_surface_reduce, reduce},
    {0},
};
