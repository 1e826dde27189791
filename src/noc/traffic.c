/* Each endpoint creates packets as a Bernoulli process, into a queue with no end. That queue is only a count of cycles,
 * since a packet is drawn when it comes to the front. */
#include "noc/traffic.h"

#include "base/clocked/pool.h"
#include "noc/traffic_pattern.h"

#include <math.h>

/* A network is saturated if it accepts less than this share of what is offered, or if it cannot clear the measured
 * packets in as long again. */
#define LEAST_ACCEPTED_SHARE 0.97
/* A warm-up or a measurement that is shorter than this shows no steady state. */
enum { LEAST_STEADY_CYCLES = 500 };
/* The capacity of an endpoint's own port. */
enum { EXIT_PACKETS = 4 };
/* Only ideal routers, once they are saturated, hold so many packets. */
enum { MOST_PACKETS = 1 << 23 };

struct test_packet {
    struct packet packet;
    uint64_t created_cycle;
};

/* One endpoint, which both sends and receives. */
struct source {
    struct clocked clocked;
    struct traffic *traffic;
    struct traffic_sender sender;
    uint64_t next_cycle; /* in which its next packet is, or was, created */
    struct port *entrance, exit;
};

struct traffic {
    struct clocked timekeeper; /* decides when the measurement is over */
    struct traffic_options options;
    const struct traffic_pattern *pattern;
    struct source *sources;
    uint32_t source_count;
    struct pool packets;
    uint64_t start_cycle, end_cycle; /* of the measurement */
    /* Of the packets that were created during it. The last two are sums over those that were received. */
    uint64_t sent, received, latency_cycles, hops;
    uint64_t accepted_flits; /* that arrived during it */
    bool is_over, is_saturated;
};

bool traffic_check(const struct network_plan *plan, const struct traffic_options *options, struct error *error)
{
    uint32_t endpoints = plan->graph.endpoints;
    if (!traffic_pattern_check(options->pattern, endpoints, error))
        return false;
    if (options->hot_endpoint >= endpoints)
        return error_set(error, "the hot endpoint must be one of 0 to %u", endpoints - 1);
    return true;
}

/* The endpoints */

/* Draws the cycle of a source's next packet. The gaps of a Bernoulli process have a geometric distribution. */
static void plan_next_packet(struct source *source)
{
    const struct traffic_options *options = &source->traffic->options;
    double chance = options->load / options->packet_flits;
    source->next_cycle++;
    if (chance >= 1)
        return;
    /* The first of two draws is not used. It stays, so that a seed gives the figures that users have stored. */
    traffic_draw_fraction(&source->sender);
    double idle_cycles = log(traffic_draw_fraction(&source->sender)) / log1p(-chance);
    source->next_cycle += (uint64_t)MIN(idle_cycles, 0x1p60);
}

static bool is_measured(const struct traffic *traffic, uint64_t cycle)
{
    return cycle >= traffic->start_cycle && cycle < traffic->end_cycle;
}

static void receive(struct traffic *traffic, struct test_packet *packet, uint64_t cycle)
{
    if (is_measured(traffic, cycle))
        traffic->accepted_flits += packet->packet.flits;
    if (is_measured(traffic, packet->created_cycle)) {
        traffic->received++;
        /* The tail came out a cycle before the packet could be taken. */
        traffic->latency_cycles += cycle - 1 - packet->created_cycle;
        traffic->hops += packet->packet.hops;
    }
    pool_return(&traffic->packets, packet);
}

static void send(struct source *source)
{
    struct traffic *traffic = source->traffic;
    uint32_t destination = traffic->pattern->destination(&source->sender);
    struct test_packet *packet = pool_take(&traffic->packets);
    *packet = (struct test_packet){.packet = {.destination = destination, .flits = traffic->options.packet_flits},
                                   .created_cycle = source->next_cycle};
    if (is_measured(traffic, packet->created_cycle))
        traffic->sent++;
    port_put(source->entrance, &source->clocked, &packet->packet.item);
    plan_next_packet(source);
}

static void tick_source(struct clocked *clocked, uint64_t cycle)
{
    struct source *source = (struct source *)clocked;
    while (port_peek(&source->exit))
        receive(source->traffic, port_take(&source->exit), cycle);
    if (source->next_cycle <= cycle) {
        /* The port wakes the source when it has room. */
        if (!port_has_room(source->entrance, clocked))
            return;
        if (source->traffic->packets.left)
            send(source);
    }
    clocked_wake_at(clocked, source->next_cycle);
}

/* The timekeeper */

static void tick_timekeeper(struct clocked *clocked, uint64_t cycle)
{
    const struct traffic *traffic = (const struct traffic *)clocked;
    if (cycle >= traffic->end_cycle)
        clocked_request_commit(clocked);
    clocked_wake_at(clocked, traffic->end_cycle);
}

