#include "config/items.h"

enum { LAST_INDEX = 4095, MAX_PARALLEL_CHANNELS = 16 };

static bool check_channel(const void *item, struct error *error)
{
    const struct listed_channel *channel = item;
    if (channel->from == NOT_LISTED || channel->to == NOT_LISTED || channel->from == channel->to)
        return error_set(error, "<channel> needs two different routers, as from and to");
    return true;
}

static bool check_endpoint(const void *item, struct error *error)
{
    const struct listed_endpoint *endpoint = item;
    bool has_sm = endpoint->sm != NOT_LISTED;
    bool has_slice = endpoint->slice != NOT_LISTED;
    if (endpoint->router == NOT_LISTED || has_sm == has_slice)
        return error_set(error, "<endpoint> needs a router, and either an sm or a slice");
    return true;
}

#define CHANNEL(field) offsetof(struct listed_channel, field)
#define ENDPOINT(field) offsetof(struct listed_endpoint, field)
#define CAPACITY(list) COUNT_OF(((struct noc_lists *)NULL)->list)

/* An attribute's row has its name, field, kind, least and greatest value, and description. */
const struct item_kind item_kinds[ITEM_KINDS] = {
    {.name = "channel",
     .list_offset = offsetof(struct noc_lists, channels),
     .count_offset = offsetof(struct noc_lists, channel_count),
     .item_bytes = sizeof(struct listed_channel),
     .capacity = CAPACITY(channels),
     .attributes =
         {
             {"from", CHANNEL(from), KIND_COUNT, 0, LAST_INDEX, "the router at one end"},
             {"to", CHANNEL(to), KIND_COUNT, 0, LAST_INDEX, "the router at the other end"},
             {"one-way", CHANNEL(is_one_way), KIND_FLAG, 0, 1, "whether this element leaves out the way back"},
             {"broken", CHANNEL(is_broken), KIND_FLAG, 0, 1, "whether the channel carries no packets"},
             {"extra-latency", CHANNEL(extra_latency), KIND_CYCLES, 0, 1000,
              "cycles beyond `noc.link.latency`, both ways"},
             {"count", CHANNEL(count), KIND_COUNT, 1, MAX_PARALLEL_CHANNELS,
              "how many such channels lie side by side, in a `graph`"},
         },
     .check = check_channel},
    {.name = "endpoint",
     .list_offset = offsetof(struct noc_lists, endpoints),
     .count_offset = offsetof(struct noc_lists, endpoint_count),
     .item_bytes = sizeof(struct listed_endpoint),
     .capacity = CAPACITY(endpoints),
     .attributes =
         {
             {"sm", ENDPOINT(sm), KIND_COUNT, 0, LAST_INDEX, "the SM to place; give this or `slice`"},
             {"slice", ENDPOINT(slice), KIND_COUNT, 0, LAST_INDEX, "the slice of the L2 to place"},
             {"router", ENDPOINT(router), KIND_COUNT, 0, LAST_INDEX,
              "the router that it joins; on a butterfly, one of the first stage"},
         },
     .check = check_endpoint},
};

const struct item_kind *item_kind_named(const char *name)
{
    for (size_t i = 0; i < ITEM_KINDS; i++)
        if (strcmp(item_kinds[i].name, name) == 0)
            return &item_kinds[i];
    return NULL;
}

static uint32_t *field_of(const void *item, const struct parameter *attribute)
{
    return (uint32_t *)(void *)((char *)item + attribute->offset);
}

static size_t *count_of(const struct noc_lists *lists, const struct item_kind *kind)
{
    return (size_t *)(void *)((char *)lists + kind->count_offset);
}

/* The value of an attribute that was left out. 0 is a router's number, so a count cannot have that. */
static uint32_t default_of(const struct parameter *attribute)
{
    return attribute->kind == KIND_COUNT ? NOT_LISTED : 0;
}

const void *item_at(const struct noc_lists *lists, const struct item_kind *kind, size_t index)
{
    if (index >= *count_of(lists, kind))
        return NULL;
    return (const char *)lists + kind->list_offset + index * kind->item_bytes;
}

/* Gives the index of a file in `lists->files`, adding it if it is new. Each file is read to its end before the one that
 * extends it begins, so only the newest can be the same. */
static uint32_t note_file(struct noc_lists *lists, const char *file, unsigned layer)
{
    if (!lists->file_count || lists->files[lists->file_count - 1].layer != layer) {
        struct listing_file *added = &lists->files[lists->file_count++];
        size_t excess = strlen(file) - MIN(strlen(file), sizeof added->name - 1);
        snprintf(added->name, sizeof added->name, "%s", file + excess);
        added->layer = layer;
    }
    return (uint32_t)lists->file_count - 1;
}

void *item_add(struct noc_lists *lists, const struct item_kind *kind, const char *file, unsigned layer, long line)
{
    size_t *count = count_of(lists, kind);
    if (*count == kind->capacity)
        return NULL;
    void *item = (char *)lists + kind->list_offset + *count * kind->item_bytes;
    (*count)++;
    /* Every item starts with its source. */
    struct item_source *source = item;
    source->file = note_file(lists, file, layer);
    source->line = (uint32_t)line;
    for (const struct parameter *attribute = kind->attributes; attribute->path; attribute++)
        *field_of(item, attribute) = NOT_LISTED;
    return item;
}

/* Says that the item has no such attribute. It suggests the nearest, or else lists all. */
static void refuse_attribute(const struct item_kind *kind, const char *name, struct error *error)
{
    struct nearest_name nearest = {.typed = text_of(name)};
    size_t count = 0;
    for (; kind->attributes[count].path; count++)
        nearest_name_offer(&nearest, text_of(kind->attributes[count].path));
    error_write(error, "<%s> has no attribute \"%s\"", kind->name, name);
    if (nearest_name_suggest(&nearest, error))
        return;
    for (size_t i = count; i > 0; i--)
        error_append(error, "%s%s", i == count ? "; it has " : ", ", kind->attributes[i - 1].path);
}

bool item_assign(const struct item_kind *kind, void *item, const char *name, struct text value, struct error *error)
{
    const struct parameter *attribute = kind->attributes;
    while (attribute->path && strcmp(attribute->path, name) != 0)
        attribute++;
    if (!attribute->path) {
        refuse_attribute(kind, name, error);
        return false;
    }
    uint64_t number = 0;
    if (!parameter_parse_number(attribute, value, &number, error)) {
        error_prepend(error, "%s=\"%.*s\": ", name, TEXT_ARGUMENTS(value));
        return false;
    }
    *field_of(item, attribute) = (uint32_t)number;
    return true;
}

bool item_finish(const struct item_kind *kind, void *item, struct error *error)
{
    for (const struct parameter *attribute = kind->attributes; attribute->path; attribute++)
        if (*field_of(item, attribute) == NOT_LISTED)
            *field_of(item, attribute) = default_of(attribute);
    return kind->check(item, error);
}

bool item_format(const void *item, const struct parameter *attribute, char out[VALUE_BYTES])
{
    uint32_t value = *field_of(item, attribute);
    quantity_format(attribute->kind, value, out, VALUE_BYTES);
    return value != default_of(attribute);
}
