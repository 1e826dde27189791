/* A network alone, with an endpoint model that sends and sinks packets. */
#include "noc/network.h"
#include "sc/platform.h"
#include "support/rig.h"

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
    struct mailbox *entrance, exit;
    struct traced_packet *next, *end;
};

struct bench {
    struct hardware hardware;
    struct arena arena;
    struct clock_domain domain;
    struct endpoint endpoints[ENDPOINTS];
    struct platform *platform;
};

static void tick(struct clocked *clocked, uint64_t cycle)
{
    struct endpoint *endpoint = (struct endpoint *)clocked;
    struct traced_packet *arrived = cycle % endpoint->takes_every ? NULL : mailbox_take(&endpoint->exit);
    if (arrived) {
        arrived->delivered_cycle = cycle;
        arrived->deliveries += arrived->packet.destination == endpoint->index ? 1 : 100;
    }
    if (endpoint->next < endpoint->end && endpoint->next->created_cycle <= cycle &&
        mailbox_has_room(endpoint->entrance, clocked))
        mailbox_put(endpoint->entrance, clocked, endpoint->next++);
    if (endpoint->exit.count || endpoint->next < endpoint->end)
        clocked_wake_at(clocked, endpoint->exit.count ? 0 : endpoint->next->created_cycle);
}

static void close_bench(void *subject)
{
    struct bench *bench = subject;
    platform_destroy(bench->platform);
    arena_free(&bench->arena);
}

/* Endpoint e sends packets[e × each] and the next, until all have been delivered. */
static void run(const char *settings, struct traced_packet *packets, size_t each, uint32_t takes_every, bool reversed)
{
    struct bench *bench = test_alloc(sizeof *bench);
    struct network_plan plan;
    struct error error;
    load_test_hardware(&bench->hardware, test_format("v100 sm.count=32 %s", settings));
    CHECK_THAT(network_plan(&bench->hardware, ENDPOINTS, &plan, &error), "%s", error.message);
    test_defer(close_bench, bench);
    clock_init(&bench->domain, "noc", 1000000000);
    struct network *network = network_create(&plan, &bench->arena, &bench->domain);
    for (uint32_t i = 0; i < ENDPOINTS; i++) {
        struct endpoint *endpoint = &bench->endpoints[i];
        *endpoint = (struct endpoint){{"endpoint", tick},
                                      i,
                                      takes_every,
                                      network_entrance(network, i),
                                      .next = packets + i * each,
                                      .end = packets + (i + 1) * each};
        mailbox_init(&endpoint->exit, &bench->arena, 2, &endpoint->clocked);
        network_set_exit(network, i, &endpoint->exit);
        clock_add(&bench->domain, &bench->arena, &endpoint->clocked);
    }
    clock_seal(&bench->domain, &bench->arena);
    CHECK(bench->platform = platform_create(&bench->domain, 1, reversed, &error));
    for (uint32_t i = 0; i < ENDPOINTS; i++)
        clocked_wake_after(&bench->endpoints[i].clocked, 0);
    platform_run(bench->platform, NEVER, &(bool){false}, 50000000);
    for (size_t i = 0; i < ENDPOINTS * each; i++)
        CHECK_EQ(packets[i].deliveries, 1);
}

static uint32_t apart(uint32_t a, uint32_t b)
{
    return MAX(a, b) - MIN(a, b);
}

TEST(network, an_unhindered_packet_takes_the_sum_of_its_stages_on_every_hop)
{
    static const char *const stages[] = {"routing", "vc-alloc", "sw-alloc", "st-prepare", "st-final"};
    for (int round = 0; round < 12; round++) {
        uint32_t link = 1 + (uint32_t)(test_random() % 3), per_hop = link;
        const char *settings =
            test_format("noc.topology=%s noc.link.latency=%u", round % 4 ? "mesh" : "crossbar", link);
        for (size_t i = 0; i < COUNT_OF(stages); i++) {
            uint32_t delay = (uint32_t)(test_random() % 4);
            settings = test_format("%s noc.router.%s-delay=%u", settings, stages[i], delay);
            per_hop += delay;
        }
        struct traced_packet packets[ENDPOINTS];
        for (uint32_t i = 0; i < ENDPOINTS; i++)
            packets[i] =
                (struct traced_packet){{(uint32_t)(test_random() % ENDPOINTS), 1 + i % 5}, i, 400 * (uint64_t)i};
        test_case("%s", settings);
        run(settings, packets, 1, 1, false);
        for (const struct traced_packet *sent = packets; sent < packets + ENDPOINTS; sent++) {
            uint32_t to = sent->packet.destination;
            uint32_t hops = 1 + (round % 4 ? apart(to % 8, sent->source % 8) + apart(to / 8, sent->source / 8) : 0);
            CHECK_EQ(sent->packet.hops, hops);
            CHECK_EQ(sent->packet.latency_cycles, link + hops * per_hop + sent->packet.flits - 1);
        }
    }
}