/* The cycles by which the sources are behind the end of the measurement, summed over them. */
static double cycles_behind(const struct traffic *traffic)
{
    double cycles = 0;
    for (uint32_t i = 0; i < traffic->source_count; i++)
        cycles += (double)(traffic->end_cycle - MIN(traffic->sources[i].next_cycle, traffic->end_cycle));
    return cycles;
}

/* Whether the network has accepted too little of what was offered. It is asked as the measurement ends. */
static bool has_fallen_behind(const struct traffic *traffic)
{
    const struct traffic_options *options = &traffic->options;
    double waiting_flits = cycles_behind(traffic) * options->load;
    double offered_flits = (double)traffic->sent * options->packet_flits + waiting_flits;
    double allowed_flits =
        (1 - LEAST_ACCEPTED_SHARE) * offered_flits + (double)traffic->source_count * options->packet_flits;
    /* In a short run, what is only on its way would pass for a shortfall. */
    bool is_steady = MIN(options->warm_up_cycles, options->measured_cycles) >= LEAST_STEADY_CYCLES;
    double missing_flits = is_steady ? offered_flits - (double)traffic->accepted_flits : waiting_flits;
    return missing_flits > allowed_flits;
}

/* Decides, after each cycle from the end of the measurement on, whether there is more to wait for. */
static void commit_timekeeper(struct clocked *clocked, uint64_t cycle)
{
    struct traffic *traffic = (struct traffic *)clocked;
    bool is_clear = cycles_behind(traffic) == 0 && traffic->received == traffic->sent;
    bool is_overdue = !is_clear && cycle >= 2 * traffic->end_cycle + LEAST_STEADY_CYCLES;
    traffic->is_saturated = is_overdue || (cycle == traffic->end_cycle && has_fallen_behind(traffic));
    traffic->is_over = is_clear || traffic->is_saturated;
}

/* Setting up */

static void add_source(struct traffic *traffic, struct network *network, uint32_t endpoint)
{
    const struct traffic_options *options = &traffic->options;
    struct source *source = &traffic->sources[endpoint];
    *source = (struct source){.clocked = {.kind = "source", .tick = tick_source},
                              .traffic = traffic,
                              .sender = {.graph = &network->plan->graph,
                                         .endpoint = endpoint,
                                         .hot_endpoint = options->hot_endpoint,
                                         .hot_share = options->hot_share,
                                         .random_state = scramble(scramble(options->seed) + endpoint)}};
    plan_next_packet(source);
    source->entrance = network_connect_sender(network, endpoint, &source->clocked);
    port_init(&source->exit, &source->clocked, EXIT_PACKETS, PORT_NEXT_EDGE);
    network_connect_receiver(network, endpoint, &source->exit);
    clock_add(network->routers.domain, network->routers.arena, &source->clocked);
}

struct traffic *traffic_create(struct network *network, const struct traffic_options *options)
{
    struct arena *arena = network->routers.arena;
    uint32_t endpoints = network->plan->graph.endpoints;
    struct traffic *traffic = ARENA_NEW(arena, struct traffic, 1);
    *traffic =
        (struct traffic){.timekeeper = {.kind = "timekeeper", .tick = tick_timekeeper, .commit = commit_timekeeper},
                         .options = *options,
                         .pattern = traffic_pattern_named(options->pattern),
                         .sources = ARENA_NEW(arena, struct source, endpoints),
                         .source_count = endpoints,
                         .start_cycle = options->warm_up_cycles + 1,
                         .end_cycle = options->warm_up_cycles + 1 + options->measured_cycles};
    pool_init(&traffic->packets, arena, MOST_PACKETS, sizeof(struct test_packet));
    clock_add(network->routers.domain, arena, &traffic->timekeeper);
    for (uint32_t i = 0; i < endpoints; i++)
        add_source(traffic, network, i);
    return traffic;
}

void traffic_start(struct traffic *traffic)
{
    clocked_wake_after(&traffic->timekeeper, 0);
    for (uint32_t i = 0; i < traffic->source_count; i++)
        clocked_wake_after(&traffic->sources[i].clocked, 0);
}

const bool *traffic_is_over(const struct traffic *traffic)
{
    return &traffic->is_over;
}

struct traffic_figures traffic_figures(const struct traffic *traffic)
{
    double endpoint_cycles = (double)traffic->source_count * (double)traffic->options.measured_cycles;
    return (struct traffic_figures){.is_saturated = traffic->is_saturated,
                                    .accepted = (double)traffic->accepted_flits / endpoint_cycles,
                                    .latency = (double)traffic->latency_cycles / (double)traffic->received,
                                    .hops = (double)traffic->hops / (double)traffic->received};
}
