/* GPGPU-Sim's memory partitions, as DRAM channels. */
#include "config/import/internal.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

static const struct direct_option direct[] = {
    {"-gpgpu_n_mem", "8", "dram.channels"},
    {"-dram_dual_bus_interface", "0", "dram.row-bus"},
    {"-gpgpu_simple_dram_model", "0"},
};

/* In the order of the form that has no names. */
enum timing { NBK, CCD, RRD, RCD, RAS, RP, RC, CL, WL, CDLR, WR, NBKGRP, CCDL, RTPL, TIMINGS };
static const char *const timing_names[TIMINGS] = {"nbk", "CCD", "RRD",  "RCD", "RAS",    "RP",   "RC",
                                                  "CL",  "WL",  "CDLR", "WR",  "nbkgrp", "CCDL", "RTPL"};

static const struct {
    enum timing timing;
    const char *path;
} timing_paths[] = {
    {NBK, "dram.banks"},      {NBKGRP, "dram.bank-groups"}, {RRD, "dram.timing.rrd"},    {RRD, "dram.timing.rrd-l"},
    {RCD, "dram.timing.rcd"}, {RAS, "dram.timing.ras"},     {RP, "dram.timing.rp"},      {CL, "dram.timing.cl"},
    {WL, "dram.timing.cwl"},  {WR, "dram.timing.wr"},       {CCDL, "dram.timing.ccd-l"},
};

static void read_timings(struct importer *importer, const struct option *option, uint64_t timings[TIMINGS])
{
    if (!strchr(option->value, '=')) {
        numbers_of(importer, option, timings, NBKGRP, TIMINGS);
        return;
    }
    static const char separators[] = "=:; ";
    char *rest = NULL, *copy = arena_string(&importer->arena, option->value, strlen(option->value));
    uint64_t given = 0;
    for (char *name = strtok_r(copy, separators, &rest); name; name = strtok_r(NULL, separators, &rest)) {
        size_t i = 0;
        while (i < TIMINGS && strcasecmp(name, timing_names[i]) != 0)
            i++;
        if (i == TIMINGS)
            option_refuse(importer, option, import_format(importer, "timings such as RCD=12, not %s", name));
        timings[i] =
            number_of(importer, &(struct option){name, strtok_r(NULL, separators, &rest) ?: "", option->place});
        given |= bit_at(i);
    }
    if (~given & low_bits(NBKGRP))
        option_refuse(importer, option, import_format(importer, "%s too", timing_names[lowest_bit(~given)]));
}

static void import_timings(struct importer *importer, uint64_t burst_cycles)
{
    struct option *option = take(importer, "-gpgpu_dram_timing_opt", "4:2:8:12:21:13:34:9:4:5:13:1:0:0");
    uint64_t timings[TIMINGS] = {[NBKGRP] = 1};
    read_timings(importer, option, timings);
    for (size_t i = 0; i < COUNT_OF(timing_paths); i++)
        carry(importer, option, timing_paths[i].path, timings[timing_paths[i].timing]);
    carry(importer, option, "dram.timing.rtp", MAX(timings[RTPL], burst_cycles));
    if (timings[RTPL] && timings[RTPL] < burst_cycles)
        lose(importer, option, "RTPL is taken as the time of a burst");
    /* GPGPU-Sim leaves two cycles between a read's data and a write's, and has no refresh and no four-activate rule. */
    bool turns = !number_of(importer, take(importer, "-dram_elimnate_rw_turnaround", "0"));
    carry(importer, option, "dram.timing.rtw", turns ? 2 : 0);
    carry(importer, option, "dram.timing.wtr", turns ? timings[CDLR] : 0);
    carry(importer, option, "dram.timing.wtr-l", turns ? timings[CDLR] : 0);
    carry(importer, option, "dram.timing.refi", 0);
    carry(importer, option, "dram.timing.faw", 0);
    if (timings[RC] > timings[RAS] + timings[RP])
        lose(importer, option, "RC is taken as RAS + RP");
    if (timings[CCD] > burst_cycles)
        lose(importer, option, "CCD is taken as the time of a burst");
}

