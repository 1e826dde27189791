#include "device/memory/allocator/allocator.h"

#include "base/invariant.h"

#include <search.h>
#include <stdlib.h>

/* A bounded look at each bin keeps a fragmented one from making allocation slow; the next bin's gaps are larger. */
enum { MOST_GAPS_TRIED_PER_BIN = 32 };

enum { MOST_IN_QUARANTINE = 1 << 16 };

/* Gaps */

static unsigned bin_of(uint64_t bytes)
{
    return 63 - (unsigned)__builtin_clzll(bytes);
}

static void add_gap(struct ranges *allocator, struct range *gap)
{
    struct range **bin = &allocator->bins[bin_of(gap->bytes)];
    gap->in_use = false;
    gap->previous_free = NULL;
    gap->next_free = *bin;
    if (*bin)
        (*bin)->previous_free = gap;
    *bin = gap;
}

static void remove_gap(struct ranges *allocator, struct range *gap)
{
    if (gap->previous_free)
        gap->previous_free->next_free = gap->next_free;
    else
        allocator->bins[bin_of(gap->bytes)] = gap->next_free;
    if (gap->next_free)
        gap->next_free->previous_free = gap->previous_free;
}

/* A gap with room for so many aligned bytes, or null. */
static struct range *find_gap(const struct ranges *allocator, uint64_t bytes, uint64_t align)
{
    for (unsigned bin = bin_of(bytes); bin < COUNT_OF(allocator->bins); bin++) {
        struct range *gap = allocator->bins[bin];
        for (int i = 0; gap && i < MOST_GAPS_TRIED_PER_BIN; i++, gap = gap->next_free)
            if (round_up(gap->start, align) - gap->start + bytes <= gap->bytes)
                return gap;
    }
    return NULL;
}

/* Cuts a piece after `bytes`. Returns the later part, or null when out of memory. */
static struct range *split(struct range *piece, uint64_t bytes)
{
    struct range *rest = malloc(sizeof *rest);
    if (!rest)
        return NULL;
    *rest = (struct range){
        .start = piece->start + bytes, .bytes = piece->bytes - bytes, .before = piece, .after = piece->after};
    if (rest->after)
        rest->after->before = rest;
    piece->after = rest;
    piece->bytes = bytes;
    return rest;
}

static void merge_with_next(struct range *piece)
{
    struct range *next = piece->after;
    piece->bytes += next->bytes;
    piece->after = next->after;
    if (piece->after)
        piece->after->before = piece;
    free(next);
}

/* Turns a piece into a gap, joined with the gaps on either side of it. */
static void coalesce(struct ranges *allocator, struct range *piece)
{
    if (piece->after && !piece->after->in_use) {
        remove_gap(allocator, piece->after);
        merge_with_next(piece);
    }
    if (piece->before && !piece->before->in_use) {
        piece = piece->before;
        remove_gap(allocator, piece);
        merge_with_next(piece);
    }
    add_gap(allocator, piece);
}

void ranges_sort_free(struct ranges *allocator)
{
    for (struct range *piece = allocator->first; piece; piece = piece->after)
        if (!piece->in_use) {
            remove_gap(allocator, piece);
            add_gap(allocator, piece);
        }
}

/* The allocator itself */

bool ranges_init(struct ranges *allocator, uint64_t start, uint64_t bytes, uint64_t granule)
{
    *allocator = (struct ranges){.first = malloc(sizeof *allocator->first), .granule = granule};
    if (!allocator->first)
        return false;
    *allocator->first = (struct range){.start = start, .bytes = bytes};
    add_gap(allocator, allocator->first);
    return true;
}

/* The tree does not own its pieces. */
static void keep_piece(void *piece)
{
    (void)piece;
}

void ranges_destroy(struct ranges *allocator)
{
    tdestroy(allocator->used, keep_piece);
    for (struct range *piece = allocator->first, *after = NULL; piece; piece = after) {
        after = piece->after;
        free(piece);
    }
    *allocator = (struct ranges){0};
}

/* Allocations */

/* Orders pieces by address. Those that overlap compare equal, so that a search for one byte finds its piece. */
static int compare_pieces(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    if (a->start < b->start)
        return b->start - a->start >= a->bytes ? -1 : 0;
    return a->start - b->start >= b->bytes;
}

