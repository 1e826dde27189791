/* Routing by tables, for any graph, with the up/down rule of Autonet (Schroeder and others, 1991).
 *
 * The routers are ranked. A hop to a lower rank is "up", and any other is "down". A path that never goes up after it
 * has gone down cannot be part of a cycle, so it cannot deadlock. Where one-way channels leave no such path, the VCs
 * are split into layers, and each turn from down to up moves a packet to the next layer. A packet takes one of the
 * shortest paths that are allowed, at random.
 *
 * A packet's state is twice its layer, plus one if it has gone down within that layer. */
#include "base/invariant.h"
#include "noc/routing/routing.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_TABLE_ROUTERS = 1024, MAX_LAYERS = 8, UNREACHABLE = UINT16_MAX };

struct routing_table {
    uint32_t layers, routers;
    const uint32_t *ranks; /* by router */
    uint16_t *hops;        /* that are left to the goal: by goal, then by state, then by router */
    uint64_t total_hops;   /* over all pairs of routers that have endpoints; NEVER if some pair has no path */
    uint32_t stranded_router, stranded_goal; /* such a pair */
};

static uint32_t state_count(const struct routing_table *table)
{
    return 2 * table->layers;
}

/* A packet's state after a hop. It is `state_count` or more if the hop would need a layer beyond the last. */
static uint32_t state_after(const struct routing_table *table, uint32_t state, uint32_t from, uint32_t to)
{
    bool goes_up = table->ranks[to] < table->ranks[from];
    return goes_up ? state + state % 2 : state | 1;
}

/* The part of the table for one goal. `entry_of` gives an index into it. */
static uint16_t *hops_to(const struct routing_table *table, uint32_t goal)
{
    return table->hops + (size_t)goal * state_count(table) * table->routers;
}

static uint32_t entry_of(const struct routing_table *table, uint32_t state, uint32_t router)
{
    return state * table->routers + router;
}

/* Making a table */

/* A breadth-first search that goes backwards from one goal. */
struct search {
    uint16_t *hops;
    uint32_t *queue; /* of entries */
    uint32_t queued;
};

static void reach(struct search *search, uint32_t entry, uint32_t hops)
{
    search->hops[entry] = (uint16_t)hops;
    search->queue[search->queued++] = entry;
}

/* Reaches each state and router from which one hop leads to `entry`. */
static void reach_predecessors(const struct graph *graph, const struct routing_table *table, struct search *search,
                               uint32_t entry)
{
    uint32_t state = entry / table->routers;
    uint32_t router = entry % table->routers;
    /* A hop raises the state by at most one. */
    uint32_t least_state_before = state ? state - 1 : 0;
    FOR_EACH_ITEM(link, &graph->nodes[router].links) {
        if (!link->exists || !graph_link_back(graph, link)->sends)
            continue;
        for (uint32_t before = least_state_before; before <= state; before++) {
            uint32_t predecessor = entry_of(table, before, link->peer);
            if (search->hops[predecessor] == UNREACHABLE && state_after(table, before, link->peer, router) == state)
                reach(search, predecessor, search->hops[entry] + 1U);
        }
    }
}

/* Fills in the table for one goal. `queue` is room for all its entries. */
static void find_hops_to(const struct graph *graph, const struct routing_table *table, uint32_t goal, uint32_t *queue)
{
    struct search search = {.hops = hops_to(table, goal), .queue = queue};
    memset(search.hops, 0xff, sizeof *search.hops * state_count(table) * table->routers);
    for (uint32_t state = 0; state < state_count(table); state++)
        reach(&search, entry_of(table, state, goal), 0);
    for (uint32_t i = 0; i < search.queued; i++)
        reach_predecessors(graph, table, &search, queue[i]);
}

/* Marks the routers at which `places` has an endpoint. */
static bool *routers_with(const struct graph *graph, const struct place *places)
{
    bool *has_one = ARENA_NEW(graph->arena, bool, graph->layout.routers);
    for (uint32_t endpoint = 0; endpoint < graph->endpoints; endpoint++)
        has_one[places[endpoint].router] = true;
    return has_one;
}

static struct routing_table make_table(const struct graph *graph, const uint32_t *ranks, uint32_t layers)
{
    uint32_t routers = graph->layout.routers;
    struct routing_table table = {.layers = layers, .routers = routers, .ranks = ranks};
    table.hops = ARENA_NEW(graph->arena, uint16_t, (size_t)routers * state_count(&table) * routers);
    uint32_t *queue = ARENA_NEW(graph->arena, uint32_t, state_count(&table) * routers);
    const bool *sends = routers_with(graph, graph->entrances);
    const bool *receives = routers_with(graph, graph->exits);
    for (uint32_t goal = 0; goal < routers; goal++) {
        if (!receives[goal])
            continue;
        find_hops_to(graph, &table, goal, queue);
        for (uint32_t from = 0; from < routers; from++) {
            if (!sends[from])
                continue;
            uint16_t hops = hops_to(&table, goal)[entry_of(&table, 0, from)];
            if (hops == UNREACHABLE)
                return (struct routing_table){.total_hops = NEVER, .stranded_router = from, .stranded_goal = goal};
            table.total_hops += hops;
        }
    }
    return table;
}

/* Ranking the routers */

