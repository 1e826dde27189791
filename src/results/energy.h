/* Energy: each event's count times its energy in the hardware file, and static power. docs/reference/energy.md has the
 * sources.
 */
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

extern const struct energy_part_info {
    const char *name, *description;
} energy_parts[ENERGY_PARTS];

struct energy {
    double joules[ENERGY_PARTS];
};

struct energy energy_of(const struct hardware *hardware, const struct counters *counters, uint64_t cycles);
