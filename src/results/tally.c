#include "results/tally.h"

#include "base/list.h"

#include <stdlib.h>

/* Adds the cycles of a timed kernel in which none of those before it ran. It ended no earlier than they did. */
static void count_cycles(struct kernel_tally *tally, const struct kernel_record *record)
{
    struct busy_span span = {.start = record->start_cycle, .end = record->end_cycle};
    while (tally->spans.count) {
        struct busy_span last = tally->spans.items[tally->spans.count - 1];
        if (last.end < span.start)
            break;
        tally->spans.count--;
        tally->totals.cycles -= last.end - last.start;
        span = (struct busy_span){.start = MIN(span.start, last.start), .end = MAX(span.end, last.end)};
    }
    tally->totals.cycles += span.end - span.start;
    (void)LIST_APPEND(&tally->spans, span);
}

static void count_record(struct kernel_tally *tally, const struct kernel_record *record)
{
    struct totals *totals = &tally->totals;
    struct counters counters = record_counters(record);
    tally->slots_per_cycle = MAX(tally->slots_per_cycle, record->slots_per_cycle);
    totals->kernels++;
    totals->timed_kernels += record->is_timed;
    totals->native_kernels += record->is_native;
    totals->verified_kernels += record->verdict != NOT_VERIFIED;
    totals->differing_kernels += record->verdict == VERIFIED_DIFFERENT;
    totals->stand_ins += record_stands_in_for(record) != NULL;
    counters_add(&totals->counters, &counters);
    if (record->is_timed)
        count_cycles(tally, record);
    if (record->is_timed || record_is_projected(record)) {
        totals->timed_warp_instructions += counters.warp_instructions;
        totals->timed_thread_instructions += counters.thread_instructions;
        totals->timed_ctas += counters.ctas;
    }
}

record_list records_after(const record_list *records, size_t skipped)
{
    if (skipped == records->count)
        return (record_list){0};
    return (record_list){.items = records->items + skipped, .count = records->count - skipped};
}

void tally_catch_up(struct kernel_tally *tally, const record_list *records)
{
    record_list fresh = records_after(records, tally->totals.kernels);
    if (!fresh.count)
        return;
    FOR_EACH_ITEM(record, &fresh)
        count_record(tally, *record);
    /* The errors of the earlier records and of the fresh ones add up, since they may both err one way. */
    uint64_t earlier_error_cycles = tally->totals.error_cycles;
    totals_add_projections(&tally->totals, &fresh);
    tally->totals.error_cycles += earlier_error_cycles;
}

struct totals tally_totals(const struct kernel_tally *tally)
{
    struct totals totals = tally->totals;
    counters_fill_slots(&totals.counters, totals.cycles * tally->slots_per_cycle);
    return totals;
}

void tally_clear(struct kernel_tally *tally)
{
    free(tally->spans.items);
    *tally = (struct kernel_tally){0};
}

struct totals records_total(const record_list *records)
{
    struct kernel_tally tally = {0};
    tally_catch_up(&tally, records);
    struct totals totals = tally_totals(&tally);
    tally_clear(&tally);
    return totals;
}
