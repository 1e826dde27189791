#include "base/stats.h"

const struct counter_info counter_table[COUNTER_COUNT] = {
#define X(field, name, timed_only, description) {name, offsetof(struct counters, field), timed_only, description},
    COUNTERS(X)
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
}