/* Ranks the routers, from 1, in the order in which they are reached from `root`. Those that are not reached get 0. */
static uint32_t *rank_by_distance(const struct graph *graph, uint32_t root, bool needs_both_ways)
{
    uint32_t *ranks = ARENA_NEW(graph->arena, uint32_t, graph->layout.routers);
    uint32_t *queue = ARENA_NEW(graph->arena, uint32_t, graph->layout.routers);
    uint32_t reached = 1;
    queue[0] = root;
    ranks[root] = 1;
    for (uint32_t i = 0; i < reached; i++)
        FOR_EACH_ITEM(link, &graph->nodes[queue[i]].links) {
            if (!link->sends || ranks[link->peer])
                continue;
            if (needs_both_ways && !graph_link_back(graph, link)->sends)
                continue;
            queue[reached++] = link->peer;
            ranks[link->peer] = reached;
        }
    return ranks;
}

/* Ranks the routers that have no rank yet after all the others, in the order of their numbers. */
static uint32_t *rank_rest_by_number(const struct graph *graph, uint32_t *ranks)
{
    for (uint32_t router = 0; router < graph->layout.routers; router++)
        if (!ranks[router])
            ranks[router] = graph->layout.routers + 1 + router;
    return ranks;
}

/* Of the tables with the fewest layers that deliver every packet, gives the one with the shortest paths. If there is
 * none, it gives the last that it tried. */
static struct routing_table make_best_table(const struct graph *graph, uint32_t most_layers)
{
    uint32_t root = graph->entrances[0].router;
    const uint32_t *rankings[] = {
        /* By number, which suits a regular topology. */
        rank_rest_by_number(graph, ARENA_NEW(graph->arena, uint32_t, graph->layout.routers)),
        /* By distance over two-way channels, which serves wherever those join all the routers. */
        rank_rest_by_number(graph, rank_by_distance(graph, root, true)),
        /* By distance over any channels. */
        rank_rest_by_number(graph, rank_by_distance(graph, root, false)),
    };
    struct routing_table best = {.total_hops = NEVER};
    for (uint32_t layers = 1; layers <= most_layers && best.total_hops == NEVER; layers++)
        for (size_t i = 0; i < COUNT_OF(rankings); i++) {
            struct routing_table table = make_table(graph, rankings[i], layers);
            if (best.total_hops == NEVER || table.total_hops < best.total_hops)
                best = table;
        }
    return best;
}

/* Says why a table has no path between two routers. */
static void explain_stranding(const struct graph *graph, const struct hardware *hardware,
                              const struct routing_table *table, struct error *error)
{
    const char *paths = "noc.routing noc.topology noc.router.vcs";
    bool has_some_path = rank_by_distance(graph, table->stranded_router, false)[table->stranded_goal] != 0;
    if (has_some_path)
        hardware_blame(hardware, paths, error,
                       "the one-way channels from router %u to router %u could deadlock with noc.router.vcs=\"%" PRIu64
                       "\"; give more, or number the routers along the way",
                       table->stranded_router, table->stranded_goal, hardware->noc.router.vcs);
    else
        hardware_blame(hardware, paths, error,
                       "the network cannot deliver: no working channels lead from router %u to router %u",
                       table->stranded_router, table->stranded_goal);
}

static bool prepare(struct routing_plan *plan, const struct hardware *hardware, struct error *error)
{
    const struct graph *graph = plan->graph;
    if (graph->layout.routers > MAX_TABLE_ROUTERS) {
        hardware_blame(hardware, "noc.routing noc.topology noc.radix noc.dimensions", error,
                       "tables can route %d routers, and this %s has %u", MAX_TABLE_ROUTERS, hardware->noc.topology,
                       graph->layout.routers);
        return false;
    }
    struct routing_table table = make_best_table(graph, (uint32_t)MIN(hardware->noc.router.vcs, MAX_LAYERS));
    if (table.total_hops == NEVER) {
        explain_stranding(graph, hardware, &table, error);
        return false;
    }
    plan->tables = arena_copy(graph->arena, &table, sizeof table);
    return true;
}

/* Using the table */

/* A packet's state shows in how it came: its VC gives the layer, and its link whether it has gone down. */
static uint32_t state_of(const struct routing_plan *plan, struct routing_query query)
{
    const struct routing_table *table = plan->tables;
    if (query.link == FROM_TERMINAL)
        return 0;
    uint32_t layer = 0;
    while (!has_vc(vc_share(plan->all_vcs, layer, table->layers), query.vc))
        layer++;
    uint32_t previous = plan->graph->nodes[query.router].links.items[query.link].peer;
    bool came_down = table->ranks[query.router] > table->ranks[previous];
    return 2 * layer + came_down;
}

static size_t route(const struct routing_plan *plan, struct routing_query query, struct route routes[MAX_ROUTES])
{
    if (query.router == query.goal)
        return 0;
    const struct routing_table *table = plan->tables;
    const struct node *node = &plan->graph->nodes[query.router];
    const uint16_t *hops = hops_to(table, query.goal);
    uint32_t state = state_of(plan, query);
    uint32_t found = 0;
    for (uint32_t i = 0; i < node->links.count; i++) {
        const struct link *link = &node->links.items[i];
        uint32_t after = state_after(table, state, query.router, link->peer);
        if (!link->sends || after >= state_count(table))
            continue;
        if (hops[entry_of(table, after, link->peer)] + 1 != hops[entry_of(table, state, query.router)])
            continue;
        /* The n-th shortest way replaces the choice so far with a chance of 1 in n, so all are equally likely. */
        found++;
        if (scramble((uint64_t)query.random << 32 | query.router << 16 | found) % found == 0)
            routes[0] = (struct route){.link = i, .vcs = vc_share(plan->all_vcs, after / 2, table->layers)};
    }
    INVARIANT(found > 0);
    return 1;
}

const struct routing table_routing = {.name = "table", .prepare = prepare, .route = route};
