/* How contexts and processes end, and what becomes of their work. */
#include "support/shell.h"

static const char *const modes[] = {"functional", "timing"};

#define FOR_EACH_MODE(mode) \
    for (const char *const *mode = modes; mode < modes + COUNT_OF(modes) && (test_case("%s", *mode), true); mode++)

static const char *status_of_run(void)
{
    return json_string_value(json_object_get(read_stats("heddle-out"), "status")) ?: "";
}

TEST(contexts, are_as_separate_as_cuda_says)
{
    need_nvcc();
    FOR_EACH_MODE(mode)
        CHECK_SAME_TEXT(shell("heddle run --mode %s -- contexts", *mode).out, "PASS\n");
}

TEST(endings, drop_work_that_would_never_end)
{
    static const char *const cases[][2] = {
        {"serving", "kernel serve"}, {"stuck", "kernel await"}, {"gated", "host functions"}};
    need_nvcc();
    FOR_EACH_MODE(mode)
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            struct finished run = shell("heddle run --mode %s -- endings %s", *mode, cases[i][0]);
            CHECK_STATUS(run, 0);
            CHECK_CONTAINS(run.err, cases[i][1]);
            CHECK_EQ(total_of(read_stats("heddle-out"), "kernels"), 1);
            CHECK_SAME_TEXT(status_of_run(), "abandoned");
        }
}

TEST(endings, of_a_context_stop_its_stuck_kernel)
{
    need_nvcc();
    FOR_EACH_MODE(mode)
        CHECK_SAME_TEXT(shell("heddle run --mode %s -- endings reset", *mode).out, "cudaSuccess\n");
}

TEST(endings, without_exit_handlers_lose_neither_work_nor_output)
{
    need_nvcc();
    FOR_EACH_MODE(mode) {
        struct finished run = shell("heddle run --mode %s -- endings _exit", *mode);
        CHECK_CONTAINS(run.err, "last words");
        CHECK_EQ(total_of(read_stats("heddle-out"), "kernels"), 3);
        CHECK_SAME_TEXT(status_of_run(), "complete");
    }
}

TEST(polling, finds_a_deadlock)
{
    need_nvcc();
    struct finished runs = shell("for mode in functional timing; do\n"
                                 "heddle run --mode $mode --threads 1 --out $mode -- endings poll &\n"
                                 "done; wait");
    CHECK_SAME_TEXT(runs.out, "cudaErrorLaunchTimeout\ncudaErrorLaunchTimeout\n");
    CHECK_CONTAINS(runs.err, "kernel await, CTA (0,0,0): deadlock");
}

TEST(polling, lets_the_program_release_a_stuck_kernel)
{
    need_nvcc();
    FOR_EACH_MODE(mode)
        CHECK_SAME_TEXT(shell("heddle run --mode %s -- endings release", *mode).out, "cudaSuccess\n");
}

TEST(launches, block_when_the_environment_asks)
{
    need_nvcc();
    CHECK_SAME_TEXT(shell("CUDA_LAUNCH_BLOCKING=0 heddle run -- endings stray").out, "cudaSuccess\n");
    FOR_EACH_MODE(mode)
        CHECK_SAME_TEXT(shell("CUDA_LAUNCH_BLOCKING=1 heddle run --mode %s -- endings stray", *mode).out,
                        "cudaErrorIllegalAddress\n");
}
