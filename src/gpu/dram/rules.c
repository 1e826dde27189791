/* The combinations of DRAM's parameters that are impossible, or that leave a setting unused. */
#include "gpu/dram/dram.h"

static void refuse_impossible(const struct dram_config *dram, struct findings *findings)
{
    if (dram->row_bytes % LINE_BYTES)
        rule_impossible(findings, "dram.row", "a row holds whole lines of 128 bytes");
    if (dram->interleave_bytes % LINE_BYTES)
        rule_impossible(findings, "dram.interleave", "a channel holds whole lines of 128 bytes");
    if (dram->base % LINE_BYTES)
        rule_impossible(findings, "dram.base", "memory starts at a whole line of 128 bytes");
    if (dram->size_bytes - 1 > UINT64_MAX - dram->base)
        rule_impossible(findings, "dram.base dram.size", "memory runs past the last address");
    if (!is_power_of_two(dram->burst_bytes))
        rule_impossible(findings, "dram.burst", "a burst is one, two or four sectors of 32 bytes");

    uint64_t refresh_and_row_cycles = dram->timing.rfc + dram->timing.rp + dram->timing.ras + dram->timing.wr;
    if (dram->timing.refi && dram->timing.refi < 2 * refresh_and_row_cycles)
        rule_impossible(findings, "dram.timing.refi dram.timing.rfc dram.timing.rp dram.timing.ras dram.timing.wr",
                        "refresh would leave too little time to use a row");
    if (dram->timing.ras < dram->timing.rcd)
        rule_impossible(findings, "dram.timing.ras dram.timing.rcd", "a row would close before it could be read");
}

static void external_memory_rules(const struct dram_config *dram, struct findings *findings)
{
    rule_no_effect(findings,
                   "dram.banks dram.bank-groups dram.burst dram.row-bus dram.refresh-by-bank dram.row dram.write-batch "
                   "dram.write-tail dram.latency dram.scheduler dram.row-energy dram.timing.",
                   "dram.location", "the platform's memory has its own banks and timings");
    if (LINE_BYTES % dram->width_bytes)
        rule_no_effect(findings, "dram.width", "",
                       "a line takes one or more whole cycles, so give a power of two up to 128 B");
}

static void internal_memory_rules(const struct dram_config *dram, struct findings *findings)
{
    if (dram->base)
        rule_no_effect(findings, "dram.base", "dram.location", "only external memory has a place on a bus");
    if (dram->burst_bytes % dram->width_bytes)
        rule_no_effect(findings, "dram.width", "dram.burst",
                       "a burst takes one or more whole cycles, so the width must divide it; for more bandwidth, "
                       "raise dram.clock or dram.channels");
}

void dram_rules(const struct hardware *hardware, struct findings *findings)
{
    const struct dram_config *dram = &hardware->dram;
    refuse_impossible(dram, findings);
    if (hardware_has_external_memory(hardware))
        external_memory_rules(dram, findings);
    else
        internal_memory_rules(dram, findings);

    if (dram->size_bytes % (2 * MIB))
        rule_no_effect(findings, "dram.size", "", "give whole pages of 2 MiB");
    if (dram->bank_groups > dram->banks)
        rule_no_effect(findings, "dram.bank-groups", "dram.banks", "every group needs a bank");
    if (dram->queue == 1 && !dram->write_batch)
        rule_no_effect(findings, "dram.scheduler", "dram.queue dram.write-batch",
                       "there is only one request to choose");
    if (dram->channels == 1 && strcmp(dram->mapping, "linear") == 0)
        rule_no_effect(findings, "dram.interleave", "dram.channels dram.mapping", "all bytes go to the one channel");
    if (!dram->write_batch && dram->write_tail)
        rule_no_effect(findings, "dram.write-tail", "dram.write-batch", "there are no batches");
    if (!dram->timing.refi && dram->timing.rfc)
        rule_no_effect(findings, "dram.timing.rfc", "dram.timing.refi", "there is no refresh");
    if (!dram->timing.refi && dram->refreshes_by_bank)
        rule_no_effect(findings, "dram.refresh-by-bank", "dram.timing.refi", "there is no refresh");
}
