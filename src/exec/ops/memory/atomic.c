/* Atomic operations. Lanes go in order. Global memory is shared with other host threads; shared memory is not. */
#include "exec/memory/places.h"
#include "exec/ops/lanes/lanes.h"
#include "exec/ops/memory/reduce.h"

/* Gives a place's new value, from its old one and the inputs b and c. */
typedef u64 combiner(const struct op *op, bool in_global, u64 old, u64 b, u64 c);

ALWAYS_INLINE combiner add_value;

/* Defines update_T, which changes one place atomically and returns its old value.
 * A sum goes straight to the host's own instruction, which moves a contended line between cores once, not twice. */
#define DEFINE_UPDATE(T)                                                                                            \
    ALWAYS_INLINE u64 update_##T(const struct op *op, void *place, bool in_global, combiner *combine, u64 b, u64 c, \
                                 bool *changed)                                                                     \
    {                                                                                                               \
        if (in_global && combine == add_value) {                                                                    \
            *changed |= (T)b != 0;                                                                                  \
            return __atomic_fetch_add((T *)place, (T)b, __ATOMIC_ACQ_REL);                                          \
        }                                                                                                           \
        T old = __atomic_load_n((T *)place, __ATOMIC_ACQUIRE), fresh = 0;                                           \
        do {                                                                                                        \
            fresh = (T)combine(op, in_global, old, b, c);                                                           \
            if (!in_global)                                                                                         \
                *(T *)place = fresh;                                                                                \
        } while (in_global && fresh != old &&                                                                       \
                 !__atomic_compare_exchange_n((T *)place, &old, fresh, true, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE));  \
        *changed |= fresh != old;                                                                                   \
        return old;                                                                                                 \
    }
DEFINE_UPDATE(u8)
DEFINE_UPDATE(u16)
DEFINE_UPDATE(u32)
DEFINE_UPDATE(u64)

/* Whether a place in the host's memory is in the device's global memory. */
static bool is_global(const struct cta *cta, const u8 *place)
{
    return (uintptr_t)place - (uintptr_t)cta->launch->memory->host < cta->launch->memory->bytes;
}

/* Lanes that add to one counter take it from the other threads once. */
ALWAYS_INLINE void add_together(const struct op *op, u8 *place, bool in_global, u32 mask, const u32 *terms, u32 *old)
{
    u32 total = 0;
    bool changed = false;
    FOR_EACH_LANE(lane)
        total += terms[lane] & lane_select(mask, lane);
    u32 sum = (u32)update_u32(op, place, in_global, add_value, total, 0, &changed);
    FOR_EACH_BIT(lane, mask) {
        u32 term = terms[lane];
        old[lane] = sum;
        sum += term;
    }
}

/* The common case: one word for each lane, all in one space. Returns whether memory changed. */
ALWAYS_INLINE bool update_words(struct warp *warp, const struct op *op, u32 mask, const struct places *places,
                                bool in_global, combiner *combine)
{
    const u32 *b = input(warp, op, 1), *c = input(warp, op, op->in_count - 1);
    u32 unwanted[WARP_SIZE], *old = op->out_count ? output(warp, op, 0) : unwanted;
    bool changed = false, adds_something = mask & ~lanes_equal_to(b, 0);
    u8 *start = places->start;
    if (places->shape == SHAPE_INDEXED && mask == ALL_LANES)
#pragma GCC unroll 8
        FOR_EACH_LANE(lane)
            old[lane] =
                (u32)update_u32(op, start + places->index[lane], in_global, combine, b[lane], c[lane], &changed);
    else if (places->shape == SHAPE_UNIFORM && combine == add_value)
        add_together(op, start, in_global, mask, b, old);
    else
        FOR_EACH_BIT(lane, mask)
            old[lane] = (u32)update_u32(op, place_of(places, lane, 4), in_global, combine, b[lane], c[lane], &changed);
    return combine == add_value ? adds_something : changed;
}

/* Any other case. Returns whether memory changed. */
ALWAYS_INLINE bool update_elements(struct warp *warp, const struct op *op, u32 mask, const struct places *places,
                                   combiner *combine)
{
    unsigned element_bytes = type_bytes(op->type);
    bool changed = false;
    FOR_EACH_BIT(lane, mask) {
        u8 *place = place_of(places, lane, op_access_bytes(op));
        bool in_global = is_global(warp->cta, place);
        u64 old[8] = {0};
        for (unsigned i = 0; i < op->vector; i++, place += element_bytes) {
            u64 b = input_bits(warp, op, 1 + i, lane), c = input_bits(warp, op, 2, lane);
            if (element_bytes == 4)
                old[i] = update_u32(op, place, in_global, combine, b, c, &changed);
            else if (element_bytes == 8)
                old[i] = update_u64(op, place, in_global, combine, b, c, &changed);
            else
                old[i] = update_u16(op, place, in_global, combine, b, c, &changed);
        }
        for (unsigned i = 0; i < op->out_count; i++)
            output_bits(warp, op, i, lane, old[i]);
    }
    return changed;
}

