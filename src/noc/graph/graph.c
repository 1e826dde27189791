#include "noc/graph/graph.h"

#include "config/rules.h"

static uint32_t add_link(struct graph *graph, uint32_t router, uint32_t link)
{
    struct node *node = &graph->nodes[router];
    link = link == NEXT_LINK ? (uint32_t)node->links.count : link;
    while (node->links.count <= link)
        *LIST_PUSH(graph->arena, &node->links) = (struct link){0};
    return link;
}

void graph_join(struct graph *graph, uint32_t from, uint32_t from_link, uint32_t to, uint32_t to_link, bool is_one_way)
{
    from_link = add_link(graph, from, from_link);
    to_link = add_link(graph, to, to_link);
    graph->nodes[from].links.items[from_link] = (struct link){to, to_link, .exists = true, .sends = true};
    graph->nodes[to].links.items[to_link] = (struct link){from, from_link, .exists = true, .sends = !is_one_way};
}

/* What a <channel> element has met, and done, among the links between its two routers. */
struct alteration {
    bool found_link;
    bool made_link;
    bool changed_link;
    bool found_way_back;   /* on a link that it names */
    bool repeats_way_back; /* it lists a two-way channel from its other end, as a list of each router's neighbours does
                            */
};

static void alter_link(struct graph *graph, struct link *link, const struct listed_channel *channel,
                       struct alteration *alteration)
{
    struct link *back = &graph->nodes[link->peer].links.items[link->peer_link];
    const struct listed_channel *listing = link->listing;
    bool was_listed_from_other_end = listing && listing->from != channel->from;
    if (channel->is_one_way && was_listed_from_other_end && listing->is_one_way)
        return;
    bool breaks_way_there = channel->is_broken && link->sends;
    bool breaks_way_back = channel->is_broken && back->sends && !channel->is_one_way;
    alteration->found_link = true;
    alteration->made_link |= listing == channel;
    alteration->changed_link |= breaks_way_there || breaks_way_back || channel->extra_latency > link->extra_cycles;
    alteration->found_way_back |= back->sends;
    bool is_as_listed = link->sends && back->sends && channel->extra_latency == link->extra_cycles;
    alteration->repeats_way_back |= was_listed_from_other_end && is_as_listed;
    link->extra_cycles = back->extra_cycles = MAX(link->extra_cycles, channel->extra_latency);
    link->sends &= !breaks_way_there;
    back->sends &= !breaks_way_back;
}

static struct alteration alter_channel(struct graph *graph, const struct listed_channel *channel)
{
    struct alteration alteration = {0};
    if (channel->from >= graph->layout.routers)
        return alteration;
    FOR_EACH_ITEM(link, &graph->nodes[channel->from].links)
        if (link->exists && link->peer == channel->to)
            alter_link(graph, link, channel, &alteration);
    if (channel->is_broken)
        graph->broken = channel;
    return alteration;
}

/* Why a part of the element cannot take effect; null if all of it does. */
static const char *wasted_part(const struct listed_channel *channel, struct alteration alteration)
{
    if (channel->count != NOT_LISTED && !alteration.made_link)
        return "only the element that first lists a channel of a graph can give its count";
    if (channel->is_one_way && !channel->is_broken && alteration.found_way_back)
        return "it already goes both ways; to close one of them, list that as one-way and broken";
    if (alteration.made_link || alteration.changed_link || alteration.repeats_way_back)
        return NULL;
    return "it is already there, and listing it can only break it or make it longer; for channels side by side in a "
           "graph, give count=\"2\"";
}

/* Whether the file that lists an item meant it for this topology (config/effects.h). */
static bool is_choice(const struct hardware *hardware, struct item_source source)
{
    return hardware_was_chosen_for(hardware, hardware->noc_lists.files[source.file].layer, "noc.topology");
}

bool graph_alter_channels(struct graph *graph, const struct hardware *hardware, struct error *error)
{
    const struct noc_lists *lists = &hardware->noc_lists;
    for (const struct listed_channel *channel = lists->channels; channel < lists->channels + lists->channel_count;
         channel++) {
        struct alteration alteration = alter_channel(graph, channel);
        if (!alteration.found_link) {
            hardware_blame_item(hardware, channel->source, error, "this %s has no channel from router %u to router %u",
                                hardware->noc.topology, channel->from, channel->to);
            return false;
        }
        const char *reason = wasted_part(channel, alteration);
        if (reason && is_choice(hardware, channel->source)) {
            hardware_blame_item(hardware, channel->source, error,
                                "the channel from router %u to router %u cannot take effect: %s", channel->from,
                                channel->to, reason);
            return false;
        }
    }
    return true;
}

