/* The topology `graph`: whatever the hardware file's <channel> elements list. */
#include "noc/topology/topology.h"

static bool lay_out(const struct hardware *hardware, uint32_t endpoints, struct graph_layout *layout,
                    struct error *error)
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
    *layout = (struct graph_layout){
        .routers = routers, .radix = routers, .dimensions = 1, .entries = routers, .concentration = concentration};
    return true;
}

static bool has_channel(const struct graph *graph, uint32_t from, uint32_t to)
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
    uint32_t count = channel->count == NOT_LISTED ? 1 : channel->count;
    const struct node *node = &graph->nodes[from];
    for (uint32_t i = 0; i < count; i++) {
        graph_join(graph, from, NEXT_LINK, to, NEXT_LINK, is_one_way);
        struct link *added = &node->links.items[node->links.count - 1];
        added->listing = channel;
        graph_link_back(graph, added)->listing = channel;
    }
}

/* A channel that is listed again, as by a file that breaks one of its base's, is the same channel. */
static void connect(struct graph *graph, const struct hardware *hardware)
{
    for (size_t i = 0; i < hardware->noc_lists.channel_count; i++) {
        const struct listed_channel *channel = &hardware->noc_lists.channels[i];
        bool needs_way_back = !channel->is_one_way && !has_channel(graph, channel->to, channel->from);
        if (!has_channel(graph, channel->from, channel->to))
            add_links(graph, channel, channel->from, channel->to, !needs_way_back);
        else if (needs_way_back)
            add_links(graph, channel, channel->to, channel->from, true);
    }
}

const struct topology listed_topology = {
    .name = "graph", .lay_out = lay_out, .connect = connect, .rules = topology_rules_of_fixed_size};
