/* suld, sust and sured. Their inputs are the handle, the layer if there is one, the coordinates, and any data. */
#include "ptx/isa/half.h"
#include "ptx/isa/reduce.h"
#include "ptx/isa/texture/object.h"

enum surface_problem { SURFACE_SOUND, SURFACE_MISSING, SURFACE_MISALIGNED, SURFACE_OUT_OF_RANGE };

/* Where the lanes that share one handle will go. */
struct surface_access {
    struct texture_object object;
    u32 lanes, inside; /* the rest of the lanes are outside the surface, and read zeros or write nothing */
    unsigned bytes, culprit;
    u64 addresses[WARP_SIZE];
};

static unsigned data_input(const struct op *op)
{
    return 1 + is_layered(op) + op->shape.dimensions;
}

static bool is_formatted(const struct op *op)
{
    return op_has(op, MOD_p) && op->timing == TIMING_STORE;
}

ALWAYS_INLINE enum surface_problem find_places(const struct warp *warp, const struct op *op, u32 mask,
                                               struct surface_access *access)
{
    static const u32 zeros[WARP_SIZE];
    struct texture_level level;
    access->culprit = lowest_bit(mask);
    access->lanes = lanes_with_first_handle(warp, op, mask);
    if (!texture_object_open(warp, input_bits(warp, op, 0, access->culprit), SURFACE_MAGIC, &access->object) ||
        !texture_object_level(&access->object, 0, &level))
        return SURFACE_MISSING;
    unsigned bytes = access->bytes = is_formatted(op) ? access->object.texel_bytes : op_access_bytes(op);
    unsigned first = 1 + is_layered(op), shift = op_has(op, MOD_p) ? 0 : lowest_bit(bytes);
    const u32 *x = input(warp, op, first), *y = op->shape.dimensions > 1 ? input(warp, op, first + 1) : zeros;
    const u32 *z = is_layered(op) ? input(warp, op, 1) : op->shape.dimensions > 2 ? input(warp, op, 3) : zeros;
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
    if (misaligned || traps)
        access->culprit = lowest_bit(misaligned ? misaligned : outside);
    return misaligned ? SURFACE_MISALIGNED : traps ? SURFACE_OUT_OF_RANGE : SURFACE_SOUND;
}

static unsigned describe(const struct warp *warp, const struct op *op, u32 mask, struct access *rounds)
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

ALWAYS_INLINE void visit(struct warp *warp, const struct op *op, u32 mask, lane_action *act)
{
    struct surface_access access;
    enum intent intent = op->timing == TIMING_LOAD ? INTENT_READ : INTENT_MAY_WRITE;
    for (; mask; mask &= ~access.lanes) {
        enum surface_problem problem = find_places(warp, op, mask, &access);
        if (problem != SURFACE_SOUND) {
            report(warp, op, problem, access.culprit);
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
    if (op->timing != TIMING_LOAD)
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

// clang-format off
#define ACCESS(words, operands, meaning, timing, flags) \
    {words "{.trap|clamp|zero} " operands, meaning, timing, 0, flags, .describe = describe}
#define REDUCTION(words) ACCESS("sured" words ".1d|2d|3d", "[t, x*X], c", reduce, TIMING_ATOMIC, ACTS_OUTSIDE_SM)
// clang-format on
#define RAW ".b.1d|2d|3d|a1d|a2d{.v2|v4}.b8|b16|b32|b64"

const struct form surface_forms[] = {
    ACCESS("suld{.ca|cg|cs|cv}" RAW, "{d}, [t, x*X]", load, TIMING_LOAD, WIDER_REGISTERS),
    ACCESS("sust{.wb|cg|cs|wt}" RAW, "[t, x*X], {c}", store, TIMING_STORE, WIDER_REGISTERS | ACTS_OUTSIDE_SM),
    ACCESS("sust.p.1d|2d|3d|a1d|a2d{.v2|v4}.b32", "[t, x*X], {c}", store_formatted, TIMING_STORE, ACTS_OUTSIDE_SM),
    REDUCTION(".b.add|min|max.$word"),
    REDUCTION(".b.and|or.b32"),
    REDUCTION(".p.add|min|max|and|or.b32"),
    REDUCTION(".p.min|max.b64"),
    {0},
};
