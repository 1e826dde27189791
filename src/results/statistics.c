#include "results/statistics.h"

#include "config/hardware.h"

#include <math.h>
#include <string.h>

/* In a STATISTIC row: it is reported unless the policy in that field of `struct hardware` is "none". */
#define ONLY_WITH(field) .policy_offset = offsetof(struct hardware, field)

/* A row's last arguments are its description, and any other members by name. */
#define ROW(field, key, ...) {.name = key, .offset = offsetof(struct counters, field), .description = __VA_ARGS__},

const struct counter_info counter_table[COUNTER_COUNT] = {
#define STATISTIC(field, key, ...) ROW(field, key, __VA_ARGS__)
#include "generated/declarations.def"

#define SLOT_USE(use, ...) ROW(slots[SLOT_##use], "slots." #use, "scheduler slots that " __VA_ARGS__)
#include "generated/declarations.def"
};

bool counter_is_reported(const struct counter_info *info, const struct hardware *hardware, bool is_timed)
{
    if (!is_timed && !info->is_functional)
        return false;
    if (!info->policy_offset)
        return true;
    const char *policy = (const char *)hardware + info->policy_offset;
    return strcmp(policy, "none") != 0;
}

uint64_t counter_value(const struct counters *counters, const struct counter_info *info)
{
    return *(const uint64_t *)(const void *)((const char *)counters + info->offset);
}

void counters_add(struct counters *total, const struct counters *part)
{
#define STATISTIC(field, ...) total->field += part->field;
#include "generated/declarations.def"
    for (int use = 0; use < SLOT_USES; use++)
        total->slots[use] += part->slots[use];
}

static uint64_t *counter_place(struct counters *counters, const struct counter_info *info)
{
    return (uint64_t *)(void *)((char *)counters + info->offset);
}

static uint64_t scaled(uint64_t count, double factor)
{
    return (uint64_t)llround(factor * (double)count);
}

struct counters counters_between(const struct counters *earlier, const struct counters *later)
{
    struct counters counters = *later;
    for (const struct counter_info *info = counter_table; info < counter_table + COUNTER_COUNT; info++)
        *counter_place(&counters, info) -= counter_value(earlier, info);
    return counters;
}

void counters_add_scaled(struct counters *counters, const struct counters *sample, double work, double time)
{
    for (const struct counter_info *info = counter_table; info < counter_of_slot_use(0); info++)
        if (!info->is_functional)
            *counter_place(counters, info) += scaled(counter_value(sample, info), work);
    for (int use = 0; use < SLOT_idle; use++)
        counters->slots[use] += scaled(sample->slots[use], use == SLOT_issued ? work : time);
}

void counters_balance(struct counters *counters)
{
    /* The L2's write policy shows in its counters: one that writes back sends DRAM only what it evicts. */
    bool writes_through = counters->dram_writes && !counters->l2_write_backs;
    counters->l1_read_merges = MIN(counters->l1_read_merges, counters->l1_read_misses);
    uint64_t l2_reads = counters->l1_read_misses - counters->l1_read_merges + counters->l1_prefetches;
    counters->l2_read_misses = MIN(counters->l2_read_misses, l2_reads);
    counters->l2_read_hits = l2_reads - counters->l2_read_misses;
    counters->l2_read_merges = MIN(counters->l2_read_merges, counters->l2_read_misses);
    counters->l2_writes = counters->l1_writes;
    counters->l2_atomics = counters->l1_atomics;
    counters->dram_reads = counters->l2_read_misses - counters->l2_read_merges + counters->l2_write_fetches +
                           counters->l2_atomic_fetches + counters->l2_prefetches;
    counters->dram_writes = writes_through ? counters->l2_writes + counters->l2_atomics : counters->l2_write_backs;
    counters->noc_packets = 2 * counters->l1_requests;
    counters->noc_flits = MAX(counters->noc_flits, counters->noc_packets);
}

static uint64_t busy_slots(const struct counters *counters)
{
    uint64_t busy = 0;
    for (int use = 0; use < SLOT_idle; use++)
        busy += counters->slots[use];
    return busy;
}

double counters_memory_share(const struct counters *counters)
{
    uint64_t waiting = counters->slots[SLOT_memory] + counters->slots[SLOT_lsu] + counters->slots[SLOT_drain];
    return (double)waiting / (double)MAX(busy_slots(counters), 1);
}

void counters_fit_slots(struct counters *counters, uint64_t slots)
{
    uint64_t busy = busy_slots(counters);
    if (busy <= slots)
        return;
    uint64_t waits = busy - counters->slots[SLOT_issued];
    counters->slots[SLOT_issued] = MIN(counters->slots[SLOT_issued], slots);
    double factor = (double)(slots - counters->slots[SLOT_issued]) / (double)MAX(waits, 1);
    for (int use = 0; use < SLOT_idle; use++)
        if (use != SLOT_issued)
            counters->slots[use] = (uint64_t)(factor * (double)counters->slots[use]);
}

void counters_fill_slots(struct counters *counters, uint64_t slots)
{
    for (int use = 0; use < SLOT_idle; use++)
        slots -= MIN(slots, counters->slots[use]);
    counters->slots[SLOT_idle] = slots;
}
