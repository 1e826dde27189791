#include "tools/check/refusals.h"

#include "device/queues/stream.h"
#include "tools/check/shadow/objects.h"

#include <inttypes.h>

static void report_once(struct findings *findings, const char *message)
{
    if (finding_is_new(findings, digest_text(0, message)))
        report_error(findings, message);
}

bool check_program_error(struct checked_process *process, const struct program_error *error)
{
    switch (error->kind) {
    case PROGRAM_KERNEL_FAULTED: report_error(process->findings, error->message); return true;
    case PROGRAM_LAUNCH_REFUSED:
        report_once(process->findings, error->message);
        /* The library hears only of the program's own launches. */
        if (!error->stream->group)
            process->reported_refusals++;
        return true;
    case PROGRAM_TOO_MANY_PENDING: process->findings->totals.errors++; return false;
    }
    return false;
}

void check_failed_launch(struct checked_process *process, enum status status)
{
    /* After a fault every launch fails, and the fault has been counted. */
    if (process->context->status != STATUS_OK)
        return;
    if (process->reported_refusals) {
        process->reported_refusals--;
        return;
    }
    struct error text;
    error_write(&text, "a launch was refused, so its kernel did not run: %s", status_words(status).message);
    report_once(process->findings, text.message);
}

void check_refused_transfer(struct checked_process *process, const struct copy_command *copy, bool has_source)
{
    bool is_after_free =
        is_in_freed_memory(process, copy->to) || (has_source && is_in_freed_memory(process, copy->from));
    if (!finding_is_new(process->findings, scramble(copy->row_bytes) + is_after_free))
        return;
    struct error text;
    error_write(&text, "a copy or a memset of %" PRIu64 " bytes to 0x%" PRIx64,
                copy->row_bytes * copy->rows * (copy->further_slices + 1), copy->to);
    if (has_source)
        error_append(&text, " from 0x%" PRIx64, copy->from);
    error_append(&text, is_after_free ? " is a use after free" : " is out of bounds, or into read-only memory");
    report_error(process->findings, text.message);
}
