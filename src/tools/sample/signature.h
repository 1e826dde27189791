/* A launch's signature: what its addresses and its mix of instructions ask of each part of the GPU. Launches with the
 * same shape and instruction counts can differ a hundredfold in time, through colliding atomics, bank conflicts,
 * coalescing or locality, and their signatures tell them apart.
 *
 * A probe takes the signature by watching some of the launch's warps, the same ones in either engine. Its costs are
 * rough, and serve only to compare one launch with another. */
#pragma once

#include "base/util.h"

struct grid;
struct observer;

enum demand {
    DEMAND_UNITS,      /* turns of the arithmetic units */
    DEMAND_CHAINS,     /* their latencies */
    DEMAND_PASSES,     /* through the L1's tags, shared memory's banks and the constant cache */
    DEMAND_L2_SECTORS, /* that leave an SM */
    DEMAND_L2_WAITS,   /* the latencies of the accesses that they belong to */
    DEMAND_DRAM,       /* sectors that the L2 is unlikely to hold, and their latencies */
    DEMAND_HOT_SPOT,   /* writes and atomics that take turns at one line */
    DEMANDS
};

struct launch_signature {
    bool is_known;          /* false for a launch that no probe watched */
    float cycles[DEMANDS];  /* what each demand would take if nothing hid it */
    uint32_t footprint_kib; /* the room that it takes in the L2 */
};

/* A probe watches one launch at a time, and remembers what the earlier ones touched. Null when out of memory. */
struct probe *probe_create(void);
void probe_destroy(struct probe *probe);

/* Turns the probe to a prepared grid that has yet to start, and puts it first among the grid's observers. Fewer
 * warps are watched in a regular grid, whose paths and addresses do not depend on its data. */
void probe_watch(struct probe *probe, struct grid *grid, bool is_regular);

/* Tells the probe of a launch that it need not watch, since its signature is known. */
void probe_pass_over(struct probe *probe, const struct launch_signature *signature);

/* The signature of a grid that is done. It is unknown if the probe has turned to another grid meanwhile. */
struct launch_signature probe_finish(struct probe *probe, const struct grid *grid);
