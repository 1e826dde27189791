/* GPGPU-Sim's memory partitions, as DRAM channels. */
#include "config/import/importer.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

static const struct direct_option direct[] = {
    {"-gpgpu_n_mem", "8", "dram.channels"},
    {"-dram_dual_bus_interface", "0", "dram.row-bus"},
    {"-gpgpu_simple_dram_model", "0"},
};

/* The timings of -gpgpu_dram_timing_opt, in the order of its form that has no names. Those from NBKGRP on are optional.
 */
enum timing { NBK, CCD, RRD, RCD, RAS, RP, RC, CL, WL, CDLR, WR, NBKGRP, CCDL, RTPL, TIMINGS };
static const char *const timing_names[TIMINGS] = {"nbk", "CCD", "RRD",  "RCD", "RAS",    "RP",   "RC",
                                                  "CL",  "WL",  "CDLR", "WR",  "nbkgrp", "CCDL", "RTPL"};

/* The timings that are parameters under another name. */
static const struct {
    enum timing timing;
    const char *path;
} timing_paths[] = {
    {NBK, "dram.banks"},      {NBKGRP, "dram.bank-groups"}, {RRD, "dram.timing.rrd"},    {RRD, "dram.timing.rrd-l"},
    {RCD, "dram.timing.rcd"}, {RAS, "dram.timing.ras"},     {RP, "dram.timing.rp"},      {CL, "dram.timing.cl"},
    {WL, "dram.timing.cwl"},  {WR, "dram.timing.wr"},       {CCDL, "dram.timing.ccd-l"},
};

/* Finds the timing of that name; TIMINGS if there is none. */
static enum timing timing_named(const char *name)
{
    for (enum timing timing = 0; timing < TIMINGS; timing++)
        if (strcasecmp(name, timing_names[timing]) == 0)
            return timing;
    return TIMINGS;
}

/* Reads timings of the form "nbk=16:CCD=1:...". */
static void read_named_timings(struct importer *importer, const struct option *option, uint64_t timings[TIMINGS])
{
    static const char separators[] = "=:; ";
    char *copy = arena_string(&importer->arena, option->value, strlen(option->value));
    char *rest = NULL;
    uint64_t given = 0;
    for (char *name = strtok_r(copy, separators, &rest); name; name = strtok_r(NULL, separators, &rest)) {
        enum timing timing = timing_named(name);
        if (timing == TIMINGS)
            option_refuse(importer, option, import_format(importer, "timings such as RCD=12, not %s", name));
        const char *value = strtok_r(NULL, separators, &rest);
        struct option part = {.name = name, .value = value ? value : "", .place = option->place};
        timings[timing] = option_number(importer, &part);
        given |= bit_at(timing);
    }
    uint64_t missing = ~given & low_bits(NBKGRP);
    if (missing)
        option_refuse(importer, option, import_format(importer, "%s too", timing_names[lowest_bit(missing)]));
}

static void import_timings(struct importer *importer, uint64_t burst_cycles)
{
    struct option *option = option_take(importer, "-gpgpu_dram_timing_opt", "4:2:8:12:21:13:34:9:4:5:13:1:0:0");
    uint64_t timings[TIMINGS] = {[NBKGRP] = 1};
    if (strchr(option->value, '='))
        read_named_timings(importer, option, timings);
    else
        option_numbers(importer, option, timings, NBKGRP, TIMINGS);
    for (size_t i = 0; i < COUNT_OF(timing_paths); i++)
        carry_number(importer, option, timing_paths[i].path, timings[timing_paths[i].timing]);
    carry_number(importer, option, "dram.timing.rtp", MAX(timings[RTPL], burst_cycles));
    if (timings[RTPL] && timings[RTPL] < burst_cycles)
        note_loss(importer, option, "RTPL is taken as the time of a burst");
    /* GPGPU-Sim leaves two cycles between a read's data and a write's, and has no refresh and no four-activate rule. */
    bool has_turnaround = !option_number(importer, option_take(importer, "-dram_elimnate_rw_turnaround", "0"));
    carry_number(importer, option, "dram.timing.rtw", has_turnaround ? 2 : 0);
    carry_number(importer, option, "dram.timing.wtr", has_turnaround ? timings[CDLR] : 0);
    carry_number(importer, option, "dram.timing.wtr-l", has_turnaround ? timings[CDLR] : 0);
    carry_number(importer, option, "dram.timing.refi", 0);
    carry_number(importer, option, "dram.timing.faw", 0);
    if (timings[RC] > timings[RAS] + timings[RP])
        note_loss(importer, option, "RC is taken as RAS + RP");
    if (timings[CCD] > burst_cycles)
        note_loss(importer, option, "CCD is taken as the time of a burst");
}

