/* Follows undefined values through registers. Libraries often read what nothing has written and then ignore it, so such
 * a read is an error only once its value is used. */
#include "exec/explain.h"
#include "ptx/isa/form.h"
#include "tools/check/state.h"

enum { MOST_ORIGINS = 1 << 12 };

uint32_t add_origin(const struct visit *visit, struct value_origin origin)
{
    struct checked_cta *cta = visit->cta;
    /* Once the list is long, an operation's latest origin stands for its later ones. */
    for (size_t i = cta->origins.count; cta->origins.count >= MOST_ORIGINS && i-- > 0;)
        if (cta->origins.items[i].op == origin.op)
            return (uint32_t)i + 1;
    if (LIST_APPEND(&cta->origins, origin))
        return (uint32_t)cta->origins.count;
    note_no_memory(visit);
    return 0;
}

/* Null for a register that has never been undefined. */
static uint32_t *origins_of(const struct visit *visit, struct operand operand)
{
    const struct checked_warp *own = visit->own;
    uint32_t slot = visit->warp->frame + operand.index;
    return own->has_undefined && operand.file == FILE_FRAME && slot < own->origin_slots
               ? own->origins + (size_t)slot * WARP_SIZE
               : NULL;
}

uint32_t origin_of_input(const struct visit *visit, unsigned index, unsigned lane)
{
    const uint32_t *origins = origins_of(visit, visit->op->in[index]);
    return origins ? origins[lane] : 0;
}

void report_use(const struct visit *visit, uint32_t origin, const char *use)
{
    const struct value_origin *from = &visit->cta->origins.items[origin - 1];
    bool is_shuffle = from->op->timing == TIMING_SHUFFLE;
    if (!finding_is_new(visit, is_shuffle ? FINDING_MASK : FINDING_UNDEFINED, from->op, NULL))
        return;
    struct error text;
    if (is_shuffle) {
        error_write(&text, "a shuffle reads lane %u, which is not in its mask or has exited", from->source_lane);
    } else {
        describe_access(from->op, from->space, from->address, &text);
        error_append(&text, " reads uninitialised memory");
    }
    if (use)
        op_append_place(from->op, &text);
    report_finding(visit, from->thread, visit->op, "%s%s%s", text.message, use ? ", and the value " : "", use ?: "");
}

void check_input_is_defined(const struct visit *visit, unsigned index, uint32_t lanes, const char *use)
{
    const uint32_t *origins = origins_of(visit, visit->op->in[index]);
    FOR_EACH_BIT(lane, origins ? lanes & ~lanes_equal_to(origins, 0) : 0)
        report_use(visit, origins[lane], use);
}

static bool make_room(const struct visit *visit)
{
    struct checked_warp *own = visit->own;
    uint32_t slots = visit->warp->register_slots, kept = own->has_undefined ? own->origin_slots : 0;
    if (slots > own->origin_slots) {
        uint32_t *larger = reallocarray(own->origins, slots, sizeof(uint32_t[WARP_SIZE]));
        if (!larger)
            return false;
        own->origins = larger;
        own->origin_slots = slots;
    }
    memset(own->origins + (size_t)kept * WARP_SIZE, 0, (own->origin_slots - kept) * sizeof(uint32_t[WARP_SIZE]));
    return own->has_undefined = true;
}

/* The first `count` results get those origins, and the rest none. */
void define_results(const struct visit *visit, uint32_t (*origins)[WARP_SIZE], unsigned count)
{
    if (count && !make_room(visit))
        note_no_memory(visit);
    for (unsigned i = 0; i < visit->op->out_count; i++) {
        uint32_t *to = origins_of(visit, visit->op->out[i]);
        if (to)
            FOR_EACH_LANE(lane)
                to[lane] ^= (to[lane] ^ (i < count ? origins[i][lane] : 0)) & lane_select(visit->lanes, lane);
    }
}

void propagate_input(const struct visit *visit, unsigned index)
{
    const uint32_t *origins = origins_of(visit, visit->op->in[index]);
    uint32_t results[1][WARP_SIZE];
    if (origins)
        memcpy(results, origins, sizeof results);
    define_results(visit, results, origins != NULL);
}

/* Setting a bit-field starts so, and a word is defined if any part of it is. */
static bool clears_a_field(const struct op *op, unsigned index, uint32_t value)
{
    return op->in[index].file != FILE_FRAME && op->type != TYPE_pred &&
           value >> (type_bits(op->type) == 16 ? 7 : 31) & 1;
}

/* Whether a defined input settles the result, whatever the others are. */
static bool settles(const struct visit *visit, unsigned index, unsigned lane)
{
    const struct op *op = visit->op;
    enum native native = op->form->native;
    uint32_t value = input(visit->warp, op, index)[lane];
    return op->in[index].slots == 1 && !origin_of_input(visit, index, lane) &&
           ((native == NATIVE_AND && (!value || clears_a_field(op, index, value))) ||
            (native == NATIVE_OR && value == UINT32_MAX));
}

static uint32_t origin_of_result(const struct visit *visit, unsigned lane, uint32_t any)
{
    const struct op *op = visit->op;
    if (op->form->native == NATIVE_SELECT)
        return origin_of_input(visit, 2, lane) ?: origin_of_input(visit, input(visit->warp, op, 2)[lane] ? 0 : 1, lane);
    if (text_is(form_name(op->form), "bfi"))
        return origin_of_input(visit, 0, lane);
    return op->in_count == 2 && (settles(visit, 0, lane) || settles(visit, 1, lane)) ? 0 : any;
}

/* A product of matrices mixes its lanes, and its results count as defined. */
void propagate_origins(const struct visit *visit)
{
    const struct op *op = visit->op;
    uint32_t results[MOST_LOADED][WARP_SIZE];
    memset(results[0], 0, sizeof results[0]);
    for (unsigned i = 0; i < op->in_count && op->form->timing <= TIMING_CONVERT; i++) {
        const uint32_t *origins = origins_of(visit, op->in[i]);
        if (origins)
            FOR_EACH_LANE(lane)
                results[0][lane] = MAX(results[0][lane], origins[lane]);
    }
    uint32_t undefined = visit->lanes & ~lanes_equal_to(results[0], 0),
             count = undefined ? MIN(op->out_count, MOST_LOADED) : 0;
    FOR_EACH_BIT(lane, undefined)
        results[0][lane] = origin_of_result(visit, lane, results[0][lane]);
    for (unsigned i = 1; i < count; i++)
        memcpy(results[i], results[0], sizeof results[0]);
    define_results(visit, results, count);
}
