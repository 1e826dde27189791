#include "results/results.h"

#include "base/list.h"
#include "ir/kernel.h"
#include "tools/sample/projection.h"

#include <stdlib.h>

static void *add_record(struct results *results, const void *subject)
{
    struct kernel_record *record = ARENA_NEW(&results->arena, struct kernel_record, 1);
    record->name = keep_name(&results->arena, &results->names, *(const struct text *)subject);
    record->position = results->records.count;
    *LIST_PUSH(&results->arena, &results->records) = record;
    return record;
}

static void *add_text(struct results *results, const void *subject)
{
    return (void *)keep_name(&results->arena, &results->names, *(const struct text *)subject);
}

static void *add_profile(struct results *results, const void *subject)
{
    const struct kernel *kernel = subject;
    struct kernel_profile *profile = profile_create(&results->arena, &results->names, kernel);
    profile->first_code_line = results->code_lines;
    results->code_lines += kernel->machine_bytes / LINE_BYTES + 1;
    return *LIST_PUSH(&results->arena, &results->profiles) = profile;
}

static void *lend_profile(struct results *results, const void *subject)
{
    return profile_lend(&results->arena, (struct kernel_profile *)subject);
}

static struct named_range *need_range(struct results *results, struct text name)
{
    struct named_range *range = text_map_find(&results->ranges_by_name, name);
    if (range)
        return range;
    range = *LIST_PUSH(&results->arena, &results->ranges) = ARENA_NEW(&results->arena, struct named_range, 1);
    range->name = arena_string(&results->arena, name.start, name.length);
    text_map_put(&results->ranges_by_name, &results->arena, text_of(range->name), range);
    return range;
}

static void *add_range_set(struct results *results, const void *subject)
{
    struct text names = *(const struct text *)subject;
    struct range_set *set = text_map_find(&results->range_sets, names);
    if (set)
        return set;
    LIST(struct named_range *) members = {0};
    for (struct text rest = names; rest.length;) {
        struct named_range *range = need_range(results, text_split(&rest, '\0'));
        size_t at = 0;
        while (at < members.count && members.items[at] != range)
            at++;
        if (at == members.count)
            *LIST_PUSH(&results->arena, &members) = range;
    }
    names.start = arena_string(&results->arena, names.start, names.length);
    set = arena_copy(&results->arena, &(struct range_set){members.items, members.count, names}, sizeof *set);
    text_map_put(&results->range_sets, &results->arena, names, set);
    return set;
}

static void *add_completion(struct results *results, const void *subject)
{
    const struct kernel_record *record = subject;
    *LIST_PUSH(&results->arena, &results->numbered) = results->records.items[record->position];
    *LIST_PUSH(&results->arena, &results->finished) = record;
    for (size_t i = 0; record->ranges && i < record->ranges->count; i++)
        *LIST_PUSH(&results->arena, &record->ranges->items[i]->kernels) = record;
    return results;
}

static void *add_dump(struct results *results, const void *period)
{
    return memcpy(LIST_PUSH(&results->arena, &results->dumps), period, sizeof(struct period));
}

/* Gives null if the arena runs out. */
static void *guarded(void *(*add)(struct results *, const void *), struct results *results, const void *subject)
{
    struct error error;
    struct escape escape = {.error = &error};
    if (setjmp(escape.target))
        return NULL;
    results->arena.escape = &escape;
    void *added = add(results, subject);
    results->arena.escape = NULL;
    return added;
}

struct kernel_record *results_add(struct results *results, struct text name)
{
    return guarded(add_record, results, &name);
}

const char *results_keep_text(struct results *results, struct text text)
{
    return guarded(add_text, results, &text);
}

struct kernel_profile *results_add_profile(struct results *results, const struct kernel *kernel)
{
    return guarded(add_profile, results, kernel);
}

struct kernel_profile *results_lend_profile(struct results *results, struct kernel_profile *profile)
{
    return guarded(lend_profile, results, profile);
}

struct range_set *results_name_ranges(struct results *results, struct text names)
{
    return guarded(add_range_set, results, &names);
}

bool results_complete(struct results *results, const struct kernel_record *record)
{
    return guarded(add_completion, results, record);
}

/* Totals */

/* Adds the cycles of a timed kernel in which none of those before it ran. It ended no earlier than they did. */
static void tally_cycles(struct kernel_tally *tally, const struct kernel_record *record)
{
    struct busy_span span = {record->start_cycle, record->end_cycle};
    while (tally->spans.count && tally->spans.items[tally->spans.count - 1].end >= span.start) {
        struct busy_span met = tally->spans.items[--tally->spans.count];
        tally->totals.cycles -= met.end - met.start;
        span = (struct busy_span){MIN(span.start, met.start), MAX(span.end, met.end)};
    }
    tally->totals.cycles += span.end - span.start;
    (void)LIST_APPEND(&tally->spans, span);
}

