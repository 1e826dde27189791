#include "jit/emit/memory/access.h"

#include "exec/memory/access.h"
#include "jit/emit/core/checks.h"
#include "jit/emit/memory/transfers.h"

enum { MOST_ELEMENTS = 16, HINTED_WARPS_AHEAD = 8 };

/* Elements */

/* One element of what was loaded, extended to fill its register. */
static struct value element_of(struct emitter *e, const struct access_data *data, unsigned index)
{
    unsigned bits = type_bits(e->op->type);
    bool is_signed = type_is_signed(e->op->type);
    const struct lanes *words = &data->words[index * bits / 32];
    if (bits == 64)
        return value_of_words((struct word_pair){words[0], words[1]});
    struct lanes word = SHIFTED(VPSRLD, words[0], index * bits % 32);
    if (is_signed || e->op->vector > 1)
        word = lanes_extend(e, word, bits, is_signed);
    if (e->op->out[index].slots == 1)
        return value_of_word(word);
    return (struct value){.words = {word, is_signed ? SHIFTED(VPSRAD, word, 31) : NUMBER(0)},
                          .indexed = indexed_word(e, word, is_signed)};
}

/* One element of what all lanes load from one place. */
static host_value uniform_element(struct emitter *e, struct host_address place, unsigned index)
{
    unsigned bytes = type_bytes(e->op->type);
    return scalar_load(&e->sequence, address_plus(place, (int64_t)index * bytes), bytes, 4U * e->op->out[index].slots,
                       type_is_signed(e->op->type));
}

static struct access_data read_data(struct emitter *e)
{
    unsigned bits = type_bits(e->op->type);
    struct access_data data = {0};
    for (unsigned start = 0; start < 8 * op_access_bytes(e->op); start += MIN(bits, 32)) {
        struct lanes part = read_word(e, e->op->in[1 + start / bits], start % bits / 32);
        struct lanes *word = &data.words[start / 32];
        if (start % 32)
            part = LANES(VPOR, lanes_extend(e, *word, start % 32, false), SHIFTED(VPSLLD, part, start % 32));
        *word = part;
    }
    return data;
}

/* Hints to the host's cache. Warps that stream through memory take turns too long for the host to look ahead from one
 * to the next. */
static void hint_for_later_warps(struct emitter *e, const struct lane_places *places)
{
    unsigned bytes = WARP_SIZE * op_access_bytes(e->op);
    if (e->op->space == SPACE_SHARED || !lanes_are_consecutive(places, 0, WARP_SIZE, op_access_bytes(e->op)))
        return;
    for (unsigned line = 0; line < bytes; line += HOST_LINE_BYTES)
        hint_host_cache(&e->sequence, address_plus(places->starts[0], HINTED_WARPS_AHEAD * bytes + line));
}

/* Each lane may perform a guarded access, or none. With none, its addresses mean nothing. */
static void begin_guarded_part(struct emitter *e)
{
    if (e->op->guard != GUARD_NONE)
        sequence_if(&e->sequence, scalar_compare_with(&e->sequence, 4, e->lanes, IS_UNEQUAL, 0));
}

static void end_guarded_part(struct emitter *e)
{
    if (e->op->guard != GUARD_NONE)
        sequence_end_if(&e->sequence);
}

/* Loads */

static struct access_data load_irregular(struct emitter *e)
{
    struct indexed address = read_irregular_address(e);
    if (!may_form_rows(e, address)) {
        struct lane_places scattered = locate_scattered(e, address);
        return load_lanes(e, &scattered);
    }
    sequence_if(&e->sequence, forms_rows(e, address));
    struct lane_places places = locate_rows(e, address);
    hint_for_later_warps(e, &places);
    struct access_data data = load_lanes(e, &places);
    stage_data(e, &data);
    sequence_else(&e->sequence);
    places = locate_scattered(e, address);
    data = load_lanes(e, &places);
    stage_data(e, &data);
    sequence_end_if(&e->sequence);
    return unstage_data(e);
}

/* A uniform result has both forms, of which the sequence drops any that nothing uses. */
static void emit_load(struct emitter *e, enum route route)
{
    const struct op *op = e->op;
    struct value results[MOST_ELEMENTS] = {0};
    struct access_data data;
    enum deferral deferral = e->sequence.deferral;
    begin_guarded_part(e);
    if (input_pattern(e, 0).slots) {
        struct lane_places places = locate_pattern(e, route);
        hint_for_later_warps(e, &places);
        e->sequence.deferral = DEFER_UNTIL_USE;
        data = load_lanes(e, &places);
        for (unsigned i = 0; i < op->out_count; i++)
            if (e->op_plan->patterns[i].slots)
                results[i].base = uniform_element(e, places.starts[0], i);
    } else {
        data = load_irregular(e);
    }
    if (op->guard != GUARD_NONE) {
        stage_data(e, &data);
        end_guarded_part(e);
        data = unstage_data(e);
    }
    for (unsigned i = 0; i < op->out_count; i++) {
        host_value base = results[i].base;
        results[i] = element_of(e, &data, i);
        results[i].base = base;
    }
    e->sequence.deferral = deferral;
    for (unsigned i = 0; i < op->out_count; i++)
        deliver(e, i, results[i]);
}

