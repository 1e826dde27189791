/* Kernels, CTAs, warps and counters, in the Trace Event Format that Perfetto reads. Each SM is a process, with a thread
 * for each warp slot, and another for the CTAs whose first warp is there. */
#include "base/list.h"
#include "base/text.h"
#include "exec/explain.h"
#include "tools/trace/writer.h"

#include <inttypes.h>
#include <jansson.h>

enum { SAMPLE_CYCLES = 256, GPU_PROCESS = 1, FIRST_SM_PROCESS = 2, CTA_THREADS = 10000, MOST_SM_WARPS = 1024 };

static const struct {
    const char *name;
    size_t offsets[2]; /* of what it adds up; the second may be 0 */
    double scale;
} rates[] = {
#define AT(field) offsetof(struct counters, field)
    {"instructions issued a cycle", {AT(slots[SLOT_issued])}, 1},
    {"L1 bytes a cycle that hit", {AT(l1_read_hits)}, SECTOR_BYTES},
    {"L2 bytes read a cycle", {AT(l2_read_hits), AT(l2_read_misses)}, SECTOR_BYTES},
    {"DRAM bytes a cycle", {AT(dram_reads), AT(dram_writes)}, SECTOR_BYTES},
    {"network flits a cycle", {AT(noc_flits)}, 1},
#undef AT
};

struct running {
    const struct kernel_record *record;
    uint64_t counted[COUNT_OF(rates)];
};

struct slot {
    uint64_t cta_cycle, first_cycle, last_cycle;
    bool is_named[2]; /* its thread for CTAs, and that for warps */
};

struct perfetto {
    struct writer writer;
    struct slot *slots; /* by SM, and then by slot */
    LIST(struct running) running;
    uint64_t sample_cycle, amounts[COUNT_OF(rates)], warps;
    LIST(uint64_t) named_streams;
};

/* Perfetto keeps whole nanoseconds, and drops a slice that its own rounding makes overlap the next. */
static uint64_t ns_at(const struct perfetto *self, uint64_t cycle)
{
    return (uint64_t)((__uint128_t)cycle * 1000000000 / self->writer.hardware->sm.hertz);
}

/* In microseconds. The last digit keeps a reader that truncates from falling short. */
static void write_time(const struct perfetto *self, const char *key, uint64_t ns)
{
    fprintf(self->writer.stream, ",\"%s\":%" PRIu64 ".%03" PRIu64 "01", key, ns / 1000, ns % 1000);
}

static void begin_event(const struct perfetto *self, char phase, uint64_t process, uint64_t thread, json_t *name)
{
    fprintf(self->writer.stream, ",\n{\"ph\":\"%c\",\"pid\":%" PRIu64 ",\"tid\":%" PRIu64 ",\"name\":", phase, process,
            thread);
    json_dumpf(name ?: json_null(), self->writer.stream, JSON_ENCODE_ANY);
    json_decref(name);
}

static void end_event(const struct perfetto *self, json_t *arguments)
{
    fputs(",\"args\":", self->writer.stream);
    json_dumpf(arguments ?: json_null(), self->writer.stream, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(6));
    fputc('}', self->writer.stream);
    json_decref(arguments);
}

static void write_name(const struct perfetto *self, const char *what, uint64_t process, uint64_t thread, json_t *name)
{
    begin_event(self, 'M', process, thread, json_string(what));
    end_event(self, json_pack("{s:o}", "name", name));
}

static bool meets_window(const struct perfetto *self, uint64_t start, uint64_t end)
{
    return start <= self->writer.last_cycle && end >= self->writer.first_cycle;
}

/* A slice is cut to the window. */
static void write_slice(const struct perfetto *self, uint64_t process, uint64_t thread, uint64_t start, uint64_t end,
                        json_t *name, json_t *arguments)
{
    start = MAX(start, self->writer.first_cycle);
    begin_event(self, 'X', process, thread, name);
    write_time(self, "ts", ns_at(self, start));
    write_time(self, "dur", ns_at(self, MIN(end, self->writer.last_cycle)) - ns_at(self, start));
    end_event(self, arguments);
}

static void write_counter(const struct perfetto *self, const char *name, uint64_t cycle, double value)
{
    begin_event(self, 'C', GPU_PROCESS, GPU_PROCESS, json_string(name));
    write_time(self, "ts", ns_at(self, cycle));
    end_event(self, json_pack("{s:f}", "mean", value));
}

static void collect(struct perfetto *self, struct running *running)
{
    const char *counters = (const char *)&running->record->counters;
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        uint64_t total = 0;
        for (size_t j = 0; j < COUNT_OF(rates[i].offsets) && rates[i].offsets[j]; j++)
            total += *(const uint64_t *)(const void *)(counters + rates[i].offsets[j]);
        self->amounts[i] += total - running->counted[i];
        running->counted[i] = total;
    }
}

/* Each value is the mean from its own time to the next one's. */
static void sample(struct perfetto *self, uint64_t cycle)
{
    uint64_t start = self->sample_cycle;
    FOR_EACH_ITEM(running, &self->running)
        collect(self, running);
    for (size_t i = 0; i < COUNT_OF(rates) && cycle > start && is_in_window(&self->writer, start); i++)
        write_counter(self, rates[i].name, start, (double)self->amounts[i] * rates[i].scale / (double)(cycle - start));
    if (is_in_window(&self->writer, cycle))
        write_counter(self, "resident warps", cycle, (double)self->warps);
    memset(self->amounts, 0, sizeof self->amounts);
    self->sample_cycle = cycle;
}

static struct running *find_running(const struct perfetto *self, const struct kernel_record *record)
{
    FOR_EACH_ITEM(running, &self->running)
        if (running->record == record)
            return running;
    return NULL;
}

