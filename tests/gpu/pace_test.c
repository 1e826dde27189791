/* When a timed run uses its threads, judged on hosts whose speeds are made up. */
#include "gpu/team/pace.h"
#include "support/test.h"

enum { STEP_TICKS = 1000, STEPS = 100000 };
#define STEP_SECONDS 1e-4

/* Runs ten seconds' work, of which a step takes the team `team_factor` times as long as it takes the leader alone.
 * Returns the time that it took, as a share of the leader's alone. */
static double run(struct pace *pace, double team_factor)
{
    double seconds = 0;
    for (int step = 0; step < STEPS; step++) {
        bool uses_team = pace_wants_team(pace);
        double step_seconds = uses_team ? team_factor * STEP_SECONDS : STEP_SECONDS;
        (uses_team ? pace_note_team : pace_note_alone)(pace, STEP_TICKS, step_seconds);
        seconds += step_seconds;
    }
    return seconds / (STEPS * STEP_SECONDS);
}

TEST(pace, a_team_that_loses_costs_under_two_percent_and_comes_back_when_the_cores_are_free)
{
    static const double slowdowns[] = {1.1, 3, 50};
    for (size_t i = 0; i < COUNT_OF(slowdowns); i++) {
        struct pace pace;
        pace_init(&pace);
        test_case("%g times slower", slowdowns[i]);
        CHECK_BETWEEN(run(&pace, 0.5), 0.5, 0.52);
        CHECK_BETWEEN(run(&pace, slowdowns[i]), 1, 1.02);
        CHECK_BETWEEN(run(&pace, 0.5), 0.5, 0.62);
    }
}

TEST(pace, the_leader_takes_the_share_of_the_sms_that_evens_out_the_threads)
{
    static const struct {
        double memory_seconds, sm_seconds;
        unsigned workers;
        double share;
    } cases[] = {{0, 8, 1, 0.5}, {2, 8, 1, 0.375}, {9, 8, 1, 0}, {1, 7, 3, 1.0 / 7}, {2, 8, 15, 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pace pace;
        pace_init(&pace);
        for (int round = 0; round < 10; round++) {
            double share = pace.leader_share;
            pace_balance(&pace,
                         (struct team_load){.leader_seconds = cases[i].memory_seconds + share * cases[i].sm_seconds,
                                            .workers_seconds = (1 - share) * cases[i].sm_seconds,
                                            .leader_share = share,
                                            .workers = cases[i].workers});
        }
        CHECK_BETWEEN(pace.leader_share, cases[i].share - 0.01, cases[i].share + 0.01);
    }
}
