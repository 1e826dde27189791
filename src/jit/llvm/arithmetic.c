/* The native operations on numbers. One description serves for a base and for a vector. */
#include "jit/llvm/emitter.h"
#include "ptx/isa/lanes.h"

static bool works_on_bases(const struct emitter *e)
{
    return e->step->patterns[0].slots;
}

static ir read_bits(struct emitter *e, unsigned index)
{
    return (works_on_bases(e) ? read_base : read_vector)(e, e->op->in[index]);
}

static ir read_integer(struct emitter *e, unsigned index, enum ptx_type type)
{
    return ir_resize(e, read_bits(e, index), type_bits(ptx_types[type].element), false);
}

static ir constant_like(ir like, uint64_t bits)
{
    return ir_constant(LLVMTypeOf(like), bits);
}

/* Floating point */

static LLVMTypeRef float_type(struct emitter *e, enum ptx_type type, ir like)
{
    return ir_like(type == TYPE_f64 ? LLVMDoubleTypeInContext(e->context) : LLVMFloatTypeInContext(e->context), like);
}

static ir bits_of(struct emitter *e, ir number)
{
    bool is_single = LLVMTypeOf(number) == float_type(e, TYPE_f32, number);
    return BUILD(BitCast, number, ir_like(is_single ? e->i32 : e->i64, number));
}

static ir flushed(struct emitter *e, ir number)
{
    if (!op_has(e->op, MOD_ftz))
        return number;
    ir bits = bits_of(e, number),
       is_tiny = ir_compare(e, LLVMIntEQ, BUILD(And, bits, constant_like(bits, 0x7f800000)), 0);
    return BUILD(BitCast, BUILD(Select, is_tiny, BUILD(And, bits, constant_like(bits, 0x80000000)), bits),
                 LLVMTypeOf(number));
}

static ir read_float(struct emitter *e, unsigned index)
{
    struct operand in = e->op->in[index];
    ir bits = read_bits(e, index),
       number = works_on_bases(e) || in.file != FILE_FRAME ? NULL : e->values[in.index].number;
    if (number && e->values[in.index].is_flushed)
        return number;
    /* For f64, this gives back the very result that was cast to bits. */
    if (!number && LLVMIsABitCastInst(bits) &&
        LLVMTypeOf(LLVMGetOperand(bits, 0)) == float_type(e, e->op->last_type, bits))
        number = LLVMGetOperand(bits, 0);
    return flushed(e, number ?: BUILD(BitCast, bits, float_type(e, e->op->last_type, bits)));
}

static struct value float_value(struct emitter *e, ir number)
{
    number = flushed(e, number);
    ir bits = bits_of(e, number);
    if (e->op->type == TYPE_f64)
        return value_from(e, bits);
    ir is_nan = BUILD(FCmp, LLVMRealUNO, number, number);
    struct value value = value_from(e, BUILD(Select, is_nan, constant_like(bits, CANONICAL_NAN_F32), bits));
    value.number = works_on_bases(e) ? NULL : number;
    value.is_flushed = op_has(e->op, MOD_ftz);
    return value;
}

/* A NaN among the operands shows in the result, so only that needs watching. */
static ir doubted(struct emitter *e, ir result, const ir *operands)
{
    if (e->op->type != TYPE_f64)
        return result;
    size_t kept = 0;
    FOR_EACH_ITEM(earlier, &e->doubtful)
        if (*earlier != operands[0] && *earlier != operands[1] && *earlier != operands[2])
            e->doubtful.items[kept++] = *earlier;
    e->doubtful.count = kept;
    return *LIST_PUSH(&e->scratch, &e->doubtful) = result;
}

static ir float_extreme(struct emitter *e, ir a, ir b, bool is_least)
{
    ir sign_suits = ir_compare(e, is_least ? LLVMIntSLT : LLVMIntSGE, bits_of(e, b), 0);
    ir wins_tie = BUILD(And, BUILD(FCmp, LLVMRealOEQ, b, a), sign_suits);
    ir wins = BUILD(Or, BUILD(FCmp, is_least ? LLVMRealOLT : LLVMRealOGT, b, a), wins_tie);
    return BUILD(Select, BUILD(Or, BUILD(FCmp, LLVMRealUNO, a, a), wins), b, a);
}