static void tally_record(struct kernel_tally *tally, const struct kernel_record *record)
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
        tally_cycles(tally, record);
    if (record->is_timed || record_is_projected(record)) {
        totals->timed_warp_instructions += counters.warp_instructions;
        totals->timed_thread_instructions += counters.thread_instructions;
        totals->timed_ctas += counters.ctas;
    }
}

static record_list records_after(const record_list *records, size_t skipped)
{
    if (skipped == records->count)
        return (record_list){0};
    return (record_list){records->items + skipped, records->count - skipped};
}

/* Counts the records of a list that the tally has not. The errors of the two parts add, as they may err one way. */
static void tally_catch_up(struct kernel_tally *tally, const record_list *records)
{
    record_list fresh = records_after(records, tally->totals.kernels);
    if (!fresh.count)
        return;
    FOR_EACH_ITEM(record, &fresh)
        tally_record(tally, *record);
    uint64_t earlier_error_cycles = tally->totals.error_cycles;
    tally->totals.error_cycles = 0;
    totals_add_projections(&tally->totals, &fresh);
    tally->totals.error_cycles += earlier_error_cycles;
}

static void tally_clear(struct kernel_tally *tally)
{
    free(tally->spans.items);
    *tally = (struct kernel_tally){0};
}

struct totals tally_totals(const struct kernel_tally *tally)
{
    struct totals totals = tally->totals;
    counters_fill_slots(&totals.counters, totals.cycles * tally->slots_per_cycle);
    return totals;
}

struct totals records_total(const record_list *records)
{
    struct kernel_tally tally = {0};
    tally_catch_up(&tally, records);
    struct totals totals = tally_totals(&tally);
    tally_clear(&tally);
    return totals;
}

/* Later samples revise the projections that a tally has counted. */
struct totals results_total(const struct results *results)
{
    return results->is_sampled ? records_total(&results->finished) : tally_totals(&results->whole);
}

/* Dumps */

struct period results_since_reset(const struct results *results)
{
    record_list kernels = records_after(&results->finished, results->finished_at_reset);
    struct totals totals = results->finished_at_reset ? records_total(&kernels) : results_total(results);
    return (struct period){results->reset_ps, results->end_ps, totals};
}

/* Whether a dump works out all its projections again. Doing so at each would cost the square of a long run. */
static bool revises_projections(const struct results *results, size_t kernels)
{
    enum { FEW_KERNELS = 256, GROWTH_PARTS = 16 };
    return results->is_sampled &&
           (kernels <= FEW_KERNELS || kernels > results->revised_kernels + results->revised_kernels / GROWTH_PARTS);
}

bool results_dump(struct results *results)
{
    record_list kernels = records_after(&results->finished, results->finished_at_reset);
    if (revises_projections(results, kernels.count)) {
        tally_clear(&results->since_reset);
        results->revised_kernels = kernels.count;
    }
    tally_catch_up(&results->since_reset, &kernels);
    struct period period = {results->reset_ps, results->end_ps, tally_totals(&results->since_reset)};
    if (!guarded(add_dump, results, &period))
        return false;
    if (results->on_dump)
        results->on_dump(results->dump_listener);
    return true;
}

void results_reset(struct results *results)
{
    tally_clear(&results->since_reset);
    results->revised_kernels = 0;
    results->finished_at_reset = results->finished.count;
    results->reset_ps = results->end_ps;
}

/* Numbering */

const struct kernel_record *results_find(const struct results *results, uint64_t index)
{
    return index < results->numbered.count ? results->numbered.items[index] : NULL;
}

static int by_position(const void *left, const void *right)
{
    const struct kernel_record *const *a = left, *const *b = right;
    return ((*a)->position > (*b)->position) - ((*a)->position < (*b)->position);
}

void results_number(struct results *results)
{
    struct kernel_record **records = results->numbered.items;
    size_t count = results->numbered.count;
    size_t first = results->whole.totals.kernels;
    bool are_in_order = true;
    uint64_t earliest = NEVER;
    for (size_t i = first; i < count; i++) {
        are_in_order &= !i || records[i - 1]->position < records[i]->position;
        earliest = MIN(earliest, records[i]->position);
    }
    /* Kernels that have overtaken a new one move up. */
    while (first && records[first - 1]->position > earliest)
        first--;
    if (!are_in_order)
        qsort(records + first, count - first, sizeof(struct kernel_record *), by_position);
    for (size_t i = first; i < count; i++)
        records[i]->index = i;
    tally_catch_up(&results->whole, &results->finished);
}

const char *record_stands_in_for(const struct kernel_record *record)
{
    static const char prefix[] = "__heddle_cublas_";
    return strncmp(record->name, prefix, sizeof prefix - 1) == 0 ? "cublas" : NULL;
}

void results_free(struct results *results)
{
    tally_clear(&results->whole);
    tally_clear(&results->since_reset);
    arena_free(&results->arena);
}
