/* One memory controller under random requests. A checker that knows only the rules replays the commands that it issued.
 */

#include "gpu/dram/dram.h"
#include "sc/platform.h"
#include "support/rig.h"

#include <stdlib.h>

enum { REQUESTS = 600, MOST_COMMANDS = 40000 };

struct traced {
    enum dram_action action;
    int64_t cycle, data_start, data_end;
    uint32_t bank;
    uint64_t row;
    bool is_for_refresh;
};

struct bench {
    struct dram_controller controller;
    struct clocked requester;
    struct port replies;
    struct hardware hardware;
    struct dram_policies policies;
    struct arena arena;
    struct clock_domain domain;
    struct platform *platform;
    struct counters counters;
    struct account account;
    struct memory_request requests[REQUESTS];
    uint8_t sectors_moved[REQUESTS];
    uint64_t gap_cycles, sent, answered, last_answer_cycle;
    struct traced trace[MOST_COMMANDS];
    size_t count;
};

static bool is_column(const struct traced *command)
{
    return command->action == DRAM_READ || command->action == DRAM_WRITE;
}

static void observe(struct dram_controller *controller, struct dram_command command)
{
    struct bench *bench = (struct bench *)controller;
    const struct dram_config *config = &bench->hardware.dram;
    int64_t start = (int64_t)(command.cycle + (command.action == DRAM_READ ? config->timing.cl : config->timing.cwl));
    int64_t cycles = (int64_t)ceil_div((uint64_t)count_bits(command.sectors) * SECTOR_BYTES, config->width_bytes);
    if (command.request)
        bench->sectors_moved[command.request->access.line] += command.sectors;
    if (bench->count < MOST_COMMANDS)
        bench->trace[bench->count++] =
            (struct traced){command.action,  (int64_t)command.cycle, start,
                            start + cycles,  command.bank,           command.request ? command.request->dram.row : 0,
                            !command.request};
}

static void tick(struct clocked *clocked, uint64_t cycle)
{
    struct bench *bench = CONTAINER_OF(clocked, struct bench, requester);
    for (; port_take(&bench->replies); bench->answered++)
        bench->last_answer_cycle = cycle;
    if (bench->sent < REQUESTS && cycle >= bench->sent * bench->gap_cycles)
        clocked_request_commit(clocked);
    if (bench->sent < REQUESTS)
        clocked_wake_at(clocked, bench->sent * bench->gap_cycles);
}

static void commit(struct clocked *clocked, uint64_t cycle)
{
    (void)cycle;
    struct bench *bench = CONTAINER_OF(clocked, struct bench, requester);
    port_put(&bench->controller.requests, clocked, &bench->requests[bench->sent++].item);
}

static void close_bench(void *subject)
{
    struct bench *bench = subject;
    platform_destroy(bench->platform);
    arena_free(&bench->arena);
    free(bench);
}

/* The requests are whole reads of row 0 of bank 0, until the test says otherwise. */
static struct bench *open_bench(const char *settings)
{
    static const char plain[] = "v100 dram.bank-groups=1 dram.burst=128 dram.row-bus=off dram.refresh-by-bank=off "
                                "dram.write-batch=0 dram.timing.rtw=0 dram.timing.ccd-l=0 dram.timing.rrd-l=0 "
                                "dram.timing.wtr-l=0 dram.timing.faw=0 dram.timing.refi=0";
    struct bench *bench = memset(aligned_alloc(_Alignof(struct bench), sizeof *bench), 0, sizeof *bench);
    test_defer(close_bench, bench);
    test_case("%s", settings);
    load_test_hardware(&bench->hardware, test_format("%s %s", plain, settings));
    CHECK(dram_find_policies(&bench->hardware, &bench->policies, &(struct error){""}));
    bench->account.counters = &bench->counters;
    for (size_t i = 0; i < REQUESTS; i++)
        bench->requests[i] = (struct memory_request){.access = {.line = i, .sectors = 15}, .account = &bench->account};
    return bench;
}