static struct traced_packet *uniform_traffic(size_t each, uint32_t flits, double load)
{
    struct traced_packet *packets = test_alloc(ENDPOINTS * each * sizeof *packets);
    for (size_t i = 0; i < ENDPOINTS * each; i++) {
        uint64_t cycle = i % each ? packets[i - 1].created_cycle + 1 : 1;
        while ((double)(test_random() % 100000) >= 100000 * load / MAX(flits, 1))
            cycle++;
        packets[i] = (struct traced_packet){
            {(uint32_t)(test_random() % ENDPOINTS), flits ? flits : 1 + (uint32_t)(test_random() % 6)},
            (uint32_t)(i / each),
            cycle};
    }
    return packets;
}

TEST(network, under_any_settings_and_any_load_every_packet_arrives_once_whatever_the_process_order)
{
    enum { EACH = 25 };
    for (int round = 0; round < 10; round++) {
        unsigned pick[8];
        for (size_t i = 0; i < COUNT_OF(pick); i++)
            pick[i] = (unsigned)(test_random() % 3);
        const char *settings =
            test_format("noc.topology=%s noc.dimensions=%u noc.concentration=%u noc.router.vcs=%u "
                        "noc.router.vc-depth=%u noc.router.input-speedup=%u noc.router.output-speedup=%u "
                        "noc.router.routing-delay=%u noc.router.credit-delay=%u",
                        round % 3 ? "mesh" : "crossbar", 1 + pick[0], 1 + pick[1], 1 + pick[2] + pick[3],
                        1 + 2 * pick[4], 1 + pick[2], 1 + pick[5], pick[6], pick[7]);
        test_case("%s", settings);
        struct traced_packet *forwards = uniform_traffic(EACH, 0, 1);
        struct traced_packet *backwards =
            memcpy(test_alloc(sizeof *forwards * ENDPOINTS * EACH), forwards, sizeof *forwards * ENDPOINTS * EACH);
        run(settings, forwards, EACH, 1 + 4 * pick[0], false);
        run(settings, backwards, EACH, 1 + 4 * pick[0], true);
        for (size_t i = 0; i < (size_t)ENDPOINTS * EACH; i++)
            CHECK_EQ(backwards[i].delivered_cycle, forwards[i].delivered_cycle);
    }
}

/* Measured with BookSim 2 (commit 28f43299) on an 8 × 8 mesh with uniform traffic of 4-flit packets. */
TEST(network, a_loaded_mesh_has_booksims_latency_and_throughput)
{
    static const struct {
        const char *settings;
        double load, latency, saturation;
    } cases[] = {{"noc.router.vcs=4", 0.28, 44.1, 0.395},
                 {"noc.router.vcs=2 noc.router.vc-depth=2 noc.router.credit-delay=4", 0.05, 47.5, 0.113},
                 {"noc.router.input-speedup=2 noc.router.output-speedup=2", 0.32, 43.6, 0.460}};
    enum { EACH = 150, FROM = 300, UNTIL = 900 };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *settings = test_format("noc.topology=mesh noc.router.routing-delay=1 %s", cases[i].settings);
        struct traced_packet *loaded = uniform_traffic(EACH, 4, cases[i].load),
                             *saturated = uniform_traffic(EACH, 4, 1);
        test_case("%s", settings);
        run(settings, loaded, EACH, 1, false);
        run(settings, saturated, EACH, 1, false);
        double latency = 0, accepted = 0;
        for (size_t j = 0; j < (size_t)ENDPOINTS * EACH; j++) {
            /* BookSim stops its clock at ejection, a cycle before the endpoint takes the packet. */
            latency += (double)(loaded[j].delivered_cycle - 1 - loaded[j].created_cycle) / (ENDPOINTS * EACH);
            accepted += 4.0 * (saturated[j].delivered_cycle - FROM < UNTIL - FROM) / (ENDPOINTS * (UNTIL - FROM));
        }
        CHECK_BETWEEN(latency, 0.93 * cases[i].latency, 1.07 * cases[i].latency);
        CHECK_BETWEEN(accepted, 0.9 * cases[i].saturation, 1.1 * cases[i].saturation);
    }
}
