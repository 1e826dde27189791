/* A launch's demands: what its addresses and its mix of instructions ask of each resource of the GPU. Launches with the
 * same shape and instruction counts can differ a hundredfold in time, through colliding atomics, bank conflicts,
 * coalescing or locality, and their demands tell them apart.
 *
 * A meter measures the demands by watching some of a launch's warps, the same ones in either engine. Its costs are
 * rough, and serve only to compare one launch with another. The sampler owns the one meter. */
#pragma once

#include "base/util.h"

struct grid;

enum demand {
    DEMAND_UNITS,      /* turns of the arithmetic units */
    DEMAND_CHAINS,     /* the latencies of those units */
    DEMAND_PASSES,     /* through the L1's tags, shared memory's banks and the constant cache */
    DEMAND_L2_SECTORS, /* sectors that leave an SM */
    DEMAND_L2_WAITS,   /* the latencies of the accesses that those sectors belong to */
    DEMAND_DRAM,       /* sectors that the L2 is unlikely to hold, and their latencies */
    DEMAND_HOT_SPOT,   /* writes and atomics that take turns at one line */
    DEMANDS
};

struct launch_demands {
    bool are_known;           /* false for a launch that the meter did not watch */
    float cycles[DEMANDS];    /* what each demand would take if nothing hid it */
    uint32_t working_set_kib; /* the room that the launch takes in the L2 */
};

/* Makes a meter, which watches one launch at a time and remembers what the earlier ones touched. Null when out of
 * memory. */
struct demand_meter *demand_meter_create(void);

/* Frees a meter, which may be null. */
void demand_meter_destroy(struct demand_meter *meter);

/* Turns a meter to a grid that has yet to start, and puts it first among the grid's observers. It watches fewer warps
 * unless the kernel `depends_on_data`. */
void demand_meter_watch(struct demand_meter *meter, struct grid *grid, bool depends_on_data);

/* Tells a meter of a launch whose demands are known, so that it can age what it takes the L2 to hold. */
void demand_meter_note_launch(struct demand_meter *meter, const struct launch_demands *demands);

/* Gives the demands of a watched grid that is done. They are unknown if the meter has turned to another meanwhile. */
struct launch_demands demand_meter_finish(struct demand_meter *meter, const struct grid *grid);