/* `earlier` is the element that has placed the same endpoint so far, or null. A later file may move it. */
static bool check_placing(const struct graph *graph, const struct hardware *hardware,
                          const struct listed_endpoint *listed, const struct listed_endpoint *earlier,
                          struct error *error)
{
    uint32_t room = graph->layout.routers - graph->layout.exit_offset;
    if (listed->router >= room) {
        hardware_blame_item(hardware, listed->source, error,
                            "router %u can have no endpoint; those that can are 0 to %u", listed->router, room - 1);
        return false;
    }
    bool contradicts = earlier && earlier->source.file == listed->source.file && earlier->router != listed->router;
    if (contradicts && is_choice(hardware, listed->source)) {
        hardware_blame_item(hardware, listed->source, error, "line %u has already put this endpoint on router %u",
                            earlier->source.line, earlier->router);
        return false;
    }
    return true;
}

/* Gives, for each endpoint, the element that places it, or null. Null, with an error, if one is wrong. */
static const struct listed_endpoint **find_placings(struct graph *graph, const struct hardware *hardware,
                                                    struct error *error)
{
    const struct noc_lists *lists = &hardware->noc_lists;
    const struct listed_endpoint **placings = ARENA_NEW(graph->arena, const struct listed_endpoint *, graph->endpoints);
    uint32_t *endpoint_of[2] = {ARENA_NEW(graph->arena, uint32_t, hardware->sm.count),
                                ARENA_NEW(graph->arena, uint32_t, hardware->l2.slices)};
    for (uint32_t endpoint = 0; endpoint < graph->endpoints; endpoint++) {
        uint32_t slices = slices_before(hardware, endpoint);
        bool is_slice = slices_before(hardware, endpoint + 1) > slices;
        endpoint_of[is_slice][is_slice ? slices : endpoint - slices] = endpoint;
    }
    for (const struct listed_endpoint *listed = lists->endpoints; listed < lists->endpoints + lists->endpoint_count;
         listed++) {
        bool is_slice = listed->sm == NOT_LISTED;
        uint32_t index = is_slice ? listed->slice : listed->sm;
        uint32_t count = (uint32_t)(is_slice ? hardware->l2.slices : hardware->sm.count);
        if (index >= count) {
            hardware_blame_item(hardware, listed->source, error, "there is no %s %u; they are 0 to %u",
                                is_slice ? "slice" : "SM", index, count - 1);
            return NULL;
        }
        const struct listed_endpoint **placing = &placings[endpoint_of[is_slice][index]];
        if (!check_placing(graph, hardware, listed, *placing, error))
            return NULL;
        *placing = listed;
    }
    return placings;
}

bool graph_place_endpoints(struct graph *graph, const struct hardware *hardware, bool has_gpu, struct error *error)
{
    const struct layout *layout = &graph->layout;
    uint64_t places = (uint64_t)layout->entries * layout->concentration;
    graph->endpoints = (uint32_t)(has_gpu ? hardware->sm.count + hardware->l2.slices : places);
    graph->entrances = ARENA_NEW(graph->arena, struct place, graph->endpoints);
    graph->exits = layout->exit_offset ? ARENA_NEW(graph->arena, struct place, graph->endpoints) : graph->entrances;
    const struct listed_endpoint **placings = has_gpu ? find_placings(graph, hardware, error) : NULL;
    if (has_gpu && !placings)
        return false;
    for (uint32_t router = layout->first_entry; router < layout->first_entry + layout->entries; router++)
        graph->nodes[router].terminals = graph->nodes[router + layout->exit_offset].terminals = layout->concentration;
    for (uint32_t endpoint = 0; endpoint < graph->endpoints; endpoint++) {
        uint32_t position = (uint32_t)(endpoint * places / graph->endpoints);
        struct place place = {layout->first_entry + position / layout->concentration, position % layout->concentration};
        if (placings && placings[endpoint]) {
            uint32_t router = placings[endpoint]->router;
            place = (struct place){router, graph->nodes[router].terminals};
            graph->nodes[place.router].terminals = graph->nodes[place.router + layout->exit_offset].terminals =
                place.terminal + 1;
        }
        graph->entrances[endpoint] = place;
        graph->exits[endpoint] = (struct place){place.router + layout->exit_offset, place.terminal};
    }
    return true;
}
