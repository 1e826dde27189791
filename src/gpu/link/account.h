/* An account is all that the memory system knows of a kernel launch: where to count its statistics, and a way to keep
 * it from ending while a request still points to it. The launch's grid owns the account.
 *
 * A load needs no hold, since its CTA waits for it. A store or a prefetch may outlast its CTA, and so takes one.
 *
 * While the SMs run on several host threads (gpu/team/team.h), each thread counts in a tally of its own. So an SM names
 * its tally whenever it uses an account. The networks, the L2 and the DRAM use the account itself. */
#pragma once

#include "base/host/cache_hints.h"
#include "results/statistics.h"

struct grid;

/* What one thread's SMs have counted for a launch, and has yet to be added to the launch's own counts. */
struct tally {
    STARTS_HOST_LINE struct counters counters;
    uint64_t (*op_slots)[SLOT_idle]; /* for the kernel's profile: by operation, and then by use */
    int64_t holds;                   /* less the releases */
};

/* The number of a tally that stands for the account itself. */
enum { NO_TALLY = 0 };

struct account {
    struct counters *counters;
    struct grid *grid;
    bool *grid_is_done;    /* the GPU's flag, which the last release sets if the grid has nothing else to wait for */
    struct tally *tallies; /* by their numbers, from 1; null while the SMs run on one thread */
};

/* Gives a grid's account, which it sets up the first time. */
struct account *account_open(struct grid *grid, bool *grid_is_done);

/* Where the user of a tally counts. */
static inline struct counters *account_counters(const struct account *account, unsigned tally)
{
    return tally == NO_TALLY ? account->counters : &account->tallies[tally].counters;
}

/* Keeps the launch from ending. The caller has a CTA, a hold or an unanswered request of that launch. */
void account_hold(struct account *account, unsigned tally);

/* Undoes one hold. Call it only from a tick. */
void account_release(struct account *account, unsigned tally);
