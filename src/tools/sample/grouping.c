#include "tools/sample/grouping.h"

/* Each costs a timed launch, and a kernel such as a search's may never repeat its arguments. */
enum { MOST_VARIANTS = 12 };
enum { HABITS = 8, FIRST_PATIENCE = 4 };

/* Arguments that keep coming, though they differ from a variant's own in words that it ignores. */
struct habit {
    uint64_t hash, launches;
    bool was_tried;
};

/* One grid and one set of arguments. */
struct variant {
    struct scheduled_group group;
    struct extent grid;
    uint32_t *words;
    bool *is_ignored; /* for each word: another value, such as the next step's number, made no difference */
    struct habit habits[HABITS];
    uint32_t habits_begun, habits_tried;
};

/* Launches whose CTAs are alike, and as many within a factor of two. */
struct size_class {
    struct size_key {
        uint64_t shared_bytes;
        struct extent block, cluster;
        int32_t carve_out_percent, grid_magnitude;
    } key;
    size_t word_count, variant_count;
    struct variant *variants[MOST_VARIANTS];
    struct scheduled_group others;
};

/* 0 if there is none at that offset. */
static uint64_t pointer_at(struct text arguments, size_t offset, const struct address_space *memory)
{
    uint64_t value = 0;
    if (offset + sizeof value <= arguments.length)
        memcpy(&value, arguments.start + offset, sizeof value);
    return value - memory->base < memory->bytes ? value : 0;
}

uint64_t hash_of_pointers(struct text arguments, const struct address_space *memory)
{
    uint64_t hash = 0;
    for (size_t offset = 0; offset < arguments.length; offset += sizeof(uint64_t))
        hash = scramble(hash + pointer_at(arguments, offset, memory));
    return hash;
}

/* All pointers read alike, but not as a null one does. */
static uint32_t word_at(struct text arguments, size_t index, const struct address_space *memory)
{
    uint32_t word = 0;
    size_t offset = index * sizeof word;
    memcpy(&word, arguments.start + offset, MIN(sizeof word, arguments.length - offset));
    return pointer_at(arguments, offset - offset % sizeof(uint64_t), memory) ? UINT32_MAX : word;
}

static struct size_class *need_size_class(struct grouping *grouping, struct arena *arena,
                                          const struct launch_command *shape)
{
    struct size_key key = {shape->dynamic_shared_bytes, shape->block, shape->cluster, shape->carve_out_percent,
                           __builtin_clzll(extent_volume(shape->grid))};
    struct size_class *size = text_map_find(&grouping->sizes, (struct text){(const char *)&key, sizeof key});
    if (!size) {
        size = ARENA_NEW(arena, struct size_class, 1);
        size->key = key;
        size->others.group.is_irregular = true;
        text_map_put(&grouping->sizes, arena, (struct text){(const char *)&size->key, sizeof key}, size);
    }
    return size;
}

static bool has_grid(const struct variant *variant, struct extent grid)
{
    return variant->grid.x == grid.x && variant->grid.y == grid.y && variant->grid.z == grid.z;
}

/* `novelty` becomes a hash of the ignored words that differ, or 0. */
static bool has_arguments(const struct variant *variant, size_t word_count, struct text arguments,
                          const struct address_space *memory, uint64_t *novelty)
{
    *novelty = 0;
    for (size_t i = 0; i < word_count; i++) {
        uint32_t word = word_at(arguments, i, memory);
        if (word == variant->words[i])
            continue;
        if (!variant->is_ignored[i])
            return false;
        *novelty = scramble(*novelty + (i << 32) + word + 1);
    }
    return true;
}

/* That two values made no difference does not prove that none does. Each trial has to wait twice as long. */
static bool deserves_trial(struct variant *variant, uint64_t novelty)
{
    struct habit *habit = variant->habits;
    while (habit < variant->habits + HABITS && habit->hash != novelty)
        habit++;
    if (habit == variant->habits + HABITS)
        *(habit = &variant->habits[variant->habits_begun++ % HABITS]) = (struct habit){novelty};
    if (habit->was_tried || ++habit->launches >> variant->habits_tried < FIRST_PATIENCE)
        return false;
    variant->habits_tried++;
    return habit->was_tried = true;
}

struct scheduled_group *grouping_find(struct grouping *grouping, struct arena *arena,
                                      const struct launch_command *shape, struct text arguments,
                                      const struct address_space *memory)
{
    struct size_class *size = need_size_class(grouping, arena, shape);
    size->word_count = ceil_div(arguments.length, sizeof(uint32_t));
    /* The newest first, as it may be an exception to an older one. */
    for (size_t at = size->variant_count; at-- > 0;) {
        struct variant *variant = size->variants[at];
        uint64_t novelty = 0;
        if (!has_grid(variant, shape->grid) || !has_arguments(variant, size->word_count, arguments, memory, &novelty))
            continue;
        if (!novelty || size->variant_count == MOST_VARIANTS || !deserves_trial(variant, novelty))
            return &variant->group;
        break;
    }
    if (size->variant_count == MOST_VARIANTS)
        return &size->others;
    struct variant *variant = ARENA_NEW(arena, struct variant, 1);
    variant->grid = shape->grid;
    variant->words = ARENA_NEW(arena, uint32_t, size->word_count);
    variant->is_ignored = ARENA_NEW(arena, bool, size->word_count);
    for (size_t i = 0; i < size->word_count; i++)
        variant->words[i] = word_at(arguments, i, memory);
    size->variants[size->variant_count++] = variant;
    return &variant->group;
}

/* Returns the variant that has taken the newest one's place, if any has. */
static struct variant *merge_newest(struct size_class *size, const struct sampled_launch *sample)
{
    const struct variant *newest = size->variants[size->variant_count - 1];
    for (size_t at = size->variant_count - 1; at-- > 0;) {
        struct variant *older = size->variants[at];
        const struct launch_group *group = &older->group.group;
        if (!has_grid(older, newest->grid) || !group->samples.count ||
            !samples_agree(sample, group->samples.items[group->samples.count - 1]))
            continue;
        for (size_t i = 0; i < size->word_count; i++)
            older->is_ignored[i] |= older->words[i] != newest->words[i];
        older->group.group.has_mixed_arguments = true;
        size->variant_count--;
        return older;
    }
    return NULL;
}

struct scheduled_group *grouping_add_sample(struct grouping *grouping, struct arena *arena,
                                            const struct launch_command *shape, struct sampled_launch *sample)
{
    struct size_class *size = need_size_class(grouping, arena, shape);
    struct scheduled_group *group = CONTAINER_OF(sample->group, struct scheduled_group, group);
    bool is_new = group == &size->variants[size->variant_count - 1]->group && !group->group.samples.count;
    struct variant *older = is_new ? merge_newest(size, sample) : NULL;
    group = older ? &older->group : group;
    group_add_sample(&group->group, arena, sample);
    return group;
}
