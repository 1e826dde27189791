/* A kernel's launches fall into size classes, and those of a class into variants, each of which is a group. Arguments
 * are compared as 32-bit words. */
#include "tools/sample/grouping.h"

/* Each variant costs a timed launch, and a kernel such as a search's may never repeat its arguments. */
enum { MOST_VARIANTS = 12 };

enum {
    RECURRENCES = 8,       /* that a variant keeps count of */
    FIRST_RECURRENCES = 4, /* after which the first set of recurring values gets a variant of its own */
};

/* Values that keep coming in the words that a variant ignores. */
struct recurrence {
    uint64_t hash; /* of those words that differ from the variant's own */
    uint64_t launches;
    bool had_variant;
};

/* The launches of one grid and one set of arguments. */
struct variant {
    struct scheduled_group group;
    struct extent grid;
    uint32_t *words;
    bool *is_ignored; /* for each word: another value, such as the next step's number, made no difference */
    struct recurrence recurrences[RECURRENCES];
    uint32_t recurrences_begun;   /* the next replaces the one at this number, modulo RECURRENCES */
    uint32_t recurrence_variants; /* how many of them have been given a variant */
};

/* What the launches of a size class have in common. It has no padding, since its bytes are a key. */
struct size_key {
    uint64_t shared_bytes;
    struct extent block, cluster;
    int32_t carve_out_percent;
    int32_t grid_magnitude; /* the leading zeros of the number of CTAs */
};

/* Launches whose CTAs are alike, and as many within a factor of two. */
struct size_class {
    struct size_key key;
    size_t variant_count;
    struct variant *variants[MOST_VARIANTS]; /* the oldest first */
    struct scheduled_group others;           /* launches that came when there was no room for another variant */
    size_t word_count;                       /* of the kernel's arguments */
};

/* Arguments */

/* The pointer at an offset of some arguments, or 0 if there is none. */
static uint64_t pointer_at(struct launch_arguments arguments, size_t offset)
{
    uint64_t value = 0;
    if (offset + sizeof value <= arguments.bytes.length)
        memcpy(&value, arguments.bytes.start + offset, sizeof value);
    return value - arguments.memory->base < arguments.memory->bytes ? value : 0;
}

uint64_t hash_of_pointers(struct launch_arguments arguments)
{
    uint64_t hash = 0;
    for (size_t offset = 0; offset < arguments.bytes.length; offset += sizeof(uint64_t))
        hash = scramble(hash + pointer_at(arguments, offset));
    return hash;
}

/* One word of some arguments. The halves of every pointer read as all ones, but those of a null one do not. */
static uint32_t word_at(struct launch_arguments arguments, size_t index)
{
    uint32_t word = 0;
    size_t offset = index * sizeof word;
    if (pointer_at(arguments, offset - offset % sizeof(uint64_t)))
        return UINT32_MAX;
    memcpy(&word, arguments.bytes.start + offset, MIN(sizeof word, arguments.bytes.length - offset));
    return word;
}

/* Variants */

static bool has_grid(const struct variant *variant, struct extent grid)
{
    return variant->grid.x == grid.x && variant->grid.y == grid.y && variant->grid.z == grid.z;
}

/* How a launch's arguments compare with a variant's. */
struct argument_match {
    bool matches;
    uint64_t ignored_hash; /* of the ignored words that differ, or 0 if none does */
};

static struct argument_match match_arguments(const struct variant *variant, size_t word_count,
                                             struct launch_arguments arguments)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < word_count; i++) {
        uint32_t word = word_at(arguments, i);
        if (word == variant->words[i])
            continue;
        if (!variant->is_ignored[i])
            return (struct argument_match){.matches = false};
        hash = scramble(hash + (i << 32) + word + 1);
    }
    return (struct argument_match){.matches = true, .ignored_hash = hash};
}

/* A variant's recurrence of some hash. If there is none, it takes the place of the oldest. */
static struct recurrence *need_recurrence(struct variant *variant, uint64_t hash)
{
    for (size_t i = 0; i < RECURRENCES; i++)
        if (variant->recurrences[i].hash == hash)
            return &variant->recurrences[i];
    struct recurrence *recurrence = &variant->recurrences[variant->recurrences_begun % RECURRENCES];
    variant->recurrences_begun++;
    *recurrence = (struct recurrence){.hash = hash};
    return recurrence;
}

/* Counts a launch that differs from a variant only in ignored words, and returns whether it should get a variant of its
 * own. That two values made no difference does not prove that none does. Each such variant waits twice as long as the
 * last. */
