/* How contexts and processes end, and what becomes of their work. */
#include "support/shell.h"

static const char *const modes[] = {"functional", "timing"};

#define FOR_EACH_MODE(mode) \
    for (const char *const *mode = modes; mode < modes + COUNT_OF(modes) && (test_case("%s", *mode), true); mode++)

static const char *status_of(const char *folder)
{
    return json_string_value(json_object_get(read_stats(folder), "status")) ?: "";
}

TEST(contexts, are_as_separate_as_cuda_says)
{
    need_nvcc();
    FOR_EACH_MODE(mode)
        CHECK_SAME_TEXT(shell("heddle run --mode %s -- contexts", *mode).out, "PASS\n");
}

TEST(endings, drop_work_that_would_never_end)
{
    static const char *const cases[][2] = {{"serving", "kernel serve"},
                                           {"stuck", "kernel await"},
                                           {"gated", "host functions"},
                                           {"looping", "kernel beat_for_ever"}};
    need_nvcc();
    /* Most take some seconds to be given up, so they run side by side. */
    FOR_EACH_MODE(mode) {
        CHECK_STATUS(
            shell("for way in serving stuck gated looping; do\n"
                  "(heddle run --mode %s --threads 1 --out $way -- endings $way; echo status $?) >$way.log 2>&1 &\n"
                  "done; wait",
                  *mode),
            0);
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            const char *log = shell("cat %s.log", cases[i][0]).out;
            CHECK_CONTAINS(log, "status 0");
            CHECK_CONTAINS(log, cases[i][1]);
            CHECK_EQ(total_of(read_stats(cases[i][0]), "kernels"), 1);
            CHECK_SAME_TEXT(status_of(cases[i][0]), "abandoned");
        }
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
        CHECK_SAME_TEXT(status_of("heddle-out"), "complete");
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
    FOR_EACH_MODE(mode)
        CHECK_SAME_TEXT(status_of(*mode), "deadlocked");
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
