/* The operations on numbers that may be compiled inline. One description serves for a base and for a vector. */
#include "exec/ops/lanes/lanes.h"
#include "jit/llvm/builder.h"
#include "jit/llvm/checks.h"
#include "jit/llvm/values.h"

/* If the result has a pattern, so have the inputs, and only their bases need be worked on. */
static bool works_on_bases(const struct emitter *e)
{
    return e->op_plan->patterns[0].slots;
}

static llvm_value read_bits(struct emitter *e, unsigned index)
{
    return (works_on_bases(e) ? read_base : read_vector)(e, e->op->in[index]);
}

static llvm_value read_integer(struct emitter *e, unsigned index, enum ptx_type type)
{
    return llvm_resize(e, read_bits(e, index), type_bits(ptx_types[type].element), false);
}

static llvm_value constant_like(llvm_value like, uint64_t bits)
{
    return llvm_constant(LLVMTypeOf(like), bits);
}

/* Floating point */

static LLVMTypeRef float_type(struct emitter *e, enum ptx_type type, llvm_value like)
{
    return llvm_like(type == TYPE_f64 ? LLVMDoubleTypeInContext(e->llvm) : LLVMFloatTypeInContext(e->llvm), like);
}

static llvm_value bits_of(struct emitter *e, llvm_value number)
{
    bool is_single = LLVMTypeOf(number) == float_type(e, TYPE_f32, number);
    return BUILD(BitCast, number, llvm_like(is_single ? e->i32 : e->i64, number));
}

/* With .ftz, a subnormal number becomes a zero of its sign. */
static llvm_value flushed(struct emitter *e, llvm_value number)
{
    if (!op_has(e->op, MOD_ftz))
        return number;
    llvm_value bits = bits_of(e, number),
               is_tiny = llvm_compare(e, LLVMIntEQ, BUILD(And, bits, constant_like(bits, 0x7f800000)), 0);
    return BUILD(BitCast, BUILD(Select, is_tiny, BUILD(And, bits, constant_like(bits, 0x80000000)), bits),
                 LLVMTypeOf(number));
}

static llvm_value read_float(struct emitter *e, unsigned index)
{
    struct operand in = e->op->in[index];
    llvm_value bits = read_bits(e, index),
               number = works_on_bases(e) || in.file != FILE_FRAME ? NULL : e->values[in.index].number;
    if (number && e->values[in.index].is_flushed)
        return number;
    /* For f64, this gives back the very result that was cast to bits. */
    if (!number && LLVMIsABitCastInst(bits) &&
        LLVMTypeOf(LLVMGetOperand(bits, 0)) == float_type(e, e->op->last_type, bits))
        number = LLVMGetOperand(bits, 0);
    return flushed(e, number ?: BUILD(BitCast, bits, float_type(e, e->op->last_type, bits)));
}

/* Finishes a result. An f32 that is a NaN becomes the canonical one, as on the GPU. */
static struct value float_value(struct emitter *e, llvm_value number)
{
    number = flushed(e, number);
    llvm_value bits = bits_of(e, number);
    if (e->op->type == TYPE_f64)
        return value_from(e, bits);
    llvm_value is_nan = BUILD(FCmp, LLVMRealUNO, number, number);
    struct value value = value_from(e, BUILD(Select, is_nan, constant_like(bits, CANONICAL_NAN_F32), bits));
    value.number = works_on_bases(e) ? NULL : number;
    value.is_flushed = op_has(e->op, MOD_ftz);
    return value;
}

/* Has a result of f64 checked before anything lasts. A NaN among the operands shows in the result, so only that needs
 * watching. */
static llvm_value watched_for_nan(struct emitter *e, llvm_value result, const llvm_value *operands)
{
    if (e->op->type != TYPE_f64)
        return result;
    size_t kept = 0;
    FOR_EACH_ITEM(earlier, &e->may_be_nan)
        if (*earlier != operands[0] && *earlier != operands[1] && *earlier != operands[2])
            e->may_be_nan.items[kept++] = *earlier;
    e->may_be_nan.count = kept;
    *LIST_PUSH(&e->scratch, &e->may_be_nan) = result;
    return result;
}

/* The minimum or the maximum. A NaN loses to a number, and -0 is less than +0. */
static llvm_value float_extreme(struct emitter *e, llvm_value a, llvm_value b, bool is_least)
{
    llvm_value sign_suits = llvm_compare(e, is_least ? LLVMIntSLT : LLVMIntSGE, bits_of(e, b), 0);
    llvm_value wins_tie = BUILD(And, BUILD(FCmp, LLVMRealOEQ, b, a), sign_suits);
    llvm_value wins = BUILD(Or, BUILD(FCmp, is_least ? LLVMRealOLT : LLVMRealOGT, b, a), wins_tie);
    return BUILD(Select, BUILD(Or, BUILD(FCmp, LLVMRealUNO, a, a), wins), b, a);
}

