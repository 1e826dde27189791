#include "study/report/launches.h"

#include "device/engine/occupancy.h"
#include "results/energy.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_SHAPES = 64 };

/* Adds an amount to the sum at a key, which starts at 0. */
static void add_to(json_t *sums, const char *key, double amount)
{
    json_t *sum = json_object_get(sums, key);
    if (sum)
        json_real_set(sum, json_real_value(sum) + amount);
    else
        json_object_set_new(sums, key, json_real(amount));
}

/* Adds a launch's number at a key, if it has one, to the sum at the same key. */
static void add_key(json_t *sums, const json_t *launch, const char *key)
{
    const json_t *value = json_object_get(launch, key);
    if (json_is_number(value))
        add_to(sums, key, json_number_value(value));
}

/* Adds all of a launch's counters to its kernel's sums. */
static void add_launch(json_t *sums, const json_t *launch)
{
    add_to(sums, "kernels", 1);
    add_to(sums, "projected_kernels", json_is_true(json_object_get(launch, "projected")));
    add_key(sums, launch, "cycles");
    add_key(sums, launch, "cycles_error");
    for (const struct counter_info *info = counter_table; info < counter_table + COUNTER_COUNT; info++)
        add_key(sums, launch, info->name);
    for (int part = 0; part < ENERGY_PARTS; part++)
        add_key(sums, launch, energy_parts[part].name);
}

/* Adds a timed launch to the sums under a total's key "timed". The total's own counts include launches that were not
 * timed, so ratios with cycles must use these. */
static void add_timed_launch(json_t *total, const json_t *launch)
{
    static const char *const keys[] = {"cycles", "ctas", "warp_instructions", "thread_instructions"};
    if (!total)
        return;
    if (!json_object_get(total, "timed"))
        json_object_set_new(total, "timed", json_object());
    json_t *timed = json_object_get(total, "timed");
    add_to(timed, "kernels", 1);
    add_to(timed, "children", json_object_get(launch, "parent") != NULL);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        add_key(timed, launch, keys[i]);
}

/* The product of the three sides of a launch's "grid" or "block". */
static uint64_t volume_at(const json_t *launch, const char *key)
{
    uint64_t volume = 1;
    for (size_t axis = 0; axis < 3; axis++)
        volume *= (uint64_t)json_integer_value(json_array_get(json_object_get(launch, key), axis));
    return volume;
}

/* Counts a launch under its shape, with what limits that shape's occupancy. Launches have one shape if their CTAs are
 * alike, whatever their grids. */
static void add_shape(json_t *shapes, const json_t *launch, const struct sm_config *sm)
{
    json_int_t threads = (json_int_t)MIN(MAX(volume_at(launch, "block"), 1), MAX_CTA_THREADS);
    json_int_t registers = (uint16_t)integer_at(launch, "registers"),
               bytes = (uint32_t)integer_at(launch, "shared_bytes");
    json_int_t resident = integer_at(launch, "ctas_per_sm");
    char key[96];
    snprintf(key, sizeof key, "%lld threads %lld %lld %lld", threads, registers, bytes, resident);
    if (!json_object_get(shapes, key) && json_object_size(shapes) < MOST_SHAPES) {
        struct occupancy_limits limits =
            occupancy_limits_of(sm, (uint64_t)threads, (uint64_t)registers, (uint64_t)bytes);
        json_object_set_new(shapes, key,
                            json_pack("{s:I, s:I, s:I, s:I, s:{s:i, s:i, s:i, s:o*}}", "threads", threads, "registers",
                                      registers, "shared_bytes", bytes, "ctas_per_sm", resident, "limits", "warps",
                                      (int)limits.warps, "ctas", (int)limits.ctas, "registers", (int)limits.registers,
                                      "shared", limits.shared == UINT32_MAX ? NULL : json_integer(limits.shared)));
    }
    json_t *shape = json_object_get(shapes, key);
    add_to(shape, "kernels", 1);
    add_key(shape, launch, "cycles");
    add_key(shape, launch, "ctas");
}

static const char *name_of(const json_t *launch)
{
    return json_string_value(json_object_get(launch, "name")) ?: "";
}

