/* Chooses how to compile each operation, and finds the patterns of its results. The rules here say only when a result
 * has a pattern. Its steps come from running the operation's own handler on samples. */
#include "jit/plan.h"
#include "ptx/lower/lower.h"

#include <stdlib.h>

static bool all_inputs(const struct op *op, const struct pattern *in, bool (*holds)(struct pattern))
{
    for (unsigned i = 0; i < op->in_count; i++)
        if (!holds(in[i]))
            return false;
    return true;
}

static bool has_pattern(struct pattern pattern)
{
    return pattern.slots;
}

static bool is_number(struct pattern pattern)
{
    return pattern_is_constant(pattern) && !pattern.steps;
}

static void evaluate_samples(struct plan *plan, const struct op *op, const struct pattern *in, unsigned known_bits,
                             struct pattern *out)
{
    uint64_t inputs[MAX_EVALUATED_INPUTS][WARP_SIZE], results[MAX_EVALUATED_RESULTS][WARP_SIZE];
    for (unsigned i = 0; i < op->in_count; i++)
        pattern_sample(in[i], inputs[i]);
    op_evaluate(op, WARP_SIZE, inputs[0], results[0]);
    for (unsigned i = 0; i < op->out_count; i++)
        out[i] = pattern_of(plan, results[i], op->out[i].slots, known_bits);
}

/* Arithmetic */

enum { NO_PATTERN = -1 };

/* The low bits that are 0 in every lane. */
static int trailing_zeros(struct pattern pattern)
{
    uint64_t ones = pattern.known;
    FOR_EACH_LANE(lane)
        ones |= (uint64_t)(int64_t)pattern_step(pattern, lane);
    return ones ? MIN((int)lowest_bit(ones), pattern.known_bits) : pattern.known_bits;
}

static int known_of_product(struct pattern a, struct pattern b)
{
    if ((a.steps && !pattern_is_constant(b)) || (b.steps && !pattern_is_constant(a)))
        return NO_PATTERN;
    return MIN(a.known_bits + trailing_zeros(b), b.known_bits + trailing_zeros(a));
}

/* Whether the lanes differ only in those low bits. */
static bool varies_only_within(struct pattern pattern, int bits)
{
    FOR_EACH_LANE(lane)
        if ((pattern.known & low_bits(bits)) + (uint64_t)(int64_t)pattern_step(pattern, lane) > low_bits(bits))
            return false;
    return true;
}

static int known_of_logic(const struct op *op, struct pattern a, struct pattern b)
{
    int known = MIN(a.known_bits, b.known_bits);
    bool masks = op->form->native == NATIVE_AND && is_number(b);
    if (masks && b.known <= low_bits(known))
        return ALL_BITS_KNOWN;
    if (!varies_only_within(a, known) || !varies_only_within(b, known))
        return NO_PATTERN;
    return masks && b.known >> known ? known + (int)lowest_bit(b.known >> known) : known;
}

static int known_of_shift(const struct op *op, struct pattern a, struct pattern amount)
{
    if (!is_number(amount) || amount.known >= 32)
        return NO_PATTERN;
    if (op->form->native == NATIVE_SHIFT_LEFT)
        return a.known_bits + (int)amount.known;
    return varies_only_within(a, a.known_bits) ? MAX(a.known_bits - (int)amount.known, 0) : NO_PATTERN;
}

/* How many low bits of an integer result are known. Some input is not constant. */
static int known_of_result(const struct op *op, const struct pattern *in)
{
    switch (op->form->native) {
    case NATIVE_MOVE:
    case NATIVE_CONVERT:
    case NATIVE_NEGATE:
    case NATIVE_NOT: return in[0].known_bits;
    case NATIVE_ADD:
    case NATIVE_SUBTRACT: return MIN(in[0].known_bits, in[1].known_bits);
    case NATIVE_MULTIPLY: return known_of_product(in[0], in[1]);
    case NATIVE_MULTIPLY_ADD: return MIN(known_of_product(in[0], in[1]), in[2].known_bits);
    case NATIVE_AND:
    case NATIVE_OR:
    case NATIVE_XOR: return known_of_logic(op, in[0], in[1]);
    case NATIVE_SHIFT_LEFT:
    case NATIVE_SHIFT_RIGHT: return known_of_shift(op, in[0], in[1]);
    default: return NO_PATTERN;
    }
}

