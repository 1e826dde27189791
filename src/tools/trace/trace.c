#include "base/host/file.h"
#include "config/parameter.h"
#include "tools/trace/writer.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>

static const struct trace_kind *const kinds[] = {&perfetto_trace, &vcd_trace, &instruction_trace, &memory_trace};

struct trace {
    struct writer *writer; /* null unless the run asked for it */
    struct draft draft;
    int failure; /* the errno value for which it was given up, or 0 */
};

struct traces {
    struct observer *observers;
    struct trace of_kind[COUNT_OF(kinds)];
};

bool trace_parse_kinds(const char *text, struct trace_options *options, struct error *error)
{
    struct text rest = text_of(text);
    do {
        struct text name = text_trim(text_split(&rest, ','));
        size_t i = 0;
        while (i < COUNT_OF(kinds) &&
               (strlen(kinds[i]->name) != name.length || strncasecmp(kinds[i]->name, name.start, name.length) != 0))
            i++;
        if (i == COUNT_OF(kinds)) {
            error_write(error, "\"%.*s\" is not one of ", TEXT_ARGUMENTS(name));
            for (i = 0; i < COUNT_OF(kinds); i++)
                error_append(error, "%s%s", i ? ", " : "", kinds[i]->name);
            return false;
        }
        options->kinds |= 1U << i;
    } while (rest.length);
    return true;
}

bool trace_parse_window(const char *text, struct trace_options *options, struct error *error)
{
    struct text last = text_of(text), first = text_split(&last, '-');
    options->has_window = true;
    options->last_cycle = NEVER;
    return (strchr(text, '-') && quantity_parse(KIND_COUNT, first, &options->first_cycle, error) &&
            (!text_trim(last).length || quantity_parse(KIND_COUNT, last, &options->last_cycle, error)) &&
            options->first_cycle <= options->last_cycle) ||
           error_set(error, "\"%s\" is not FIRST-LAST or FIRST-, in cycles of the SM clock", text);
}

bool trace_check_untimed(const struct trace_options *options, struct error *error)
{
    FOR_EACH_BIT(i, options->kinds)
        if (kinds[i]->needs_timing)
            return error_set(error, "--trace %s shows the timing models", kinds[i]->name);
    return true;
}

const char *trace_file_name(unsigned kind)
{
    return kinds[kind]->file;
}

static bool open_trace(struct traces *traces, size_t kind, const struct trace_options *options,
                       const struct hardware *hardware, const char *folder, struct error *error)
{
    struct trace *trace = &traces->of_kind[kind];
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, kinds[kind]->file);
    if (!draft_open(&trace->draft, path, error))
        return false;
    struct writer *writer = trace->writer = calloc(1, kinds[kind]->bytes);
    if (!writer)
        return error_set(error, "out of memory");
    *writer = (struct writer){.observer = kinds[kind]->observer,
                              .stream = trace->draft.stream,
                              .hardware = hardware,
                              .first_cycle = options->first_cycle,
                              .last_cycle = options->has_window ? options->last_cycle : NEVER};
    writer->observer.next = traces->observers;
    traces->observers = &writer->observer;
    kinds[kind]->begin(writer);
    return true;
}

struct traces *traces_open(const struct trace_options *options, const struct hardware *hardware, const char *folder,
                           struct error *error)
{
    struct traces *traces = calloc(1, sizeof *traces);
    if (!traces) {
        error_write(error, "out of memory");
        return NULL;
    }
    FOR_EACH_BIT(i, options->kinds)
        if (!open_trace(traces, i, options, hardware, folder, error)) {
            traces_close(traces, false, &(struct error){0});
            return NULL;
        }
    return traces;
}

struct observer *traces_observers(const struct traces *traces)
{
    return traces->observers;
}

/* Frees the disk of a trace. Its writer goes on, into a stream that takes everything and keeps nothing. */
static bool give_up(struct trace *trace, int cause)
{
    if (!trace->draft.stream)
        return false;
    FILE *sink = fopencookie(NULL, "w", (cookie_io_functions_t){0});
    if (!sink)
        return false;
    trace->writer->stream = sink;
    trace->writer->first_cycle = NEVER;
    trace->failure = cause;
    draft_discard(&trace->draft);
    return true;
}

void traces_drop_failed(struct traces *traces)
{
    for (struct trace *trace = traces->of_kind; trace < traces->of_kind + COUNT_OF(kinds); trace++)
        if (trace->draft.stream && ferror(trace->draft.stream))
            give_up(trace, stream_failure(trace->draft.stream));
}

bool traces_drop_all(struct traces *traces)
{
    bool has_dropped = false;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        has_dropped |= give_up(&traces->of_kind[i], ENOSPC);
    return has_dropped;
}

static bool close_trace(struct trace *trace, const struct trace_kind *kind, bool keeps, struct error *error)
{
    struct writer *writer = trace->writer;
    if (writer && kind->end)
        kind->end(writer);
    if (writer && trace->failure)
        fclose(writer->stream);
    int failure = writer && writer->has_failed ? ENOMEM : trace->failure;
    free(writer);
    if (keeps && !failure)
        return !trace->draft.stream || draft_keep(&trace->draft, error);
    draft_discard(&trace->draft);
    return !keeps || error_set(error, "%s: %s", trace->draft.path, strerror(failure));
}

bool traces_close(struct traces *traces, bool keeps, struct error *error)
{
    bool are_kept = true;
    for (size_t i = 0; traces && i < COUNT_OF(kinds); i++)
        are_kept &= close_trace(&traces->of_kind[i], kinds[i], keeps, error);
    free(traces);
    return are_kept;
}
