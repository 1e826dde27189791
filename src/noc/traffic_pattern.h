/* Patterns of synthetic traffic (Dally and Towles, 2004): where each endpoint sends its packets. `heddle noc --traffic`
 * chooses one. To add one, write a function in traffic_pattern.c and add it to the table there. */
#pragma once

#include "noc/graph/graph.h"

/* What a pattern knows of the endpoint that sends. */
struct traffic_sender {
    const struct graph *graph;
    uint32_t endpoint;
    uint32_t hot_endpoint; /* where hotspot traffic goes */
    double hot_share;      /* how much of it does */
    uint64_t random_state; /* the endpoint's own, so that the order of ticks does not show */
};

struct traffic_pattern {
    const char *name;
    /* Picks the endpoint to which the sender's next packet goes. */
    uint32_t (*destination)(struct traffic_sender *sender);
    bool needs_square; /* number of endpoints */
};

/* Finds the pattern of that name, in any case of letters; null if there is none. */
const struct traffic_pattern *traffic_pattern_named(const char *name);

/* Refuses a name that no pattern has, and a pattern that does not suit so many endpoints. */
bool traffic_pattern_check(const char *name, uint32_t endpoints, struct error *error);

/* Draws the sender's next random number, which is above 0 and at most 1. */
double traffic_draw_fraction(struct traffic_sender *sender);