/* Not a vector, nor a result in a register that is wider than its type. */
static bool has_native_operands(const struct op *op)
{
    if (op->form->native == NATIVE_UNPACK)
        return op->out[0].slots == 1 && op->out[1].slots == 1;
    /* LLVM takes seconds over vectors of 128-bit products. */
    if (op->form->native == NATIVE_MULTIPLY_HIGH && type_bits(op->type) == 64)
        return false;
    unsigned slots =
        op->form->native == NATIVE_COMPARE ? 1 : (unsigned)ceil_div(type_bits(op->type) << op_widens(op), 32);
    return op->out_count == 1 && slots <= 2 && op->out[0].slots == slots;
}

static void predict_arithmetic(struct plan *plan, const struct op *op, struct step *step)
{
    struct pattern *out = step->patterns, *in = out + op->out_count;
    bool is_native = op->form->native && has_native_operands(op);
    step->method = is_native ? METHOD_ARITHMETIC : METHOD_HANDLER;
    if (op->guard != GUARD_NONE || !all_inputs(op, in, has_pattern))
        return;
    bool is_whole_words = is_native && type_bits(op->type) >= 32 && type_bits(op->last_type) >= 32;
    bool is_evaluable = (is_native && op->form->native == NATIVE_MOVE) || can_evaluate(op);
    int known = !is_evaluable                             ? NO_PATTERN
                : all_inputs(op, in, pattern_is_constant) ? ALL_BITS_KNOWN
                : is_whole_words                          ? known_of_result(op, in)
                                                          : NO_PATTERN;
    if (known != NO_PATTERN && (is_native || known == ALL_BITS_KNOWN))
        evaluate_samples(plan, op, in, (unsigned)known, out);
    else if (all_inputs(op, in, pattern_is_uniform))
        for (unsigned i = 0; i < op->out_count; i++)
            out[i].slots = op->out[i].slots <= 2 ? op->out[i].slots : 0;
    if (op->out_count == 1 && pattern_is_constant(out[0]))
        step->method = METHOD_CONSTANT;
}

/* Special registers */

static uint32_t along(struct extent extent, unsigned axis)
{
    return axis == 0 ? extent.x : axis == 1 ? extent.y : extent.z;
}

/* A last warp that is not full has a pattern only by chance, unless the CTA is one row. */
static struct pattern thread_pattern(struct plan *plan, unsigned axis, unsigned slots)
{
    struct extent block = plan->block;
    struct pattern all = {0};
    block.x = block.y * block.z == 1 ? (uint32_t)round_up(block.x, WARP_SIZE) : block.x;
    for (uint64_t first = 0; first < extent_volume(block); first += WARP_SIZE) {
        uint64_t values[WARP_SIZE];
        FOR_EACH_LANE(lane)
            values[lane] = along(extent_position(block, first + lane), axis);
        struct pattern own = pattern_of(plan, values, slots, ALL_BITS_KNOWN);
        all = first ? pattern_merged(all, own) : own;
    }
    return all;
}

static void predict_special(struct plan *plan, const struct op *op, struct step *step)
{
    const struct special_register *special = op->detail;
    struct text name = text_of(strcmp(special->suffix, "w") == 0 ? "" : special->name);
    struct pattern *out = step->patterns;
    uint8_t slots = op->out[0].slots;
    if (op->guard != GUARD_NONE || slots > 2)
        return;
    *out = (struct pattern){.slots = special->uniform ? slots : 0};
    if (text_is(name, "%tid")) {
        *out = thread_pattern(plan, special->axis, slots);
        step->method = METHOD_THREAD_POSITION;
    } else if (text_is(name, "%ntid")) {
        *out = pattern_constant(along(plan->block, special->axis), slots);
    } else if (text_is(name, "%laneid")) {
        uint64_t lanes[WARP_SIZE];
        FOR_EACH_LANE(lane)
            lanes[lane] = lane;
        *out = pattern_of(plan, lanes, slots, ALL_BITS_KNOWN);
    } else if (text_is(name, "%ctaid") || text_is(name, "%nctaid")) {
        step->method = text_is(name, "%ctaid") ? METHOD_CTA_POSITION : METHOD_GRID_EXTENT;
    }
    if (pattern_is_constant(*out))
        step->method = METHOD_CONSTANT;
}

/* Memory */

