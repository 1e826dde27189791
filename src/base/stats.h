/* The counters that each kernel launch collects. One row declares a counter; the result files and the statistics
 * reference are made from the rows. */
#pragma once

#include "base/util.h"

/* X(field, name, timing mode only, description) */
#define COUNTERS(X)                                                                                            \
    X(warp_instructions, "warp_instructions", false, "PTX instructions executed, once per warp")               \
    X(thread_instructions, "thread_instructions", false,                                                       \
      "PTX instructions executed, once per lane on the warp's path, whatever its guard")                       \
    X(ctas, "ctas", false, "CTAs completed")                                                                   \
    X(shared_accesses, "shared.accesses", true, "warp accesses to shared memory")                              \
    X(shared_bank_conflicts, "shared.bank_conflicts", true, "extra passes through the banks of shared memory") \
    X(l1_accesses, "l1.accesses", true, "warp accesses to global or local memory")                             \
    X(l1_read_hits, "l1.read_hits", true, "sectors read that the L1 held")                                     \
    X(l1_read_misses, "l1.read_misses", true, "sectors read that the L1 did not hold, or that bypassed it")    \
    X(l1_writes, "l1.writes", true, "sectors written through the L1")                                          \
    X(noc_packets, "noc.packets", true, "packets delivered, requests and replies")                             \
    X(noc_flits, "noc.flits", true, "flits delivered")                                                         \
    X(noc_hops, "noc.hops", true, "routers passed, summed over packets")                                       \
    X(noc_latency_cycles, "noc.latency_cycles", true,                                                          \
      "network cycles from injection to delivery, summed over packets")                                        \
    X(l2_read_hits, "l2.read_hits", true, "sectors read that the L2 held")                                     \
    X(l2_read_misses, "l2.read_misses", true, "sectors read that the L2 did not hold")                         \
    X(l2_writes, "l2.writes", true, "sectors written to the L2")                                               \
    X(l2_atomics, "l2.atomics", true, "sectors that atomic operations changed in the L2")                      \
    X(dram_reads, "dram.reads", true, "sectors read from DRAM")                                                \
    X(dram_writes, "dram.writes", true, "sectors written to DRAM to make room for this kernel's data")         \
    X(dram_row_hits, "dram.row_hits", true, "DRAM requests that found their row open")                         \
    X(dram_row_misses, "dram.row_misses", true, "DRAM requests that had to open their row")

struct counters {
#define X(field, ...) uint64_t field;
    COUNTERS(X)
#undef X
};

struct counter_info {
    const char *name;
    size_t offset;
    bool timed_only;
    const char *description;
};

enum { COUNTER_COUNT = sizeof(struct counters) / sizeof(uint64_t) };

extern const struct counter_info counter_table[COUNTER_COUNT];

uint64_t counter_value(const struct counters *counters, const struct counter_info *info);
void counters_add(struct counters *total, const struct counters *part);
