/* A stride prefetcher, indexed by PC (Fu, Patel and Janssens, MICRO 1992). Each warp is followed apart, since the turns
 * of many warps at one load would hide its stride (Lee et al., MICRO 2010). Once a load has moved by the same number of
 * lines twice in a row, the next lines along that stride are prefetched. */
#include "gpu/cache/prefetcher/prefetcher.h"

enum { ENTRIES = 2048 };

/* What one load of one warp did last. */
struct stride_entry {
    uint64_t owner; /* the load and the warp; 0 if the entry is free */
    uint64_t line;
    int64_t stride; /* in lines */
};

struct stride_table {
    struct stride_entry entries[ENTRIES];
};

static void on_access(void *state, const struct observed_access *access, struct prefetch_list *list)
{
    if (access->kind != REQUEST_READ)
        return;
    struct stride_table *table = state;
    uint64_t owner = ((uint64_t)access->origin.pc << 32 | (uint64_t)access->origin.sm << 16 | access->origin.warp) + 1;
    struct stride_entry *entry = &table->entries[scramble(owner) % ENTRIES];
    if (entry->owner != owner) {
        *entry = (struct stride_entry){.owner = owner, .line = access->line};
        return;
    }
    int64_t stride = (int64_t)(access->line - entry->line);
    if (!stride)
        return;
    if (stride == entry->stride)
        for (int64_t ahead = 1; ahead <= access->degree; ahead++)
            prefetch_line(list, access->line + (uint64_t)(ahead * stride), access->sectors);
    entry->line = access->line;
    entry->stride = stride;
}

const struct prefetcher stride_prefetcher = {
    .name = "stride", .state_size = sizeof(struct stride_table), .on_access = on_access};