static ir float_result(struct emitter *e)
{
    ir in[3] = {0};
    for (unsigned i = 0; i < e->op->in_count; i++)
        in[i] = read_float(e, i);
    ir one = BUILD(SIToFP, ir_constant(ir_like(e->i32, in[0]), 1), LLVMTypeOf(in[0]));
    switch (e->op->form->native) {
    case NATIVE_ADD: return doubted(e, BUILD(FAdd, in[0], in[1]), in);
    case NATIVE_SUBTRACT: return doubted(e, BUILD(FSub, in[0], in[1]), in);
    case NATIVE_MULTIPLY: return doubted(e, BUILD(FMul, in[0], in[1]), in);
    case NATIVE_MULTIPLY_ADD: return doubted(e, ir_intrinsic(e, "llvm.fma", in, 3), in);
    case NATIVE_DIVIDE: return doubted(e, BUILD(FDiv, in[0], in[1]), in);
    case NATIVE_RECIPROCAL: return doubted(e, BUILD(FDiv, one, in[0]), in);
    case NATIVE_ROOT: return doubted(e, ir_intrinsic(e, "llvm.sqrt", in, 1), in);
    case NATIVE_RECIPROCAL_ROOT: return doubted(e, BUILD(FDiv, one, ir_intrinsic(e, "llvm.sqrt", in, 1)), in);
    case NATIVE_NEGATE: return BUILD(FNeg, in[0]);
    case NATIVE_ABSOLUTE: return ir_intrinsic(e, "llvm.fabs", in, 1);
    default: return float_extreme(e, in[0], in[1], e->op->form->native == NATIVE_MINIMUM);
    }
}

/* Integers */

static ir shifted(struct emitter *e, ir value, ir amount, LLVMOpcode shift)
{
    unsigned width = type_bits(e->op->type);
    ir is_within = ir_compare(e, LLVMIntULT, amount, width);
    amount = ir_resize(e, BUILD(Select, is_within, amount, constant_like(amount, width - 1)), width, false);
    ir result = BUILD(BinOp, shift, value, amount);
    return shift == LLVMAShr ? result : BUILD(Select, is_within, result, constant_like(value, 0));
}

static ir extracted(struct emitter *e, ir *in)
{
    ir byte = constant_like(in[0], 0xff), ones = constant_like(in[0], UINT32_MAX);
    return BUILD(And, shifted(e, in[0], BUILD(And, in[1], byte), LLVMLShr),
                 BUILD(Not, shifted(e, ones, BUILD(And, in[2], byte), LLVMShl)));
}

static ir integer_result(struct emitter *e)
{
    const struct op *op = e->op;
    enum native native = op->form->native;
    bool is_signed = type_is_signed(op->type), shifts = native == NATIVE_SHIFT_LEFT || native == NATIVE_SHIFT_RIGHT;
    unsigned bits = type_bits(ptx_types[op->type].element), doubled = 2 * bits;
    bool widens = native == NATIVE_MULTIPLY_HIGH || op_widens(op);
    ir in[3] = {0};
    for (unsigned i = 0; i < op->in_count; i++)
        in[i] = (shifts && i == 1) || (widens && i == 2) ? read_bits(e, i)
                : widens ? ir_resize(e, read_integer(e, i, op->type), doubled, is_signed)
                         : read_integer(e, i, op->type);
    switch (native) {
    case NATIVE_ADD: return BUILD(Add, in[0], in[1]);
    case NATIVE_SUBTRACT: return BUILD(Sub, in[0], in[1]);
    case NATIVE_MULTIPLY: return BUILD(Mul, in[0], in[1]);
    case NATIVE_MULTIPLY_HIGH:
        return ir_resize(e, BUILD(LShr, BUILD(Mul, in[0], in[1]), constant_like(in[0], bits)), bits, false);
    case NATIVE_MULTIPLY_ADD: return BUILD(Add, BUILD(Mul, in[0], in[1]), in[2]);
    case NATIVE_NEGATE: return BUILD(Neg, in[0]);
    case NATIVE_ABSOLUTE: return BUILD(Select, ir_compare(e, LLVMIntSLT, in[0], 0), BUILD(Neg, in[0]), in[0]);
    case NATIVE_MINIMUM: return ir_intrinsic(e, is_signed ? "llvm.smin" : "llvm.umin", in, 2);
    case NATIVE_MAXIMUM: return ir_intrinsic(e, is_signed ? "llvm.smax" : "llvm.umax", in, 2);
    case NATIVE_AND: return BUILD(And, in[0], in[1]);
    case NATIVE_OR: return BUILD(Or, in[0], in[1]);
    case NATIVE_XOR: return BUILD(Xor, in[0], in[1]);
    case NATIVE_NOT: return BUILD(Not, in[0]);
    case NATIVE_SHIFT_LEFT: return shifted(e, in[0], in[1], LLVMShl);
    case NATIVE_SHIFT_RIGHT: return shifted(e, in[0], in[1], is_signed ? LLVMAShr : LLVMLShr);
    case NATIVE_FUNNEL_LEFT: return ir_intrinsic(e, "llvm.fshl", (ir[]){in[1], in[0], in[2]}, 3);
    case NATIVE_FUNNEL_RIGHT: return ir_intrinsic(e, "llvm.fshr", (ir[]){in[1], in[0], in[2]}, 3);
    default: return extracted(e, in);
    }
}

