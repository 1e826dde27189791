#include "results/statistics.h"

const struct counter_info counter_table[COUNTER_COUNT] = {
#define X(field, name, timed_only, ...) {name, offsetof(struct counters, field), timed_only, __VA_ARGS__},
    COUNTERS(X)
#undef X
#define X(name, description, metric) \
    {"slots." #name, offsetof(struct counters, slots[SLOT_##name]), true, "scheduler slots that " description, metric},
        SLOT_USES_TABLE(X)
#undef X
};

uint64_t counter_value(const struct counters *counters, const struct counter_info *info)
{
    return *(const uint64_t *)(const void *)((const char *)counters + info->offset);
}

void counters_add(struct counters *total, const struct counters *part)
{
#define X(field, ...) total->field += part->field;
    COUNTERS(X)
#undef X
    for (int use = 0; use < SLOT_USES; use++)
        total->slots[use] += part->slots[use];
}

void counters_fill_slots(struct counters *counters, uint64_t slots)
{
    for (int use = 0; use < SLOT_idle; use++)
        slots -= MIN(slots, counters->slots[use]);
    counters->slots[SLOT_idle] = slots;
}
