#include "gpu/memory/cache.h"

#include <string.h>

/* One set's lines. */
struct set {
    struct cache_line *lines;
    unsigned ways;
};

static void set_size(struct cache *cache, uint64_t bytes)
{
    uint64_t lines = bytes / LINE_BYTES;
    cache->sets = (uint32_t)cache_sets(bytes, cache->most_ways);
    cache->ways = lines ? (uint32_t)ceil_div(lines, cache->sets) : 0;
    cache->short_sets = (uint32_t)((uint64_t)cache->sets * cache->ways - lines);
}

void cache_init(struct cache *cache, struct arena *arena, uint64_t bytes, uint64_t ways, uint64_t stride,
                const struct replacement *replacement, const struct mapping *mapping)
{
    *cache = (struct cache){.lines = ARENA_NEW(arena, struct cache_line, cache_sets(bytes, ways) * ways),
                            .most_ways = (uint32_t)ways,
                            .stride = (uint32_t)stride,
                            .replacement = replacement,
                            .mapping = mapping};
    set_size(cache, bytes);
}

void cache_reset(struct cache *cache, uint64_t bytes)
{
    set_size(cache, bytes);
    memset(cache->lines, 0, (size_t)cache->sets * cache->ways * sizeof *cache->lines);
}

static struct set set_of(const struct cache *cache, uint64_t line)
{
    uint64_t block = cache->stride == 1 ? line : line / cache->stride;
    size_t index = cache->mapping->bin(block, cache->sets);
    return (struct set){cache->lines + index * cache->ways, cache->ways - (index < cache->short_sets)};
}

static struct cache_line *find_in_set(const struct cache *cache, struct set set, uint64_t line)
{
    for (unsigned way = 0; way < set.ways; way++)
        if (set.lines[way].tag == line + 1)
            return cache->replacement->on_hit(cache->replacement, set.lines, set.ways, way);
    return NULL;
}

struct cache_line *cache_find(struct cache *cache, uint64_t line)
{
    return cache->sets ? find_in_set(cache, set_of(cache, line), line) : NULL;
}

struct cache_line *cache_claim(struct cache *cache, uint64_t line, struct cache_line *evicted)
{
    struct set set = set_of(cache, line);
    struct cache_line *way = find_in_set(cache, set, line);
    *evicted = (struct cache_line){0};
    if (way)
        return way;
    way = cache->replacement->make_room(cache->replacement, set.lines, set.ways, line);
    *evicted = *way;
    *way = (struct cache_line){.tag = line + 1, .policy_state = way->policy_state};
    return way;
}

void cache_drop(struct cache *cache, uint64_t line)
{
    struct set set = set_of(cache, line);
    for (struct cache_line *way = set.lines; way < set.lines + set.ways; way++)
        way->valid = way->tag == line + 1 ? 0 : way->valid;
}

void cache_prefetch(const struct cache *cache, uint64_t line)
{
    if (cache->sets)
        host_prefetch_bytes(set_of(cache, line).lines, cache->ways * sizeof *cache->lines);
}

void miss_table_init(struct miss_table *table, struct arena *arena, uint64_t requests)
{
    uint64_t entries = 1;
    while (entries < 2 * requests)
        entries *= 2;
    *table = (struct miss_table){ARENA_NEW(arena, struct miss, entries), entries - 1};
}

static struct miss *entry_after(const struct miss_table *table, const struct miss *miss)
{
    return &table->entries[(uint64_t)(miss + 1 - table->entries) & table->index_mask];
}

struct miss *miss_table_find(const struct miss_table *table, uint64_t line)
{
    struct miss *miss = miss_table_home(table, line);
    while (miss->sectors && miss->line != line)
        miss = entry_after(table, miss);
    return miss;
}

unsigned miss_table_pending(const struct miss_table *table, uint64_t line)
{
    return miss_table_find(table, line)->sectors;
}

void miss_table_wait(struct miss_table *table, uint64_t line, struct miss_waiter *waiter)
{
    struct miss *miss = miss_table_find(table, line);
    waiter->next = miss->newest;
    *miss = (struct miss){line, miss->sectors | waiter->sectors, waiter};
}

/* An entry whose search passes through the gap moves back into it. */
static void remove_miss(struct miss_table *table, struct miss *gap)
{
    for (struct miss *miss = entry_after(table, gap); miss->sectors; miss = entry_after(table, miss)) {
        uint64_t from_home = (uint64_t)(miss - miss_table_home(table, miss->line)) & table->index_mask;
        if (from_home >= ((uint64_t)(miss - gap) & table->index_mask)) {
            *gap = *miss;
            gap = miss;
        }
    }
    *gap = (struct miss){0};
}

struct miss_waiter *miss_table_fill(struct miss_table *table, uint64_t line, unsigned sectors)
{
    struct miss *miss = miss_table_find(table, line);
    struct miss_waiter *served = NULL;
    if (!miss->sectors)
        return NULL;
    for (struct miss_waiter **link = &miss->newest, *waiter; (waiter = *link);) {
        waiter->sectors &= ~sectors;
        if (waiter->sectors) {
            link = &waiter->next;
            continue;
        }
        *link = waiter->next;
        waiter->next = served;
        served = waiter;
    }
    miss->sectors &= ~sectors;
    if (!miss->sectors)
        remove_miss(table, miss);
    return served;
}
