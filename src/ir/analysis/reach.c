#include "ir/analysis/reach.h"

#include <stdlib.h>

/* Follows every path from an operation. `pending` has room for every operation, and `seen` is all false. */
static bool search_finds_no_way_out(const struct kernel *kernel, uint32_t start, uint32_t *pending, bool *seen)
{
    size_t count = 0;
    pending[count++] = start;
    while (count) {
        for (uint32_t index = pending[--count]; index < kernel->ops.count && !seen[index]; index++) {
            const struct op *op = &kernel->ops.items[index];
            seen[index] = true;
            if (op->flow == FLOW_NEXT)
                continue;
            /* Calls and jump tables are taken to lead out. */
            if (op->flow != FLOW_BRANCH)
                return false;
            pending[count++] = op->target;
            if (op->guard == GUARD_NONE)
                break;
        }
    }
    return true;
}

bool op_never_leads_out(const struct kernel *kernel, const struct op *start)
{
    size_t index = (size_t)(start - kernel->ops.items);
    uint32_t *pending = calloc(kernel->ops.count + 1, sizeof *pending);
    bool *seen = calloc(kernel->ops.count, sizeof *seen);
    bool never =
        pending && seen && index < kernel->ops.count && search_finds_no_way_out(kernel, (uint32_t)index, pending, seen);
    free(pending);
    free(seen);
    return never;
}