static void run(struct bench *bench)
{
    clock_init(&bench->domain, "dram", 1000000000);
    dram_controller_init(&bench->controller, &bench->arena, &bench->hardware.dram, &bench->policies.scheduler);
    bench->controller.observe = observe;
    bench->requester = (struct clocked){"requester", tick, commit};
    port_init(&bench->replies, &bench->requester, PORT_UNBOUNDED, PORT_NEXT_EDGE);
    port_init(&bench->controller.requests, &bench->controller.clocked, PORT_UNBOUNDED, PORT_NEXT_EDGE);
    port_connect(&bench->controller.requests, &bench->requester);
    bench->controller.replies = port_connect(&bench->replies, &bench->controller.clocked);
    clock_add(&bench->domain, &bench->arena, &bench->controller.clocked);
    clock_add(&bench->domain, &bench->arena, &bench->requester);
    clock_seal(&bench->domain, &bench->arena);
    CHECK(bench->platform = platform_create(&bench->domain, 1, false, &(struct error){""}));
    clocked_wake_after(&bench->requester, 0);
    platform_run(bench->platform, NEVER, &(bool){false}, 10000000);
    CHECK(bench->answered == REQUESTS && bench->count < MOST_COMMANDS);
    for (size_t i = 0; i < REQUESTS; i++)
        CHECK_EQ(bench->sectors_moved[i], bench->requests[i].access.sectors);
}

/* The name of a rule that `b` breaks by coming so soon after `a`, or null. */
static const char *broken_rule(const struct dram_config *config, const struct traced *a, const struct traced *b)
{
    bool same_bank = a->bank == b->bank, same_group = a->bank % config->bank_groups == b->bank % config->bank_groups;
    bool opens = b->action == DRAM_ACTIVATE || b->action == DRAM_REFRESH;
#define IS(first, second) (a->action == DRAM_##first && b->action == DRAM_##second)
    const struct {
        const char *name;
        bool applies;
        int64_t distance;
        uint64_t least;
    } rules[] = {
        {"one command a cycle",
         !a->is_for_refresh && !b->is_for_refresh && (!config->has_row_bus || is_column(a) == is_column(b)),
         b->cycle - a->cycle, 1},
        {"one burst at a time", is_column(a) && is_column(b),
         MAX(b->data_start - a->data_end, a->data_start - b->data_end), 0},
        {"rcd", same_bank && a->action == DRAM_ACTIVATE && is_column(b), b->cycle - a->cycle, config->timing.rcd},
        {"ras", same_bank && IS(ACTIVATE, PRECHARGE), b->cycle - a->cycle, config->timing.ras},
        {"rp", same_bank && a->action == DRAM_PRECHARGE && opens, b->cycle - a->cycle, config->timing.rp},
        {"rfc", same_bank && a->action == DRAM_REFRESH && opens, b->cycle - a->cycle, config->timing.rfc},
        {"rtp", same_bank && IS(READ, PRECHARGE), b->cycle - a->cycle, config->timing.rtp},
        {"wr", same_bank && IS(WRITE, PRECHARGE), b->cycle - a->data_end, config->timing.wr},
        {"rrd", IS(ACTIVATE, ACTIVATE), b->cycle - a->cycle, config->timing.rrd},
        {"rrd-l", same_group && IS(ACTIVATE, ACTIVATE), b->cycle - a->cycle, config->timing.rrd_l},
        {"ccd-l", same_group && is_column(a) && is_column(b), b->cycle - a->cycle, config->timing.ccd_l},
        {"wtr", IS(WRITE, READ), b->cycle - a->data_end, config->timing.wtr},
        {"wtr-l", same_group && IS(WRITE, READ), b->cycle - a->data_end, config->timing.wtr_l},
        {"rtw", IS(READ, WRITE), b->data_start - a->data_end, config->timing.rtw},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].applies && rules[i].distance < (int64_t)rules[i].least)
            return rules[i].name;
    return NULL;
}

static int by_cycle(const void *a, const void *b)
{
    return (int)(((const struct traced *)a)->cycle - ((const struct traced *)b)->cycle);
}