/* Imports the mapping of addresses. "dramid@8;...RRRBBBCCCSSSSS" gives the channel's lowest bit, and then a letter for
 * each other bit of an address. */
static void import_mapping(struct importer *importer)
{
    struct option *indexing = option_take(importer, "-gpgpu_memory_partition_indexing", "0");
    bool is_hashed = option_number(importer, indexing);
    carry_text(importer, indexing, "dram.mapping", is_hashed ? "hashed" : "linear");
    carry_text(importer, indexing, "l2.mapping", is_hashed ? "hashed" : "linear");
    if (is_hashed)
        note_loss(importer, indexing, "the hash is Heddle's own");

    static const char name[] = "-gpgpu_mem_addr_mapping", channel[] = "dramid@";
    if (!option_find(importer, name))
        return;
    struct option *mapping = option_take(importer, name, "");
    char *at = (char *)mapping->value;
    if (strncasecmp(at, channel, strlen(channel)) == 0) {
        uint64_t bit = strtoull(at + strlen(channel), &at, 10);
        carry_number(importer, mapping, "dram.interleave", bit_at(MIN(bit, 63)));
    }
    unsigned column_bits = 0;
    for (; *at; at++)
        column_bits += toupper((unsigned char)*at) == 'C' || toupper((unsigned char)*at) == 'S';
    carry_number(importer, mapping, "dram.row", bit_at(MIN(column_bits, 63)));
    note_loss(importer, mapping, "only the sizes of a row and of a channel's turn are carried over");
}

static void import_queues(struct importer *importer)
{
    struct option *scheduler = option_take(importer, "-gpgpu_dram_scheduler", "1");
    carry_name(importer, scheduler, "dram.scheduler", scheduler->value, "0=fcfs 1=fr-fcfs");
    /* In GPGPU-Sim, 0 is a queue with no end. */
    struct option *queue = option_take(importer, "-gpgpu_frfcfs_dram_sched_queue_size", "0");
    uint64_t entries = option_number(importer, queue);
    carry_number(importer, queue, "dram.queue", entries ? entries : UINT64_MAX);

    struct option *separate = option_take(importer, "-dram_seperate_write_queue_enable", "0");
    carry_number(importer, separate, "dram.write-tail", 0);
    carry_number(importer, separate, "dram.write-batch", 0);
    if (!option_take_flag(importer, separate->name))
        return;
    struct option *writes = option_take(importer, "-dram_write_queue_size", "32:28:16");
    enum { CAPACITY, HIGH_MARK, LOW_MARK, FIGURES };
    uint64_t figures[FIGURES] = {0};
    option_numbers(importer, writes, figures, FIGURES, FIGURES);
    carry_number(importer, writes, "dram.write-batch", figures[HIGH_MARK] - MIN(figures[HIGH_MARK], figures[LOW_MARK]));
    note_loss(importer, writes, "only the distance between its watermarks is carried over");
}

void import_dram(struct importer *importer)
{
    carry_directly(importer, direct, COUNT_OF(direct));
    struct option *bus = option_take(importer, "-gpgpu_dram_buswidth", "4");
    struct option *burst = option_take(importer, "-gpgpu_dram_burst_length", "4");
    struct option *ratio = option_take(importer, "-dram_data_command_freq_ratio", "2");
    uint64_t bytes =
        option_number(importer, bus) * option_number(importer, option_take(importer, "-gpgpu_n_mem_per_ctrlr", "1"));
    uint64_t beats = option_number(importer, burst);
    uint64_t beats_per_cycle = option_number(importer, ratio);
    if (!beats_per_cycle)
        option_refuse(importer, ratio, "a ratio above 0");
    carry_number(importer, bus, "dram.width", MIN(bytes, UINT32_MAX) * beats_per_cycle);
    carry_number(importer, burst, "dram.burst", MIN(bytes, UINT32_MAX) * beats);
    struct option *latency = option_take(importer, "-dram_latency", "30");
    carry_number(importer, latency, "dram.latency",
                 from_sm_cycles(importer, option_number(importer, latency), importer->hardware->dram.hertz));
    import_timings(importer, beats / beats_per_cycle);
    import_mapping(importer);
    import_queues(importer);
}
