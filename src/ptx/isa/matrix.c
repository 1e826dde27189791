/* The forms of the tensor cores' instructions. form.h explains the syntax, and shape.h the counts of registers. */
#include "ptx/isa/form.h"

#define FRAGMENTS " d*D, a*A, b*B, c*C"
#define BYTES "{.satfinite}.s32.s8|u8.s8|u8.s32"
#define NIBBLES "{.satfinite}.s32.s4|u4.s4|u4.s32"
#define DOUBLES "{.$rnd}.f64.f64.f64.f64"
#define FP8 ".e4m3|e5m2.e4m3|e5m2"

// clang-format off
#define DENSE(shapes, types, features) {"mma.sync.aligned." shapes ".row.col" types FRAGMENTS, OP_mma, features}
#define SPARSE(shapes, types, features) \
    {"mma.sp|sp::ordered_metadata.sync.aligned." shapes ".row.col" types FRAGMENTS ", e:b32, f:b32", OP_mma, \
     NEEDS(sparse_mma) | (features)}
/* Volta's shape, which is four small products at once. */
#define QUAD_PAIRS(types, operands) {"mma.sync.aligned.m8n8k4.row|col.row|col" types " " operands, OP_mma}
// clang-format on

const struct form mma_forms[] = {
    DENSE("m16n8k8", ".f32.f16.f16.f32", NEEDS(mma)),
    DENSE("m16n8k8", ".f16.f16.f16.f16", NEEDS(mma)),
    DENSE("m16n8k16", ".f32.f16.f16.f32", NEEDS(large_mma)),
    DENSE("m16n8k16", ".f16.f16.f16.f16", NEEDS(large_mma)),
    DENSE("m16n8k8|m16n8k16", ".f32.bf16.bf16.f32", NEEDS(bf16)),
    DENSE("m16n8k4|m16n8k8", ".f32.tf32.tf32.f32", NEEDS(tf32)),
    DENSE("m16n8k16|m16n8k32", ".f32" FP8 ".f32", NEEDS(fp8)),
    DENSE("m16n8k16|m16n8k32", ".f16" FP8 ".f16", NEEDS(fp8)),
    DENSE("m8n8k4", DOUBLES, NEEDS(f64_mma)),
    DENSE("m16n8k4|m16n8k8|m16n8k16", DOUBLES, NEEDS(large_f64_mma)),
    DENSE("m8n8k16", BYTES, NEEDS(mma)),
    DENSE("m16n8k16|m16n8k32", BYTES, NEEDS(large_mma)),
    DENSE("m8n8k32", NIBBLES, NEEDS(sub_byte_types)),
    DENSE("m16n8k32|m16n8k64", NIBBLES, NEEDS(sub_byte_types) | NEEDS(large_mma)),
    DENSE("m8n8k128", ".s32.b1.b1.s32.xor.popc", NEEDS(sub_byte_types)),
    DENSE("m8n8k128|m16n8k128|m16n8k256", ".s32.b1.b1.s32.xor|and.popc", NEEDS(sub_byte_types) | NEEDS(large_mma)),
    QUAD_PAIRS(".f32.f16.f16.f32", "d*8, a*2:b32, b*2:b32, c*8"),
    QUAD_PAIRS(".f32.f16.f16.f16", "d*8, a*2:b32, b*2:b32, c*4:b32"),
    QUAD_PAIRS(".f16.f16.f16.f16", "d*4:b32, a*2:b32, b*2:b32, c*4:b32"),
    SPARSE("m16n8k16|m16n8k32", ".f32.f16.f16.f32", 0),
    SPARSE("m16n8k16|m16n8k32", ".f16.f16.f16.f16", 0),
    SPARSE("m16n8k16|m16n8k32", ".f32.bf16.bf16.f32", NEEDS(bf16)),
    SPARSE("m16n8k8|m16n8k16", ".f32.tf32.tf32.f32", NEEDS(tf32)),
    SPARSE("m16n8k64", ".f32" FP8 ".f32", NEEDS(fp8)),
    SPARSE("m16n8k32|m16n8k64", BYTES, 0),
    SPARSE("m16n8k64|m16n8k128", NIBBLES, NEEDS(sub_byte_types)),
    {0},
};

// clang-format off
#define MATRIX_FORMS(count) \
    {"ldmatrix.sync.aligned.m8n8.x" #count "{.trans}{.shared|shared::cta}.b16 d*" #count ":b32, [a]", \
     OP_load_matrix, NEEDS(mma)}, \
    {"stmatrix.sync.aligned.m8n8.x" #count "{.trans}{.shared|shared::cta}.b16 [a], b*" #count ":b32", \
     OP_store_matrix, NEEDS(stmatrix)}
// clang-format on

const struct form matrix_move_forms[] = {
    MATRIX_FORMS(1),
    MATRIX_FORMS(2),
    MATRIX_FORMS(4),
    {"movmatrix.sync.aligned.m8n8.trans.b16 d:b32, a:b32", OP_transpose_matrix, NEEDS(mma)},
    {0},
};

#define SYNC ".sync{.aligned}"
#define IN_MEMORY SYNC "{.global|shared|shared::cta}."
#define WIDE "m16n16k16|m8n32k16|m32n8k16"
#define ANY_LAYOUTS "row|col.row|col."