static const char *first_broken_rule(struct bench *bench, const struct dram_config *config)
{
    enum { LONGEST_RULE = 700 };
    struct {
        bool is_open;
        uint64_t row;
        int64_t refreshed;
    } banks[64] = {{0}};
    qsort(bench->trace, bench->count, sizeof *bench->trace, by_cycle);
    for (const struct traced *b = bench->trace; b < bench->trace + bench->count; b++) {
        bool needs_open_row = is_column(b) || b->action == DRAM_PRECHARGE;
        if (banks[b->bank].is_open != needs_open_row || (is_column(b) && banks[b->bank].row != b->row))
            return "the state of the bank";
        if (config->timing.refi && b->cycle - banks[b->bank].refreshed > 2 * (int64_t)config->timing.refi)
            return "refi";
        banks[b->bank].is_open = is_column(b) || b->action == DRAM_ACTIVATE;
        banks[b->bank].row = b->row;
        banks[b->bank].refreshed = b->action == DRAM_REFRESH ? b->cycle : banks[b->bank].refreshed;
        unsigned in_window = 0;
        for (const struct traced *a = b; a-- > bench->trace && b->cycle - a->cycle < LONGEST_RULE;) {
            in_window += IS(ACTIVATE, ACTIVATE) && b->cycle - a->cycle < (int64_t)config->timing.faw;
            const char *rule = in_window >= 4 ? "faw" : broken_rule(config, a, b);
            if (rule)
                return rule;
        }
    }
    return NULL;
}

static struct bench *run_random_requests(struct bench *bench, uint64_t gap_cycles)
{
    bench->gap_cycles = gap_cycles;
    for (struct memory_request *request = bench->requests; request < bench->requests + REQUESTS; request++) {
        request->dram.bank = (uint8_t)(test_random() % bench->hardware.dram.banks);
        request->dram.row = test_random() % 3;
        request->access.sectors = (uint8_t)(1 + test_random() % 15);
        request->access.kind = test_random() % 3 == 0 ? REQUEST_WRITE : REQUEST_READ;
    }
    run(bench);
    return bench;
}

TEST(dram, keeps_every_timing_rule_whatever_the_timings_are)
{
    static const char *const timings[] = {"cl", "cwl", "rcd", "rp",    "rrd",   "rtp",
                                          "wr", "wtr", "rtw", "ccd-l", "rrd-l", "wtr-l"};
    for (unsigned round = 0; round < 32; round++) {
        unsigned burst = 32U << test_random() % 3;
        const char *settings =
            test_format("dram.banks=8 dram.bank-groups=%u dram.burst=%u dram.width=%u dram.row-bus=%u "
                        "dram.scheduler=%s dram.timing.refi=0 dram.timing.faw=%u",
                        1U << round % 3, burst, burst >> test_random() % 3, round % 2, round % 5 ? "fr-fcfs" : "fcfs",
                        (unsigned)(test_random() % 80));
        if (round % 7)
            settings = test_format("%s dram.timing.refi=400 dram.refresh-by-bank=%u dram.timing.rfc=%u", settings,
                                   round / 2 % 2, (unsigned)(test_random() % 100));
        for (size_t i = 0; i < COUNT_OF(timings); i++)
            settings = test_format("%s dram.timing.%s=%u", settings, timings[i], 1 + (unsigned)(test_random() % 16));
        struct bench *bench = run_random_requests(open_bench(settings), round % 4 ? 0 : 40);
        const char *rule = first_broken_rule(bench, &bench->hardware.dram);
        CHECK_THAT(!rule, "it breaks the rule of %s", rule);
    }
}

static unsigned count_turns(struct bench *bench)
{
    unsigned turns = 0;
    enum dram_action last = DRAM_READ;
    for (const struct traced *command = bench->trace; command < bench->trace + bench->count; command++)
        if (is_column(command) && command->action != last) {
            last = command->action;
            turns++;
        }
    return turns;
}

