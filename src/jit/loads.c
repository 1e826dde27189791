#include "jit/loads.h"

#include "exec/memory/access.h"
#include "jit/plan.h"

enum { WORD_BYTES = 4, FARTHEST_OFFSET = PAGE_BYTES / 2 };

static bool loads_global_word(const struct op *op)
{
    return op->opcode == OP_load && op_is_plain_access(op) && op->space == SPACE_GLOBAL && op->guard == GUARD_NONE &&
           op->in[0].file == FILE_FRAME && op->in[0].slots == 2 && op->out_count == 1 && op->out[0].slots == 1 &&
           op_access_bytes(op) == WORD_BYTES && op->offset % WORD_BYTES == 0 && op->offset > -FARTHEST_OFFSET &&
           op->offset < FARTHEST_OFFSET;
}

bool can_defer_load(const struct op *op)
{
    if (!loads_global_word(op) || !loads_global_word(op + 1))
        return false;
    bool overwrites_address = op->out[0].index - op->in[0].index < op->in[0].slots;
    return op->in[0].index == op[1].in[0].index && !overwrites_address;
}

/* Performs a group of loads for one lane after another. Returns the lanes that are left, from the first that needs more
 * than the quick translation. */
static uint32_t load_by_lanes(struct warp *warp, const struct op *first, uint32_t count, uint32_t mask)
{
    int64_t offsets[LONGEST_LOAD_GROUP], least = first->offset, most = first->offset;
    uint32_t *results[LONGEST_LOAD_GROUP];
    for (uint32_t i = 0; i < count; i++) {
        offsets[i] = first[i].offset;
        results[i] = output(warp, &first[i], 0);
        least = MIN(least, offsets[i]);
        most = MAX(most, offsets[i]);
    }
    const struct address_space memory = *warp->cta->launch->memory;
    const uint32_t *bases = input(warp, first, 0);
    for (; mask; mask &= mask - 1) {
        unsigned lane = lowest_bit(mask);
        uint64_t base = bases[lane] | (uint64_t)bases[WARP_SIZE + lane] << 32;
        const uint8_t *lowest = address_translate(&memory, base + (uint64_t)least);
        if (base % WORD_BYTES || !lowest || !address_translate(&memory, base + (uint64_t)most))
            break;
        for (uint32_t i = 0; i < count; i++)
            results[i][lane] = *(const uint32_t *)(lowest + (offsets[i] - least));
    }
    return mask;
}

void run_loads(struct warp *warp, const struct op *last, uint32_t mask, struct code_context *context)
{
    uint32_t deferred = context->plan->ops[last - context->ops].deferred;
    const uint32_t *bases = input(warp, last, 0);
    bool looks_regular = mask == ALL_LANES && bases[PIECE_LANES - 1] - bases[0] < PIECE_LANES * WORD_BYTES;
    if (!looks_regular)
        mask = load_by_lanes(warp, last - deferred, deferred + 1, mask);
    for (const struct op *op = last - deferred; mask && op <= last && !warp->interrupted; op++)
        op->run(warp, op, mask);
}
