#include "jit/llvm/builder.h"

/* In elements: a byte of the widest access, for every lane. */
enum { LONGEST_VECTOR = WARP_SIZE * MAX_ACCESS_BYTES };

static bool is_vector(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind;
}

LLVMTypeRef llvm_integer_type(struct emitter *e, unsigned bits)
{
    return LLVMIntTypeInContext(e->llvm, bits);
}

LLVMTypeRef llvm_like(LLVMTypeRef element, llvm_value like)
{
    return is_vector(LLVMTypeOf(like)) ? LLVMVectorType(element, LLVMGetVectorSize(LLVMTypeOf(like))) : element;
}

llvm_value llvm_constant(LLVMTypeRef like, uint64_t bits)
{
    if (!is_vector(like))
        return LLVMConstInt(like, bits & low_bits(LLVMGetIntTypeWidth(like)), false);
    llvm_value elements[LONGEST_VECTOR], element = llvm_constant(LLVMGetElementType(like), bits);
    for (unsigned i = 0; i < LLVMGetVectorSize(like); i++)
        elements[i] = element;
    return LLVMConstVector(elements, LLVMGetVectorSize(like));
}

llvm_value llvm_constants(LLVMTypeRef element, const int32_t *values, unsigned count)
{
    llvm_value elements[LONGEST_VECTOR];
    for (unsigned i = 0; i < count; i++)
        elements[i] = llvm_constant(element, (uint64_t)(int64_t)values[i]);
    return LLVMConstVector(elements, count);
}

llvm_value llvm_offset(struct emitter *e, llvm_value place, int64_t bytes)
{
    return bytes ? llvm_index(e, place, llvm_constant(e->i64, (uint64_t)bytes), 1) : place;
}

llvm_value llvm_index(struct emitter *e, llvm_value place, llvm_value index, unsigned item_bytes)
{
    index = llvm_resize(e, index, 64, false);
    return BUILD(GEP2, LLVMArrayType2(llvm_integer_type(e, 8), item_bytes), place, &index, 1);
}

llvm_value llvm_load(struct emitter *e, LLVMTypeRef type, llvm_value place)
{
    llvm_value load = BUILD(Load2, type, place);
    LLVMSetAlignment(load, 1);
    return load;
}

void llvm_store(struct emitter *e, llvm_value value, llvm_value place)
{
    LLVMSetAlignment(LLVMBuildStore(e->builder, value, place), 1);
}

llvm_value llvm_resize(struct emitter *e, llvm_value value, unsigned bits, bool is_signed)
{
    return BUILD(IntCast2, value, llvm_like(llvm_integer_type(e, bits), value), is_signed);
}

llvm_value llvm_splat(struct emitter *e, llvm_value scalar, unsigned count)
{
    llvm_value one = BUILD(InsertElement, LLVMGetPoison(LLVMVectorType(LLVMTypeOf(scalar), count)), scalar,
                           llvm_constant(e->i32, 0));
    return BUILD(ShuffleVector, one, LLVMGetPoison(LLVMTypeOf(one)), LLVMConstNull(LLVMVectorType(e->i32, count)));
}

llvm_value llvm_shuffle(struct emitter *e, llvm_value first, llvm_value second, const int32_t *picks, unsigned count)
{
    return BUILD(ShuffleVector, first, second ?: LLVMGetPoison(LLVMTypeOf(first)),
                 llvm_constants(e->i32, picks, count));
}

llvm_value llvm_concatenate(struct emitter *e, llvm_value *parts, unsigned count)
{
    int32_t picks[LONGEST_VECTOR] = {0};
    for (unsigned length = 2 * LLVMGetVectorSize(LLVMTypeOf(parts[0])); count > 1; count /= 2, length *= 2) {
        for (unsigned i = 0; i < length; i++)
            picks[i] = (int32_t)i;
        for (unsigned i = 0; i < count; i += 2)
            parts[i / 2] = llvm_shuffle(e, parts[i], parts[i + 1], picks, length);
    }
    return parts[0];
}

llvm_value llvm_compare(struct emitter *e, LLVMIntPredicate relation, llvm_value value, uint64_t constant)
{
    return BUILD(ICmp, relation, value, llvm_constant(LLVMTypeOf(value), constant));
}

llvm_value llvm_mask_of(struct emitter *e, llvm_value truths)
{
    return BUILD(BitCast, truths, e->i32);
}

llvm_value llvm_truths_of(struct emitter *e, llvm_value mask)
{
    llvm_value bits = llvm_constants(e->i32, (const int32_t *)lane_bits, WARP_SIZE);
    return BUILD(ICmp, LLVMIntEQ, BUILD(And, llvm_splat(e, mask, WARP_SIZE), bits), bits);
}

llvm_value llvm_intrinsic(struct emitter *e, const char *name, llvm_value *arguments, unsigned count)
{
    /* Of those in use, only the masked store has a second type, its pointer's. */
    LLVMTypeRef types[] = {LLVMTypeOf(arguments[0]), e->pointer};
    size_t type_count = count > 1 && LLVMTypeOf(arguments[1]) == e->pointer ? 2 : 1;
    llvm_value function =
        LLVMGetIntrinsicDeclaration(e->module, LLVMLookupIntrinsicID(name, strlen(name)), types, type_count);
    return BUILD(Call2, LLVMGlobalGetValueType(function), function, arguments, count);
}

LLVMBasicBlockRef llvm_label(struct emitter *e)
{
    return LLVMAppendBasicBlockInContext(e->llvm, e->function, "");
}

llvm_value llvm_first_lane(struct emitter *e, llvm_value mask)
{
    llvm_value arguments[] = {mask, llvm_constant(llvm_integer_type(e, 1), true)};
    return llvm_intrinsic(e, "llvm.cttz", arguments, COUNT_OF(arguments));
}

llvm_value llvm_call(struct emitter *e, LLVMTypeRef result, llvm_value function, llvm_value *arguments, unsigned count)
{
    LLVMTypeRef *types = ARENA_NEW(&e->scratch, LLVMTypeRef, count);
    for (unsigned i = 0; i < count; i++)
        types[i] = LLVMTypeOf(arguments[i]);
    return BUILD(Call2, LLVMFunctionType(result, types, count, false), function, arguments, count);
}

void llvm_move_to(struct emitter *e, LLVMBasicBlockRef label)
{
    LLVMPositionBuilderAtEnd(e->builder, label);
}

void llvm_go_on_if(struct emitter *e, llvm_value holds, LLVMBasicBlockRef otherwise)
{
    LLVMBasicBlockRef next = llvm_label(e);
    LLVMMetadataRef weights[] = {LLVMMDStringInContext2(e->llvm, "branch_weights", strlen("branch_weights")),
                                 LLVMValueAsMetadata(llvm_constant(e->i32, 1000)),
                                 LLVMValueAsMetadata(llvm_constant(e->i32, 1))};
    LLVMSetMetadata(LLVMBuildCondBr(e->builder, holds, next, otherwise),
                    LLVMGetMDKindIDInContext(e->llvm, "prof", (unsigned)strlen("prof")),
                    LLVMMetadataAsValue(e->llvm, LLVMMDNodeInContext2(e->llvm, weights, COUNT_OF(weights))));
    llvm_move_to(e, next);
}