/* Brings registered host memory up to date, before an atomic that releases or after one that acquires. */
ALWAYS_INLINE void synchronise_if(const struct warp *warp, const struct op *op, enum modifier ordering)
{
    if (op_has(op, ordering) || op_has(op, MOD_acq_rel))
        address_space_synchronise(warp->cta->launch->memory);
}

/* Performs an atomic operation. `combine` is a constant, so that each one gets its own loops. */
ALWAYS_INLINE void update_lanes(struct warp *warp, const struct op *op, u32 mask, combiner *combine)
{
    unsigned bytes = op_access_bytes(op), first = lowest_bit(mask);
    struct places places;
    synchronise_if(warp, op, MOD_release);
    if (!locate(warp, op, mask, bytes, true, &places))
        return;
    /* The host does one atomic at a time, and would wait for each line in turn. */
    if ((places.shape == SHAPE_INDEXED || places.shape == SHAPE_ANY) && places.space == SPACE_GLOBAL)
        FOR_EACH_BIT(lane, mask)
            __builtin_prefetch(scattered_place(&places, lane));
    bool is_word = bytes == 4 && op->vector == 1;
    bool changed = false;
    if (is_word && places.space == SPACE_SHARED)
        changed = update_words(warp, op, mask, &places, false, combine);
    else if (is_word && places.space == SPACE_GLOBAL)
        changed = update_words(warp, op, mask, &places, true, combine);
    else
        changed = update_elements(warp, op, mask, &places, combine);
    warp->progress.changed_something |= changed;
    if (op->out_count)
        warp_note_poll(warp, op, place_of(&places, first, bytes), output(warp, op, 0)[first]);
    synchronise_if(warp, op, MOD_acquire);
}

