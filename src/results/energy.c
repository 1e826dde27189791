#include "results/energy.h"

const struct energy_part_info energy_parts[ENERGY_PARTS] = {
    [ENERGY_TOTAL] = {"energy.total", "energy of all parts"},
    [ENERGY_STATIC] = {"energy.static", "energy that the board and the SMs draw whatever they do"},
    [ENERGY_ARITHMETIC] = {"energy.arithmetic", "energy of arithmetic instructions"},
    [ENERGY_SHARED] = {"energy.shared", "energy of accesses to shared memory"},
    [ENERGY_L1] = {"energy.l1", "energy of accesses to the L1"},
    [ENERGY_NOC] = {"energy.noc", "energy of flits passing routers"},
    [ENERGY_L2] = {"energy.l2", "energy of accesses to the L2"},
    [ENERGY_DRAM] = {"energy.dram", "energy of accesses to DRAM, and of opening its rows"},
};

struct energy energy_of(const struct hardware *hardware, const struct counters *counters, uint64_t cycles)
{
    const struct energy_config *each = &hardware->energy;
    double mean_hops = (double)counters->noc_hops / (double)MAX(counters->noc_packets, 1);
    const struct {
        enum energy_part part;
        uint64_t count, femtojoules;
    } events[] = {
        {ENERGY_ARITHMETIC, counters->int_operations, each->unit_fj[UNIT_INT]},
        {ENERGY_ARITHMETIC, counters->fp32_operations, each->unit_fj[UNIT_FP32]},
        {ENERGY_ARITHMETIC, counters->fp64_operations, each->unit_fj[UNIT_FP64]},
        {ENERGY_ARITHMETIC, counters->sfu_operations, each->unit_fj[UNIT_SFU]},
        {ENERGY_ARITHMETIC, counters->tensor_steps, each->unit_fj[UNIT_TENSOR]},
        {ENERGY_SHARED, counters->shared_accesses + counters->shared_bank_conflicts, each->shared_fj},
        {ENERGY_L1, counters->l1_read_hits + counters->l1_read_misses + counters->l1_writes, each->l1_fj},
        {ENERGY_NOC, (uint64_t)(mean_hops * (double)(counters->noc_flits * hardware->noc.flit_bytes)), each->noc_fj},
        {ENERGY_L2, counters->l2_read_hits + counters->l2_read_misses + counters->l2_writes + counters->l2_atomics,
         each->l2_fj},
        {ENERGY_DRAM, counters->dram_reads + counters->dram_writes, each->dram_fj},
        {ENERGY_DRAM, counters->dram_row_misses, each->dram_row_fj},
    };
    double watts = 1e-3 * (double)(each->board_milliwatts + hardware->sm.count * each->sm_milliwatts);
    struct energy energy = {.joules[ENERGY_STATIC] = watts * (double)cycles / (double)hardware->sm.hertz};
    for (size_t i = 0; i < COUNT_OF(events); i++)
        energy.joules[events[i].part] += 1e-15 * (double)events[i].count * (double)events[i].femtojoules;
    for (int part = ENERGY_TOTAL + 1; part < ENERGY_PARTS; part++)
        energy.joules[ENERGY_TOTAL] += energy.joules[part];
    return energy;
}
