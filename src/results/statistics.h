/* The counters that each kernel launch collects. One row declares a counter; the result files and the statistics
 * reference are made from the rows. */
#pragma once

#include "base/util.h"

// clang-format off
/* X(field, name, timing mode only, description, Nsight Compute's metric) */
#define COUNTERS(X) \
    X(warp_instructions, "warp_instructions", false, "PTX instructions executed, once per warp", "") \
    X(thread_instructions, "thread_instructions", false, "PTX instructions executed, once per lane on the warp's path, whatever its guard", "") \
    X(ctas, "ctas", false, "CTAs completed", "sm__ctas_launched") \
    X(int_operations, "units.int", true, "warp operations in the integer units", "smsp__inst_executed_pipe_alu") \
    X(fp32_operations, "units.fp32", true, "warp operations in the FP32 units, which also take moves and integer products", "smsp__inst_executed_pipe_fma") \
    X(fp64_operations, "units.fp64", true, "warp operations in the FP64 units", "smsp__inst_executed_pipe_fp64") \
    X(sfu_operations, "units.sfu", true, "warp operations in the units for special functions and conversions", "smsp__inst_executed_pipe_xu") \
    X(tensor_steps, "units.tensor", true, "steps of the tensor cores, each of 16 × 8 × 8 halves", "") \
    X(warp_flops, "warp_flops", true, "floating-point additions and multiplications, once per warp; a matrix product counts a 32nd of its own", "") \
    X(instruction_misses, "instruction_cache.misses", true, "lines of instructions fetched, those fetched ahead included", "") \
    X(constant_misses, "constant_cache.misses", true, "lines of constants fetched", "") \
    X(tlb_misses, "tlb.misses", true, "translations fetched", "") \
    X(shared_accesses, "shared.accesses", true, "warp accesses to shared memory", "smsp__inst_executed_op_shared_ld + smsp__inst_executed_op_shared_st") \
    X(shared_bank_conflicts, "shared.bank_conflicts", true, "extra passes through the banks of shared memory", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared") \
    X(l1_accesses, "l1.accesses", true, "warp accesses to global or local memory", "l1tex__t_requests_pipe_lsu") \
    X(l1_read_hits, "l1.read_hits", true, "sectors read that the L1 held", "l1tex__t_sectors_pipe_lsu_mem_global_op_ld_lookup_hit") \
    X(l1_read_misses, "l1.read_misses", true, "sectors read that the L1 did not hold, or that bypassed it", "l1tex__t_sectors_pipe_lsu_mem_global_op_ld_lookup_miss") \
    X(l1_read_merges, "l1.read_merges", true, "those of the L1's read misses that joined a miss under way, and so did not go to the L2", "") \
    X(l1_writes, "l1.writes", true, "sectors written through the L1", "l1tex__t_sectors_pipe_lsu_mem_global_op_st") \
    X(l1_atomics, "l1.atomics", true, "sectors of atomic operations that passed the L1", "l1tex__t_sectors_pipe_lsu_mem_global_op_atom + l1tex__t_sectors_pipe_lsu_mem_global_op_red") \
    X(l1_requests, "l1.requests", true, "requests that the SMs sent to the L2, each for sectors of one line", "lts__t_requests_srcunit_tex") \
    X(noc_packets, "noc.packets", true, "packets delivered, requests and replies", "") \
    X(noc_flits, "noc.flits", true, "flits delivered", "") \
    X(noc_hops, "noc.hops", true, "routers passed, summed over packets", "") \
    X(noc_latency_cycles, "noc.latency_cycles", true, "network cycles from injection to delivery, summed over packets", "") \
    X(noc_reply_latency_cycles, "noc.reply_latency_cycles", true, "the part of those cycles that replies took", "") \
    X(l2_read_hits, "l2.read_hits", true, "sectors read that the L2 held", "lts__t_sectors_op_read_lookup_hit") \
    X(l2_read_misses, "l2.read_misses", true, "sectors read that the L2 did not hold", "lts__t_sectors_op_read_lookup_miss") \
    X(l2_read_merges, "l2.read_merges", true, "those of the L2's read misses that joined a miss under way, and so did not go to DRAM", "") \
    X(l2_writes, "l2.writes", true, "sectors written to the L2", "lts__t_sectors_op_write") \
    X(l2_atomics, "l2.atomics", true, "sectors that atomic operations changed in the L2", "lts__t_sectors_op_atom + lts__t_sectors_op_red") \
    X(l2_write_fetches, "l2.write_fetches", true, "sectors fetched from DRAM since a write covered only a part of them", "") \
    X(l2_atomic_fetches, "l2.atomic_fetches", true, "sectors fetched from DRAM for atomic operations", "") \
    X(l2_write_backs, "l2.write_backs", true, "changed sectors that the L2 evicted to make room for this kernel's data", "") \
    X(l2_crossings, "l2.crossings", true, "sectors that went to or came from another partition of the L2", "lts__t_sectors_srcunit_ltcfabric") \
    X(l2_busy_cycles, "l2.busy_cycles", true, "L2 cycles for which requests held the slices' ports, summed over slices", "") \
    X(dram_read_requests, "dram.read_requests", true, "requests that read from DRAM, each for sectors of one line", "") \
    X(dram_wait_cycles, "dram.wait_cycles", true, "DRAM cycles from leaving the L2 to the last read command, summed over those requests", "") \
    X(dram_reads, "dram.reads", true, "sectors read from DRAM", "dram__sectors_read") \
    X(dram_writes, "dram.writes", true, "sectors sent to DRAM: to make room for this kernel's data, or written through", "dram__sectors_write") \
    X(dram_row_hits, "dram.row_hits", true, "DRAM requests that found their row open", "") \
    X(dram_row_misses, "dram.row_misses", true, "DRAM requests that had to open their row", "")

/* What can become of a scheduler's slot: X(name, description, Nsight Compute's metric) */
#define SLOT_USES_TABLE(X) \
    X(issued, "issued a machine instruction", "smsp__inst_issued") \
    X(dependency, "waited for the result of arithmetic", "smsp__warps_issue_stalled_wait") \
    X(shared, "waited for shared or constant memory, a special function or a special register", "smsp__warps_issue_stalled_short_scoreboard") \
    X(memory, "waited for global or local memory", "smsp__warps_issue_stalled_long_scoreboard") \
    X(unit, "waited for an arithmetic unit, or for the register banks", "smsp__warps_issue_stalled_math_pipe_throttle") \
    X(lsu, "waited for room in the load-store unit", "smsp__warps_issue_stalled_lg_throttle + smsp__warps_issue_stalled_mio_throttle") \
    X(barrier, "waited at a barrier or an mbarrier", "smsp__warps_issue_stalled_barrier") \
    X(branch, "waited for a branch", "smsp__warps_issue_stalled_branch_resolving") \
    X(fetch, "waited for the instruction cache", "smsp__warps_issue_stalled_no_instruction") \
    X(fence, "waited at a fence, or for asynchronous copies", "smsp__warps_issue_stalled_membar") \
    X(tensor, "waited for wgmma", "smsp__warps_issue_stalled_gmma") \
    X(sleep, "passed in nanosleep", "smsp__warps_issue_stalled_sleeping") \
    X(launch, "waited for a new CTA to begin", "") \
    X(drain, "waited for a warp's last store to leave, or had only warps that had ended", "smsp__warps_issue_stalled_drain") \
    X(idle, "had no warp, or went to another kernel", "")
// clang-format on

enum __attribute__((packed)) slot_use {
#define X(name, ...) SLOT_##name,
    SLOT_USES_TABLE(X)
#undef X
        SLOT_USES
};

struct counters {
#define X(field, ...) uint64_t field;
    COUNTERS(X)
#undef X
    uint64_t slots[SLOT_USES];
};

struct counter_info {
    const char *name;
    size_t offset;
    bool timed_only;
    const char *description, *nsight_metric;
};

enum { COUNTER_COUNT = sizeof(struct counters) / sizeof(uint64_t) };

extern const struct counter_info counter_table[COUNTER_COUNT];

uint64_t counter_value(const struct counters *counters, const struct counter_info *info);
void counters_add(struct counters *total, const struct counters *part);
/* Counts as idle what is left of so many slots. */
void counters_fill_slots(struct counters *counters, uint64_t slots);
