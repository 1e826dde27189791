#include "noc/traffic_pattern.h"

#include <math.h>
#include <strings.h>

static uint64_t draw(struct traffic_sender *sender)
{
    return scramble(sender->random_state++);
}

double traffic_draw_fraction(struct traffic_sender *sender)
{
    return (double)((draw(sender) >> 11) + 1) * 0x1p-53;
}

static uint32_t square_root(uint32_t count)
{
    return (uint32_t)lround(sqrt(count));
}

static uint32_t uniform(struct traffic_sender *sender)
{
    return (uint32_t)(draw(sender) % sender->graph->endpoints);
}

static uint32_t hotspot(struct traffic_sender *sender)
{
    bool is_hot = traffic_draw_fraction(sender) <= sender->hot_share;
    return is_hot ? sender->hot_endpoint : uniform(sender);
}

/* With the endpoints in a square, swaps the row and the column. */
static uint32_t transpose(struct traffic_sender *sender)
{
    uint32_t side = square_root(sender->graph->endpoints);
    return sender->endpoint % side * side + sender->endpoint / side;
}

static uint32_t bit_complement(struct traffic_sender *sender)
{
    return sender->graph->endpoints - 1 - sender->endpoint;
}

/* Moves each of the sender's coordinates on, by one or by just under half of the radix, and keeps its terminal. If the
 * endpoints do not fill the routers alike, they are taken for one ring. */
static uint32_t shift_coordinates(const struct traffic_sender *sender, bool by_half)
{
    const struct graph_layout *layout = &sender->graph->layout;
    uint32_t endpoints = sender->graph->endpoints;
    uint32_t radix = layout->radix;
    uint32_t routers = (uint32_t)bounded_power(radix, layout->dimensions);
    if (endpoints % routers) {
        radix = endpoints;
        routers = endpoints;
    }
    uint32_t concentration = endpoints / routers;
    uint32_t shift = by_half ? (radix + 1) / 2 - 1 : 1;
    uint32_t destination = sender->endpoint % concentration;
    for (uint32_t weight = concentration; weight < endpoints; weight *= radix)
        destination += (sender->endpoint / weight + shift) % radix * weight;
    return destination;
}

static uint32_t tornado(struct traffic_sender *sender)
{
    return shift_coordinates(sender, true);
}

static uint32_t neighbor(struct traffic_sender *sender)
{
    return shift_coordinates(sender, false);
}

static const struct traffic_pattern patterns[] = {
    {.name = "uniform", .destination = uniform},
    {.name = "transpose", .destination = transpose, .needs_square = true},
    {.name = "bitcomp", .destination = bit_complement},
    {.name = "tornado", .destination = tornado},
    {.name = "neighbor", .destination = neighbor},
    {.name = "hotspot", .destination = hotspot},
};

const struct traffic_pattern *traffic_pattern_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (strcasecmp(patterns[i].name, name) == 0)
            return &patterns[i];
    return NULL;
}

bool traffic_pattern_check(const char *name, uint32_t endpoints, struct error *error)
{
    const struct traffic_pattern *pattern = traffic_pattern_named(name);
    if (!pattern) {
        error_write(error, "the traffic \"%s\" is not one of", name);
        for (size_t i = 0; i < COUNT_OF(patterns); i++)
            error_append(error, "%s %s", i ? "," : "", patterns[i].name);
        return false;
    }
    uint32_t side = square_root(endpoints);
    if (pattern->needs_square && side * side != endpoints)
        return error_set(error, "%s traffic needs a square number of endpoints, and this network has %u", pattern->name,
                         endpoints);
    return true;
}