// clang-format off
#define LOAD(matrix, words, registers, features) \
    {"wmma.load." matrix IN_MEMORY words " d*" registers ", [a], b:u32?", OP_load_fragment, features}
#define FACTORS(words, features) LOAD("a.row|col", words, "A", features), LOAD("b.row|col", words, "B", features)
#define PACKED_FACTORS(words) \
    LOAD("a.row", words, "A", NEEDS(sub_byte_types)), LOAD("b.col", words, "B", NEEDS(sub_byte_types))
#define SUMS(words, features) \
    LOAD("c.row|col", words, "C", features), \
    {"wmma.store.d.row|col" IN_MEMORY words " [a], b*D, c:u32?", OP_store_fragment, features}
#define PRODUCT(words, features) {"wmma.mma" SYNC "." words FRAGMENTS, OP_mma, features}
// clang-format on

const struct form wmma_forms[] = {
    LOAD("a|b.row|col", WIDE ".f16", "8:b32", 0),
    FACTORS(WIDE ".s8|u8", NEEDS(integer_wmma)),
    FACTORS(WIDE ".bf16", NEEDS(bf16)),
    FACTORS("m16n16k8.tf32", NEEDS(tf32)),
    FACTORS("m8n8k4.f64", NEEDS(f64_mma)),
    PACKED_FACTORS("m8n8k32.s4|u4"),
    PACKED_FACTORS("m8n8k128.b1"),
    SUMS(WIDE ".f16|f32", 0),
    SUMS(WIDE ".s32", NEEDS(integer_wmma)),
    SUMS("m8n8k32|m8n8k128.s32", NEEDS(sub_byte_types)),
    SUMS("m16n16k8.f32", NEEDS(tf32)),
    SUMS("m8n8k4.f64", NEEDS(f64_mma)),
    {"wmma.mma" SYNC "." ANY_LAYOUTS WIDE ".f16|f32.f16|f32 d*D, a*8:b32, b*8:b32, c*C", OP_mma},
    PRODUCT(ANY_LAYOUTS WIDE BYTES, NEEDS(integer_wmma)),
    PRODUCT(ANY_LAYOUTS WIDE ".f32.bf16.bf16.f32", NEEDS(bf16)),
    PRODUCT(ANY_LAYOUTS "m16n16k8.f32.tf32.tf32.f32", NEEDS(tf32)),
    PRODUCT(ANY_LAYOUTS "m8n8k4" DOUBLES, NEEDS(f64_mma)),
    PRODUCT("row.col.m8n8k32" NIBBLES, NEEDS(sub_byte_types)),
    PRODUCT("xor.popc.row.col.m8n8k128.s32.b1.b1.s32", NEEDS(sub_byte_types)),
    PRODUCT("and.popc.row.col.m8n8k128.s32.b1.b1.s32", NEEDS(sub_byte_types) | NEEDS(large_mma)),
    {0},
};

#define SCALES ", s:s32, s:s32"
#define TRANSPOSITION ", t:s32"

// clang-format off
#define WGMMA(words, operands) {"wgmma.mma_async.sync.aligned." words " u*D, " operands, OP_wgmma, NEEDS(wgmma)}
/* A is in shared memory, where it may have a transposition of its own, or in registers. */
#define WGMMAS(words, operands, a_transposition) \
    WGMMA(words, "a:b64, b:b64, " operands a_transposition), WGMMA(words, "a*A, b:b64, " operands)
#define DENSE_AND_SPARSE(depth, sparse_depth, types, operands, a_transposition) \
    WGMMAS("m64n#k" depth types, "c:pred" operands, a_transposition), \
    WGMMAS("sp.m64n#k" sparse_depth types, "e:b32, f:b32, c:pred" operands, a_transposition)
// clang-format on

const struct form wgmma_forms[] = {
    DENSE_AND_SPARSE("16", "32", ".f32|f16.f16.f16", SCALES TRANSPOSITION, TRANSPOSITION),
    DENSE_AND_SPARSE("16", "32", ".f32.bf16.bf16", SCALES TRANSPOSITION, TRANSPOSITION),
    DENSE_AND_SPARSE("8", "16", ".f32.tf32.tf32", SCALES, ""),
    DENSE_AND_SPARSE("32", "64", ".f32|f16.e4m3|e5m2.e4m3|e5m2", SCALES, ""),
    DENSE_AND_SPARSE("32", "64", "{.satfinite}.s32.s8|u8.s8|u8", "", ""),
    WGMMAS("m64n#k256.s32.b1.b1.and.popc", "c:pred", ""),
    {"wgmma.fence.sync.aligned", OP_wgmma_fence, NEEDS(wgmma)},
    {"wgmma.commit_group.sync.aligned", OP_wgmma_commit, NEEDS(wgmma)},
    {"wgmma.wait_group.sync.aligned a", OP_wgmma_wait, NEEDS(wgmma)},
    /* This is only a hint here, since a warp has all the registers that it names. */
    {"setmaxnreg.inc|dec.sync.aligned.u32 a", OP_set_register_limit, NEEDS(setmaxnreg)},
    {0},
};