static llvm_value float_result(struct emitter *e)
{
    llvm_value in[3] = {0};
    for (unsigned i = 0; i < e->op->in_count; i++)
        in[i] = read_float(e, i);
    llvm_value one = BUILD(SIToFP, llvm_constant(llvm_like(e->i32, in[0]), 1), LLVMTypeOf(in[0]));
    switch (e->op->opcode) {
    case OP_add: return watched_for_nan(e, BUILD(FAdd, in[0], in[1]), in);
    case OP_subtract: return watched_for_nan(e, BUILD(FSub, in[0], in[1]), in);
    case OP_multiply: return watched_for_nan(e, BUILD(FMul, in[0], in[1]), in);
    case OP_fma: return watched_for_nan(e, llvm_intrinsic(e, "llvm.fma", in, 3), in);
    case OP_divide: return watched_for_nan(e, BUILD(FDiv, in[0], in[1]), in);
    case OP_reciprocal: return watched_for_nan(e, BUILD(FDiv, one, in[0]), in);
    case OP_square_root: return watched_for_nan(e, llvm_intrinsic(e, "llvm.sqrt", in, 1), in);
    case OP_reciprocal_square_root:
        return watched_for_nan(e, BUILD(FDiv, one, llvm_intrinsic(e, "llvm.sqrt", in, 1)), in);
    case OP_negate: return BUILD(FNeg, in[0]);
    case OP_absolute: return llvm_intrinsic(e, "llvm.fabs", in, 1);
    default: return float_extreme(e, in[0], in[1], e->op->opcode == OP_minimum);
    }
}

/* Integers */

/* A shift by the type's width or more is defined on the GPU, but not in LLVM. */
static llvm_value shifted(struct emitter *e, llvm_value value, llvm_value amount, LLVMOpcode shift)
{
    unsigned width = type_bits(e->op->type);
    llvm_value is_within = llvm_compare(e, LLVMIntULT, amount, width);
    amount = llvm_resize(e, BUILD(Select, is_within, amount, constant_like(amount, width - 1)), width, false);
    llvm_value result = BUILD(BinOp, shift, value, amount);
    return shift == LLVMAShr ? result : BUILD(Select, is_within, result, constant_like(value, 0));
}

/* The unsigned field of in[0] that starts at bit in[1] and is in[2] bits long. */
static llvm_value extracted(struct emitter *e, llvm_value *in)
{
    llvm_value byte = constant_like(in[0], 0xff), ones = constant_like(in[0], UINT32_MAX);
    return BUILD(And, shifted(e, in[0], BUILD(And, in[1], byte), LLVMLShr),
                 BUILD(Not, shifted(e, ones, BUILD(And, in[2], byte), LLVMShl)));
}

/* An input of an integer operation, at the width that the operation works in. */
static llvm_value integer_input(struct emitter *e, unsigned index)
{
    const struct op *op = e->op;
    bool widens = op->opcode == OP_multiply_high || op_has(op, MOD_wide);
    bool is_shift_amount = index == 1 && (op->opcode == OP_shift_left || op->opcode == OP_shift_right);
    bool is_wide_addend = index == 2 && widens;
    if (is_shift_amount || is_wide_addend)
        return read_bits(e, index);
    llvm_value value = read_integer(e, index, op->type);
    return widens ? llvm_resize(e, value, 2 * type_bits(ptx_types[op->type].element), type_is_signed(op->type)) : value;
}

