/* Puts endpoints on routers: where a hardware file's <endpoint> elements say, or else evenly over the layout. */
#include "noc/graph/graph.h"

/* Finds the endpoint of the SM or the slice that an element names. */
static bool find_endpoint(const struct graph *graph, const struct hardware *hardware,
                          const struct listed_endpoint *listed, uint32_t *endpoint, struct error *error)
{
    bool is_slice = listed->sm == NOT_LISTED;
    uint32_t index = is_slice ? listed->slice : listed->sm;
    for (*endpoint = 0; *endpoint < graph->endpoints; ++*endpoint) {
        struct endpoint_owner owner = endpoint_owner(hardware, *endpoint);
        if (owner.is_slice == is_slice && owner.index == index)
            return true;
    }
    uint32_t count = (uint32_t)(is_slice ? hardware->l2.slices : hardware->sm.count);
    hardware_blame_item(hardware, listed->source, error, "there is no %s %u; they are 0 to %u",
                        is_slice ? "slice" : "SM", index, count - 1);
    return false;
}

/* Refuses an element that names a wrong router. `earlier` is the element that has placed the same endpoint so far, or
 * null. A later file may move the endpoint, but the same file may not. */
static bool check_router(const struct graph *graph, const struct hardware *hardware,
                         const struct listed_endpoint *listed, const struct listed_endpoint *earlier,
                         struct error *error)
{
    uint32_t usable_routers = graph->layout.routers - graph->layout.exit_offset;
    if (listed->router >= usable_routers) {
        hardware_blame_item(hardware, listed->source, error,
                            "router %u can have no endpoint; those that can are 0 to %u", listed->router,
                            usable_routers - 1);
        return false;
    }
    bool contradicts = earlier && earlier->source.file == listed->source.file && earlier->router != listed->router;
    if (contradicts && item_is_for_this_topology(hardware, listed->source)) {
        hardware_blame_item(hardware, listed->source, error, "line %u has already put this endpoint on router %u",
                            earlier->source.line, earlier->router);
        return false;
    }
    return true;
}

/* Notes in `listings`, for each endpoint that the hardware places, the last element that does so. */
static bool find_listings(const struct graph *graph, const struct hardware *hardware,
                          const struct listed_endpoint **listings, struct error *error)
{
    for (size_t i = 0; i < hardware->noc_lists.endpoint_count; i++) {
        const struct listed_endpoint *listed = &hardware->noc_lists.endpoints[i];
        uint32_t endpoint = 0;
        if (!find_endpoint(graph, hardware, listed, &endpoint, error))
            return false;
        if (!check_router(graph, hardware, listed, listings[endpoint], error))
            return false;
        listings[endpoint] = listed;
    }
    return true;
}

/* Gives so many terminals to a router at which endpoints send, and to the one at which they receive. */
static void set_terminals(struct graph *graph, uint32_t router, uint32_t terminals)
{
    graph->nodes[router].terminals = terminals;
    graph->nodes[router + graph->layout.exit_offset].terminals = terminals;
}

/* Adds a terminal to a router, for an endpoint that the hardware file puts there. */
static struct place add_terminal(struct graph *graph, uint32_t router)
{
    struct place place = {.router = router, .terminal = graph->nodes[router].terminals};
    set_terminals(graph, router, place.terminal + 1);
    return place;
}

static uint64_t places_of(const struct graph_layout *layout)
{
    return (uint64_t)layout->entries * layout->concentration;
}

/* Where an endpoint goes if all are spread evenly over the layout's places. */
static struct place usual_place(const struct graph *graph, uint32_t endpoint)
{
    const struct graph_layout *layout = &graph->layout;
    uint32_t position = (uint32_t)(endpoint * places_of(layout) / graph->endpoints);
    return (struct place){.router = layout->first_entry + position / layout->concentration,
                          .terminal = position % layout->concentration};
}

bool graph_place_endpoints(struct graph *graph, const struct hardware *hardware, bool has_gpu, struct error *error)
{
    const struct graph_layout *layout = &graph->layout;
    graph->endpoints = (uint32_t)(has_gpu ? hardware->sm.count + hardware->l2.slices : places_of(layout));
    graph->entrances = ARENA_NEW(graph->arena, struct place, graph->endpoints);
    graph->exits = layout->exit_offset ? ARENA_NEW(graph->arena, struct place, graph->endpoints) : graph->entrances;
    const struct listed_endpoint **listings = ARENA_NEW(graph->arena, const struct listed_endpoint *, graph->endpoints);
    if (has_gpu && !find_listings(graph, hardware, listings, error))
        return false;

    for (uint32_t i = 0; i < layout->entries; i++)
        set_terminals(graph, layout->first_entry + i, layout->concentration);
    for (uint32_t endpoint = 0; endpoint < graph->endpoints; endpoint++) {
        const struct listed_endpoint *listed = listings[endpoint];
        struct place place = listed ? add_terminal(graph, listed->router) : usual_place(graph, endpoint);
        graph->entrances[endpoint] = place;
        graph->exits[endpoint] =
            (struct place){.router = place.router + layout->exit_offset, .terminal = place.terminal};
    }
    return true;
}
