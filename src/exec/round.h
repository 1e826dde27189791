/* A round: one turn for each running warp of a CTA. An engine that has no clock runs a CTA round by round. */
#pragma once

#include "exec/warp.h"

/* What a turn costs beyond its instructions. A warp that only spins is charged more, so that it soon gives way. */
enum { TURN_COST = 16, SPIN_COST = 256 };

/* The engine's account of one or more rounds. */
struct round {
    uint64_t spent; /* in warp instructions, or nearly */
    uint64_t limit; /* a round is cut short once this much has been spent */
    bool all_spin;  /* cleared by any warp that did more than spin */
};

/* Gives a warp its turn, as `warp_run` does. */
typedef void turn_giver(void *subject, struct warp *warp);

/* The interpreter's turn_giver, which needs no subject. */
static inline void interpret_turn(void *subject, struct warp *warp)
{
    (void)subject;
    warp_run(warp);
}

/* Gives a turn to each of a mask of running warps. It is inline so that each caller's `give_turn` becomes part of the
 * loop. */
ALWAYS_INLINE void cta_give_turns(struct cta *cta, uint32_t warps, struct round *round, turn_giver *give_turn,
                                  void *subject)
{
    struct round account = *round;
    FOR_EACH_BIT(index, warps) {
        struct warp *warp = &cta->warps[index];
        uint64_t before = warp->warp_instructions;
        give_turn(subject, warp);
        account.spent += warp->warp_instructions - before + (warp->progress.spinning ? SPIN_COST : TURN_COST);
        account.all_spin &= warp->progress.spinning;
        if (cta->fault || account.spent >= account.limit)
            break;
    }
    *round = account;
}

/* Runs a round. */
ALWAYS_INLINE void cta_run_round(struct cta *cta, struct round *round, turn_giver *give_turn, void *subject)
{
    cta_give_turns(cta, cta->running_warps, round, give_turn, subject);
}