static llvm_value integer_result(struct emitter *e)
{
    const struct op *op = e->op;
    bool is_signed = type_is_signed(op->type);
    unsigned bits = type_bits(ptx_types[op->type].element);
    llvm_value in[3] = {0};
    for (unsigned i = 0; i < op->in_count; i++)
        in[i] = integer_input(e, i);
    switch (op->opcode) {
    case OP_add: return BUILD(Add, in[0], in[1]);
    case OP_subtract: return BUILD(Sub, in[0], in[1]);
    case OP_multiply: return BUILD(Mul, in[0], in[1]);
    case OP_multiply_high:
        return llvm_resize(e, BUILD(LShr, BUILD(Mul, in[0], in[1]), constant_like(in[0], bits)), bits, false);
    case OP_multiply_add: return BUILD(Add, BUILD(Mul, in[0], in[1]), in[2]);
    case OP_negate: return BUILD(Neg, in[0]);
    case OP_absolute: return BUILD(Select, llvm_compare(e, LLVMIntSLT, in[0], 0), BUILD(Neg, in[0]), in[0]);
    case OP_minimum: return llvm_intrinsic(e, is_signed ? "llvm.smin" : "llvm.umin", in, 2);
    case OP_maximum: return llvm_intrinsic(e, is_signed ? "llvm.smax" : "llvm.umax", in, 2);
    case OP_and: return BUILD(And, in[0], in[1]);
    case OP_or: return BUILD(Or, in[0], in[1]);
    case OP_xor: return BUILD(Xor, in[0], in[1]);
    case OP_not: return BUILD(Not, in[0]);
    case OP_shift_left: return shifted(e, in[0], in[1], LLVMShl);
    case OP_shift_right: return shifted(e, in[0], in[1], is_signed ? LLVMAShr : LLVMLShr);
    case OP_funnel_shift_left: return llvm_intrinsic(e, "llvm.fshl", (llvm_value[]){in[1], in[0], in[2]}, 3);
    case OP_funnel_shift_right: return llvm_intrinsic(e, "llvm.fshr", (llvm_value[]){in[1], in[0], in[2]}, 3);
    default: return extracted(e, in);
    }
}

/* Addresses go from the frame to a handler and back as two slots. Working on those spares joining them. */
static void offer_halves(struct emitter *e, struct value *result)
{
    const struct op *op = e->op;
    enum opcode opcode = op->opcode;
    struct pattern factor = e->op_plan->patterns[op->in_count];
    bool scales = opcode == OP_multiply && op_has(op, MOD_wide) && pattern_is_constant(factor) && !factor.steps &&
                  is_power_of_two(factor.known) && factor.known > 1 && factor.known <= INT32_MAX;
    llvm_value low = read_word(e, op->in[0], 0);
    if (opcode == OP_add) {
        result->words[0] = BUILD(Add, low, read_word(e, op->in[1], 0));
        llvm_value carry = llvm_resize(e, BUILD(ICmp, LLVMIntULT, result->words[0], low), 32, false);
        result->words[1] = BUILD(Add, BUILD(Add, read_word(e, op->in[0], 1), read_word(e, op->in[1], 1)), carry);
    } else if (scales) {
        unsigned shift = lowest_bit(factor.known);
        result->words[0] = BUILD(Shl, low, constant_like(low, shift));
        result->words[1] =
            BUILD(BinOp, type_is_signed(op->type) ? LLVMAShr : LLVMLShr, low, constant_like(low, 32 - shift));
    } else if (opcode == OP_convert && type_bits(op->last_type) == 32) {
        result->words[0] = low;
        result->words[1] =
            type_is_signed(op->last_type) ? BUILD(AShr, low, constant_like(low, 31)) : constant_like(low, 0);
    }
}

/* All types */

static llvm_value compared(struct emitter *e)
{
    static const struct {
        enum modifier name;
        LLVMRealPredicate floats;
        LLVMIntPredicate integers[2]; /* unsigned, signed */
    } relations[] = {
        {MOD_eq, LLVMRealOEQ, {LLVMIntEQ, LLVMIntEQ}},
        {MOD_ne, LLVMRealONE, {LLVMIntNE, LLVMIntNE}},
        {MOD_lt, LLVMRealOLT, {LLVMIntULT, LLVMIntSLT}},
        {MOD_le, LLVMRealOLE, {LLVMIntULE, LLVMIntSLE}},
        {MOD_gt, LLVMRealOGT, {LLVMIntUGT, LLVMIntSGT}},
        {MOD_ge, LLVMRealOGE, {LLVMIntUGE, LLVMIntSGE}},
        {MOD_lo, .integers = {LLVMIntULT}},
        {MOD_ls, .integers = {LLVMIntULE}},
        {MOD_hi, .integers = {LLVMIntUGT}},
        {MOD_hs, .integers = {LLVMIntUGE}},
        {MOD_equ, LLVMRealUEQ},
        {MOD_neu, LLVMRealUNE},
        {MOD_ltu, LLVMRealULT},
        {MOD_leu, LLVMRealULE},
        {MOD_gtu, LLVMRealUGT},
        {MOD_geu, LLVMRealUGE},
        {MOD_num, LLVMRealORD},
        {MOD_nan, LLVMRealUNO},
    };
    enum ptx_type type = e->op->type;
    size_t row = 0;
    while (!op_has(e->op, relations[row].name))
        row++;
    llvm_value a = type_is_float(type) ? read_float(e, 0) : read_integer(e, 0, type);
    llvm_value b = type_is_float(type) ? read_float(e, 1) : read_integer(e, 1, type);
    return type_is_float(type) ? BUILD(FCmp, relations[row].floats, a, b)
                               : BUILD(ICmp, relations[row].integers[type_is_signed(type)], a, b);
}

