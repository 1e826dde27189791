/* A network alone, with an endpoint model that sends and sinks packets. */
#include "noc/network.h"
#include "noc/router/input_queued/input_queued.h"
#include "sc/platform.h"
#include "support/rig.h"
#include "system/network_trial.h"

#include <string.h>

enum { ENDPOINTS = 64 };

struct traced_packet {
    struct packet packet;
    uint32_t source;
    uint64_t created_cycle, delivered_cycle;
    unsigned deliveries;
};

struct endpoint {
    struct clocked clocked;
    uint32_t index, takes_every;
    struct port *entrance, exit;
    struct traced_packet *next, *end;
};

struct bench {
    struct hardware hardware;
    struct network_plan plan;
    struct arena arena;
    struct clock_domain domain;
    struct endpoint endpoints[ENDPOINTS];
    struct platform *platform;
};

static void tick(struct clocked *clocked, uint64_t cycle)
{
    struct endpoint *endpoint = (struct endpoint *)clocked;
    struct traced_packet *arrived = cycle % endpoint->takes_every ? NULL : port_take(&endpoint->exit);
    if (arrived) {
        arrived->delivered_cycle = cycle;
        arrived->deliveries += arrived->packet.destination == endpoint->index ? 1 : 100;
    }
    if (endpoint->next < endpoint->end && endpoint->next->created_cycle <= cycle &&
        port_has_room(endpoint->entrance, clocked))
        port_put(endpoint->entrance, clocked, &endpoint->next++->packet.item);
    if (endpoint->exit.count || endpoint->next < endpoint->end)
        clocked_wake_at(clocked, endpoint->exit.count ? 0 : endpoint->next->created_cycle);
}

static void close_bench(void *subject)
{
    struct bench *bench = subject;
    platform_destroy(bench->platform);
    network_plan_free(&bench->plan);
    arena_free(&bench->arena);
}

/* A GPU of 64 endpoints with these elements in its <noc>, and these settings. Null, with an error, if it is refused. */
static struct bench *plan_bench(const char *elements, const char *settings, bool has_gpu, struct error *error)
{
    struct bench *bench = test_alloc(sizeof *bench);
    const char *path =
        test_file("net.xml", test_format("<gpu extends='%s'><sm count='32'/><noc>\n%s</noc></gpu>",
                                         has_gpu ? "v100" : SOURCE_FOLDER "/xml/network/alone.xml", elements));
    test_defer(close_bench, bench);
    bool is_good = hardware_load(&bench->hardware, path, SOURCE_FOLDER "/xml", error);
    for (char *rest = test_format("%s", settings), *setting = NULL; is_good && (setting = strsep(&rest, " "));)
        is_good = !setting[0] || hardware_set(&bench->hardware, setting, error);
    /* As in a stored config.xml, a random mix of settings may leave some unused. */
    hardware_flatten(&bench->hardware);
    return is_good && hardware_check_rules(&bench->hardware, network_rules, error) &&
                   network_plan(&bench->hardware, has_gpu, &bench->plan, error)
               ? bench
               : NULL;
}

/* Endpoint e sends packets[e × each] and the next, until all have been delivered. */
static void run_on(const char *elements, const char *settings, struct traced_packet *packets, size_t each,
                   uint32_t takes_every, bool reversed)
{
    struct error error;
    struct bench *bench = plan_bench(elements, settings, true, &error);
    CHECK_THAT(bench, "%s", error.message);
    clock_init(&bench->domain, "noc", 1000000000);
    struct network *network = network_create(&bench->plan, &bench->arena, &bench->domain);
    for (uint32_t i = 0; i < ENDPOINTS; i++) {
        struct endpoint *endpoint = &bench->endpoints[i];
        *endpoint = (struct endpoint){{"endpoint", tick},
                                      i,
                                      takes_every,
                                      network_connect_sender(network, i, &endpoint->clocked),
                                      .next = packets + i * each,
                                      .end = packets + (i + 1) * each};
        port_init(&endpoint->exit, &endpoint->clocked, 2, PORT_NEXT_EDGE);
        network_connect_receiver(network, i, &endpoint->exit);
        clock_add(&bench->domain, &bench->arena, &endpoint->clocked);
    }
    clock_seal(&bench->domain, &bench->arena);
    CHECK(bench->platform = platform_create(&bench->domain, 1, reversed, &error));
    for (uint32_t i = 0; i < ENDPOINTS; i++)
        clocked_wake_after(&bench->endpoints[i].clocked, 0);
    platform_run(bench->platform, NEVER, &(bool){false}, 50000000);
    for (size_t i = 0; i < ENDPOINTS * each; i++) {
        CHECK_EQ(packets[i].deliveries, 1);
        CHECK_EQ(packets[i].packet.flits_in_order, packets[i].packet.flits);
    }
    CHECK(bench->plan.router_kind != &input_queued_router || input_queued_is_at_rest(&network->routers));
}

