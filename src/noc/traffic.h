/* Endpoints that load a network with synthetic traffic, and measure what comes of it, for `heddle noc`. They live in
 * the network's arena. */
#pragma once

#include "noc/network.h"

struct traffic_options {
    const char *pattern; /* the name of one of traffic_pattern.c's */
    uint32_t packet_flits;
    double load; /* flits that each endpoint offers in a cycle */
    uint32_t hot_endpoint;
    double hot_share; /* of packets that go there, under `hotspot`; the others are uniform */
    uint64_t warm_up_cycles, measured_cycles, seed;
};

struct traffic_figures {
    bool is_saturated;
    double accepted; /* flits that each endpoint received in a cycle */
    /* The means for a packet, in cycles and in routers passed. They mean nothing if the network is saturated. */
    double latency, hops;
};

struct traffic;

/* Refuses options that name no pattern, or that do not suit the network. */
bool traffic_check(const struct network_plan *plan, const struct traffic_options *options, struct error *error);

/* Adds an endpoint at each place of the network to the network's domain. The options have passed traffic_check. */
struct traffic *traffic_create(struct network *network, const struct traffic_options *options);

/* Wakes the endpoints, once the domain is sealed and has a driver. */
void traffic_start(struct traffic *traffic);

/* The flag that is set when there is no more to measure, for the driver to watch. */
const bool *traffic_is_over(const struct traffic *traffic);

/* What was measured, once that flag is set. */
struct traffic_figures traffic_figures(const struct traffic *traffic);
