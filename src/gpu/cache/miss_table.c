#include "gpu/cache/miss_table.h"

void miss_table_init(struct miss_table *table, struct arena *arena, uint64_t most_fetches)
{
    uint32_t entries = 1;
    while (entries < 2 * most_fetches)
        entries *= 2;
    *table = (struct miss_table){.entries = ARENA_NEW(arena, struct miss, entries), .index_mask = entries - 1};
}

static struct miss *entry_after(const struct miss_table *table, const struct miss *miss)
{
    return &table->entries[(uint64_t)(miss + 1 - table->entries) & table->index_mask];
}

struct miss *miss_table_find(const struct miss_table *table, uint64_t line)
{
    struct miss *miss = miss_table_first_probe(table, line);
    while (miss->sectors && miss->line != line)
        miss = entry_after(table, miss);
    return miss;
}

void miss_table_add(struct miss_table *table, struct miss *miss, uint64_t line, unsigned sectors,
                    struct miss_waiter *waiter)
{
    INVARIANT(sectors && miss == miss_table_find(table, line));
    table->lines += !miss->sectors;
    INVARIANT(2 * table->lines <= table->index_mask + 1);
    miss->line = line;
    miss->sectors |= sectors;
    if (!waiter)
        return;
    waiter->sectors = (uint8_t)sectors;
    waiter->next = miss->newest;
    miss->newest = waiter;
}

/* An entry whose search passes through the gap moves back into it. */
static void remove_miss(struct miss_table *table, struct miss *gap)
{
    INVARIANT(!gap->newest);
    for (struct miss *miss = entry_after(table, gap); miss->sectors; miss = entry_after(table, miss)) {
        uint64_t from_first_probe = (uint64_t)(miss - miss_table_first_probe(table, miss->line)) & table->index_mask;
        uint64_t from_gap = (uint64_t)(miss - gap) & table->index_mask;
        if (from_first_probe >= from_gap) {
            *gap = *miss;
            gap = miss;
        }
    }
    *gap = (struct miss){0};
    table->lines--;
}

struct miss_waiter *miss_table_fill(struct miss_table *table, uint64_t line, unsigned sectors)
{
    struct miss *miss = miss_table_find(table, line);
    if (!miss->sectors)
        return NULL;
    struct miss_waiter *served = NULL;
    struct miss_waiter **link = &miss->newest;
    while (*link) {
        struct miss_waiter *waiter = *link;
        waiter->sectors &= (uint8_t)~sectors;
        if (waiter->sectors) {
            link = &waiter->next;
            continue;
        }
        *link = waiter->next;
        waiter->next = served;
        served = waiter;
    }
    miss->sectors &= ~sectors;
    miss->prefetched &= ~sectors;
    if (!miss->sectors)
        remove_miss(table, miss);
    return served;
}