TEST(dram, turns_its_bus_round_twice_for_each_batch_of_writes)
{
    enum { BATCH = 10 };
    _Static_assert(REQUESTS % (2 * BATCH) == 0, "no write is left in the buffer");
    struct bench *bench = open_bench(test_format("dram.write-batch=%d", BATCH));
    bench->gap_cycles = 40;
    for (size_t i = 0; i < REQUESTS; i++)
        bench->requests[i].access.kind = i % 2 ? REQUEST_WRITE : REQUEST_READ;
    run(bench);
    CHECK(!first_broken_rule(bench, &bench->hardware.dram));
    CHECK_BETWEEN(count_turns(bench) * BATCH, REQUESTS - BATCH, REQUESTS);
}

TEST(dram, of_each_bundled_gpu_keeps_its_timing_rules)
{
    static const char *const gpus[] = {"v100", "a100", "h100", "a6000"};
    for (size_t i = 0; i < COUNT_OF(gpus); i++) {
        struct bench *bench = open_bench("dram.banks=8");
        load_test_hardware(&bench->hardware, test_format("%s dram.write-batch=1", gpus[i]));
        const char *rule = first_broken_rule(run_random_requests(bench, 0), &bench->hardware.dram);
        CHECK_THAT(!rule, "%s breaks the rule of %s", gpus[i], rule);
    }
}

/* So the checker sees each rule, and the controller does not wait longer than it must. */
TEST(dram, breaks_each_rule_if_that_is_one_cycle_stricter)
{
    struct bench *bench = run_random_requests(
        open_bench(
            "dram.banks=8 dram.bank-groups=2 dram.burst=32 dram.timing.ccd-l=3 dram.timing.rrd-l=5 dram.timing.wtr-l=7 "
            "dram.timing.rtw=2 dram.timing.faw=18 dram.timing.refi=400 dram.timing.rfc=50"),
        0);
    struct dram_config config = bench->hardware.dram;
    const struct {
        const char *name;
        uint64_t *cycles;
    } rules[] = {{"rcd", &config.timing.rcd}, {"ras", &config.timing.ras},     {"rp", &config.timing.rp},
                 {"rfc", &config.timing.rfc}, {"rtp", &config.timing.rtp},     {"wr", &config.timing.wr},
                 {"rrd", &config.timing.rrd}, {"rrd-l", &config.timing.rrd_l}, {"ccd-l", &config.timing.ccd_l},
                 {"wtr", &config.timing.wtr}, {"wtr-l", &config.timing.wtr_l}, {"rtw", &config.timing.rtw},
                 {"faw", &config.timing.faw}};
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        ++*rules[i].cycles;
        CHECK_SAME_TEXT(first_broken_rule(bench, &config) ?: "none", rules[i].name);
        --*rules[i].cycles;
    }
}

static double cycles_per_read(const char *settings, unsigned banks)
{
    struct bench *bench = open_bench(test_format("dram.latency=1 dram.burst=32 dram.bank-groups=4 %s", settings));
    for (size_t i = 0; i < REQUESTS; i++)
        bench->requests[i].dram.bank = (uint8_t)(i % banks);
    run(bench);
    return (double)bench->last_answer_cycle / REQUESTS;
}

/* A line is four bursts of one cycle. A refresh of all banks costs rtp + rp + rfc + rcd, which is 100 cycles of each
 * 400. */
TEST(dram, streams_at_the_rate_that_bank_groups_and_refresh_allow)
{
    CHECK_BETWEEN(cycles_per_read("dram.timing.ccd-l=2", 1), 8, 8.1);
    CHECK_BETWEEN(cycles_per_read("dram.timing.ccd-l=2", 2), 4, 4.1);
    CHECK_BETWEEN(cycles_per_read("dram.timing.refi=400 dram.timing.rfc=72", 8), 5.1, 5.4);
    CHECK_BETWEEN(
        cycles_per_read("dram.timing.refi=400 dram.timing.rfc=72 dram.refresh-by-bank=on dram.row-bus=on", 32), 4, 4.3);
}