static uint32_t apart(uint32_t a, uint32_t b)
{
    return MAX(a, b) - MIN(a, b);
}

static uint32_t round_a_ring(uint32_t a, uint32_t b, uint32_t size)
{
    return MIN(apart(a, b), size - apart(a, b));
}

/* The routers on a shortest path, for each of `shapes`. */
static const char *const shapes[] = {"crossbar",
                                     "mesh",
                                     "mesh noc.routing=table",
                                     "torus",
                                     "torus noc.routing=adaptive",
                                     "ring",
                                     "concentrated-mesh",
                                     "butterfly noc.dimensions=3",
                                     "fat-tree noc.dimensions=3"};

static uint32_t shortest(size_t shape, uint32_t a, uint32_t b)
{
    uint32_t mesh = apart(a % 8, b % 8) + apart(a / 8, b / 8),
             torus = round_a_ring(a % 8, b % 8, 8) + round_a_ring(a / 8, b / 8, 8);
    const uint32_t links[] = {0,
                              mesh,
                              mesh,
                              torus,
                              torus,
                              round_a_ring(a, b, 64),
                              apart(a / 4 % 4, b / 4 % 4) + apart(a / 16, b / 16),
                              2,
                              a / 4 == b / 4     ? 0
                              : a / 16 == b / 16 ? 2
                                                 : 4};
    return 1 + links[shape];
}

static struct traced_packet *lone_packets(void)
{
    struct traced_packet *packets = test_alloc(ENDPOINTS * sizeof *packets);
    for (uint32_t i = 0; i < ENDPOINTS; i++)
        packets[i] = (struct traced_packet){
            {.destination = (uint32_t)(test_random() % ENDPOINTS), .flits = 1 + i % 5}, i, 1000 * (uint64_t)i};
    return packets;
}

TEST(network, an_unhindered_packet_takes_a_shortest_path_and_the_sum_of_its_stages_on_every_hop)
{
    static const char *const stages[] = {"routing", "sw-alloc", "st-prepare", "st-final"};
    for (size_t round = 0; round < 4 * COUNT_OF(shapes); round++) {
        uint32_t link = 1 + (uint32_t)(test_random() % 3), per_hop = link, speculates = round % 2, vc_alloc = 0;
        const char *settings =
            test_format("noc.topology=%s noc.link.latency=%u noc.router.speculative=%u noc.router.kind=%s",
                        shapes[round / 4], link, speculates, round & 2 ? "ideal" : "input-queued");
        for (size_t i = 0; i < COUNT_OF(stages); i++) {
            uint32_t delay = (uint32_t)(test_random() % 4);
            settings = test_format("%s noc.router.%s-delay=%u", settings, stages[i], delay);
            vc_alloc = i == 1 ? (uint32_t)(test_random() % (speculates ? delay + 1 : 4)) : vc_alloc;
            per_hop += delay;
        }
        settings = test_format("%s noc.router.vc-alloc-delay=%u", settings, vc_alloc);
        per_hop += speculates ? 0 : vc_alloc;
        struct traced_packet *packets = lone_packets();
        test_case("%s", settings);
        run_on("", settings, packets, 1, 1, false);
        for (const struct traced_packet *sent = packets; sent < packets + ENDPOINTS; sent++) {
            uint32_t hops = shortest(round / 4, sent->source, sent->packet.destination);
            CHECK_EQ(sent->packet.hops, hops);
            CHECK_EQ(sent->packet.latency_cycles, link + hops * per_hop + sent->packet.flits - 1);
        }
    }
}