static bool count_recurrence(struct variant *variant, uint64_t ignored_hash)
{
    struct recurrence *recurrence = need_recurrence(variant, ignored_hash);
    if (recurrence->had_variant)
        return false;
    recurrence->launches++;
    if (recurrence->launches >> variant->recurrence_variants < FIRST_RECURRENCES)
        return false;
    variant->recurrence_variants++;
    recurrence->had_variant = true;
    return true;
}

/* The variant that a launch belongs to, or null if it needs a new one. */
static struct variant *find_variant(const struct size_class *size, struct extent grid,
                                    struct launch_arguments arguments)
{
    /* The newest first, as it may be an exception to an older one. */
    for (size_t i = size->variant_count; i-- > 0;) {
        struct variant *variant = size->variants[i];
        if (!has_grid(variant, grid))
            continue;
        struct argument_match match = match_arguments(variant, size->word_count, arguments);
        if (!match.matches)
            continue;
        if (!match.ignored_hash || size->variant_count == MOST_VARIANTS)
            return variant;
        bool needs_own_variant = count_recurrence(variant, match.ignored_hash);
        return needs_own_variant ? NULL : variant;
    }
    return NULL;
}

static struct variant *add_variant(struct size_class *size, struct arena *arena, struct extent grid,
                                   struct launch_arguments arguments)
{
    struct variant *variant = ARENA_NEW(arena, struct variant, 1);
    variant->grid = grid;
    variant->words = ARENA_NEW(arena, uint32_t, size->word_count);
    variant->is_ignored = ARENA_NEW(arena, bool, size->word_count);
    for (size_t i = 0; i < size->word_count; i++)
        variant->words[i] = word_at(arguments, i);
    size->variants[size->variant_count] = variant;
    size->variant_count++;
    return variant;
}

/* Merges the newest variant into an older one whose latest sample agrees with `sample`, the newest's first. The older
 * then ignores the words in which they differ. Returns it, or null if there is none. */
static struct variant *merge_newest_variant(struct size_class *size, const struct sampled_launch *sample)
{
    const struct variant *newest = size->variants[size->variant_count - 1];
    for (size_t index = size->variant_count - 1; index-- > 0;) {
        struct variant *older = size->variants[index];
        struct launch_group *group = &older->group.group;
        if (!has_grid(older, newest->grid) || !group->samples.count)
            continue;
        if (!samples_agree(sample, group->samples.items[group->samples.count - 1]))
            continue;
        for (size_t i = 0; i < size->word_count; i++)
            older->is_ignored[i] |= older->words[i] != newest->words[i];
        group->has_mixed_arguments = true;
        size->variant_count--;
        return older;
    }
    return NULL;
}

/* Size classes */

static struct text key_bytes(const struct size_key *key)
{
    return (struct text){.start = (const char *)key, .length = sizeof *key};
}

static struct size_class *need_size_class(struct grouping *grouping, struct arena *arena,
                                          const struct launch_command *shape)
{
    struct size_key key = {.shared_bytes = shape->dynamic_shared_bytes,
                           .block = shape->block,
                           .cluster = shape->cluster,
                           .carve_out_percent = shape->carve_out_percent,
                           .grid_magnitude = __builtin_clzll(extent_volume(shape->grid))};
    struct size_class *size = text_map_find(&grouping->size_classes, key_bytes(&key));
    if (size)
        return size;
    size = ARENA_NEW(arena, struct size_class, 1);
    size->key = key;
    size->others.group.is_erratic = true;
    text_map_put(&grouping->size_classes, arena, key_bytes(&size->key), size);
    return size;
}

struct scheduled_group *grouping_find(struct grouping *grouping, struct arena *arena,
                                      const struct launch_command *shape, struct launch_arguments arguments)
{
    struct size_class *size = need_size_class(grouping, arena, shape);
    size->word_count = ceil_div(arguments.bytes.length, sizeof(uint32_t));
    struct variant *variant = find_variant(size, shape->grid, arguments);
    if (variant)
        return &variant->group;
    if (size->variant_count == MOST_VARIANTS)
        return &size->others;
    return &add_variant(size, arena, shape->grid, arguments)->group;
}

struct scheduled_group *grouping_add_sample(struct grouping *grouping, struct arena *arena,
                                            const struct launch_command *shape, struct sampled_launch *sample)
{
    struct size_class *size = need_size_class(grouping, arena, shape);
    struct scheduled_group *group = CONTAINER_OF(sample->group, struct scheduled_group, group);
    bool is_newest = group == &size->variants[size->variant_count - 1]->group;
    if (is_newest && !group->group.samples.count) {
        struct variant *older = merge_newest_variant(size, sample);
        if (older)
            group = &older->group;
    }
    group_add_sample(&group->group, arena, sample);
    return group;
}
