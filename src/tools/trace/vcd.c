/* A value change dump (IEEE 1364) of the SystemC modules: each one's ticks, and its signals after them. */
#include "base/clocked/clock.h"
#include "gpu/gpu.h"
#include "gpu/signals.h"
#include "tools/trace/writer.h"

#include <inttypes.h>
#include <stdlib.h>

/* A module's tick is written as one more of its signals. */
enum { TICK_SIGNAL = MOST_SIGNALS };

/* An edge's time is rounded, so the window's last edge may come this much after the time of its cycle. */
enum { ROUNDING_PS = 2 };

/* A signal's value, as the file last gave it. */
struct written_value {
    bool is_written;
    uint32_t value;
};

struct vcd {
    struct trace_writer writer;
    uint64_t first_ps, last_ps; /* the window */
    uint64_t written_ps;        /* the latest time in the file */
    bool has_declared_modules;
    size_t first_module[DOMAIN_COUNT];            /* modules are numbered through all the clock domains */
    struct written_value (*values)[MOST_SIGNALS]; /* by module; null when out of memory */
};

static struct vcd *vcd_of(struct trace_writer *writer)
{
    return CONTAINER_OF(writer, struct vcd, writer);
}

/* Writes the identifier by which the file knows one signal of a module. */
static void write_identifier(const struct vcd *self, size_t module, size_t signal)
{
    fprintf(self->writer.stream, "s%zx", module * (MOST_SIGNALS + 1) + signal);
}

static void write_time(struct vcd *self, uint64_t ps)
{
    fprintf(self->writer.stream, "#%" PRIu64 "\n", ps);
    self->written_ps = ps;
}

/* Writes a value in binary, without leading zeros. */
static void write_value(const struct vcd *self, size_t module, size_t signal, uint32_t value)
{
    FILE *stream = self->writer.stream;
    fputc('b', stream);
    for (int bit = 31 - __builtin_clz(value | 1); bit >= 0; bit--)
        fputc('0' + (int)(value >> bit & 1), stream);
    fputc(' ', stream);
    write_identifier(self, module, signal);
    fputc('\n', stream);
}

/* Writes those of a module's signals that have changed. */
static void write_changes(struct vcd *self, const struct clocked *model, size_t module)
{
    const struct signal *signals = signals_of(model);
    for (size_t i = 0; i < MOST_SIGNALS && signals[i].name; i++) {
        struct written_value *written = &self->values[module][i];
        uint32_t value = (uint32_t)signals[i].read(model);
        if (written->is_written && written->value == value)
            continue;
        *written = (struct written_value){.is_written = true, .value = value};
        write_value(self, module, i, value);
    }
}

static void declare_module(const struct vcd *self, const struct clocked *model, size_t module)
{
    FILE *stream = self->writer.stream;
    const struct signal *signals = signals_of(model);
    fprintf(stream, "$scope module %s_%u $end\n$var event 1 ", model->kind, model->index);
    write_identifier(self, module, TICK_SIGNAL);
    fputs(" tick $end\n", stream);
    for (size_t i = 0; i < MOST_SIGNALS && signals[i].name; i++) {
        fputs("$var integer 32 ", stream);
        write_identifier(self, module, i);
        fprintf(stream, " %s $end\n", signals[i].name);
    }
    fputs("$upscope $end\n", stream);
}

static void end_definitions(const struct vcd *self)
{
    fputs("$upscope $end\n$enddefinitions $end\n", self->writer.stream);
}

/* Declares every module, in a scope for its clock domain. The modules are known only from the first edge on. */
static void declare_modules(struct vcd *self, const struct clock_domain *domains)
{
    FILE *stream = self->writer.stream;
    size_t modules = 0;
    for (size_t i = 0; i < DOMAIN_COUNT; i++) {
        self->first_module[i] = modules;
        fprintf(stream, "$scope module %s $end\n", domains[i].name);
        FOR_EACH_ITEM(model, &domains[i].models) {
            declare_module(self, *model, modules);
            modules++;
        }
        fputs("$upscope $end\n", stream);
    }
    end_definitions(self);
    self->has_declared_modules = true;
    self->values = calloc(modules + 1, sizeof *self->values);
    self->writer.is_out_of_memory = !self->values;
}

static void write_first_values(struct vcd *self, const struct clock_domain *domains, uint64_t now_ps)
{
    write_time(self, now_ps);
    fputs("$dumpvars\n", self->writer.stream);
    for (size_t i = 0; i < DOMAIN_COUNT && self->values; i++)
        FOR_EACH_ITEM(model, &domains[i].models)
            write_changes(self, *model, self->first_module[i] + (*model)->index);
    fputs("$end\n", self->writer.stream);
}

static void on_edge(struct observer *observer, const struct clock_domain *domains, size_t index)
{
    struct vcd *self = CONTAINER_OF(observer, struct vcd, writer.observer);
    const struct clock_domain *domain = &domains[index];
    if (domain->now_ps < self->first_ps || domain->now_ps > self->last_ps)
        return;
    if (!self->has_declared_modules) {
        declare_modules(self, domains);
        write_first_values(self, domains, domain->now_ps);
    }
    if (!self->values)
        return;
    if (domain->now_ps > self->written_ps)
        write_time(self, domain->now_ps);
    FOR_EACH_MEMBER(ticked, domain->due, domain->words) {
        size_t module = self->first_module[index] + ticked;
        fputc('1', self->writer.stream);
        write_identifier(self, module, TICK_SIGNAL);
        fputc('\n', self->writer.stream);
        write_changes(self, domain->models.items[ticked], module);
    }
}

/* The time of a cycle of the SM clock, which may be NEVER. */
static uint64_t ps_at(const struct trace_writer *writer, uint64_t cycle)
{
    return (uint64_t)MIN((__uint128_t)cycle * PS_PER_SECOND / writer->hardware->sm.hertz, NEVER - ROUNDING_PS);
}

static void begin(struct trace_writer *writer)
{
    struct vcd *self = vcd_of(writer);
    self->first_ps = ps_at(writer, writer->first_cycle);
    self->last_ps = ps_at(writer, writer->last_cycle) + ROUNDING_PS;
    fputs("$version Heddle $end\n$timescale 1 ps $end\n$scope module gpu $end\n", writer->stream);
}

static void end(struct trace_writer *writer)
{
    struct vcd *self = vcd_of(writer);
    if (!self->has_declared_modules)
        end_definitions(self);
    free(self->values);
}

const struct trace_kind vcd_trace = {.name = "vcd",
                                     .file_name = "signals.vcd",
                                     .needs_timing = true,
                                     .writer_bytes = sizeof(struct vcd),
                                     .observer = {.on_edge = on_edge},
                                     .begin = begin,
                                     .end = end};
