/* The patterns are those of Dally and Towles (2004). Each endpoint creates packets as a Bernoulli process, into a queue
 * with no end; that is only a count of cycles, since a packet is drawn when it comes to the front. */
#include "noc/traffic.h"

#include "base/pool.h"

#include <math.h>
#include <strings.h>

/* A network is saturated if it falls this far behind what is offered, or cannot clear the measured packets in as long
 * again. */
#define LEAST_ACCEPTED_SHARE 0.97
enum { LEAST_STEADY_CYCLES = 500 };

struct test_packet {
    struct packet packet;
    uint64_t created_cycle;
};

struct source {
    struct clocked clocked;
    struct traffic *traffic;
    uint32_t index;
    uint64_t random, next_cycle; /* at which its next packet is, or was, created */
    struct port *entrance, exit;
};

struct traffic {
    struct clocked timekeeper;
    struct network *network;
    struct traffic_options options;
    const struct pattern *pattern;
    struct source *sources;
    struct pool packets;
    uint64_t start_cycle, end_cycle; /* of what is measured */
    uint64_t sent, received, latency_cycles, hops, accepted_flits;
    bool is_over, is_saturated;
};

static uint64_t draw(struct source *source)
{
    return scramble(source->random++);
}

static double draw_fraction(struct source *source)
{
    return (double)((draw(source) >> 11) + 1) * 0x1p-53;
}

static uint32_t endpoint_count(const struct source *source)
{
    return source->traffic->network->plan->graph.endpoints;
}

static uint32_t uniform(struct source *source)
{
    return (uint32_t)(draw(source) % endpoint_count(source));
}

static uint32_t hotspot(struct source *source)
{
    return draw_fraction(source) <= source->traffic->options.hot_share ? source->traffic->options.hot_endpoint
                                                                       : uniform(source);
}

static uint32_t square_root(uint32_t count)
{
    return (uint32_t)lround(sqrt(count));
}

static uint32_t transpose(struct source *source)
{
    uint32_t side = square_root(endpoint_count(source));
    return source->index % side * side + source->index / side;
}

static uint32_t complement(struct source *source)
{
    return endpoint_count(source) - 1 - source->index;
}

/* Moves each digit of a router's coordinates on. Endpoints that do not fill the routers alike are taken for one ring.
 */
static uint32_t shifted(const struct source *source, bool by_half)
{
    const struct layout *layout = &source->traffic->network->plan->graph.layout;
    uint32_t count = endpoint_count(source), radix = layout->radix,
             places = (uint32_t)bounded_power(radix, layout->dimensions);
    if (count % places)
        radix = places = count;
    uint32_t moved = source->index % (count / places), step = by_half ? (radix + 1) / 2 - 1 : 1;
    for (uint32_t weight = count / places; weight < count; weight *= radix)
        moved += (source->index / weight + step) % radix * weight;
    return moved;
}

static uint32_t tornado(struct source *source)
{
    return shifted(source, true);
}

static uint32_t neighbor(struct source *source)
{
    return shifted(source, false);
}

static const struct pattern {
    const char *name;
    uint32_t (*destination)(struct source *source);
} patterns[] = {{"uniform", uniform}, {"transpose", transpose}, {"bitcomp", complement},
                {"tornado", tornado}, {"neighbor", neighbor},   {"hotspot", hotspot}};

static const struct pattern *find_pattern(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (strcasecmp(patterns[i].name, name) == 0)
            return &patterns[i];
    return NULL;
}

bool traffic_check(const struct network_plan *plan, const struct traffic_options *options, struct error *error)
{
    const struct pattern *pattern = find_pattern(options->pattern);
    uint32_t count = plan->graph.endpoints;
    if (!pattern) {
        error_write(error, "the traffic \"%s\" is not one of", options->pattern);
        for (size_t i = 0; i < COUNT_OF(patterns); i++)
            error_append(error, "%s %s", i ? "," : "", patterns[i].name);
        return false;
    }
    if (pattern->destination == transpose && square_root(count) * square_root(count) != count)
        return error_set(error, "transpose traffic needs a square number of endpoints, and this network has %u", count);
    return options->hot_endpoint < count || error_set(error, "the hot endpoint must be one of 0 to %u", count - 1);
}

static void plan_next_packet(struct source *source)
{
    const struct traffic_options *options = &source->traffic->options;
    double chance = options->load / options->packet_flits;
    source->next_cycle += 1 + (chance < 1 ? (uint64_t)MIN(log(draw_fraction(source)) / log1p(-chance), 0x1p60) : 0);
}

static bool is_measured(const struct traffic *traffic, uint64_t cycle)
{
    return cycle >= traffic->start_cycle && cycle < traffic->end_cycle;
}

/* The tail came out a cycle before it can be taken. */
static void receive(struct traffic *traffic, struct test_packet *packet, uint64_t cycle)
{
    traffic->accepted_flits += is_measured(traffic, cycle) ? packet->packet.flits : 0;
    if (is_measured(traffic, packet->created_cycle)) {
        traffic->received++;
        traffic->latency_cycles += cycle - 1 - packet->created_cycle;
        traffic->hops += packet->packet.hops;
    }
    pool_return(&traffic->packets, packet);
}

