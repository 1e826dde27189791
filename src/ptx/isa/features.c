#include "ptx/isa/features.h"

#include "base/invariant.h"

_Static_assert(FEATURE_COUNT <= 8 * sizeof(feature_set), "a set has a bit for each feature");

#define HAS(name) NEEDS(name)

#define SM_72 (HAS(byte_packing) | HAS(integer_wmma))
#define SM_75 (SM_72 | HAS(sub_byte_types) | HAS(tanh) | HAS(mma))
#define SM_80                                                                                               \
    (SM_75 | HAS(bf16) | HAS(tf32) | HAS(half_clamping) | HAS(large_mma) | HAS(sparse_mma) | HAS(f64_mma) | \
     HAS(cache_policies) | HAS(async_copy) | HAS(mbarrier) | HAS(reserved_shared) | HAS(warp_reduce))
#define SM_86 (SM_80 | HAS(xorsign))
#define SM_89 (SM_86 | HAS(fp8))
#define SM_90                                                                                                 \
    (SM_89 | HAS(bf16_arithmetic) | HAS(tf32_rounding) | HAS(dynamic_programming) | HAS(large_f64_mma) |      \
     HAS(stmatrix) | HAS(wgmma) | HAS(transaction_counts) | HAS(bulk_copy) | HAS(wide_atomics) | HAS(elect) | \
     HAS(setmaxnreg) | HAS(clusters) | HAS(dependent_launch))

/* The targets, in order. Each row lists all that its target has, so a new one may leave out what an older one had. */
static const struct target {
    unsigned capability;
    feature_set features;
} targets[] = {
    {.capability = 70, .features = 0},     {.capability = 72, .features = SM_72}, {.capability = 75, .features = SM_75},
    {.capability = 80, .features = SM_80}, {.capability = 86, .features = SM_86}, {.capability = 89, .features = SM_89},
    {.capability = 90, .features = SM_90},
};

static bool has_all(const struct target *target, feature_set needs)
{
    return (target->features & needs) == needs;
}

/* A GPU that has no row, such as one of 8.7, is like the last target before it. */
bool target_has(unsigned capability, feature_set needs)
{
    size_t row = COUNT_OF(targets) - 1;
    while (row > 0 && targets[row].capability > capability)
        row--;
    return has_all(&targets[row], needs);
}

unsigned first_target_with(feature_set needs)
{
    size_t row = 0;
    while (row + 1 < COUNT_OF(targets) && !has_all(&targets[row], needs))
        row++;
    INVARIANT(has_all(&targets[row], needs));
    return targets[row].capability;
}
