/* A value change dump (IEEE 1364) of the SystemC modules: each one's ticks, and its state after them. */
#include "base/clocked/clock.h"
#include "gpu/gpu.h"
#include "gpu/signals.h"
#include "tools/trace/writer.h"

#include <inttypes.h>
#include <stdlib.h>

struct vcd {
    struct writer writer;
    uint64_t first_ps, last_ps, written_ps;
    const struct clock_domain *domains;
    size_t first_module[DOMAIN_COUNT];
    uint64_t (*values)[MOST_SIGNALS]; /* by module */
};

/* A module's tick has the number after its signals'. */
static void write_code(const struct vcd *self, size_t module, size_t signal)
{
    fprintf(self->writer.stream, "s%zx", module * (MOST_SIGNALS + 1) + signal);
}

static void declare_module(const struct vcd *self, const struct clocked *model, size_t module)
{
    FILE *stream = self->writer.stream;
    const struct signal *signals = signals_of(model);
    fprintf(stream, "$scope module %s_%u $end\n$var event 1 ", model->kind, model->index);
    write_code(self, module, MOST_SIGNALS);
    fputs(" tick $end\n", stream);
    for (size_t i = 0; i < MOST_SIGNALS && signals[i].name; i++) {
        fputs("$var integer 32 ", stream);
        write_code(self, module, i);
        fprintf(stream, " %s $end\n", signals[i].name);
    }
    fputs("$upscope $end\n", stream);
}

static void write_changes(struct vcd *self, const struct clocked *model, size_t module)
{
    const struct signal *signals = signals_of(model);
    for (size_t i = 0; i < MOST_SIGNALS && signals[i].name; i++) {
        uint32_t value = (uint32_t)signals[i].read(model);
        if (self->values[module][i] == value + UINT64_C(1))
            continue;
        self->values[module][i] = value + UINT64_C(1);
        fputc('b', self->writer.stream);
        for (int bit = 31 - __builtin_clz(value | 1); bit >= 0; bit--)
            fputc('0' + (int)(value >> bit & 1), self->writer.stream);
        fputc(' ', self->writer.stream);
        write_code(self, module, i);
        fputc('\n', self->writer.stream);
    }
}

static void begin_dump(struct vcd *self, const struct clock_domain *domains, uint64_t now_ps)
{
    FILE *stream = self->writer.stream;
    size_t modules = 0;
    self->domains = domains;
    for (size_t i = 0; i < DOMAIN_COUNT; i++) {
        self->first_module[i] = modules;
        fprintf(stream, "$scope module %s $end\n", domains[i].name);
        FOR_EACH_ITEM(model, &domains[i].models)
            declare_module(self, *model, modules++);
        fputs("$upscope $end\n", stream);
    }
    fprintf(stream, "$upscope $end\n$enddefinitions $end\n#%" PRIu64 "\n$dumpvars\n", self->written_ps = now_ps);
    self->writer.has_failed = !(self->values = calloc(modules + 1, sizeof *self->values));
    for (size_t i = 0; i < DOMAIN_COUNT && self->values; i++)
        FOR_EACH_ITEM(model, &domains[i].models)
            write_changes(self, *model, self->first_module[i] + (*model)->index);
    fputs("$end\n", stream);
}

static void on_edge(struct observer *observer, const struct clock_domain *domains, size_t index)
{
    struct vcd *self = (struct vcd *)observer;
    const struct clock_domain *domain = &domains[index];
    if (domain->now_ps < self->first_ps || domain->now_ps > self->last_ps)
        return;
    if (!self->domains)
        begin_dump(self, domains, domain->now_ps);
    if (domain->now_ps > self->written_ps)
        fprintf(self->writer.stream, "#%" PRIu64 "\n", self->written_ps = domain->now_ps);
    FOR_EACH_MEMBER(model, domain->due, self->values ? domain->words : 0) {
        fputc('1', self->writer.stream);
        write_code(self, self->first_module[index] + model, MOST_SIGNALS);
        fputc('\n', self->writer.stream);
        write_changes(self, domain->models.items[model], self->first_module[index] + model);
    }
}

static uint64_t time_of(const struct writer *writer, uint64_t cycle)
{
    return (uint64_t)MIN((__uint128_t)cycle * PS_PER_SECOND / writer->hardware->sm.hertz, NEVER - 2);
}

static void begin(struct writer *writer)
{
    struct vcd *self = (struct vcd *)writer;
    self->first_ps = time_of(writer, writer->first_cycle);
    self->last_ps = time_of(writer, writer->last_cycle) + 2;
    fputs("$version Heddle $end\n$timescale 1 ps $end\n$scope module gpu $end\n", writer->stream);
}

static void end(struct writer *writer)
{
    struct vcd *self = (struct vcd *)writer;
    if (!self->domains)
        fputs("$upscope $end\n$enddefinitions $end\n", writer->stream);
    free(self->values);
}

const struct trace_kind vcd_trace = {"vcd", "signals.vcd", true, sizeof(struct vcd), {.on_edge = on_edge}, begin, end};
