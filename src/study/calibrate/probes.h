/* Measurements that run alike on a card and on a model. */
#pragma once

#include "study/calibrate/machine.h"

struct probe {
    const char *name, *unit;
    /* It takes its sizes from what the card says of itself, which a fit leaves alone. */
    double (*measure)(const struct probe *probe, struct machine *machine, const struct hardware *hardware);
    const char *kernel;
    const char *fitted; /* the parameter that is moved until the model agrees, or null */
    uint64_t grain;     /* of which that is a multiple */
    double slope;       /* roughly what the figure gains for each grain */
};

/* In the order of their fits, each of which may rest on the earlier ones. */
enum { PROBE_L1_LATENCY = 6, PROBE_L2_LATENCY, PROBE_CROSSING, PROBE_COUNT = 16 };
extern const struct probe probes[PROBE_COUNT];

/* The memory that a machine needs for them. */
uint64_t probes_memory_bytes(const struct hardware *hardware);