static bool is_kernel_parameter(const struct plan *plan, const struct op *op, struct pattern address)
{
    uint32_t offset = (uint32_t)(address.known + (uint64_t)op->offset) - KERNEL_PARAM_START;
    unsigned bytes = type_bytes(op->type) * op->vector;
    return op->form->native == NATIVE_LOAD && is_number(address) && offset % bytes == 0 &&
           (uint64_t)offset + bytes <= plan->kernel->function->signature.bytes;
}

/* One check of the lowest and the highest address must do for all. */
static bool is_compact(struct pattern address, int32_t bytes)
{
    FOR_EACH_LANE(lane)
        if (pattern_step(address, lane) % bytes || (uint64_t)abs(pattern_step(address, lane)) >= PAGE_BYTES / 4)
            return false;
    return true;
}

static bool is_in_consecutive_pieces(struct pattern address, int32_t bytes)
{
    for (unsigned lane = 1; address.steps && lane < WARP_SIZE; lane++) {
        int32_t gap = address.steps[lane] - address.steps[lane - 1] - bytes;
        if (gap < 0 || (gap && lane % PIECE_LANES))
            return false;
    }
    return true;
}

static void predict_access(const struct plan *plan, const struct op *op, struct step *step)
{
    struct pattern address = step->patterns[op->out_count];
    int32_t bytes = (int32_t)type_bytes(op->type) * op->vector;
    bool is_global = op->space == SPACE_GLOBAL || op->space == SPACE_CONST ||
                     (op->space == SPACE_GENERIC && plan->generic_is_global);
    bool is_reachable = is_global                  ? address.slots == 2
                        : op->space == SPACE_PARAM ? is_kernel_parameter(plan, op, address)
                                                   : op->space == SPACE_SHARED && address.slots;
    if (!is_reachable || !is_plain_access(op) || type_bits(op->type) > 64 || !is_compact(address, bytes))
        return;
    if (op->form->native == NATIVE_STORE) {
        /* A thread that polls must never see half of a wide store, and only the handler promises that. */
        bool may_tear = is_global && bytes > 4 && plan->kernel->may_wait_for_others;
        step->method = !may_tear && is_in_consecutive_pieces(address, bytes) ? METHOD_STORE : METHOD_HANDLER;
        return;
    }
    for (unsigned i = 0; i < op->out_count; i++)
        if (op->out[i].slots > 2)
            return;
    step->method = METHOD_LOAD;
    for (unsigned i = 0; i < op->out_count && !address.steps && op->guard == GUARD_NONE; i++)
        step->patterns[i].slots = op->out[i].slots;
}

/* With constant operands, the handler itself shows where each lane's value goes. */
static void predict_shuffle(struct plan *plan, const struct op *op, struct step *step)
{
    struct pattern *out = step->patterns, *in = out + op->out_count, found[MAX_EVALUATED_RESULTS];
    if (op->guard != GUARD_NONE || !pattern_is_constant(in[1]) || !pattern_is_constant(in[2]) || op->out[0].slots > 1)
        return;
    uint64_t lanes[WARP_SIZE];
    FOR_EACH_LANE(lane)
        lanes[lane] = lane;
    struct pattern inputs[MAX_EVALUATED_INPUTS] = {pattern_of(plan, lanes, 1, ALL_BITS_KNOWN), in[1], in[2],
                                                   pattern_constant(ALL_LANES, 1)};
    evaluate_samples(plan, op, inputs, ALL_BITS_KNOWN, found);
    step->method = METHOD_SHUFFLE;
    step->sources = found[0].steps;
    step->first_source = (uint32_t)found[0].known;
    out[0].slots = !step->sources;
    if (op->out_count > 1)
        out[1] = found[1];
}

void predict(struct plan *plan, const struct op *op, struct step *step)
{
    memset(step->patterns, 0, op->out_count * sizeof *step->patterns);
    if (step->method > METHOD_HANDLER)
        return;
    step->method = METHOD_HANDLER;
    if (op->form->meaning == only_timing && !op->out_count)
        step->method = METHOD_CONSTANT;
    else if (op->form == &special_register_form)
        predict_special(plan, op, step);
    else if (op->form->native == NATIVE_LOAD || op->form->native == NATIVE_STORE)
        predict_access(plan, op, step);
    else if (op->form->native == NATIVE_SHUFFLE)
        predict_shuffle(plan, op, step);
    else if (is_pure(op))
        predict_arithmetic(plan, op, step);
}