static int by_kernel_and_start(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    uintptr_t a_kernel = (uintptr_t)a->sums, b_kernel = (uintptr_t)b->sums;
    return (a_kernel > b_kernel) - (a_kernel < b_kernel) ?: (a->start > b->start) - (a->start < b->start);
}

/* Gives each kernel its "overlap_cycles": those that its sum counts more than once, because its launches overlapped. */
static void add_overlaps(struct span *spans, size_t count)
{
    if (!count)
        return;
    qsort(spans, count, sizeof *spans, by_kernel_and_start);
    for (struct span *span = spans + 1; span < spans + count; span++)
        if (span->sums == span[-1].sums && span->start < span[-1].end) {
            add_to(span->sums, "overlap_cycles", (double)(MIN(span->end, span[-1].end) - span->start));
            span->end = MAX(span->end, span[-1].end);
        }
}

/* Returns the entry of a launch's kernel, which is made at its first launch. */
static json_t *need_kernel(struct launch_reader *reader, const json_t *launch)
{
    const char *name = name_of(launch);
    if (!reader->kernels)
        reader->kernels = json_object();
    if (!json_object_get(reader->kernels, name))
        json_object_set_new(reader->kernels, name,
                            json_pack("{s:I, s:s, s:s*, s:{}, s:{}, s:{}, s:{}, s:[]}", "number",
                                      (json_int_t)json_object_size(reader->kernels), "title",
                                      json_string_value(json_object_get(launch, "source_name")) ?: name,
                                      "stands_in_for", json_string_value(json_object_get(launch, "stands_in_for")),
                                      "sums", "untimed", "shapes", "untimed_shapes", "profiles"));
    return json_object_get(reader->kernels, name);
}

/* A launch's row of the timeline, as page/data.js describes it. */
static json_t *timeline_row(const json_t *launch, const json_t *kernel)
{
    enum { TIMED, PROJECTED, UNTIMED } mode = json_object_get(launch, "cycles") ? TIMED : UNTIMED;
    if (json_is_true(json_object_get(launch, "projected")))
        mode = PROJECTED;
    json_int_t start = integer_at(launch, "start_cycle");
    json_int_t parent = json_object_get(launch, "parent") ? integer_at(launch, "parent") : -1;
    return json_pack("[IIIIIIIIi]", integer_at(kernel, "number"), integer_at(launch, "context"),
                     integer_at(launch, "stream"), parent, (json_int_t)volume_at(launch, "grid"), start,
                     start - integer_at(launch, "launch_cycle"), integer_at(launch, "end_cycle") - start, (int)mode);
}

void take_launch(void *launch_reader, json_t *launch)
{
    struct launch_reader *reader = launch_reader;
    json_t *kernel = need_kernel(reader, launch);
    bool has_time = json_object_get(launch, "cycles");
    json_t *sums = json_object_get(kernel, has_time ? "sums" : "untimed");
    reader->is_out_of_memory |= !sums;
    add_launch(sums, launch);
    add_shape(json_object_get(kernel, has_time ? "shapes" : "untimed_shapes"), launch, reader->sm);
    if (reader->keeps_timeline)
        packed_rows_add(&reader->timeline, timeline_row(launch, kernel));
    if (!has_time)
        return;
    add_timed_launch(sums, launch);
    add_timed_launch(reader->total, launch);
    const json_t *names = json_object_get(launch, "ranges");
    for (size_t i = 0; i < json_array_size(names); i++)
        add_timed_launch(json_object_get(reader->ranges, json_string_value(json_array_get(names, i))), launch);
    if (json_is_true(json_object_get(launch, "projected")))
        return;
    struct span span = {
        .sums = sums, .start = integer_at(launch, "start_cycle"), .end = integer_at(launch, "end_cycle")};
    if (!LIST_APPEND(&reader->spans, span))
        reader->is_out_of_memory = true;
}

bool finish_launches(struct launch_reader *reader, json_t *run)
{
    add_overlaps(reader->spans.items, reader->spans.count);
    free(reader->spans.items);
    json_object_set_new(run, "kernels", reader->kernels ?: json_object());
    json_t *timeline = packed_rows_finish(&reader->timeline);
    return json_object_set_new(run, "timeline", timeline) == 0 && !reader->is_out_of_memory;
}
