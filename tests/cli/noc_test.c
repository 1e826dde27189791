#include "support/shell.h"

#include <stdlib.h>
#include <string.h>

/* Each packet passes two routers of a ring, with five cycles for each, and is never hindered. */
TEST(noc, prints_a_row_for_each_load)
{
    struct finished run = shell("heddle noc --set noc.topology=ring --set noc.router.kind=ideal --traffic Neighbor "
                                "--load '0.01, 0.1' | cut -d, -f1,3,4");
    CHECK_SAME_TEXT(run.out, "offered,latency,hops\n0.01,12.00,2.000\n0.1,12.00,2.000\n");
    CHECK_SAME_TEXT(shell("heddle noc --gpu v100 --load 1 --cycles 500 --warm-up 100 | cut -d, -f1,3,4").out,
                    "offered,latency,hops\n1,,\n");
}

TEST(noc, does_not_take_a_short_run_for_saturation)
{
    CHECK(!strstr(shell("heddle noc --load 0.1 --cycles 50 --warm-up 0").out, ",,"));
}

TEST(noc, repeats_for_a_seed)
{
    const char *first = shell("heddle noc --load 0.2 --cycles 300 --warm-up 100 --seed 1").out;
    CHECK_SAME_TEXT(shell("heddle noc --load 0.2 --cycles 300 --warm-up 100 --seed 1").out, first);
    CHECK(strcmp(shell("heddle noc --load 0.2 --cycles 300 --warm-up 100 --seed 2").out, first) != 0);
}

TEST(noc, refuses_what_makes_no_sense)
{
    static const char *const cases[][2] = {
        {"", "Give --load"},
        {"--load 0,5", "above 0"},
        {"--load 10%", "above 0"},
        {"--load 1 --traffic shuffle", "is not one of uniform"},
        {"--load 1 --traffic transpose --gpu v100", "a square number"},
        {"--load 1 --traffic hotspot --hot-endpoint 64", "0 to 63"},
        {"--load 1 --hot-share 0.5", "without --traffic hotspot"},
        {"--load 1 --set sm.count=4", "sm.count cannot take effect"},
        {"--load 1 --gpu v100 --set noc.flit=32", "in flits and cycles"},
        {"--load 1 --set noc.topology=ring --set noc.dimensions=3", "a ring has one"},
        {"--load 1 --set noc.radix=auto", "give noc.radix"},
        {"--load 1 --set noc.radix=1024 --set noc.dimensions=8", "more than"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct finished run = shell("heddle noc %s", cases[i][0]);
        CHECK_STATUS(run, 2);
        CHECK_CONTAINS(run.err, cases[i][1]);
    }
}

TEST(noc, of_every_kind_carries_a_gpus_traffic_and_its_config_repeats_the_run)
{
    static const char *const networks[] = {
        "topology='torus' routing='adaptive'><router speculative='true' allocator='wavefront' internal-speedup='1.5'/>",
        "topology='butterfly'><router kind='ideal'/><endpoint sm='1' router='0'/>",
        "topology='fat-tree'><channel from='0' to='5' broken='true'/>",
        "topology='graph' routing='table'><channel from='0' to='1' extra-latency='3'/><channel from='1' to='2' "
        "one-way='true'/>"
        "<channel from='2' to='0' one-way='true'/><endpoint slice='3' router='0'/>"};
    need_nvcc();
    for (size_t i = 0; i < COUNT_OF(networks); i++) {
        test_case("%s", networks[i]);
        test_file("net.xml",
                  test_format("<gpu extends='a100'><sm count='8'/><l2 slices='4'/><noc %s</noc></gpu>", networks[i]));
        struct finished run = shell("heddle run --gpu net.xml -- reduce small && heddle run --gpu "
                                    "heddle-out/config.xml --out again -- reduce small");
        CHECK_STATUS(run, 0);
        CHECK_CONTAINS(run.out, " PASS ");
        CHECK(json_equal(read_stats("heddle-out"), read_stats("again")));
    }
}
