#include "tools/sample/inside/drain.h"

#include <math.h>
#include <stdlib.h>

/* The end of a launch forgets how it began, so only so many waves are played out. */
enum { PLAYED_WAVES = 16 };

/* A CTA that has been kept waiting throughout a window is taken to get this share all the same. */
#define LEAST_SHARE 1e-4

/* The dispatcher gives each SM a CTA before it gives any a second, so a CTA's index tells its rank. */
void sm_sharing_measure(struct sm_sharing *sharing, const struct grid *grid)
{
    *sharing = (struct sm_sharing){.ranks = MIN(grid->footprint.ctas_per_sm, MOST_RANKS)};
    double total = 0;
    for (const struct cta *cta = grid->all_ctas; cta; cta = cta->sibling) {
        double instructions = (double)cta_warp_instructions(cta);
        uint64_t rank = MIN(cta->index_in_grid / grid->launch.hardware->sm.count, sharing->ranks - 1);
        sharing->shares[rank] += instructions;
        total += instructions;
    }
    for (uint32_t rank = 0; rank < sharing->ranks; rank++)
        sharing->shares[rank] = fmax(sharing->shares[rank] / fmax(total, 1), LEAST_SHARE);
}

/* How much faster than in a full SM the oldest CTAs run, when only so many are left. They slow each other in proportion
 * to the work that they do. */
static double speedup_of(const struct sm_sharing *sharing, uint32_t resident)
{
    double oldest = sharing->shares[0];
    if (resident == sharing->ranks || sharing->lone_rate <= oldest)
        return 1;
    double others = 0;
    for (uint32_t rank = 1; rank < resident; rank++)
        others += sharing->shares[rank];
    double lone_speedup = fmin(sharing->lone_rate, 1) / oldest;
    return lone_speedup / (1 + (lone_speedup - 1) * others / fmax(1 - oldest, LEAST_SHARE));
}

bool drain_list_last_ctas(struct grid *grid)
{
    uint64_t wave_ctas = grid->footprint.ctas_per_sm * grid->launch.hardware->sm.count;
    uint64_t waves = grid->cta_count / wave_ctas;
    grid->first_listed_cta = (waves - MIN(waves, PLAYED_WAVES)) * wave_ctas;
    grid->cta_instructions = calloc(grid->cta_count - grid->first_listed_cta, sizeof *grid->cta_instructions);
    return grid->cta_instructions != NULL;
}

struct playing_sm {
    double instructions_left[MOST_RANKS]; /* of each of its CTAs, oldest first, when the last came or went */
    uint32_t resident;
    uint32_t next_to_finish; /* the rank of that CTA */
    double finish_time;      /* its time; or that of the last one, if there is none */
};

/* The time that one of an SM's CTAs would still need if the SM were full. */
static double full_time_left(const struct sm_sharing *sharing, const struct playing_sm *sm, uint32_t rank)
{
    return sm->instructions_left[rank] / sharing->shares[rank];
}

/* Works out which of an SM's CTAs finishes next, and when. */
static void plan_finish(const struct sm_sharing *sharing, struct playing_sm *sm)
{
    if (!sm->resident)
        return;
    uint32_t first = 0;
    for (uint32_t rank = 1; rank < sm->resident; rank++)
        if (full_time_left(sharing, sm, rank) < full_time_left(sharing, sm, first))
            first = rank;
    sm->next_to_finish = first;
    sm->finish_time += full_time_left(sharing, sm, first) / speedup_of(sharing, sm->resident);
}

/* Runs an SM until that CTA has finished, and takes it away. */
static void finish_one(const struct sm_sharing *sharing, struct playing_sm *sm)
{
    double full_time = full_time_left(sharing, sm, sm->next_to_finish);
    uint32_t kept = 0;
    for (uint32_t rank = 0; rank < sm->resident; rank++) {
        if (rank == sm->next_to_finish)
            continue;
        sm->instructions_left[kept] = sm->instructions_left[rank] - full_time * sharing->shares[rank];
        kept++;
    }
    sm->resident = kept;
}

static void start_one(struct playing_sm *sm, uint64_t instructions)
{
    sm->instructions_left[sm->resident] = (double)instructions;
    sm->resident++;
}

/* The SM on which a CTA finishes next, or null if all are empty. */
static struct playing_sm *next_to_change(struct playing_sm *sms, uint64_t count)
{
    struct playing_sm *next = NULL;
    for (struct playing_sm *sm = sms; sm < sms + count; sm++)
        if (sm->resident && (!next || sm->finish_time < next->finish_time))
            next = sm;
    return next;
}

/* The time at which the last of a grid's listed CTAs finishes, if they start on empty SMs. */
static double play(const struct sm_sharing *sharing, const struct grid *grid, struct playing_sm *sms)
{
    uint64_t sm_count = grid->launch.hardware->sm.count;
    uint64_t ctas = grid->cta_count - grid->first_listed_cta;
    uint64_t started = 0;
    for (; started < MIN(ctas, sm_count * sharing->ranks); started++)
        start_one(&sms[started % sm_count], grid->cta_instructions[started]);
    for (uint64_t i = 0; i < sm_count; i++)
        plan_finish(sharing, &sms[i]);

    double time = 0;
    for (struct playing_sm *sm = next_to_change(sms, sm_count); sm; sm = next_to_change(sms, sm_count)) {
        time = sm->finish_time;
        finish_one(sharing, sm);
        if (started < ctas) {
            start_one(sm, grid->cta_instructions[started]);
            started++;
        }
        plan_finish(sharing, sm);
    }
    return time;
}

double drain_loss(const struct sm_sharing *sharing, const struct grid *grid)
{
    uint64_t sm_count = grid->launch.hardware->sm.count;
    struct playing_sm *sms = calloc(sm_count, sizeof *sms);
    if (!sms)
        return -1;
    double time = play(sharing, grid, sms);
    free(sms);
    double instructions = 0;
    for (uint64_t i = 0; i < grid->cta_count - grid->first_listed_cta; i++)
        instructions += (double)grid->cta_instructions[i];
    return fmax(time - instructions / (double)sm_count, 0);
}