/* Endpoint 0 is SM 0, and endpoint 1 is slice 0. A hop takes 4 cycles. */
TEST(network, follows_what_the_file_lists)
{
    static const struct {
        const char *elements, *settings;
        uint32_t hops, cycles;
    } cases[] = {
        {"<channel from='1' to='0' extra-latency='7'/>", "noc.topology=mesh", 2, 1 + 2 * 4 + 7},
        {"<channel from='1' to='0' extra-latency='7'/>", "noc.topology=mesh noc.router.kind=ideal", 2, 1 + 2 * 4 + 7},
        {"<channel from='1' to='0' broken='true'/>", "noc.topology=mesh noc.routing=table", 4, 1 + 4 * 4},
        {"<endpoint slice='0' router='63'/>", "noc.topology=mesh", 15, 1 + 15 * 4},
        {"<channel from='0' to='1' one-way='on'/><channel from='1' to='2' one-way='on'/><channel from='2' to='0' "
         "one-way='on'/>"
         "<endpoint sm='0' router='2'/><endpoint slice='0' router='1'/>",
         "noc.topology=graph noc.routing=table", 3, 1 + 3 * 4},
        {"<channel from='0' to='1' one-way='on' extra-latency='2'/><channel from='1' to='0' one-way='on' "
         "extra-latency='9'/><endpoint sm='0' router='0'/><endpoint slice='0' router='1'/>",
         "noc.topology=graph noc.routing=table", 2, 1 + 2 * 4 + 2},
        {"", "noc.topology=mesh noc.router.internal-speedup=4", 2, 1 + 2 * 2},
        {"", "noc.topology=mesh noc.router.internal-speedup=2", 2, 1 + 2 * 3},
        {"", "noc.topology=mesh noc.router.internal-speedup=2 noc.router.kind=ideal", 2, 1 + 2 * 3},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct traced_packet *packets = lone_packets();
        packets[0].packet.destination = 1;
        test_case("%s %s", cases[i].elements, cases[i].settings);
        run_on(cases[i].elements, cases[i].settings, packets, 1, 1, false);
        CHECK_EQ(packets[0].packet.hops, cases[i].hops);
        CHECK_EQ(packets[0].packet.latency_cycles, cases[i].cycles);
    }
}

