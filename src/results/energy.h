/* The estimate of energy: each event's count times its energy in the hardware file, and static power times the time.
 * docs/reference/energy.md has the sources of the figures. */
#pragma once

#include "config/hardware.h"
#include "results/statistics.h"

enum energy_part {
    ENERGY_TOTAL,
    ENERGY_STATIC,
    ENERGY_ARITHMETIC,
    ENERGY_SHARED,
    ENERGY_L1,
    ENERGY_NOC,
    ENERGY_L2,
    ENERGY_DRAM,
    ENERGY_PARTS
};

struct energy_part_info {
    const char *name; /* its key in the results */
    const char *description;
};

extern const struct energy_part_info energy_parts[ENERGY_PARTS];

struct energy {
    double joules[ENERGY_PARTS];
};

/* Estimates the energy of a launch, or of a total, from its counters and its cycles. It is called as results are
 * written, so the models know nothing of energy. */
struct energy energy_of(const struct hardware *hardware, const struct counters *counters, uint64_t cycles);