static struct value converted(struct emitter *e)
{
    enum ptx_type to = e->op->type, from = e->op->last_type;
    llvm_value source = type_is_float(from) ? read_float(e, 0) : read_integer(e, 0, from);
    if (!type_is_float(to))
        return value_from(e, llvm_resize(e, source, 32U * e->op->out[0].slots, type_is_signed(from)));
    if (type_is_float(from))
        return float_value(e, watched_for_nan(e, BUILD(FPCast, source, float_type(e, to, source)), (llvm_value[3]){0}));
    return float_value(e,
                       BUILD(Cast, type_is_signed(from) ? LLVMSIToFP : LLVMUIToFP, source, float_type(e, to, source)));
}

static llvm_value read_half(struct emitter *e, unsigned index, unsigned word)
{
    if (!works_on_bases(e))
        return read_word(e, e->op->in[index], word);
    llvm_value base = read_bits(e, index);
    return llvm_resize(e, BUILD(LShr, base, constant_like(base, UINT64_C(32) * word)), 32, false);
}

static struct value from_halves(struct emitter *e, llvm_value low, llvm_value high)
{
    if (!high)
        return value_from(e, low);
    if (!works_on_bases(e))
        return (struct value){.words = {low, high}};
    high = BUILD(Shl, llvm_resize(e, high, 64, false), llvm_constant(e->i64, 32));
    return value_from(e, BUILD(Or, llvm_resize(e, low, 64, false), high));
}

static struct value moved(struct emitter *e)
{
    bool selects = e->op->opcode == OP_select;
    llvm_value truths = selects ? llvm_compare(e, LLVMIntNE, read_bits(e, 2), 0) : NULL, halves[2] = {0};
    llvm_value whole = selects ? BUILD(Select, truths, read_bits(e, 0), read_bits(e, 1)) : read_bits(e, 0);
    if (works_on_bases(e) || e->op->out[0].slots == 1)
        return value_from(e, whole);
    for (unsigned word = 0; word < 2; word++)
        halves[word] =
            selects ? BUILD(Select, truths, read_half(e, 0, word), read_half(e, 1, word)) : read_half(e, 0, word);
    return (struct value){.words = {halves[0], halves[1]}, .whole = whole};
}

/* Widening keeps the steps only if no lane's 32 bits have wrapped round. */
static void check_widened_inputs(struct emitter *e)
{
    for (unsigned i = 0; i < e->op->in_count; i++) {
        struct pattern in = e->op_plan->patterns[1 + i];
        if (!in.steps || pattern_is_constant(in) || in.slots >= e->op_plan->patterns[0].slots)
            continue;
        allow_checks(e);
        struct step_range range = pattern_range(in);
        llvm_value base = read_bits(e, i);
        llvm_value least = BUILD(Add, base, constant_like(base, (uint64_t)range.least));
        llvm_value most = BUILD(Add, base, constant_like(base, (uint64_t)range.most));
        check(e, BUILD(ICmp, type_is_signed(e->op->last_type) ? LLVMIntSLE : LLVMIntULE, least, most));
    }
}

static struct value computed(struct emitter *e)
{
    const struct op *op = e->op;
    switch (op->opcode) {
    case OP_move:
    case OP_to_generic:
    case OP_from_generic:
    case OP_select: return moved(e);
    case OP_pack: return from_halves(e, read_half(e, 0, 0), read_half(e, 1, 0));
    case OP_compare: return value_from(e, llvm_resize(e, compared(e), 32, true));
    case OP_convert: return converted(e);
    default:
        return type_is_float(op->type)
                   ? float_value(e, float_result(e))
                   : value_from(e, llvm_resize(e, integer_result(e), 32U * op->out[0].slots, type_is_signed(op->type)));
    }
}

void emit_arithmetic(struct emitter *e)
{
    const struct op *op = e->op;
    if (op->opcode == OP_unpack) {
        llvm_value halves[] = {read_half(e, 0, 0), read_half(e, 0, 1)};
        for (unsigned i = 0; i < 2; i++)
            deliver(e, i, value_from(e, halves[i]));
        return;
    }
    if (op->type == TYPE_f64)
        allow_checks(e);
    check_widened_inputs(e);
    struct value result = computed(e);
    if (result.whole && !type_is_float(op->type) && !type_is_float(op->last_type))
        offer_halves(e, &result);
    deliver(e, 0, result);
}
