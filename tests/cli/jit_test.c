/* The JIT as its users meet it: the switch and the statistic. */
#include "support/shell.h"

#define SAXPY                                                                                         \
    "heddle launch --mode functional $SOURCE/examples/saxpy.ptx saxpy --grid 4 --block 64 --arg 200 " \
    "--arg 2.0 --arg buffer:f32:200:iota --arg buffer:f32:200:1 --print 3:4"

static void check_saxpy(struct finished run)
{
    CHECK_STATUS(run, 0);
    CHECK_CONTAINS(run.out, "1\n3\n5\n7\n");
}

TEST(jit, is_chosen_by_the_environment_and_shows_in_the_results)
{
    static const struct {
        const char *mode;
        bool compiles;
    } cases[] = {{"off", false}, {"auto", false}, {"''", false}, {"always", true}, {"' Always'", true}};
    need_jit();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        test_case("%s", cases[i].mode);
        check_saxpy(shell("HEDDLE_JIT=%s " SAXPY " --out results", cases[i].mode));
        CHECK_EQ(json_is_true(json_object_get(kernel_of(read_stats("results"), 0), "jit")), cases[i].compiles);
    }
    struct finished refused = shell("HEDDLE_JIT=on " SAXPY);
    CHECK_STATUS(refused, 1);
    CHECK_CONTAINS(refused.err, "HEDDLE_JIT=on: expected off, auto or always");
}
