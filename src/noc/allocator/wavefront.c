/* The wavefront allocator (Tamir and Chi, 1993). With the requests as a matrix of inputs and outputs, it grants along
 * one diagonal after another, so that nothing could be added to its matching. The next call starts after the first
 * diagonal that had a grant. */
#include "noc/allocator/allocator.h"

#include <stdlib.h>

/* The matrix is padded to a square. */
static uint32_t diagonal_count(const struct allocator *allocator)
{
    return MAX(allocator->inputs, allocator->outputs);
}

/* The diagonal on which the wave starts. One round-robin pointer is all that this policy needs. */
static uint32_t *first_diagonal(const struct allocator *allocator)
{
    return &allocator->input_turn[0];
}

/* How many diagonals the wave passes before it reaches a request. */
static uint32_t wave_distance(const struct allocator *allocator, const struct allocation_request *request)
{
    uint32_t diagonals = diagonal_count(allocator);
    return (request->input + request->output + diagonals - *first_diagonal(allocator)) % diagonals;
}

static int compare_in_wave_order(const void *left, const void *right, void *allocator)
{
    const struct allocation_request *a = left, *b = right;
    int64_t order = (int64_t)wave_distance(allocator, a) - wave_distance(allocator, b);
    if (!order)
        order = (int64_t)a->input - b->input;
    if (!order)
        order = (int64_t)a->rank - b->rank;
    return (order > 0) - (order < 0);
}

static void mark_taken(struct allocator *allocator, const struct allocation_request *request, bool is_taken)
{
    allocator->input_best[request->input] = is_taken;
    allocator->output_best[request->output] = is_taken;
}

static size_t allocate(struct allocator *allocator, struct allocation_request *requests, size_t count)
{
    qsort_r(requests, count, sizeof *requests, compare_in_wave_order, allocator);
    size_t granted = 0;
    for (size_t i = 0; i < count; i++) {
        if (allocator->input_best[requests[i].input] || allocator->output_best[requests[i].output])
            continue;
        mark_taken(allocator, &requests[i], true);
        requests[granted++] = requests[i];
    }
    for (size_t i = 0; i < granted; i++)
        mark_taken(allocator, &requests[i], false);
    if (granted)
        *first_diagonal(allocator) = (requests[0].input + requests[0].output + 1) % diagonal_count(allocator);
    return granted;
}

const struct allocator_policy wavefront_allocator = {.name = "wavefront", .allocate = allocate};
