#include "noc/graph/graph.h"

#include "config/rules.h"

/* Makes sure that the router has a link of that number, and returns the number. */
static uint32_t need_link(struct graph *graph, uint32_t router, uint32_t link)
{
    struct node *node = &graph->nodes[router];
    if (link == NEXT_LINK)
        link = (uint32_t)node->links.count;
    while (node->links.count <= link)
        *LIST_PUSH(graph->arena, &node->links) = (struct link){0};
    return link;
}

void graph_join(struct graph *graph, uint32_t from, uint32_t from_link, uint32_t to, uint32_t to_link, bool is_one_way)
{
    from_link = need_link(graph, from, from_link);
    to_link = need_link(graph, to, to_link);
    graph->nodes[from].links.items[from_link] =
        (struct link){.peer = to, .peer_link = to_link, .exists = true, .sends = true};
    graph->nodes[to].links.items[to_link] =
        (struct link){.peer = from, .peer_link = from_link, .exists = true, .sends = !is_one_way};
}

bool item_is_for_this_topology(const struct hardware *hardware, struct item_source source)
{
    return hardware_was_chosen_for(hardware, hardware->noc_lists.files[source.file].layer, "noc.topology");
}
