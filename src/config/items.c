#include "config/parameter.h"

#define ITEM_LIST(name, type)                                                                                  \
#name, offsetof(struct noc_lists, name##s), offsetof(struct noc_lists, name##_count), sizeof(struct type), \
        COUNT_OF(((struct noc_lists *)0)->name##s)
#define CHANNEL(field) offsetof(struct listed_channel, field)
#define ENDPOINT(field) offsetof(struct listed_endpoint, field)

enum { LAST_INDEX = 4095, MAX_PARALLEL_CHANNELS = 16 };

const struct item_kind item_kinds[2] = {
    {ITEM_LIST(channel, listed_channel),
     {{"from", CHANNEL(from), KIND_COUNT, 0, LAST_INDEX, "a router"},
      {"to", CHANNEL(to), KIND_COUNT, 0, LAST_INDEX, "another"},
      {"one-way", CHANNEL(is_one_way), KIND_FLAG, 0, 1, "whether the way back is left out of this"},
      {"broken", CHANNEL(is_broken), KIND_FLAG, 0, 1, "whether it carries no packets"},
      {"extra-latency", CHANNEL(extra_latency), KIND_CYCLES, 0, 1000, "beyond `noc.link.latency`, both ways"},
      {"count", CHANNEL(count), KIND_COUNT, 1, MAX_PARALLEL_CHANNELS, "of such channels side by side, in a `graph`"}}},
    {ITEM_LIST(endpoint, listed_endpoint),
     {{"sm", ENDPOINT(sm), KIND_COUNT, 0, LAST_INDEX, "an SM, or else"},
      {"slice", ENDPOINT(slice), KIND_COUNT, 0, LAST_INDEX, "a slice of the L2"},
      {"router", ENDPOINT(router), KIND_COUNT, 0, LAST_INDEX, "where it goes; on a butterfly, in the first stage"}}},
};

static uint32_t *field_of(const void *item, const struct parameter *attribute)
{
    return (uint32_t *)(void *)((char *)item + attribute->offset);
}

const void *item_at(const struct noc_lists *lists, const struct item_kind *kind, size_t index)
{
    const char *start = (const char *)lists;
    return index < *(const size_t *)(const void *)(start + kind->count_offset)
               ? start + kind->list_offset + index * kind->bytes
               : NULL;
}

/* Each file is read to its end before the one that extends it begins. */
void *item_add(struct noc_lists *lists, const struct item_kind *kind, const char *file, unsigned layer, long line)
{
    size_t *count = (size_t *)(void *)((char *)lists + kind->count_offset);
    if (*count == kind->capacity)
        return NULL;
    const char *name = file + strlen(file) - MIN(strlen(file), PLACE_BYTES - 1);
    if (!lists->file_count || lists->files[lists->file_count - 1].layer != layer) {
        struct listing_file *added = &lists->files[lists->file_count++];
        snprintf(added->name, sizeof added->name, "%s", name);
        added->layer = layer;
    }
    struct item_source *item = memset((char *)lists + kind->list_offset + (*count)++ * kind->bytes, 0xff, kind->bytes);
    *item = (struct item_source){(uint32_t)lists->file_count - 1, (uint32_t)line};
    return item;
}

bool item_assign(void *item, const struct parameter *attribute, struct text value, struct error *error)
{
    uint64_t number = 0;
    if (!parameter_parse_number(attribute, value, &number, error)) {
        error_prepend(error, "%s=\"%.*s\": ", attribute->path, TEXT_ARGUMENTS(value));
        return false;
    }
    *field_of(item, attribute) = (uint32_t)number;
    return true;
}

bool item_finish(const struct item_kind *kind, void *item, struct error *error)
{
    for (const struct parameter *attribute = kind->attributes; attribute->path; attribute++)
        if (attribute->kind != KIND_COUNT && *field_of(item, attribute) == NOT_LISTED)
            *field_of(item, attribute) = 0;
    const struct listed_channel *channel = item;
    const struct listed_endpoint *endpoint = item;
    if (kind == &item_kinds[0])
        return (channel->from != NOT_LISTED && channel->to != NOT_LISTED && channel->from != channel->to) ||
               error_set(error, "<channel> needs two different routers, as from and to");
    return (endpoint->router != NOT_LISTED && (endpoint->sm == NOT_LISTED) != (endpoint->slice == NOT_LISTED)) ||
           error_set(error, "<endpoint> needs a router, and either an sm or a slice");
}

bool item_format(const void *item, const struct parameter *attribute, char out[VALUE_BYTES])
{
    uint32_t value = *field_of(item, attribute);
    quantity_format(attribute->kind, value, out, VALUE_BYTES);
    return value != (attribute->kind == KIND_COUNT ? NOT_LISTED : 0);
}
