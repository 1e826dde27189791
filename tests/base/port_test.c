/* A writer and a reader on clocks of their own, joined by a port, under SystemC. */
#include "base/clocked/port.h"
#include "sc/platform.h"
#include "support/test.h"

#include <string.h>

enum { ITEMS = 200 };

struct parcel {
    struct port_item item;
    uint64_t sent_ps, taken_cycle;
};

struct settings {
    uint64_t writer_hertz, reader_hertz, capacity, latency_cycles;
};

struct bench {
    struct clocked writer, reader;
    struct clock_domain domains[2];
    struct port port;
    struct parcel parcels[ITEMS];
    size_t sent, taken;
    uint32_t most_held;
    bool is_out_of_order;
};

/* It sends one parcel a cycle, and relies on the port to wake it when the port is full. */
static void write_parcel(struct clocked *clocked, uint64_t cycle)
{
    (void)cycle;
    struct bench *bench = CONTAINER_OF(clocked, struct bench, writer);
    if (bench->sent == ITEMS || !port_has_room(&bench->port, clocked))
        return;
    struct parcel *parcel = &bench->parcels[bench->sent++];
    parcel->sent_ps = clocked->domain->now_ps;
    port_put(&bench->port, clocked, &parcel->item);
    bench->most_held = MAX(bench->most_held, bench->port.count);
    clocked_wake_next_cycle(clocked);
}

/* It takes all that it can see, and relies on the port to wake it. */
static void read_parcels(struct clocked *clocked, uint64_t cycle)
{
    struct bench *bench = CONTAINER_OF(clocked, struct bench, reader);
    while (port_peek(&bench->port)) {
        struct parcel *parcel = port_take(&bench->port);
        bench->is_out_of_order |= parcel != &bench->parcels[bench->taken++];
        parcel->taken_cycle = cycle;
    }
}

static struct bench *run(struct settings settings, const struct clock_driver *driver)
{
    struct arena arena = {0};
    struct bench *bench = test_alloc(sizeof *bench);
    bench->writer = (struct clocked){.kind = "writer", .tick = write_parcel};
    bench->reader = (struct clocked){.kind = "reader", .tick = read_parcels};
    port_init(&bench->port, &bench->reader, settings.capacity, settings.latency_cycles);
    port_connect(&bench->port, &bench->writer);
    clock_init(&bench->domains[0], "writing", settings.writer_hertz);
    clock_init(&bench->domains[1], "reading", settings.reader_hertz);
    clock_add(&bench->domains[0], &arena, &bench->writer);
    clock_add(&bench->domains[1], &arena, &bench->reader);
    clock_seal(&bench->domains[0], &arena);
    clock_seal(&bench->domains[1], &arena);
    void *simulation = driver->create(bench->domains, 2, &(struct error){""});
    CHECK(simulation);
    clocked_wake_after(&bench->writer, 0);
    driver->run(simulation, NEVER, &(bool){false}, UINT64_MAX);
    driver->destroy(simulation);
    arena_free(&arena);
    return bench;
}

TEST(port, delivers_in_order_after_just_its_latency_and_within_its_capacity_whichever_side_ticks_first)
{
    static const uint64_t hertz[] = {500000000, 1000000000, 1000000000, 1410000000};
    static const uint64_t latencies[] = {PORT_NEXT_EDGE, PORT_NEXT_EDGE, 2, 7, CLOCK_LONGEST_SLEEP_CYCLES};
    for (int round = 0; round < 60; round++) {
        struct settings settings = {.latency_cycles = latencies[round % COUNT_OF(latencies)]};
        settings.writer_hertz = hertz[test_random() % COUNT_OF(hertz)];
        settings.reader_hertz = hertz[test_random() % COUNT_OF(hertz)];
        settings.capacity = round % 7 ? 1 + test_random() % 4 : PORT_UNBOUNDED;
        test_case("round %d", round);
        const struct bench *forwards = run(settings, &systemc_driver);
        const struct bench *backwards = run(settings, &reversed_systemc_driver);
        CHECK(forwards->taken == ITEMS && !forwards->is_out_of_order && forwards->most_held <= settings.capacity);
        for (size_t i = 0; i < ITEMS; i++) {
            const struct parcel *parcel = &forwards->parcels[i];
            CHECK_EQ(parcel->taken_cycle,
                     ps_to_cycle(parcel->sent_ps, settings.reader_hertz) + settings.latency_cycles);
            CHECK_EQ(backwards->parcels[i].sent_ps, parcel->sent_ps);
        }
    }
}
