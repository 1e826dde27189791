#include "base/clocked/clock.h"
#include "sc/platform.h"
#include "support/test.h"

TEST(clock, an_edge_and_its_time_convert_back_and_forth_at_any_frequency)
{
    for (int i = 0; i < 10000; i++) {
        uint64_t hertz = 1000000 + test_random() % 5000000000, cycle = 1 + test_random() % 1000000000000;
        CHECK_EQ(ps_to_cycle(cycle_to_ps(cycle, hertz), hertz), cycle);
        CHECK_EQ(ps_to_cycle(cycle_to_ps(cycle, hertz) - 1, hertz), cycle - 1);
    }
}

struct sleeper {
    struct clocked clocked;
    uint64_t wanted_cycle, ticks, woke_at_ps;
};

static void sleep_until_wanted(struct clocked *clocked, uint64_t cycle)
{
    struct sleeper *sleeper = (struct sleeper *)clocked;
    sleeper->ticks++;
    if (cycle < sleeper->wanted_cycle)
        clocked_wake_at(clocked, sleeper->wanted_cycle);
    else
        sleeper->woke_at_ps = clocked->domain->now_ps;
}

TEST(clock, systemc_ticks_a_sleeping_model_at_the_edge_that_it_asked_for_and_seldom_before)
{
    struct arena arena = {0};
    struct clock_domain domain;
    struct sleeper sleeper = {{"sleeper", sleep_until_wanted}, .wanted_cycle = 1410000};
    clock_init(&domain, "test", 1410000000);
    clock_add(&domain, &arena, &sleeper.clocked);
    clock_seal(&domain, &arena);
    struct error error;
    struct platform *platform = platform_create(&domain, 1, false, &error);
    clocked_wake_after(&sleeper.clocked, 0);
    uint64_t end_ps = platform_run(platform, NEVER, &(bool){false}, UINT64_MAX);
    platform_destroy(platform);
    arena_free(&arena);
    CHECK_EQ(sleeper.woke_at_ps, 1000000000);
    CHECK_EQ(end_ps, 1000000000);
    CHECK(sleeper.ticks < sleeper.wanted_cycle / 200);
}
