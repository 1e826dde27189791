/* The graph of the hardware file's channels. */
#include "noc/policy.h"

static bool lay_out(const struct hardware *hardware, uint32_t endpoints, struct layout *layout, struct error *error)
{
    const struct noc_lists *lists = &hardware->noc_lists;
    uint32_t routers = 0;
    for (size_t i = 0; i < lists->channel_count; i++)
        routers = MAX(routers, MAX(lists->channels[i].from, lists->channels[i].to) + 1);
    if (!routers) {
        hardware_blame(hardware, "noc.topology", error,
                       "a graph needs <channel from=\"...\" to=\"...\"/> inside <noc>");
        return false;
    }
    uint32_t concentration = (uint32_t)(endpoints ? ceil_div(endpoints, routers) : hardware->noc.concentration);
    *layout = (struct layout){routers, routers, 1, .entries = routers, .concentration = concentration};
    return true;
}

static bool is_joined(const struct graph *graph, uint32_t from, uint32_t to)
{
    FOR_EACH_ITEM(link, &graph->nodes[from].links)
        if (link->peer == to && link->sends)
            return true;
    return false;
}

/* Adds the links of one element, side by side. */
static void add_links(struct graph *graph, const struct listed_channel *channel, uint32_t from, uint32_t to,
                      bool is_one_way)
{
    for (uint32_t i = 0; i < (channel->count == NOT_LISTED ? 1 : channel->count); i++) {
        graph_join(graph, from, NEXT_LINK, to, NEXT_LINK, is_one_way);
        graph->nodes[from].links.items[graph->nodes[from].links.count - 1].listing = channel;
        graph->nodes[to].links.items[graph->nodes[to].links.count - 1].listing = channel;
    }
}

/* A channel that is listed again, as by a file that breaks one of its base's, is the same channel. */
static void connect(struct graph *graph, const struct hardware *hardware)
{
    const struct noc_lists *lists = &hardware->noc_lists;
    for (const struct listed_channel *channel = lists->channels; channel < lists->channels + lists->channel_count;
         channel++) {
        bool needs_way_back = !channel->is_one_way && !is_joined(graph, channel->to, channel->from);
        if (!is_joined(graph, channel->from, channel->to))
            add_links(graph, channel, channel->from, channel->to, !needs_way_back);
        else if (needs_way_back)
            add_links(graph, channel, channel->to, channel->from, true);
    }
}

const struct topology listed_topology = {"graph", lay_out, connect};
