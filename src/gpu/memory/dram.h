/* A memory controller and its channel of DRAM: banks in groups, rows that stay open, refresh, and the timings between
 * commands. */
#pragma once

#include "base/clocked/clock.h"
#include "base/clocked/delay_line.h"
#include "base/pool.h"
#include "base/stats.h"
#include "gpu/policy/policy.h"

/* It belongs to an L2 slice, and comes back to it when it is done. */
struct dram_request {
    struct dram_request *next;
    uint64_t line;
    uint8_t sectors;
    bool is_write;
    bool opened_row;
    uint8_t bank;
    uint8_t unsent_sectors;
    uint8_t bursts_left; /* this and `controller` are for external memory */
    union {
        struct dram_controller *controller;
        uint64_t row;
    };
    uint64_t arrival;
    uint64_t sent_ps;
    struct dram_inbox *reply_to;
    struct counters *counters; /* null for a write, from when its controller has it */
};

struct dram_queue {
    struct dram_request *first, *last;
};

/* Any slice reaches any channel. Senders post only from their commits, so an inbox fills in a fixed order. */
struct dram_inbox {
    struct dram_queue queue;
    struct clocked *reader;
};

void dram_queue_add(struct dram_queue *queue, struct dram_request *request);
struct dram_request *dram_queue_take(struct dram_queue *queue);

void dram_post(struct dram_inbox *inbox, struct dram_request *request, uint64_t now_ps);
/* Null if nothing was posted before the reader's present edge. */
struct dram_request *dram_collect(struct dram_inbox *inbox);

/* The earliest cycles for each command: in one bank group, or in the whole channel. */
struct dram_limits {
    uint64_t next_activate, next_read, next_write;
};

struct dram_command {
    enum dram_action { DRAM_ACTIVATE, DRAM_READ, DRAM_WRITE, DRAM_PRECHARGE, DRAM_REFRESH } action;
    uint64_t cycle;
    uint32_t bank;                      /* a refresh of all banks is one command for each */
    const struct dram_request *request; /* null for a refresh, and for its precharges */
    uint8_t sectors;
};

struct dram_bank {
    struct dram_limits *group;
    struct dram_queue waiting;
    struct dram_request *choice; /* the scheduler's among those waiting */
    bool is_open;
    uint64_t open_row;
    uint64_t next_activate, next_access, next_precharge; /* the earliest cycles */
};

struct dram_controller {
    struct clocked clocked;
    const struct dram_config *config;
    const struct policies *policies;
    struct dram_inbox inbox;
    struct dram_bank *banks;
    uint64_t busy_banks;
    uint64_t queued, arrivals;
    struct pool write_buffer;
    struct dram_queue batch;
    uint64_t batched, draining; /* writes that wait for their batch to fill, and those that have gone to their banks */
    uint64_t uncounted_row_hits, uncounted_row_misses; /* of writes that have been performed */
    double cycles_per_ps;
    struct dram_limits limits;
    uint64_t window_ends[4], activates; /* of the latest activates, in a circle */
    uint64_t refreshes, next_refresh;   /* so far, and the cycle at which another is due */
    uint64_t refresh_start_cycle;
    /* Optional. It is told of a refresh's commands ahead of their time, or after it if the channel was idle. */
    void (*observe)(struct dram_controller *controller, struct dram_command command);
    struct delay_line returning;
    struct dram_queue done;
    struct external_memory *external; /* null if the DRAM is its own */
};

void dram_init(struct dram_controller *controller, struct arena *arena, const struct dram_config *config,
               const struct policies *policies);

/* Gives the controller a request, from its slice's commit. */
void dram_submit(struct dram_controller *controller, struct dram_request *request, uint64_t now_ps);

/* In a controller's tick: counts the time for which a read has waited, now that it is being served. */
void dram_count_wait(const struct dram_controller *controller, const struct dram_request *read);

/* prefetch.c: for the controllers' clock domain. */
void dram_prefetch(const struct clock_domain *domain);

/* For a controller that has long been idle: its rows are closed, and the times of refresh count from `cycle`. */
void dram_restart(struct dram_controller *controller, uint64_t cycle);

/* The cycles for which the sectors hold a channel. */
uint64_t dram_burst_cycles(const struct dram_config *config, unsigned sectors);

/* Sets the request's bank and row, and returns its channel. */
uint32_t dram_locate(const struct dram_config *config, const struct mapping *mapping, struct dram_request *request);
