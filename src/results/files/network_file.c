#include "results/files/network_file.h"

#include "noc/network.h"
#include "results/files/members.h"

static void write_channels(struct members *members, const struct network_loads *loads)
{
    const char *separator = "\n  ";
    for (uint32_t router = 0; router < loads->graph->layout.routers; router++) {
        const struct node *node = &loads->graph->nodes[router];
        for (uint32_t link = 0; link < node->links.count; link++) {
            if (!node->links.items[link].sends)
                continue;
            fputs(separator, members->stream);
            members_add_count(members, "from", router);
            members_add_count(members, "to", node->links.items[link].peer);
            if (loads->requests) {
                members_add_count(members, "requests", network_flits_on_link(loads->requests, router, link));
                members_add_count(members, "replies", network_flits_on_link(loads->replies, router, link));
            }
            members_end(members);
            separator = ",\n  ";
        }
    }
}

static void write_endpoints(struct members *members, const struct network_loads *loads)
{
    for (uint32_t endpoint = 0; endpoint < loads->graph->endpoints; endpoint++) {
        uint32_t slices = slices_before(loads->hardware, endpoint);
        bool is_slice = slices_before(loads->hardware, endpoint + 1) > slices;
        struct place entrance = loads->graph->entrances[endpoint], exit = loads->graph->exits[endpoint];
        fputs(endpoint ? ",\n  " : "\n  ", members->stream);
        members_add_count(members, is_slice ? "slice" : "sm", is_slice ? slices : endpoint - slices);
        members_add_count(members, "router", entrance.router);
        if (exit.router != entrance.router)
            members_add_count(members, "exit_router", exit.router);
        if (loads->requests) {
            members_add_count(members, "sent",
                              network_flits_from(is_slice ? loads->replies : loads->requests, endpoint));
            members_add_count(members, "received",
                              network_flits_to(is_slice ? loads->requests : loads->replies, endpoint));
        }
        members_end(members);
    }
}

void write_network(FILE *stream, struct network_loads loads)
{
    const struct layout *layout = &loads.graph->layout;
    struct members members = {stream};
    fprintf(stream, "{\"format\": %d, \"routers\": %u, \"radix\": %u, \"dimensions\": %u,\n \"channels\": [",
            NETWORK_FORMAT, layout->routers, layout->radix, layout->dimensions);
    write_channels(&members, &loads);
    fputs("],\n \"endpoints\": [", stream);
    write_endpoints(&members, &loads);
    fputs("\n ]}\n", stream);
}
