#include "noc/allocator/allocator.h"

#include "base/policy_list.h"

#include <string.h>

#define ALLOCATORS(X)         \
    X(islip_allocator)        \
    X(input_first_allocator)  \
    X(output_first_allocator) \
    X(wavefront_allocator)

POLICY_LIST(struct allocator_policy, allocator_policies, ALLOCATORS);

void allocator_init(struct allocator *allocator, struct arena *arena, const struct allocator_policy *policy,
                    uint64_t inputs, uint64_t outputs)
{
    *allocator = (struct allocator){.policy = policy,
                                    .inputs = (uint32_t)inputs,
                                    .outputs = (uint32_t)outputs,
                                    .input_turn = ARENA_NEW(arena, uint32_t, inputs),
                                    .output_turn = ARENA_NEW(arena, uint32_t, outputs),
                                    .input_best = ARENA_NEW(arena, uint64_t, inputs),
                                    .output_best = ARENA_NEW(arena, uint64_t, outputs)};
}

void allocator_restart(struct allocator *allocator)
{
    memset(allocator->input_turn, 0, allocator->inputs * sizeof *allocator->input_turn);
    memset(allocator->output_turn, 0, allocator->outputs * sizeof *allocator->output_turn);
}
