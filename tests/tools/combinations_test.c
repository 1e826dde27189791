/* Tools together: each must give what it gives alone. Where one needs a real GPU, an outer Heddle is that GPU.
 * check_test.c has the checker's other combinations. */
#include "support/shell.h"

/* A program with enough like launches for most to be projected. */
#define REPETITIVE "sampling data 60"

/* Runs a program with some options, whose results go to the folder "both", on a real GPU. */
static struct finished run_on_real_gpu(const char *gpu_options, const char *command)
{
    need_nvcc();
    return shell("heddle run --mode functional --out gpu %s -- heddle run --out both %s", gpu_options, command);
}

/* Checks that the run in "both" has timed and projected just what a run with --sample alone does. */
static void check_sampled_as_alone(void)
{
    CHECK_STATUS(shell("heddle run --sample --out alone -- " REPETITIVE), 0);
    const json_t *both = read_stats("both");
    const json_t *alone = read_stats("alone");
    CHECK(total_of(alone, "projected_kernels") > 0);
    static const char *const keys[] = {"kernels", "projected_kernels", "cycles", "cycles_error", "thread_instructions"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        test_case("%s", keys[i]);
        CHECK_EQ(total_of(both, keys[i]), total_of(alone, keys[i]));
    }
}

/* Checks that the capture file in "both" has so many launches, and that each replays as its original ran. */
static void check_replays(uint64_t launches)
{
    struct finished replay = shell("heddle replay --mode functional --out again both/launches.capture");
    CHECK_STATUS(replay, 0);
    CHECK_CONTAINS(replay.err, test_format(" %1$d of %1$d launches left the memory", (int)launches));
}

static void check_all_are_verified(void)
{
    const json_t *both = read_stats("both");
    CHECK_EQ(total_of(both, "verified_kernels"), total_of(both, "kernels"));
    CHECK_EQ(total_of(both, "differing_kernels"), 0);
}

TEST(combinations, sampling_captures_timed_and_projected_launches)
{
    need_nvcc();
    CHECK_STATUS(shell("heddle run --sample --capture launch:1 --capture launch:40-43 --out both -- " REPETITIVE), 0);
    check_sampled_as_alone();
    check_replays(5);
}

TEST(combinations, sampling_traces_every_launch)
{
    need_nvcc();
    CHECK_STATUS(shell("heddle run --sample --trace perfetto --out both -- " REPETITIVE), 0);
    check_sampled_as_alone();
    struct finished count = shell("grep -c '\"mode\":\"projected\"' both/perfetto.json");
    CHECK_SAME_TEXT(count.out, test_format("%d\n", (int)total_of(read_stats("both"), "projected_kernels")));
}

TEST(combinations, verifying_leaves_sampling_as_it_is)
{
    CHECK_STATUS(run_on_real_gpu("", "--verify --sample -- " REPETITIVE), 0);
    check_all_are_verified();
    check_sampled_as_alone();
}

TEST(combinations, a_captured_launch_is_verified_and_saved_once)
{
    CHECK_STATUS(run_on_real_gpu("", "--verify --capture all -- reduce small"), 0);
    check_all_are_verified();
    check_replays(total_of(read_stats("both"), "kernels"));
}

TEST(combinations, a_verified_launch_is_traced_once)
{
    CHECK_STATUS(run_on_real_gpu("", "--verify --trace instructions -- native constants"), 0);
    check_all_are_verified();
    CHECK_STATUS(shell("heddle run --mode functional --trace instructions --out alone -- native constants"), 0);
    /* The first column is a nominal cycle. */
    CHECK_STATUS(shell("for run in both alone; do cut -d' ' -f2- $run/instructions.trace >$run.steps; done; "
                       "test -s both.steps && cmp both.steps alone.steps"),
                 0);
}

TEST(combinations, checking_and_verifying_each_find_their_own_errors)
{
    struct finished clean = run_on_real_gpu("", "--check --verify -- reduce small");
    CHECK_STATUS(clean, 0);
    check_all_are_verified();
    struct finished planted = run_on_real_gpu("--set sm.count=3", "--check --verify -- native whole");
    CHECK_STATUS(planted, 1);
    CHECK_CONTAINS(planted.err, "kernel whole_numbers, launch 1, differs at 0x");

    test_file("overrun.ptx", ".version 8.0 .target sm_70 .address_size 64 .entry k(.param .u64 p)"
                             "{ .reg .b64 a; ld.param.u64 a, [p]; st.global.u32 [a+4], 1; }");
    struct finished overrun = shell("heddle run --mode functional --out gpu -- heddle launch overrun.ptx k --grid 1 "
                                    "--block 1 --arg buffer:u32:1 --check --verify --out both");
    CHECK_STATUS(overrun, 1);
    CHECK_CONTAINS(overrun.err, "4-byte store");
}

TEST(combinations, a_checked_capture_leaves_freed_memory_out)
{
    need_nvcc();
    CHECK_STATUS(shell("heddle run --check --capture all --out both -- language >printed"), 0);
    check_replays(total_of(read_stats("both"), "kernels"));
}

TEST(combinations, a_native_replay_is_judged_by_the_memory_on_the_real_gpu)
{
    need_nvcc();
    CHECK_STATUS(shell("heddle run --mode functional --capture launch:1 --out first -- saxpy small"), 0);
    struct finished replay = shell(
        "heddle run --mode functional --out gpu -- heddle replay --mode native --out both first/launches.capture");
    CHECK_EQ(total_of(read_stats("both"), "native_kernels"), 1);
    CHECK_CONTAINS(replay.err, "1 of 1 launches left the memory");
}