/* The expression is a combiner's. Defines the combiner name_value, and the meaning `name`. */
#define ATOMIC_MEANING(name, expression)                                                                           \
    ALWAYS_INLINE u64 name##_value(__attribute__((unused)) const struct op *op,                                    \
                                   __attribute__((unused)) bool in_global, __attribute__((unused)) u64 old, u64 b, \
                                   __attribute__((unused)) u64 c)                                                  \
    {                                                                                                              \
        return expression;                                                                                         \
    }                                                                                                              \
    ALWAYS_INLINE void name##_lanes(struct warp *warp, const struct op *op, u32 mask)                              \
    {                                                                                                              \
        update_lanes(warp, op, mask, name##_value);                                                                \
    }                                                                                                              \
    SIMD_MEANING(name)

static bool is_less(enum ptx_type type, u64 a, u64 b)
{
    return type_is_signed(type) ? (s64)type_extend(type, a) < (s64)type_extend(type, b) : a < b;
}

/* The L2's f32 adder flushes subnormals; shared memory's, and every other type's, keeps them. */
static u64 combine_floats(const struct op *op, bool in_global, u64 old, u64 b)
{
    enum ptx_type format = ptx_types[op->type].element;
    bool flushes = format == TYPE_f32 && in_global;
    u64 packed = 0;
    for (unsigned i = 0; i < type_elements(op->type); i++) {
        double x = element_value(op, op->type, flushes ? float_flush(format, old) : old, i);
        double y = element_value(op, op->type, flushes ? float_flush(format, b) : b, i);
        double value = x + y;
        if (!op_has(op, MOD_add))
            value = op_has(op, MOD_min) ? fmin(x, y) : fmax(x, y);
        packed |= float_finish(op, format, value, flushes) << i * type_bits(format);
    }
    return packed;
}

ALWAYS_INLINE u32 sum_of_singles(bool flushes, f32 x, f32 y)
{
    f32 sum = flushes ? flush(flush(x) + flush(y)) : x + y;
    return isnan(sum) ? CANONICAL_NAN_F32 : bits_of_float(sum);
}

ATOMIC_MEANING(add_singles, sum_of_singles(in_global, float_of_bits((u32)old), float_of_bits((u32)b)))
ATOMIC_MEANING(add, old + b)
ATOMIC_MEANING(bit_and, (old & b))
ATOMIC_MEANING(bit_or, old | b)
ATOMIC_MEANING(bit_xor, old ^ b)
ATOMIC_MEANING(minimum, is_less(op->type, b, old) ? b : old)
ATOMIC_MEANING(maximum, is_less(op->type, old, b) ? b : old)
ATOMIC_MEANING(increment, old >= b ? 0 : old + 1)
ATOMIC_MEANING(decrement, (old == 0 || old > b) ? b : old - 1)
ATOMIC_MEANING(exchange, b)
ATOMIC_MEANING(compare_and_swap, old == type_extend(op->type, b) ? c : old)
ATOMIC_MEANING(on_floats, combine_floats(op, in_global, old, b))

void reduce_in_place(const struct op *op, enum ptx_type type, u8 *place, bool in_global, u64 value)
{
    static const struct {
        enum modifier name;
        combiner *combine;
    } reductions[] = {{MOD_min, minimum_value},   {MOD_max, maximum_value}, {MOD_inc, increment_value},
                      {MOD_dec, decrement_value}, {MOD_and, bit_and_value}, {MOD_or, bit_or_value},
                      {MOD_xor, bit_xor_value}};
    combiner *combine = type_is_float(type) ? on_floats_value : add_value;
    for (size_t i = 0; i < COUNT_OF(reductions) && !type_is_float(type); i++)
        combine = op_has(op, reductions[i].name) ? reductions[i].combine : combine;
    struct op typed = *op;
    typed.type = type;
    bool changed = false;
    switch (type_bytes(type)) {
    case 1: update_u8(&typed, place, in_global, combine, value, 0, &changed); break;
    case 2: update_u16(&typed, place, in_global, combine, value, 0, &changed); break;
    case 4: update_u32(&typed, place, in_global, combine, value, 0, &changed); break;
    default: update_u64(&typed, place, in_global, combine, value, 0, &changed);
    }
}

#if defined(__x86_64__)
__attribute__((target("cx16"), noinline))
#endif
static wide_u64
swap_if_equal(wide_u64 *place, wide_u64 expected, wide_u64 fresh)
{
    return __sync_val_compare_and_swap(place, expected, fresh);
}

static wide_u64 input_128(const struct warp *warp, const struct op *op, unsigned index, unsigned lane)
{
    const u32 *slots = input(warp, op, index);
    return (wide_u64)get_wide(slots + 2 * WARP_SIZE, lane) << 64 | get_wide(slots, lane);
}

/* An exchange is a comparison that is tried until it has guessed right. */
static void swap_128_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    struct places places;
    synchronise_if(warp, op, MOD_release);
    if (!locate(warp, op, mask, sizeof(wide_u64), true, &places))
        return;
    bool compares = op->in_count > 2;
    FOR_EACH_BIT(lane, mask) {
        wide_u64 *place = (wide_u64 *)place_of(&places, lane, sizeof *place);
        wide_u64 fresh = input_128(warp, op, op->in_count - 1, lane);
        wide_u64 guess = input_128(warp, op, 1, lane);
        wide_u64 old = swap_if_equal(place, guess, fresh);
        while (!compares && old != guess) {
            guess = old;
            old = swap_if_equal(place, guess, fresh);
        }
        warp->progress.changed_something |= old == guess && old != fresh;
        put_wide(output(warp, op, 0), lane, (u64)old);
        put_wide(output(warp, op, 0) + 2 * WARP_SIZE, lane, (u64)(old >> 64));
    }
    warp_note_poll(warp, op, place_of(&places, lowest_bit(mask), sizeof(wide_u64)),
                   output(warp, op, 0)[lowest_bit(mask)]);
    synchronise_if(warp, op, MOD_acquire);
}
PLAIN_MEANING(swap_128)

static bool is_scalar(const struct op *op)
{
    return op->vector == 1;
}

const struct meaning_row atomic_meanings[] = {
    {OP_atomic, add_singles, OF(f32), .with = MOD_add, .when = is_scalar},
    {OP_atomic, on_floats, OF_FLOATS | OF_HALVES},
    {OP_atomic, swap_128, OF(b128)},
    {OP_atomic, add, .with = MOD_add},
    {OP_atomic, bit_and, .with = MOD_and},
    {OP_atomic, bit_or, .with = MOD_or},
    {OP_atomic, bit_xor, .with = MOD_xor},
    {OP_atomic, minimum, .with = MOD_min},
    {OP_atomic, maximum, .with = MOD_max},
    {OP_atomic, increment, .with = MOD_inc},
    {OP_atomic, decrement, .with = MOD_dec},
    {OP_atomic, exchange, .with = MOD_exch},
    {OP_atomic, compare_and_swap, .with = MOD_cas},
    {0},
};