/* "dramid@8;...RRRBBBCCCSSSSS": the channel's lowest bit, and then a letter for each other bit of an address. */
static void import_mapping(struct importer *importer)
{
    struct option *indexing = take(importer, "-gpgpu_memory_partition_indexing", "0");
    bool is_hashed = number_of(importer, indexing);
    carry_text(importer, indexing, "dram.mapping", is_hashed ? "hashed" : "linear");
    carry_text(importer, indexing, "l2.mapping", is_hashed ? "hashed" : "linear");
    if (is_hashed)
        lose(importer, indexing, "the hash is Heddle's own");

    static const char name[] = "-gpgpu_mem_addr_mapping", channel[] = "dramid@";
    if (!option_find(importer, name))
        return;
    struct option *mapping = take(importer, name, "");
    char *at = (char *)mapping->value;
    if (strncasecmp(at, channel, strlen(channel)) == 0) {
        uint64_t bit = strtoull(at + strlen(channel), &at, 10);
        carry(importer, mapping, "dram.interleave", bit_at(MIN(bit, 63)));
    }
    unsigned column_bits = 0;
    for (; *at; at++)
        column_bits += toupper((unsigned char)*at) == 'C' || toupper((unsigned char)*at) == 'S';
    carry(importer, mapping, "dram.row", bit_at(MIN(column_bits, 63)));
    lose(importer, mapping, "only the sizes of a row and of a channel's turn are carried over");
}

static void import_queues(struct importer *importer)
{
    struct option *scheduler = take(importer, "-gpgpu_dram_scheduler", "1");
    carry_name(importer, scheduler, "dram.scheduler", scheduler->value, "0=fcfs 1=fr-fcfs");
    /* There, 0 is a queue with no end. */
    struct option *queue = take(importer, "-gpgpu_frfcfs_dram_sched_queue_size", "0");
    carry(importer, queue, "dram.queue", number_of(importer, queue) ?: UINT64_MAX);

    struct option *separate = take(importer, "-dram_seperate_write_queue_enable", "0");
    carry(importer, separate, "dram.write-tail", 0);
    carry(importer, separate, "dram.write-batch", 0);
    if (separate->value[0] && !number_of(importer, separate))
        return;
    struct option *writes = take(importer, "-dram_write_queue_size", "32:28:16");
    uint64_t marks[3] = {0};
    numbers_of(importer, writes, marks, 3, 3);
    carry(importer, writes, "dram.write-batch", marks[1] - MIN(marks[1], marks[2]));
    lose(importer, writes, "only the distance between its watermarks is carried over");
}

void import_dram(struct importer *importer)
{
    carry_directly(importer, direct, COUNT_OF(direct));
    struct option *bus = take(importer, "-gpgpu_dram_buswidth", "4");
    struct option *burst = take(importer, "-gpgpu_dram_burst_length", "4");
    struct option *ratio = take(importer, "-dram_data_command_freq_ratio", "2");
    uint64_t bytes = number_of(importer, bus) * number_of(importer, take(importer, "-gpgpu_n_mem_per_ctrlr", "1"));
    uint64_t beats = number_of(importer, burst), beats_per_cycle = number_of(importer, ratio);
    if (!beats_per_cycle)
        option_refuse(importer, ratio, "a ratio above 0");
    carry(importer, bus, "dram.width", MIN(bytes, UINT32_MAX) * beats_per_cycle);
    carry(importer, burst, "dram.burst", MIN(bytes, UINT32_MAX) * beats);
    struct option *latency = take(importer, "-dram_latency", "30");
    carry(importer, latency, "dram.latency",
          from_sm_cycles(importer, number_of(importer, latency), importer->hardware->dram.hertz));
    import_timings(importer, beats / beats_per_cycle);
    import_mapping(importer);
    import_queues(importer);
}
