#include "attach/process/silence.h"
#include "support/test.h"

/* Runs the work when the silence is over, and has the program answer some time later. Gives the silence. */
static double answer_after(struct silence *silence, double *now, double seconds)
{
    double waited = silence_seconds_left(silence, *now);
    silence_note_unprompted(silence, *now += waited);
    silence_note_command(silence, *now += seconds);
    return waited;
}

TEST(silence, shrinks_for_a_program_that_watches_memory_and_not_for_one_that_computes)
{
    struct silence silence = {0};
    double now = 1, total = 0;
    silence_note_command(&silence, now);
    for (int i = 0; i < 1000; i++)
        total += answer_after(&silence, &now, 1e-5);
    CHECK_BETWEEN(total, 0.1, 0.3);
    answer_after(&silence, &now, 1);
    for (int i = 0; i < 10; i++)
        CHECK_BETWEEN(answer_after(&silence, &now, i % 2 ? 1 : 1e-5), 0.099, 0.101);
}
