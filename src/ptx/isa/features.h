/* What GPUs differ in, as far as PTX can tell. A form or a special register names the features that it needs, and one
 * table, in features.c, says which targets have which. A later target need not have all that an earlier one has. */
#pragma once

#include "base/util.h"

enum feature {
    /* Arithmetic */
    FEATURE_byte_packing,        /* cvt.pack to 8 and 16 bits */
    FEATURE_sub_byte_types,      /* integers of 1, 2 and 4 bits, in cvt.pack and in tensor cores */
    FEATURE_tanh,                /* and ex2 of halves */
    FEATURE_bf16,                /* its conversions, fma and tensor core products */
    FEATURE_bf16_arithmetic,     /* all the rest that halves can do */
    FEATURE_tf32,                /* its conversion by .rna, and its products */
    FEATURE_tf32_rounding,       /* its conversions by .rn and .rz */
    FEATURE_fp8,                 /* e4m3 and e5m2 */
    FEATURE_half_clamping,       /* min and max of halves, .NaN, .relu, .satfinite, and conversions to pairs */
    FEATURE_xorsign,             /* in min and max */
    FEATURE_dynamic_programming, /* DPX: pairs of 16-bit integers, and .relu of integers */

    /* Tensor cores */
    FEATURE_integer_wmma,
    FEATURE_mma,       /* its shapes after Volta's, with ldmatrix and movmatrix */
    FEATURE_large_mma, /* the deeper shapes, and .and.popc */
    FEATURE_sparse_mma,
    FEATURE_f64_mma,
    FEATURE_large_f64_mma,
    FEATURE_stmatrix,
    FEATURE_wgmma,

    /* Memory */
    FEATURE_cache_policies,
    FEATURE_async_copy,
    FEATURE_mbarrier,
    FEATURE_transaction_counts, /* mbarriers that count bytes, and try_wait */
    FEATURE_bulk_copy,          /* the tensor memory accelerator, its maps and its fences */
    FEATURE_wide_atomics,       /* on vectors and on 128 bits */
    FEATURE_reserved_shared,    /* the system's part of shared memory */

    /* Threads */
    FEATURE_warp_reduce,
    FEATURE_elect,
    FEATURE_setmaxnreg,
    FEATURE_clusters,
    FEATURE_dependent_launch,

    FEATURE_COUNT
};

/* A bit for each feature. */
typedef uint64_t feature_set;

/* The set of one feature, as in NEEDS(wgmma). Join several with "|". */
#define NEEDS(name) (UINT64_C(1) << FEATURE_##name)

/* Whether a GPU has all of some features. `capability` is its compute capability, such as 86 for 8.6. */
bool target_has(unsigned capability, feature_set needs);

/* The least compute capability that has all of some features, for the message that refuses an instruction. */
unsigned first_target_with(feature_set needs);