static void send(struct source *source)
{
    struct traffic *traffic = source->traffic;
    struct test_packet *packet = pool_take(&traffic->packets);
    *packet = (struct test_packet){
        {.destination = traffic->pattern->destination(source), .flits = traffic->options.packet_flits},
        source->next_cycle};
    traffic->sent += is_measured(traffic, source->next_cycle);
    port_put(source->entrance, &source->clocked, &packet->packet.item);
    plan_next_packet(source);
}

static void tick_source(struct clocked *clocked, uint64_t cycle)
{
    struct source *source = (struct source *)clocked;
    for (struct test_packet *packet = NULL; (packet = port_take(&source->exit));)
        receive(source->traffic, packet, cycle);
    if (source->next_cycle <= cycle) {
        if (!port_has_room(source->entrance, clocked))
            return;
        if (source->traffic->packets.left)
            send(source);
    }
    clocked_wake_at(clocked, source->next_cycle);
}

static void tick_timekeeper(struct clocked *clocked, uint64_t cycle)
{
    if (cycle >= ((struct traffic *)clocked)->end_cycle)
        clocked_request_commit(clocked);
    clocked_wake_at(clocked, ((struct traffic *)clocked)->end_cycle);
}

/* What was created but is still waiting is the cycles by which the sources are behind, at the rate of the load. */
static void judge(struct clocked *clocked, uint64_t cycle)
{
    struct traffic *traffic = (struct traffic *)clocked;
    uint32_t count = traffic->network->plan->graph.endpoints;
    double cycles_behind = 0;
    for (uint32_t i = 0; i < count; i++)
        cycles_behind += (double)(traffic->end_cycle - MIN(traffic->sources[i].next_cycle, traffic->end_cycle));
    const struct traffic_options *options = &traffic->options;
    double waiting = cycles_behind * options->load, offered = (double)traffic->sent * options->packet_flits + waiting;
    double allowed = (1 - LEAST_ACCEPTED_SHARE) * offered + (double)count * options->packet_flits;
    /* In a short run, what is only on its way would pass for a shortfall. */
    bool is_steady = MIN(options->warm_up_cycles, options->measured_cycles) >= LEAST_STEADY_CYCLES;
    bool is_clear = cycles_behind == 0 && traffic->received == traffic->sent;
    traffic->is_saturated =
        (cycle == traffic->end_cycle && (is_steady ? offered - (double)traffic->accepted_flits : waiting) > allowed) ||
        (!is_clear && cycle >= 2 * traffic->end_cycle + LEAST_STEADY_CYCLES);
    traffic->is_over = is_clear || traffic->is_saturated;
}

struct traffic *traffic_create(struct network *network, const struct traffic_options *options)
{
    /* Only ideal routers, once they are saturated, hold so many. */
    enum { EXIT_PACKETS = 4, MOST_PACKETS = 1 << 23 };
    uint32_t count = network->plan->graph.endpoints;
    struct traffic *traffic = ARENA_NEW(network->arena, struct traffic, 1);
    *traffic = (struct traffic){{"timekeeper", tick_timekeeper, judge},
                                network,
                                *options,
                                find_pattern(options->pattern),
                                ARENA_NEW(network->arena, struct source, count),
                                .start_cycle = options->warm_up_cycles + 1,
                                .end_cycle = options->warm_up_cycles + 1 + options->measured_cycles};
    pool_init(&traffic->packets, network->arena, MOST_PACKETS, sizeof(struct test_packet));
    clock_add(network->domain, network->arena, &traffic->timekeeper);
    for (uint32_t i = 0; i < count; i++) {
        struct source *source = &traffic->sources[i];
        *source = (struct source){{"source", tick_source}, traffic, i, scramble(scramble(options->seed) + i)};
        source->entrance = network_connect_sender(network, i, &source->clocked);
        plan_next_packet(source);
        port_init(&source->exit, &source->clocked, EXIT_PACKETS, PORT_NEXT_EDGE);
        network_connect_receiver(network, i, &source->exit);
        clock_add(network->domain, network->arena, &source->clocked);
    }
    return traffic;
}

void traffic_start(struct traffic *traffic)
{
    clocked_wake_after(&traffic->timekeeper, 0);
    for (uint32_t i = 0; i < traffic->network->plan->graph.endpoints; i++)
        clocked_wake_after(&traffic->sources[i].clocked, 0);
}

const bool *traffic_is_over(const struct traffic *traffic)
{
    return &traffic->is_over;
}

struct traffic_figures traffic_figures(const struct traffic *traffic)
{
    double endpoint_cycles = (double)traffic->network->plan->graph.endpoints * (double)traffic->options.measured_cycles;
    return (struct traffic_figures){traffic->is_saturated, (double)traffic->accepted_flits / endpoint_cycles,
                                    (double)traffic->latency_cycles / (double)traffic->received,
                                    (double)traffic->hops / (double)traffic->received};
}
