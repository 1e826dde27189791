#include "noc/router.h"

bool network_plan(const struct hardware *hardware, uint32_t endpoints, struct network_plan *plan, struct error *error)
{
    *plan = (struct network_plan){.config = &hardware->noc, .endpoints = endpoints};
    return (plan->topology = hardware_policy(hardware, "noc.topology", topologies, error)) &&
           (plan->routing = hardware_policy(hardware, "noc.routing", routings, error)) &&
           (plan->allocator = hardware_policy(hardware, "noc.router.allocator", allocator_policies, error)) &&
           plan->topology->lay_out(hardware, endpoints, &plan->layout, error);
}

static void connect_links(struct network *network, struct router *router)
{
    const struct layout *layout = &network->plan.layout;
    for (uint32_t link = 0; link < layout->links; link++) {
        uint32_t other_router = 0, other_link = 0;
        if (!network->plan.topology->neighbour(layout, router->index, link, &other_router, &other_link))
            continue;
        router->ports[layout->concentration + link].peer = &network->routers[other_router];
        router->ports[layout->concentration + link].peer_slot = layout->concentration + other_link;
    }
}

struct network *network_create(const struct network_plan *plan, struct arena *arena, struct clock_domain *domain)
{
    const struct layout *layout = &plan->layout;
    struct network *network = ARENA_NEW(arena, struct network, 1);
    *network = (struct network){*plan, ARENA_NEW(arena, struct router, layout->routers),
                                ARENA_NEW(arena, struct place, plan->endpoints)};
    for (uint32_t i = 0; i < layout->routers; i++) {
        router_init(&network->routers[i], arena, network, i);
        connect_links(network, &network->routers[i]);
        clock_add(domain, arena, &network->routers[i].clocked);
    }
    for (uint64_t endpoint = 0; endpoint < plan->endpoints; endpoint++) {
        uint32_t position = (uint32_t)(endpoint * layout->routers * layout->concentration / plan->endpoints);
        network->places[endpoint] = (struct place){position / layout->concentration, position % layout->concentration};
    }
    return network;
}

static struct terminal *terminal_of(struct network *network, uint32_t endpoint)
{
    return &network->routers[network->places[endpoint].router].terminals[network->places[endpoint].port];
}

struct mailbox *network_entrance(struct network *network, uint32_t endpoint)
{
    return &terminal_of(network, endpoint)->entrance;
}

void network_set_exit(struct network *network, uint32_t endpoint, struct mailbox *exit)
{
    terminal_of(network, endpoint)->exit = exit;
}
