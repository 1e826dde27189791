/* The traces of instructions and of accesses: a line for each, with spaces between its columns. */
#include "tools/trace/step.h"
#include "tools/trace/writer.h"

#include <inttypes.h>

enum { FORMAT = 1 };

struct text_writer {
    struct writer writer;
    uint64_t named_launches[256]; /* by their low bits, as launches may overlap and start out of order */
};

static bool show(struct text_writer *self, const struct warp *warp, uint64_t cycle, struct shown_step *shown)
{
    if (!is_in_window(&self->writer, cycle))
        return false;
    show_step(warp, cycle, shown);
    uint64_t *named = &self->named_launches[shown->step.launch % COUNT_OF(self->named_launches)];
    if (*named != shown->step.launch)
        fprintf(self->writer.stream, "# launch %" PRIu64 " is %s\n", *named = shown->step.launch, shown->step.kernel);
    return true;
}

static void write_place(FILE *stream, const struct heddle_step *step)
{
    fprintf(stream, "%" PRIu64 " %u %" PRIu64 " %" PRIu64 " %u %u", step->cycle, step->sm, step->launch, step->cta,
            step->warp, step->ptx_line);
}

static void write_instruction(struct observer *observer, const struct warp *warp, uint64_t cycle)
{
    struct text_writer *self = (struct text_writer *)observer;
    struct shown_step shown;
    if (!show(self, warp, cycle, &shown))
        return;
    write_place(self->writer.stream, &shown.step);
    fprintf(self->writer.stream, " %08x %u %s\n", shown.step.lanes, warp->next->counted, shown.step.opcode);
}

static void write_lanes(FILE *stream, const struct heddle_step *step, const struct heddle_access *access,
                        const char *space, uint32_t lanes)
{
    if (!lanes)
        return;
    write_place(stream, step);
    fprintf(stream, " %08x %s %s %u", lanes,
            !access->writes ? "read"
            : access->reads ? "update"
                            : "write",
            space, access->bytes);
    FOR_EACH_BIT(lane, lanes)
        fprintf(stream, " %" PRIx64, access->addresses[lane]);
    fputc('\n', stream);
}

static void write_accesses(struct observer *observer, const struct warp *warp, uint64_t cycle)
{
    struct text_writer *self = (struct text_writer *)observer;
    struct shown_step shown;
    if (!show(self, warp, cycle, &shown))
        return;
    for (const struct heddle_access *access = shown.accesses; access < shown.accesses + shown.step.access_count;
         access++) {
        write_lanes(self->writer.stream, &shown.step, access, "global", access->global_lanes);
        write_lanes(self->writer.stream, &shown.step, access, "shared", access->shared_lanes);
        write_lanes(self->writer.stream, &shown.step, access, "local", access->local_lanes);
    }
}

static void write_heading(struct writer *writer, const char *kind, const char *columns)
{
    fprintf(writer->stream, "# Heddle %s trace, format %d\n# cycle sm launch cta warp ptx_line lanes %s\n", kind,
            FORMAT, columns);
}

static void begin_instructions(struct writer *writer)
{
    write_heading(writer, "instruction", "ptx_instructions opcode");
}

static void begin_accesses(struct writer *writer)
{
    write_heading(writer, "memory", "action space bytes address...");
}

const struct trace_kind instruction_trace = {
    "instructions", "instructions.trace", false, sizeof(struct text_writer), {write_instruction}, begin_instructions};
const struct trace_kind memory_trace = {"memory",         "memory.trace", false, sizeof(struct text_writer),
                                        {write_accesses}, begin_accesses};
