#include "device/memory/allocator/allocator.h"

#include <search.h>
#include <stdlib.h>

static unsigned bin_of(uint64_t bytes)
{
    return 63 - (unsigned)__builtin_clzll(bytes);
}

static void add_free(struct ranges *ranges, struct range *range)
{
    struct range **bin = &ranges->bins[bin_of(range->bytes)];
    range->in_use = false;
    range->previous_free = NULL;
    range->next_free = *bin;
    if (*bin)
        (*bin)->previous_free = range;
    *bin = range;
}

static void remove_free(struct ranges *ranges, struct range *range)
{
    *(range->previous_free ? &range->previous_free->next_free : &ranges->bins[bin_of(range->bytes)]) = range->next_free;
    if (range->next_free)
        range->next_free->previous_free = range->previous_free;
}

/* Overlapping ranges compare equal. */
static int compare(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return a->start < b->start ? -(b->start - a->start >= a->bytes) : a->start - b->start >= b->bytes;
}

bool ranges_init(struct ranges *ranges, uint64_t start, uint64_t bytes, uint64_t granule)
{
    *ranges = (struct ranges){.first = malloc(sizeof *ranges->first), .granule = granule};
    if (!ranges->first)
        return false;
    *ranges->first = (struct range){.start = start, .bytes = bytes};
    add_free(ranges, ranges->first);
    return true;
}

static void keep(void *range)
{
    (void)range;
}

void ranges_destroy(struct ranges *ranges)
{
    tdestroy(ranges->used, keep);
    for (struct range *range = ranges->first, *after = NULL; range; range = after) {
        after = range->after;
        free(range);
    }
    *ranges = (struct ranges){0};
}

/* Returns the part after `bytes`, or null when out of memory. */
static struct range *split(struct range *range, uint64_t bytes)
{
    struct range *rest = malloc(sizeof *rest);
    if (!rest)
        return NULL;
    *rest = (struct range){
        .start = range->start + bytes, .bytes = range->bytes - bytes, .before = range, .after = range->after};
    if (rest->after)
        rest->after->before = rest;
    range->after = rest;
    range->bytes = bytes;
    return rest;
}

static struct range *find_free(const struct ranges *ranges, uint64_t bytes, uint64_t align)
{
    /* A bounded look at each bin keeps a fragmented one from making this slow; the next bin's pieces are larger. */
    enum { PATIENCE = 32 };
    for (unsigned bin = bin_of(bytes); bin < COUNT_OF(ranges->bins); bin++) {
        struct range *range = ranges->bins[bin];
        for (int i = 0; range && i < PATIENCE; i++, range = range->next_free)
            if (round_up(range->start, align) - range->start + bytes <= range->bytes)
                return range;
    }
    return NULL;
}

static void merge_with_next(struct range *range)
{
    struct range *next = range->after;
    range->bytes += next->bytes;
    range->after = next->after;
    if (range->after)
        range->after->before = range;
    free(next);
}

static void coalesce(struct ranges *ranges, struct range *range)
{
    if (range->after && !range->after->in_use) {
        remove_free(ranges, range->after);
        merge_with_next(range);
    }
    if (range->before && !range->before->in_use) {
        range = range->before;
        remove_free(ranges, range);
        merge_with_next(range);
    }
    add_free(ranges, range);
}

/* Takes part of a free piece. */
static struct range *carve(struct ranges *ranges, struct range *range, uint64_t start, uint64_t bytes,
                           uint64_t requested)
{
    remove_free(ranges, range);
    if (start > range->start) {
        struct range *later = split(range, start - range->start);
        add_free(ranges, range);
        if (!(range = later))
            return NULL;
    }
    struct range *rest = range->bytes > bytes ? split(range, bytes) : NULL;
    if (rest)
        add_free(ranges, rest);
    if (range->bytes > bytes || !tsearch(range, &ranges->used, compare)) {
        coalesce(ranges, range);
        return NULL;
    }
    range->in_use = true;
    range->requested_bytes = requested;
    return range;
}

static void release(struct ranges *ranges, struct range *range)
{
    tdelete(range, &ranges->used, compare);
    range->is_freed = range->is_guarded = false;
    coalesce(ranges, range);
}

static void release_oldest_freed(struct ranges *ranges)
{
    struct range *range = ranges->oldest_freed;
    ranges->oldest_freed = range->next_free;
    ranges->freed_count--;
    release(ranges, range);
}

struct range *ranges_take(struct ranges *ranges, uint64_t requested, uint64_t align, bool is_guarded)
{
    if (!ranges->first || requested > UINT64_MAX / 4)
        return NULL;
    uint64_t bytes = round_up(MAX(requested, 1) + (is_guarded ? GUARD_BYTES : 0), ranges->granule);
    struct range *range = NULL;
    while (!(range = find_free(ranges, bytes, align)) && ranges->freed_count)
        release_oldest_freed(ranges);
    if (range && (range = carve(ranges, range, round_up(range->start, align), bytes, requested)))
        range->is_guarded = is_guarded;
    return range;
}

struct range *ranges_take_at(struct ranges *ranges, struct range *near, const struct range *wanted)
{
    struct range *range = near && near->in_use ? near->after : near;
    if (!range || !wanted->bytes || wanted->bytes > range->bytes || wanted->requested_bytes > wanted->bytes ||
        wanted->start - range->start > range->bytes - wanted->bytes ||
        !(range = carve(ranges, range, wanted->start, wanted->bytes, wanted->requested_bytes)))
        return NULL;
    range->kind = wanted->kind;
    range->flags = wanted->flags;
    range->serial = wanted->serial;
    range->is_unbacked = wanted->is_unbacked;
    return range;
}

void ranges_sort_free(struct ranges *ranges)
{
    for (struct range *range = ranges->first; range; range = range->after)
        if (!range->in_use) {
            remove_free(ranges, range);
            add_free(ranges, range);
        }
}

void ranges_give_back(struct ranges *ranges, struct range *range)
{
    enum { MOST_FREED = 1 << 16 };
    if (!range->is_guarded) {
        release(ranges, range);
        return;
    }
    range->is_freed = true;
    range->next_free = NULL;
    *(ranges->freed_count++ ? &ranges->newest_freed->next_free : &ranges->oldest_freed) = range;
    ranges->newest_freed = range;
    if (ranges->freed_count > MOST_FREED)
        release_oldest_freed(ranges);
}

struct range *ranges_find_even_freed(const struct ranges *ranges, uint64_t address)
{
    struct range **found = tfind(&(struct range){.start = address, .bytes = 1}, &ranges->used, compare);
    return found ? *found : NULL;
}

struct range *ranges_find(const struct ranges *ranges, uint64_t address)
{
    struct range *range = ranges_find_even_freed(ranges, address);
    return range && !range->is_freed ? range : NULL;
}