/* Makes an allocation of part of a gap. Null when out of memory. */
static struct range *carve(struct ranges *allocator, struct range *gap, uint64_t start, uint64_t bytes)
{
    struct range *piece = gap;
    remove_gap(allocator, gap);
    if (start > gap->start) {
        piece = split(gap, start - gap->start);
        add_gap(allocator, gap);
        if (!piece)
            return NULL;
    }
    struct range *rest = piece->bytes > bytes ? split(piece, bytes) : NULL;
    if (rest)
        add_gap(allocator, rest);
    bool is_entered = piece->bytes == bytes && tsearch(piece, &allocator->used, compare_pieces);
    if (!is_entered) {
        coalesce(allocator, piece);
        return NULL;
    }
    piece->in_use = true;
    return piece;
}

/* Makes an allocation's addresses free for reuse. */
static void release(struct ranges *allocator, struct range *allocation)
{
    tdelete(allocation, &allocator->used, compare_pieces);
    allocation->is_freed = false;
    allocation->is_guarded = false;
    coalesce(allocator, allocation);
}

static void release_oldest_freed(struct ranges *allocator)
{
    struct range *oldest = allocator->oldest_freed;
    allocator->oldest_freed = oldest->next_free;
    allocator->freed_count--;
    release(allocator, oldest);
}

struct range *ranges_take(struct ranges *allocator, uint64_t bytes, uint64_t align, bool is_guarded)
{
    if (!allocator->first || bytes > UINT64_MAX / 4)
        return NULL;
    uint64_t taken_bytes = round_up(MAX(bytes, 1) + (is_guarded ? GUARD_BYTES : 0), allocator->granule);
    struct range *gap = find_gap(allocator, taken_bytes, align);
    while (!gap && allocator->freed_count) {
        release_oldest_freed(allocator);
        gap = find_gap(allocator, taken_bytes, align);
    }
    if (!gap)
        return NULL;
    struct range *allocation = carve(allocator, gap, round_up(gap->start, align), taken_bytes);
    if (!allocation)
        return NULL;
    allocation->requested_bytes = bytes;
    allocation->is_guarded = is_guarded;
    return allocation;
}

/* Whether a stored allocation makes sense, and lies within a gap. */
static bool fits_in_gap(const struct range *wanted, const struct range *gap)
{
    return wanted->bytes && wanted->requested_bytes <= wanted->bytes && wanted->bytes <= gap->bytes &&
           wanted->start - gap->start <= gap->bytes - wanted->bytes;
}

struct range *ranges_take_at(struct ranges *allocator, struct range *near, const struct range *wanted)
{
    struct range *gap = near && near->in_use ? near->after : near;
    if (!gap || !fits_in_gap(wanted, gap))
        return NULL;
    struct range *allocation = carve(allocator, gap, wanted->start, wanted->bytes);
    if (!allocation)
        return NULL;
    allocation->requested_bytes = wanted->requested_bytes;
    allocation->kind = wanted->kind;
    allocation->flags = wanted->flags;
    allocation->serial = wanted->serial;
    allocation->is_unbacked = wanted->is_unbacked;
    return allocation;
}

static void put_in_quarantine(struct ranges *allocator, struct range *allocation)
{
    allocation->is_freed = true;
    allocation->next_free = NULL;
    if (allocator->freed_count)
        allocator->newest_freed->next_free = allocation;
    else
        allocator->oldest_freed = allocation;
    allocator->newest_freed = allocation;
    allocator->freed_count++;
    if (allocator->freed_count > MOST_IN_QUARANTINE)
        release_oldest_freed(allocator);
}

void ranges_give_back(struct ranges *allocator, struct range *allocation)
{
    INVARIANT(allocation->in_use && !allocation->is_freed);
    if (allocation->is_guarded)
        put_in_quarantine(allocator, allocation);
    else
        release(allocator, allocation);
}

struct range *ranges_find_even_freed(const struct ranges *allocator, uint64_t address)
{
    struct range **found = tfind(&(struct range){.start = address, .bytes = 1}, &allocator->used, compare_pieces);
    return found ? *found : NULL;
}

struct range *ranges_find(const struct ranges *allocator, uint64_t address)
{
    struct range *allocation = ranges_find_even_freed(allocator, address);
    return allocation && !allocation->is_freed ? allocation : NULL;
}
