/* A window is a time for which a long launch runs in the timed engine. This module follows its progress, and finds the
 * steady rate, if any, at which it has come to run. */
#pragma once

#include "results/statistics.h"
#include "tools/sample/demands/demands.h"

enum { MOST_READINGS = 128 };

/* What a launch has done: since its window opened, or between two such readings. */
struct reading {
    double cycles;
    double instructions; /* warp instructions, with those of resident CTAs */
    struct launch_demands demands;
    struct counters counters;
};

/* Readings at even times, and the latest. When they fill the array, every other one is dropped. */
struct progress_curve {
    struct reading readings[MOST_READINGS];
    size_t count;
    double spacing_cycles; /* between those that are kept */
};

/* The end of a window, in which the rate was steady. */
struct steady_span {
    bool is_found;
    struct reading start;      /* the first reading in it */
    struct reading span;       /* what was done from there to the last */
    double instruction_cycles; /* the GPU's cycles for each warp instruction, with the swings smoothed out */
    double unsteadiness;       /* the share by which the rate in a part of the span differed from that, at most */
};

/* What a steady span must be like. */
struct steadiness {
    double tolerance; /* for its `unsteadiness` */
    double least_cycles, least_instructions;
    uint64_t least_ctas; /* that finish in it; if any must, its swings are taken to be random */
};

/* Leaves a curve with one reading, of nothing done. */
void curve_restart(struct progress_curve *curve);

/* Adds a reading that is later than all the others. */
void curve_add(struct progress_curve *curve, const struct reading *reading);

/* Finds the longest steady span that ends with a curve's last reading, and is a good part of the whole. */
struct steady_span curve_find_steady_span(const struct progress_curve *curve, struct steadiness wanted);