static struct slot *slot_of(const struct perfetto *self, const struct warp *warp)
{
    return &self->slots[(size_t)warp->cta->sm_index * MOST_SM_WARPS + warp->hardware_slot];
}

static void on_step(struct observer *observer, const struct warp *warp, uint64_t cycle)
{
    struct perfetto *self = (struct perfetto *)observer;
    if (!warp->cta->launch->is_timed || !self->slots)
        return;
    struct slot *slot = slot_of(self, warp);
    slot->first_cycle = MIN(slot->first_cycle, cycle);
    slot->last_cycle = cycle;
    if (cycle >= self->sample_cycle + SAMPLE_CYCLES)
        sample(self, cycle);
}

static void write_resident(const struct perfetto *self, const struct warp *warp, bool is_warp, uint64_t start,
                           uint64_t end)
{
    const struct cta *cta = warp->cta;
    uint64_t process = FIRST_SM_PROCESS + cta->sm_index,
             thread = process * CTA_THREADS + (uint64_t)is_warp * MOST_SM_WARPS + warp->hardware_slot;
    bool *is_named = &slot_of(self, warp)->is_named[is_warp];
    if (!meets_window(self, start, end))
        return;
    if (!*is_named) {
        write_name(self, "process_name", process, process, json_sprintf("SM %u", cta->sm_index));
        write_name(self, "thread_name", process, thread,
                   json_sprintf(is_warp ? "warp slot %u" : "CTA at slot %u", warp->hardware_slot));
    }
    *is_named = true;
    json_t *name = is_warp ? json_sprintf("warp %u", warp->index)
                           : json_sprintf("CTA (%u,%u,%u)", cta->position.x, cta->position.y, cta->position.z);
    write_slice(
        self, process, thread, start, end, name,
        json_pack("{s:I, s:I}", "launch", (json_int_t)cta->launch->number, "cta", (json_int_t)cta->index_in_grid));
}

static void on_cta(struct observer *observer, const struct cta *cta, bool has_left, uint64_t cycle)
{
    struct perfetto *self = (struct perfetto *)observer;
    const struct kernel_record *record = grid_of(cta)->record;
    if (!self->slots)
        return;
    if (!self->running.count)
        self->sample_cycle = cycle;
    if (!find_running(self, record))
        self->writer.has_failed |= !LIST_APPEND(&self->running, (struct running){record});
    if (has_left)
        write_resident(self, cta->warps, false, slot_of(self, cta->warps)->cta_cycle, cycle);
    for (const struct warp *warp = cta->warps; warp < cta->warps + cta->launch->warps_per_cta; warp++) {
        struct slot *slot = slot_of(self, warp);
        if (has_left && slot->first_cycle != NEVER)
            write_resident(self, warp, true, slot->first_cycle, slot->last_cycle);
        slot->cta_cycle = cycle;
        slot->first_cycle = NEVER;
        self->warps += has_left ? -UINT64_C(1) : 1;
    }
}

static uint64_t thread_of_stream(struct perfetto *self, const struct kernel_record *record)
{
    enum { REMEMBERED = 64, FIRST_THREAD = 1 << 24, CONTEXT_THREADS = 1 << 20 };
    uint64_t thread =
        FIRST_THREAD + ((uint64_t)record->context * CONTEXT_THREADS + record->stream) % (INT32_MAX - FIRST_THREAD);
    FOR_EACH_ITEM(named, &self->named_streams)
        if (*named == thread)
            return thread;
    self->named_streams.count %= REMEMBERED;
    self->writer.has_failed |= !LIST_APPEND(&self->named_streams, thread);
    write_name(self, "thread_name", GPU_PROCESS, thread,
               json_sprintf("context %u, stream %u", record->context, record->stream));
    return thread;
}

static void on_launch(struct observer *observer, const struct kernel_record *record, uint64_t number)
{
    struct perfetto *self = (struct perfetto *)observer;
    struct running *running = find_running(self, record);
    if (running) {
        sample(self, record->end_cycle);
        LIST_REMOVE(&self->running, running);
    }
    for (size_t i = 0;
         running && !self->running.count && is_in_window(&self->writer, record->end_cycle) && i < COUNT_OF(rates); i++)
        write_counter(self, rates[i].name, record->end_cycle, 0);
    if (!record->completed || !meets_window(self, record->start_cycle, record->end_cycle))
        return;
    char name[256];
    kernel_display_name(text_of(record->name), name, sizeof name);
    uint64_t thread = thread_of_stream(self, record);
    write_slice(self, GPU_PROCESS, thread, record->start_cycle, record->end_cycle,
                json_string(name) ?: json_string(record->name),
                json_pack("{s:I, s:s}", "launch", (json_int_t)number, "mode",
                          record->is_timed    ? "timing"
                          : record->sampled   ? "projected"
                          : record->is_native ? "native"
                                              : "functional"));
}

static void begin(struct writer *writer)
{
    struct perfetto *self = (struct perfetto *)writer;
    writer->has_failed = !(self->slots = calloc(writer->hardware->sm.count * MOST_SM_WARPS, sizeof *self->slots));
    fprintf(writer->stream,
            "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\","
            "\"args\":{\"name\":\"GPU\"}}",
            GPU_PROCESS);
}

static void end(struct writer *writer)
{
    struct perfetto *self = (struct perfetto *)writer;
    fputs("\n]}\n", writer->stream);
    free(self->slots);
    free(self->running.items);
    free(self->named_streams.items);
}

const struct trace_kind perfetto_trace = {
    "perfetto",
    "perfetto.json",
    false,
    sizeof(struct perfetto),
    {.on_step = on_step, .on_cta = on_cta, .on_launch = on_launch, .wants_only_timed_steps = true},
    begin,
    end};
