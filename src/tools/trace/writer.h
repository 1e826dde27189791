/* What the kinds of trace have in common. To add one, write a file in this folder and list it in trace.c. */
#pragma once

#include "tools/trace/trace.h"

#include <stdio.h>

struct writer {
    struct observer observer;
    FILE *stream;
    const struct hardware *hardware;
    uint64_t first_cycle, last_cycle; /* of the SM clock */
    bool has_failed;                  /* for want of memory */
};

struct trace_kind {
    const char *name, *file;
    bool needs_timing;
    size_t bytes; /* of a struct that starts with a writer, and with zeros */
    struct observer observer;
    void (*begin)(struct writer *writer), (*end)(struct writer *writer); /* the second may be null */
};

extern const struct trace_kind perfetto_trace, vcd_trace, instruction_trace, memory_trace;

static inline bool is_in_window(const struct writer *writer, uint64_t cycle)
{
    return cycle >= writer->first_cycle && cycle <= writer->last_cycle;
}
