/* One slice of the L2, with the unit that performs atomics.
 *
 * The L2 may be in partitions, each with its share of the SMs. A line has a place in each, and its home in one, which
 * alone takes its writes and talks to DRAM. An SM reads from its own partition, which keeps copies from the others. */
#pragma once

#include "gpu/memory/dram.h"
#include "gpu/memory/request.h"

enum { PARTIAL_LINES = 256 };

/* What every tick reads comes first. */
struct l2_slice {
    STARTS_HOST_LINE struct clocked clocked;
    const struct hardware *hardware;
    const struct policies *policies;
    uint64_t port_free_cycle;
    uint64_t room; /* for more requests, waiting or in the pipeline */
    struct port requests, *replies;
    struct delay_line pipeline; /* requests that have their data, on the way to being replies */
    struct quota dram_requests;
    struct dram_inbox from_dram;

    struct quota crossings, visits; /* its reads from other partitions, and theirs from it */
    struct dram_inbox from_homes, from_visitors;
    struct delay_line way_back; /* visits that have their data */

    struct cache cache;
    struct miss_table misses;
    struct dram_controller *controllers;
    struct l2_slice *all;
    uint32_t partition;
    struct dram_queue to_dram, to_homes, to_visitors;
    uint64_t written_line; /* in this cycle, so its copies must go; else NEVER */

    struct partial_line {
        uint64_t line;
        uint32_t bytes[LINE_SECTORS];
    } partial_lines[PARTIAL_LINES];
};

/* The first slice must be made first. */
void l2_init(struct l2_slice *slices, uint32_t index, struct arena *arena, const struct hardware *hardware,
             const struct policies *policies, struct dram_controller *controllers, struct port *replies);

/* prefetch.c: for the slices' clock domain. */
void l2_prefetch(const struct clock_domain *domain);

uint32_t l2_home(const struct l2_config *config, const struct mapping *mapping, uint64_t line);
uint32_t l2_slice_in(const struct l2_config *config, const struct mapping *mapping, uint32_t partition, uint64_t line);
