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

void counters_scale_from(struct counters *counters, const struct counters *sample, double factor)
{
    for (const struct counter_info *info = counter_table; info < counter_of_slot_use(0); info++) {
        if (info->is_functional)
            continue;
        uint64_t *counter = (uint64_t *)(void *)((char *)counters + info->offset);
        *counter = (uint64_t)llround(factor * (double)counter_value(sample, info));
    }
}

void counters_fill_slots(struct counters *counters, uint64_t slots)
{
    for (int use = 0; use < SLOT_idle; use++)
        slots -= MIN(slots, counters->slots[use]);
    counters->slots[SLOT_idle] = slots;
}
