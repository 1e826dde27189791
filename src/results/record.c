#include "results/record.h"

#include "base/invariant.h"

bool record_is_projected(const struct kernel_record *record)
{
    return record->projector && record->projector->is_projected(record);
}

const struct kernel_record *record_projected_from(const struct kernel_record *record)
{
    INVARIANT(record_is_projected(record));
    return record->projector->sample(record);
}

uint64_t record_cycles(const struct kernel_record *record)
{
    if (record_is_projected(record))
        return record->projector->cycles(record);
    return record->is_timed ? record->end_cycle - record->start_cycle : 0;
}

struct counters record_counters(const struct kernel_record *record)
{
    return record_is_projected(record) ? record->projector->counters(record) : record->counters;
}

const char *record_stands_in_for(const struct kernel_record *record)
{
    static const char prefix[] = "__heddle_cublas_";
    return strncmp(record->name, prefix, sizeof prefix - 1) == 0 ? "cublas" : NULL;
}

uint64_t totals_covered_kernels(const struct totals *totals)
{
    return totals->timed_kernels + totals->projected_kernels - totals->partly_timed_kernels;
}

void totals_add_projections(struct totals *totals, const record_list *records)
{
    /* A run has one projector at most, so the first record that has one gives it. */
    for (size_t i = 0; i < records->count; i++) {
        const struct projector *projector = records->items[i]->projector;
        if (projector) {
            projector->add_to_totals(totals, records);
            return;
        }
    }
    totals->error_cycles = 0;
}
