/* Applies a hardware file's <channel> elements to a graph: they break channels, or make them longer. */
#include "noc/graph/graph.h"

/* What a <channel> element has met, and done, among the links between its two routers. */
struct alteration {
    bool found_link;
    bool made_link; /* it is the element from which the topology `graph` drew the link */
    bool changed_link;
    bool found_way_back; /* one of the links works in the other direction too */
    /* It lists a two-way channel again from the other end, as a list of each router's neighbours does. */
    bool repeats_way_back;
};

static void alter_link(struct graph *graph, struct link *link, const struct listed_channel *channel,
                       struct alteration *alteration)
{
    struct link *back = graph_link_back(graph, link);
    const struct listed_channel *listing = link->listing;
    bool was_listed_from_other_end = listing && listing->from != channel->from;
    /* Two one-way channels in opposite directions are separate things. */
    if (channel->is_one_way && was_listed_from_other_end && listing->is_one_way)
        return;

    bool breaks_way_there = channel->is_broken && link->sends;
    bool breaks_way_back = channel->is_broken && back->sends && !channel->is_one_way;
    bool is_as_listed = link->sends && back->sends && channel->extra_latency == link->extra_cycles;
    alteration->found_link = true;
    alteration->made_link |= listing == channel;
    alteration->changed_link |= breaks_way_there || breaks_way_back || channel->extra_latency > link->extra_cycles;
    alteration->found_way_back |= back->sends;
    alteration->repeats_way_back |= was_listed_from_other_end && is_as_listed;

    link->extra_cycles = MAX(link->extra_cycles, channel->extra_latency);
    back->extra_cycles = link->extra_cycles;
    if (breaks_way_there)
        link->sends = false;
    if (breaks_way_back)
        back->sends = false;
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
static const char *why_without_effect(const struct listed_channel *channel, struct alteration alteration)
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

bool graph_alter_channels(struct graph *graph, const struct hardware *hardware, struct error *error)
{
    for (size_t i = 0; i < hardware->noc_lists.channel_count; i++) {
        const struct listed_channel *channel = &hardware->noc_lists.channels[i];
        struct alteration alteration = alter_channel(graph, channel);
        if (!alteration.found_link) {
            hardware_blame_item(hardware, channel->source, error, "this %s has no channel from router %u to router %u",
                                hardware->noc.topology, channel->from, channel->to);
            return false;
        }
        const char *reason = why_without_effect(channel, alteration);
        if (reason && item_is_for_this_topology(hardware, channel->source)) {
            hardware_blame_item(hardware, channel->source, error,
                                "the channel from router %u to router %u cannot take effect: %s", channel->from,
                                channel->to, reason);
            return false;
        }
    }
    return true;
}
