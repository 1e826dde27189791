/* Probes: measurements that run alike on a real GPU and on a model. Each gives one figure, such as a latency. */
#pragma once

#include "study/calibrate/machine.h"

struct probe {
    const char *name, *unit;
    /* Runs the probe, and returns its figure. It takes sizes only from parameters that no fit changes. */
    double (*measure)(const struct probe *probe, struct machine *machine, const struct hardware *hardware);
    const char *kernel;
    const char *fitted; /* the parameter that is moved until the model agrees, or null */
    uint64_t grain;     /* the step in which that parameter moves */
    double slope;       /* roughly what the figure gains for each grain */
};

/* The indices of the probes that other code names. */
enum { PROBE_L1_LATENCY = 6, PROBE_L2_LATENCY, PROBE_CROSSING, PROBE_COUNT = 16 };

/* All the probes, in the order of their fits, each of which may rest on the earlier ones. */
extern const struct probe probes[PROBE_COUNT];

/* The memory that a machine needs for the probes. */
uint64_t probes_memory_bytes(const struct hardware *hardware);