TEST(network, that_cannot_deliver_or_could_deadlock_is_refused_with_the_reason)
{
    static const char *const cases[][3] = {
        {"", "noc.topology=torus noc.router.vcs=1", "could deadlock with noc.router.vcs=\"1\"; it needs 2"},
        {"", "noc.topology=ring noc.routing=valiant noc.router.vcs=3", "it needs 4"},
        {"", "noc.topology=mesh noc.routing=adaptive noc.router.vcs=1", "it needs 2"},
        {"", "noc.topology=fat-tree noc.routing=valiant", "needs a mesh"},
        {"", "noc.topology=graph", "a graph needs <channel"},
        {"", "noc.router.speculative=on noc.router.vc-alloc-delay=2", "before its channel is known"},
        {"<channel from='0' to='1' broken='yes'/>", "noc.topology=mesh",
         "net.xml:2: dimension-order routing cannot deliver round"},
        {"<channel from='0' to='1' broken='yes'/><channel from='0' to='8' broken='yes'/>",
         "noc.topology=mesh noc.routing=table", "no working channels lead from router 1 to router 0"},
        {"<channel from='0' to='8' broken='yes'/>", "noc.topology=butterfly",
         "no working channels lead from router 0 to router 8"},
        {"<channel from='0' to='1' one-way='1'/><channel from='1' to='2' one-way='1'/><channel from='2' to='0' "
         "one-way='1'/>",
         "noc.topology=graph noc.routing=table noc.router.vcs=1", "could deadlock"},
        {"\n<channel from='0' to='9'/>", "noc.topology=mesh",
         "net.xml:3: this mesh has no channel from router 0 to router 9"},
        {"<channel from='0' too='1'/>", "", "did you mean \"to\""},
        {"<channel from='0' to='1' latency='2'/>", "", "extra-latency"},
        {"<channel from='0'/>", "", "needs two different routers"},
        {"<channel from='0' to='1' broken='maybe'/>", "", "expected true or false"},
        {"<endpoint sm='32' router='0'/>", "", "there is no SM 32"},
        {"<endpoint sm='0' slice='0' router='0'/>", "", "either an sm or a slice"},
        {"<endpoint sm='0' router='1'/>", "", "router 1 can have no endpoint"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        test_case("%s %s", cases[i][0], cases[i][1]);
        CHECK(!plan_bench(cases[i][0], cases[i][1], true, &error));
        CHECK_CONTAINS(error.message, cases[i][2]);
    }
}

static struct traced_packet *uniform_traffic(size_t each, uint32_t flits, double load)
{
    struct traced_packet *packets = test_alloc(ENDPOINTS * each * sizeof *packets);
    for (size_t i = 0; i < ENDPOINTS * each; i++) {
        uint64_t cycle = i % each ? packets[i - 1].created_cycle + 1 : 1;
        while ((double)(test_random() % 100000) >= 100000 * load / MAX(flits, 1))
            cycle++;
        packets[i] = (struct traced_packet){{.destination = (uint32_t)(test_random() % ENDPOINTS),
                                             .flits = flits ? flits : 1 + (uint32_t)(test_random() % 6)},
                                            (uint32_t)(i / each),
                                            cycle};
    }
    return packets;
}

static unsigned pick(unsigned count)
{
    return (unsigned)(test_random() % count);
}

/* A tree keeps all joined. Any of the other channels may be one-way, broken or long. */
static const char *random_graph(void)
{
    const char *elements = "";
    unsigned routers = 2 + pick(20), parents[22] = {0};
    for (unsigned i = 1; i < routers; i++)
        elements = test_format("%s<channel from='%u' to='%u' extra-latency='%u'/>", elements, i, parents[i] = pick(i),
                               pick(3));
    for (unsigned i = 0; i < routers; i++) {
        unsigned from = pick(routers), to = pick(routers);
        if (from != to && parents[from] != to && parents[to] != from)
            elements = test_format("%s<channel from='%u' to='%u' one-way='%u' broken='%d'/>", elements, from, to,
                                   pick(2), !pick(4));
    }
    return test_format("%s<endpoint sm='%u' router='%u'/>", elements, pick(32), pick(routers));
}

TEST(network, on_random_networks_at_full_load_every_flit_arrives_once_and_in_order_and_all_credits_return)
{
    enum { EACH = 20 };
    static const struct {
        const char *settings;
        unsigned least_vcs;
    } kinds[] = {{"crossbar", 1},
                 {"mesh", 1},
                 {"concentrated-mesh", 1},
                 {"torus", 2},
                 {"torus", 3},
                 {"ring", 3},
                 {"torus noc.routing=valiant", 6},
                 {"ring", 2},
                 {"butterfly", 1},
                 {"fat-tree", 1},
                 {"mesh noc.routing=adaptive", 2},
                 {"torus noc.routing=adaptive", 3},
                 {"mesh noc.routing=valiant", 2},
                 {"torus noc.routing=valiant", 4},
                 {"torus noc.routing=table", 1},
                 {"graph noc.routing=table", 1},
                 {"graph noc.routing=table", 1}};
    for (size_t round = 0; round < 3 * COUNT_OF(kinds); round++) {
        unsigned vcs = kinds[round % COUNT_OF(kinds)].least_vcs + (round < COUNT_OF(kinds) ? 0 : pick(3)),
                 takes_every = 1 + 4 * pick(2);
        const char *settings =
            test_format("noc.topology=%s noc.router.vcs=%u", kinds[round % COUNT_OF(kinds)].settings, vcs);
        const char *elements = strstr(settings, "graph") ? random_graph() : "";
        const struct {
            const char *path;
            unsigned least, choices;
        } numbers[] = {{"dimensions", 1, 3},
                       {"concentration", 1, 3},
                       {"router.vc-depth", 1, 6},
                       {"router.input-speedup", 1, vcs},
                       {"router.output-speedup", 1, 2},
                       {"router.routing-delay", 0, 3},
                       {"router.credit-delay", 0, 3},
                       {"router.speculative", 0, 2}};
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            settings =
                test_format("%s noc.%s=%u", settings, numbers[i].path, numbers[i].least + pick(numbers[i].choices));
        settings = test_format("%s noc.router.allocator=%s", settings, allocator_policies[pick(4)]->name);
        settings = test_format("%s noc.router.internal-speedup=%g noc.router.kind=%s", settings, 1 + 0.75 * pick(3),
                               round % 5 == 4 ? "ideal" : "input-queued");
        test_case("%s %s", elements, settings);
        struct traced_packet *forwards = uniform_traffic(EACH, 0, 1);
        struct traced_packet *backwards =
            memcpy(test_alloc(sizeof *forwards * ENDPOINTS * EACH), forwards, sizeof *forwards * ENDPOINTS * EACH);
        run_on(elements, settings, forwards, EACH, takes_every, false);
        run_on(elements, settings, backwards, EACH, takes_every, true);
        for (size_t i = 0; i < (size_t)ENDPOINTS * EACH; i++)
            CHECK_EQ(backwards[i].delivered_cycle, forwards[i].delivered_cycle);
    }
}

TEST(network, allocators_grant_a_matching_and_the_wavefront_a_maximal_one)
{
    enum { SIDE = 7, REQUESTS = 20 };
    for (const struct allocator_policy *const *policy = allocator_policies; *policy; policy++) {
        uint32_t turns[2][SIDE] = {{0}};
        uint64_t bids[2][SIDE] = {{0}};
        struct allocator allocator = {*policy, SIDE, SIDE - 2, turns[0], turns[1], bids[0], bids[1]};
        for (int round = 0; round < 200; round++) {
            struct allocation_request asked[REQUESTS], granted[REQUESTS];
            uint32_t count = 1 + pick(REQUESTS), inputs = 0, outputs = 0;
            for (uint32_t i = 0; i < count; i++)
                asked[i] = granted[i] = (struct allocation_request){pick(SIDE), pick(SIDE - 2), i, i};
            size_t grants = (*policy)->allocate(&allocator, granted, count);
            for (size_t i = 0; i < grants; i++) {
                CHECK(memcmp(&granted[i], &asked[granted[i].subject], sizeof *asked) == 0);
                inputs |= 1U << granted[i].input;
                outputs |= 1U << granted[i].output;
            }
            CHECK(grants && count_bits(inputs) == grants && count_bits(outputs) == grants);
            for (uint32_t i = 0; i < count && strcmp((*policy)->name, "wavefront") == 0; i++)
                CHECK(inputs >> asked[i].input & 1 || outputs >> asked[i].output & 1);
        }
    }
}

static struct traffic_figures measure_packets(const char *settings, const char *pattern, uint32_t flits, double load)
{
    struct error error;
    struct traffic_figures figures;
    struct traffic_options options = {
        pattern, flits, load, .hot_share = 1, .warm_up_cycles = 600, .measured_cycles = 1500};
    test_case("%s, %s at %g", settings, pattern, load);
    const struct bench *bench = plan_bench("", settings, false, &error);
    CHECK_THAT(bench && traffic_check(&bench->plan, &options, &error) &&
                   network_trial(&bench->plan, &options, &systemc_driver, &figures, &error),
               "%s", error.message);
    return figures;
}

static struct traffic_figures measure(const char *settings, const char *pattern, double load)
{
    return measure_packets(settings, pattern, 4, load);
}

/* On an 8 × 8 torus, by the patterns' definitions; Valiant's two legs are each uniform. */
TEST(network, patterns_go_as_far_as_they_should_and_a_hot_spot_takes_one_flit_a_cycle)
{
    static const struct {
        const char *settings, *pattern;
        double links;
    } cases[] = {{"", "uniform", 4}, {"", "transpose", 4}, {"", "bitcomp", 4},
                 {"", "tornado", 6}, {"", "neighbor", 2},  {"noc.routing=valiant", "neighbor", 8}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_BETWEEN(measure(test_format("noc.topology=torus %s", cases[i].settings), cases[i].pattern, 0.05).hops - 1,
                      0.95 * cases[i].links, 1.05 * cases[i].links);
    struct traffic_figures hot = measure("", "hotspot", 0.1);
    CHECK(hot.is_saturated);
    CHECK_BETWEEN(hot.accepted * ENDPOINTS, 0.98, 1.01);
}

/* Dimension order sends the transposes of seven endpoints down one channel, and the bisection bounds uniform traffic at
 * 0.5. */
TEST(network, adaptive_routing_and_ideal_routers_carry_what_the_plain_mesh_cannot)
{
    CHECK(measure("", "transpose", 0.2).is_saturated);
    CHECK(!measure("noc.routing=adaptive", "transpose", 0.2).is_saturated);
    CHECK(measure("", "uniform", 0.45).is_saturated);
    CHECK(!measure("noc.router.kind=ideal", "uniform", 0.45).is_saturated);
}

/* Half of all packets cross between the two routers, so a channel each way lets each of 16 endpoints send an eighth. */
TEST(network, carries_more_on_channels_side_by_side)
{
    struct traffic_options options = {"uniform", 4, 1, .warm_up_cycles = 600, .measured_cycles = 3000};
    for (unsigned count = 1; count <= 2; count++) {
        struct error error;
        struct traffic_figures figures;
        const struct bench *bench =
            plan_bench(test_format("<channel from='0' to='1' count='%u'/>", count),
                       "noc.topology=graph noc.routing=table noc.concentration=16 noc.router.vcs=8", false, &error);
        CHECK_THAT(bench && network_trial(&bench->plan, &options, &systemc_driver, &figures, &error), "%s",
                   error.message);
        CHECK_BETWEEN(figures.accepted, 0.85 * count / 8, 1.1 * count / 8);
    }
}

/* Measured with BookSim 2 (commit 28f43299), with 64 endpoints and uniform traffic of 4-flit packets. */
TEST(network, has_booksims_latency_and_throughput)
{
    static const struct {
        const char *settings;
        double load, latency, saturation;
    } cases[] = {{"", 0.28, 44.1, 0.395},
                 {"noc.router.vcs=2 noc.router.vc-depth=2 noc.router.credit-delay=4", 0.05, 47.5, 0.113},
                 {"noc.router.input-speedup=2 noc.router.output-speedup=2", 0.32, 43.6, 0.460},
                 {"noc.topology=torus", 0.35, 36.0, 0.505}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK_BETWEEN(measure(cases[i].settings, "uniform", cases[i].load).latency, 0.95 * cases[i].latency,
                      1.05 * cases[i].latency);
        CHECK_BETWEEN(measure(cases[i].settings, "uniform", 1).accepted, 0.95 * cases[i].saturation,
                      1.05 * cases[i].saturation);
    }
}

/* The same, on smaller networks. A load of 1 gives the throughput at saturation, and any other the latency. */
TEST(network, has_booksims_figures_with_internal_speedup_and_odd_virtual_channels)
{
    static const struct {
        const char *settings;
        uint32_t flits;
        double load, figure;
    } cases[] = {
        {"noc.router.internal-speedup=2 noc.router.routing-delay=0", 1, 0.1, 12.63},
        {"noc.router.internal-speedup=3 noc.router.routing-delay=0", 1, 0.5, 9.77},
        {"noc.router.internal-speedup=1.5", 4, 0.1, 19.71},
        {"noc.router.internal-speedup=1.5", 4, 1, 0.902},
        {"noc.router.internal-speedup=2 noc.router.speculative=true", 4, 0.1, 16.16},
        {"noc.router.internal-speedup=2 noc.router.st-prepare-delay=1", 4, 0.1, 19.71},
        {"noc.router.internal-speedup=2 noc.router.vcs=2 noc.router.vc-depth=2", 4, 1, 0.390},
        {"noc.topology=torus noc.radix=6 noc.router.vcs=3 noc.router.vc-depth=4", 1, 1, 0.598},
        {"noc.topology=torus noc.radix=6 noc.router.vcs=5 noc.router.vc-depth=4", 1, 1, 0.719},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct traffic_figures figures =
            measure_packets(test_format("noc.radix=4 %s", cases[i].settings), "uniform", cases[i].flits, cases[i].load);
        CHECK_BETWEEN(cases[i].load < 1 ? figures.latency : figures.accepted, 0.95 * cases[i].figure,
                      1.05 * cases[i].figure);
    }
}
