/* Shorthand for LLVM's builder. */
#include "jit/llvm/emitter.h"

enum { LONGEST_VECTOR = WARP_SIZE * MAX_ACCESS_BYTES };

static bool is_vector(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind;
}

LLVMTypeRef ir_integer_type(struct emitter *e, unsigned bits)
{
    return LLVMIntTypeInContext(e->context, bits);
}

LLVMTypeRef ir_like(LLVMTypeRef element, ir like)
{
    return is_vector(LLVMTypeOf(like)) ? LLVMVectorType(element, LLVMGetVectorSize(LLVMTypeOf(like))) : element;
}

ir ir_constant(LLVMTypeRef like, uint64_t bits)
{
    if (!is_vector(like))
        return LLVMConstInt(like, bits & low_bits(LLVMGetIntTypeWidth(like)), false);
    ir elements[LONGEST_VECTOR], element = ir_constant(LLVMGetElementType(like), bits);
    for (unsigned i = 0; i < LLVMGetVectorSize(like); i++)
        elements[i] = element;
    return LLVMConstVector(elements, LLVMGetVectorSize(like));
}

ir ir_constants(LLVMTypeRef element, const int32_t *values, unsigned count)
{
    ir elements[LONGEST_VECTOR];
    for (unsigned i = 0; i < count; i++)
        elements[i] = ir_constant(element, (uint64_t)(int64_t)values[i]);
    return LLVMConstVector(elements, count);
}

ir ir_offset(struct emitter *e, ir place, int64_t bytes)
{
    return bytes ? ir_index(e, place, ir_constant(e->i64, (uint64_t)bytes), 1) : place;
}

ir ir_index(struct emitter *e, ir place, ir index, unsigned item_bytes)
{
    index = ir_resize(e, index, 64, false);
    return BUILD(GEP2, LLVMArrayType2(ir_integer_type(e, 8), item_bytes), place, &index, 1);
}

ir ir_load(struct emitter *e, LLVMTypeRef type, ir place)
{
    ir load = BUILD(Load2, type, place);
    LLVMSetAlignment(load, 1);
    return load;
}

void ir_store(struct emitter *e, ir value, ir place)
{
    LLVMSetAlignment(LLVMBuildStore(e->builder, value, place), 1);
}

ir ir_resize(struct emitter *e, ir value, unsigned bits, bool is_signed)
{
    return BUILD(IntCast2, value, ir_like(ir_integer_type(e, bits), value), is_signed);
}

ir ir_splat(struct emitter *e, ir scalar, unsigned count)
{
    ir one =
        BUILD(InsertElement, LLVMGetPoison(LLVMVectorType(LLVMTypeOf(scalar), count)), scalar, ir_constant(e->i32, 0));
    return BUILD(ShuffleVector, one, LLVMGetPoison(LLVMTypeOf(one)), LLVMConstNull(LLVMVectorType(e->i32, count)));
}

ir ir_shuffle(struct emitter *e, ir first, ir second, const int32_t *picks, unsigned count)
{
    return BUILD(ShuffleVector, first, second ?: LLVMGetPoison(LLVMTypeOf(first)), ir_constants(e->i32, picks, count));
}

ir ir_concatenate(struct emitter *e, ir *parts, unsigned count)
{
    int32_t picks[LONGEST_VECTOR] = {0};
    for (unsigned length = 2 * LLVMGetVectorSize(LLVMTypeOf(parts[0])); count > 1; count /= 2, length *= 2) {
        for (unsigned i = 0; i < length; i++)
            picks[i] = (int32_t)i;
        for (unsigned i = 0; i < count; i += 2)
            parts[i / 2] = ir_shuffle(e, parts[i], parts[i + 1], picks, length);
    }
    return parts[0];
}

ir ir_compare(struct emitter *e, LLVMIntPredicate relation, ir value, uint64_t constant)
{
    return BUILD(ICmp, relation, value, ir_constant(LLVMTypeOf(value), constant));
}

ir ir_mask_of(struct emitter *e, ir truths)
{
    return BUILD(BitCast, truths, e->i32);
}

ir ir_truths_of(struct emitter *e, ir mask)
{
    ir bits = ir_constants(e->i32, (const int32_t *)lane_bits, WARP_SIZE);
    return BUILD(ICmp, LLVMIntEQ, BUILD(And, ir_splat(e, mask, WARP_SIZE), bits), bits);
}

ir ir_intrinsic(struct emitter *e, const char *name, ir *arguments, unsigned count)
{
    /* Of those in use, only the masked store has a second type, its pointer's. */
    LLVMTypeRef types[] = {LLVMTypeOf(arguments[0]), e->pointer};
    size_t type_count = count > 1 && LLVMTypeOf(arguments[1]) == e->pointer ? 2 : 1;
    ir function = LLVMGetIntrinsicDeclaration(e->module, LLVMLookupIntrinsicID(name, strlen(name)), types, type_count);
    return BUILD(Call2, LLVMGlobalGetValueType(function), function, arguments, count);
}

LLVMBasicBlockRef ir_label(struct emitter *e)
{
    return LLVMAppendBasicBlockInContext(e->context, e->function, "");
}
