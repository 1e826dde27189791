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

/* Adds to a part the energy of so many events. */
static void add_events(struct energy *energy, enum energy_part part, uint64_t count, uint64_t femtojoules_each)
{
    energy->joules[part] += 1e-15 * (double)count * (double)femtojoules_each;
}

/* The bytes that passed a router, once for each router. It takes every flit to go as far as the mean packet. */
static uint64_t bytes_through_routers(const struct hardware *hardware, const struct counters *counters)
{
    double mean_hops = (double)counters->noc_hops / (double)MAX(counters->noc_packets, 1);
    return (uint64_t)(mean_hops * (double)(counters->noc_flits * hardware->noc.flit_bytes));
}

struct energy energy_of(const struct hardware *hardware, const struct counters *counters, uint64_t cycles)
{
    const struct energy_config *each = &hardware->energy;
    struct energy energy = {0};
    double static_watts = 1e-3 * (double)(each->board_milliwatts + hardware->sm.count * each->sm_milliwatts);
    energy.joules[ENERGY_STATIC] = static_watts * (double)cycles / (double)hardware->sm.hertz;

    add_events(&energy, ENERGY_ARITHMETIC, counters->int_operations, each->unit_fj[UNIT_INT]);
    add_events(&energy, ENERGY_ARITHMETIC, counters->fp32_operations, each->unit_fj[UNIT_FP32]);
    add_events(&energy, ENERGY_ARITHMETIC, counters->fp64_operations, each->unit_fj[UNIT_FP64]);
    add_events(&energy, ENERGY_ARITHMETIC, counters->sfu_operations, each->unit_fj[UNIT_SFU]);
    add_events(&energy, ENERGY_ARITHMETIC, counters->tensor_steps, each->unit_fj[UNIT_TENSOR]);

    uint64_t shared_passes = counters->shared_accesses + counters->shared_bank_conflicts;
    uint64_t l1_sectors = counters->l1_read_hits + counters->l1_read_misses + counters->l1_writes;
    uint64_t l2_sectors =
        counters->l2_read_hits + counters->l2_read_misses + counters->l2_writes + counters->l2_atomics;
    add_events(&energy, ENERGY_SHARED, shared_passes, each->shared_fj);
    add_events(&energy, ENERGY_L1, l1_sectors, each->l1_fj);
    add_events(&energy, ENERGY_NOC, bytes_through_routers(hardware, counters), each->noc_fj);
    add_events(&energy, ENERGY_L2, l2_sectors, each->l2_fj);
    add_events(&energy, ENERGY_DRAM, counters->dram_reads + counters->dram_writes, each->dram_fj);
    add_events(&energy, ENERGY_DRAM, counters->dram_row_misses, each->dram_row_fj);

    for (int part = ENERGY_TOTAL + 1; part < ENERGY_PARTS; part++)
        energy.joules[ENERGY_TOTAL] += energy.joules[part];
    return energy;
}
