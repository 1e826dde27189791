/* Gives the grids' accounts a tally for each partition (gpu/link/account.h) when a team gathers, and adds those up when
 * it parts. Counts are whole numbers, so the sums do not depend on which partition counted what. */
#pragma once

#include "gpu/team/partition.h"

/* Lists the accounts of all the dispatcher's grids in the roll, and gives each a tally for each partition. False, with
 * nothing left to close, when out of memory. */
bool tallies_open(struct partition_roll *roll);

/* Adds the tallies to their launches' counters and profiles, and frees them. */
void tallies_close(struct partition_roll *roll);
