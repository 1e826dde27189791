/* An account is all that the memory system knows of a kernel launch: where to count its statistics, and a way to keep
 * it from ending while a request still points to it. The launch's grid owns the account.
 *
 * A load needs no hold, since its CTA waits for it. A store or a prefetch may outlast its CTA, and so takes one. */
#pragma once

#include "results/statistics.h"

struct grid;

struct account {
    struct counters *counters;
    struct grid *grid;
    bool *grid_is_done; /* the GPU's flag, which the last release sets if the grid has nothing else to wait for */
};

/* Keeps the launch from ending. The caller has a CTA, a hold or an unanswered request of that launch. */
void account_hold(struct account *account);

/* Undoes one hold. Call it only from a tick. */
void account_release(struct account *account);
