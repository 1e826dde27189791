/* Allocators of two rounds of round-robin arbiters: each of one side picks a request, and each of the other picks among
 * those. A turn moves on only after a match, so the arbiters fall out of step. With the outputs first, that is iSLIP
 * (McKeown, 1999) with one iteration. */
#include "noc/policy.h"

static uint32_t distance(uint32_t from, uint32_t to, uint32_t count)
{
    return to - from + (uint32_t)either(to < from, count, 0);
}

/* An arbiter, at an input or at an output, takes the highest bid: the request nearest its turn, then the one of lowest
 * rank, then the first. So the low word of its best bid tells the winner's index. */
ALWAYS_INLINE uint64_t bid_of(const struct allocator *allocator, bool at_input,
                              const struct allocation_request *request, uint32_t index)
{
    uint64_t wait = at_input ? distance(allocator->input_turn[request->input], request->output, allocator->outputs)
                             : distance(allocator->output_turn[request->output], request->input, allocator->inputs);
    return ~(wait << 40 | (uint64_t)request->rank << 32 | index);
}

ALWAYS_INLINE uint64_t *best_bid(const struct allocator *allocator, bool at_input,
                                 const struct allocation_request *request)
{
    return at_input ? &allocator->input_best[request->input] : &allocator->output_best[request->output];
}

/* Keeps the requests that one side's arbiters pick. Returns how many. */
ALWAYS_INLINE size_t arbitrate(const struct allocator *allocator, bool at_input, struct allocation_request *requests,
                               size_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        uint64_t *best = best_bid(allocator, at_input, &requests[i]),
                 bid = bid_of(allocator, at_input, &requests[i], i);
        *best = MAX(*best, bid);
    }
    size_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t *best = best_bid(allocator, at_input, &requests[i]);
        bool has_won = (uint32_t)*best == ~i;
        *best = either(has_won, 0, *best);
        requests[kept] = requests[i];
        kept += has_won;
    }
    return kept;
}

ALWAYS_INLINE size_t allocate(struct allocator *allocator, struct allocation_request *requests, size_t count,
                              bool inputs_first)
{
    count = arbitrate(allocator, inputs_first, requests, count);
    count = arbitrate(allocator, !inputs_first, requests, count);
    for (const struct allocation_request *grant = requests; grant < requests + count; grant++) {
        allocator->output_turn[grant->output] = grant->input + 1 < allocator->inputs ? grant->input + 1 : 0;
        allocator->input_turn[grant->input] = grant->output + 1 < allocator->outputs ? grant->output + 1 : 0;
    }
    return count;
}

static size_t allocate_outputs_first(struct allocator *allocator, struct allocation_request *requests, size_t count)
{
    return allocate(allocator, requests, count, false);
}

static size_t allocate_inputs_first(struct allocator *allocator, struct allocation_request *requests, size_t count)
{
    return allocate(allocator, requests, count, true);
}

const struct allocator_policy islip_allocator = {"islip", allocate_outputs_first};
const struct allocator_policy output_first_allocator = {"separable-output-first", allocate_outputs_first};
const struct allocator_policy input_first_allocator = {"separable-input-first", allocate_inputs_first};
