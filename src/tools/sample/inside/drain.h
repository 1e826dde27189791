/* What a launch of long CTAs loses at its end, when its SMs run with fewer and fewer of them. That is too long to time,
 * so this module plays it out from each CTA's instructions and the rates that short windows have measured. */
#pragma once

#include "device/engine/grid.h"

enum { MOST_RANKS = 64 };

/* How the CTAs of one SM share it. A CTA's rank is the number of older ones on its SM. */
struct sm_sharing {
    uint32_t ranks;            /* the CTAs that an SM holds */
    double shares[MOST_RANKS]; /* of a full SM's instructions, by rank; they add up to 1 */
    double lone_rate;          /* of a CTA that has its SM to itself, as a share of a full SM's; 0 if unknown */
};

/* Measures the shares in a grid's first wave, none of whose CTAs has finished. */
void sm_sharing_measure(struct sm_sharing *sharing, const struct grid *grid);

/* Has a new grid list the instructions of its last CTAs, in memory that the caller frees. False when out of memory. */
bool drain_list_last_ctas(struct grid *grid);

/* What a grid that has run to its end would have lost by not keeping all SMs full until then. The unit is the time in
 * which a full SM executes a warp instruction. It is negative when out of memory. */
double drain_loss(const struct sm_sharing *sharing, const struct grid *grid);