/* Parameters do not change while the code runs, so one that fills its register is read where it lies. */
void emit_parameter(struct emitter *e)
{
    const struct op *op = e->op;
    uint32_t offset = (uint32_t)(input_pattern(e, 0).known + (uint64_t)op->offset) - KERNEL_PARAM_START;
    struct host_address place = address_plus(CONTEXT_AT(parameters), offset);
    unsigned bytes = type_bytes(op->type);
    for (unsigned i = 0; i < op->out_count; i++) {
        bool fills_register = bytes == 4U * op->out[i].slots;
        host_value base = fills_register ? sequence_stored(&e->sequence, address_plus(place, (int64_t)i * bytes), bytes)
                                         : uniform_element(e, place, i);
        deliver(e, i, value_of_base(base));
    }
}

/* Stores and sums */

/* If all lanes store to one place, the first wins. */
static void store_to(struct emitter *e, const struct lane_places *places, const struct access_data *data)
{
    struct sequence *sequence = &e->sequence;
    host_value first_lane = scalar_of_bits(sequence, X86(BLSI), e->lanes);
    if (!places->steps && !places->scale) {
        store_some_lanes(e, places, data, first_lane);
        return;
    }
    host_value mask = places->scale ? scalar_select(sequence, places->all_coincide, 4, first_lane, e->lanes) : e->lanes;
    if (e->version == VERSION_MASKED) {
        store_some_lanes(e, places, data, mask);
    } else if (all_lanes_perform(e) && !places->scale) {
        store_lanes(e, places, data);
    } else {
        sequence_if(sequence, scalar_compare_with(sequence, 4, mask, IS_EQUAL, ALL_LANES));
        store_lanes(e, places, data);
        sequence_else(sequence);
        store_some_lanes(e, places, data, mask);
        sequence_end_if(sequence);
    }
}

static void write_to(struct emitter *e, struct lane_places places, const struct access_data *data)
{
    hint_for_later_warps(e, &places);
    if (e->op->opcode == OP_store)
        store_to(e, &places, data);
    else
        add_to_lanes(e, &places, data, pattern_is_uniform(input_pattern(e, 1)) ? read_base(e, e->op->in[1]) : 0);
}

static void write_irregular(struct emitter *e, const struct access_data *data)
{
    struct indexed address = read_irregular_address(e);
    if (e->op->opcode != OP_store || !may_form_rows(e, address)) {
        write_to(e, locate_scattered(e, address), data);
        return;
    }
    sequence_if(&e->sequence, forms_rows(e, address));
    write_to(e, locate_rows(e, address), data);
    sequence_else(&e->sequence);
    write_to(e, locate_scattered(e, address), data);
    sequence_end_if(&e->sequence);
}

/* Does what warp_note_store and, for a sum whose result was asked for, warp_note_poll would. */
static void note_progress(struct emitter *e)
{
    if (!e->plan->watches_stores)
        return;
    host_value zero = scalar_number(&e->sequence, 0);
    if (e->op->opcode == OP_store || e->op->out_count)
        scalar_update(&e->sequence, X86(MOV), WARP_AT(progress.idle_clock_reads), sizeof(uint32_t), zero);
    if (e->op->opcode == OP_store)
        scalar_update(&e->sequence, X86(MOV), WARP_AT(progress.stale_polls), sizeof(uint32_t), zero);
}

static void emit_write(struct emitter *e, enum route route)
{
    /* While the device watches for a deadlock, the handler must see whether a store changes anything. */
    if (!e->has_stored) {
        allow_checks(e);
        check(e, memory_compare_with(WARP_AT(progress.changed_something), sizeof(bool), IS_UNEQUAL, 0));
    }
    e->has_stored = true;
    struct access_data data = read_data(e);
    begin_guarded_part(e);
    if (input_pattern(e, 0).slots)
        write_to(e, locate_pattern(e, route), &data);
    else
        write_irregular(e, &data);
    note_progress(e);
    end_guarded_part(e);
    e->has_effects = true;
    if (sum_gives_result(e))
        deliver(e, 0, value_of_word(unstage_data(e).words[0]));
}

void emit_access(struct emitter *e, enum route route)
{
    if (access_has_own_check(e))
        allow_checks(e);
    if (e->op->opcode == OP_load)
        emit_load(e, route);
    else
        emit_write(e, route);
}
