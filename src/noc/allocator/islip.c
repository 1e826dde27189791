/* iSLIP (McKeown, 1999) with one iteration: each output offers itself to the next input in its turn, and each input
 * accepts the next output in its own. A turn moves on only after a match, so the outputs fall out of step. */
#include "noc/policy.h"

static uint32_t distance(uint32_t from, uint32_t to, uint32_t count)
{
    return to >= from ? to - from : to + count - from;
}

static bool output_prefers(const struct allocator *allocator, const struct allocation_request *a,
                           const struct allocation_request *b)
{
    uint32_t turn = allocator->output_turn[a->output];
    return a->input == b->input
               ? a->rank < b->rank
               : distance(turn, a->input, allocator->inputs) < distance(turn, b->input, allocator->inputs);
}

static bool input_prefers(const struct allocator *allocator, const struct allocation_request *a,
                          const struct allocation_request *b)
{
    uint32_t turn = allocator->input_turn[a->input];
    return distance(turn, a->output, allocator->outputs) < distance(turn, b->output, allocator->outputs);
}

/* The scratch arrays hold a request's index plus one. */
static size_t allocate(struct allocator *allocator, struct allocation_request *requests, size_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        uint32_t *best = &allocator->output_best[requests[i].output];
        if (!*best || output_prefers(allocator, &requests[i], &requests[*best - 1]))
            *best = i + 1;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (allocator->output_best[requests[i].output] != i + 1)
            continue;
        allocator->output_best[requests[i].output] = 0;
        uint32_t *best = &allocator->input_best[requests[i].input];
        if (!*best || input_prefers(allocator, &requests[i], &requests[*best - 1]))
            *best = i + 1;
    }
    size_t granted = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct allocation_request request = requests[i];
        if (allocator->input_best[request.input] != i + 1)
            continue;
        allocator->input_best[request.input] = 0;
        allocator->output_turn[request.output] = request.input + 1 < allocator->inputs ? request.input + 1 : 0;
        allocator->input_turn[request.input] = request.output + 1 < allocator->outputs ? request.output + 1 : 0;
        requests[granted++] = request;
    }
    return granted;
}

const struct allocator_policy islip_allocator = {.name = "islip", .allocate = allocate};