/* Addresses go from the frame to a handler and back as two slots. Working on those spares joining them. */
static void offer_halves(struct emitter *e, struct value *result)
{
    const struct op *op = e->op;
    enum native native = op->form->native;
    struct pattern factor = e->step->patterns[op->in_count];
    bool scales = native == NATIVE_MULTIPLY && op_widens(op) && pattern_is_constant(factor) && !factor.steps &&
                  is_power_of_two(factor.known) && factor.known > 1 && factor.known <= INT32_MAX;
    ir low = read_word(e, op->in[0], 0);
    if (native == NATIVE_ADD) {
        result->words[0] = BUILD(Add, low, read_word(e, op->in[1], 0));
        ir carry = ir_resize(e, BUILD(ICmp, LLVMIntULT, result->words[0], low), 32, false);
        result->words[1] = BUILD(Add, BUILD(Add, read_word(e, op->in[0], 1), read_word(e, op->in[1], 1)), carry);
    } else if (scales) {
        unsigned shift = lowest_bit(factor.known);
        result->words[0] = BUILD(Shl, low, constant_like(low, shift));
        result->words[1] =
            BUILD(BinOp, type_is_signed(op->type) ? LLVMAShr : LLVMLShr, low, constant_like(low, 32 - shift));
    } else if (native == NATIVE_CONVERT && type_bits(op->last_type) == 32) {
        result->words[0] = low;
        result->words[1] =
            type_is_signed(op->last_type) ? BUILD(AShr, low, constant_like(low, 31)) : constant_like(low, 0);
    }
}

/* All types */

static ir compared(struct emitter *e)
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
    ir a = type_is_float(type) ? read_float(e, 0) : read_integer(e, 0, type);
    ir b = type_is_float(type) ? read_float(e, 1) : read_integer(e, 1, type);
    return type_is_float(type) ? BUILD(FCmp, relations[row].floats, a, b)
                               : BUILD(ICmp, relations[row].integers[type_is_signed(type)], a, b);
}

static struct value converted(struct emitter *e)
{
    enum ptx_type to = e->op->type, from = e->op->last_type;
    ir source = type_is_float(from) ? read_float(e, 0) : read_integer(e, 0, from);
    if (!type_is_float(to))
        return value_from(e, ir_resize(e, source, 32U * e->op->out[0].slots, type_is_signed(from)));
    if (type_is_float(from))
        return float_value(e, doubted(e, BUILD(FPCast, source, float_type(e, to, source)), (ir[3]){0}));
    return float_value(e,
                       BUILD(Cast, type_is_signed(from) ? LLVMSIToFP : LLVMUIToFP, source, float_type(e, to, source)));
}

static ir read_half(struct emitter *e, unsigned index, unsigned word)
{
    if (!works_on_bases(e))
        return read_word(e, e->op->in[index], word);
    ir base = read_bits(e, index);
    return ir_resize(e, BUILD(LShr, base, constant_like(base, UINT64_C(32) * word)), 32, false);
}

static struct value from_halves(struct emitter *e, ir low, ir high)
{
    if (!high)
        return value_from(e, low);
    if (!works_on_bases(e))
        return (struct value){.words = {low, high}};
    high = BUILD(Shl, ir_resize(e, high, 64, false), ir_constant(e->i64, 32));
    return value_from(e, BUILD(Or, ir_resize(e, low, 64, false), high));
}

static struct value moved(struct emitter *e)
{
    bool selects = e->op->form->native == NATIVE_SELECT;
    ir truths = selects ? ir_compare(e, LLVMIntNE, read_bits(e, 2), 0) : NULL, halves[2] = {0};
    ir whole = selects ? BUILD(Select, truths, read_bits(e, 0), read_bits(e, 1)) : read_bits(e, 0);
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
        struct pattern in = e->step->patterns[1 + i];
        if (!in.steps || pattern_is_constant(in) || in.slots >= e->step->patterns[0].slots)
            continue;
        allow_checks(e);
        struct step_range range = pattern_range(in);
        ir base = read_bits(e, i);
        ir least = BUILD(Add, base, constant_like(base, (uint64_t)range.least));
        ir most = BUILD(Add, base, constant_like(base, (uint64_t)range.most));
        check(e, BUILD(ICmp, type_is_signed(e->op->last_type) ? LLVMIntSLE : LLVMIntULE, least, most));
    }
}

static struct value computed(struct emitter *e)
{
    const struct op *op = e->op;
    switch (op->form->native) {
    case NATIVE_MOVE:
    case NATIVE_SELECT: return moved(e);
    case NATIVE_PACK: return from_halves(e, read_half(e, 0, 0), read_half(e, 1, 0));
    case NATIVE_COMPARE: return value_from(e, ir_resize(e, compared(e), 32, true));
    case NATIVE_CONVERT: return converted(e);
    default:
        return type_is_float(op->type)
                   ? float_value(e, float_result(e))
                   : value_from(e, ir_resize(e, integer_result(e), 32U * op->out[0].slots, type_is_signed(op->type)));
    }
}

void emit_arithmetic(struct emitter *e)
{
    const struct op *op = e->op;
    if (op->form->native == NATIVE_UNPACK) {
        ir halves[] = {read_half(e, 0, 0), read_half(e, 0, 1)};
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
