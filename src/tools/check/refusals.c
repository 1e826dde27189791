/* Launches and copies that are refused. Programs often ignore those errors, and go on with results that were never
 * computed. */
#include "tools/check/state.h"

#include <inttypes.h>

static void report_once(struct checker *checker, const char *message)
{
    if (checker_finding_is_new(checker, digest_text(0, message)))
        checker_report_error(checker, message);
}

void report_refused_launch(struct context *context, const struct stream *stream, const char *message)
{
    report_once(context->device->checker, message);
    context->shadow->explained_refusals += !stream->group;
}

void checker_launch_failed(struct context *context, enum status status)
{
    /* After a fault every launch fails, and the fault has been counted. */
    if (!context->shadow || context->status != STATUS_OK)
        return;
    if (context->shadow->explained_refusals) {
        context->shadow->explained_refusals--;
        return;
    }
    struct error text;
    error_write(&text, "a launch was refused, so its kernel did not run: %s", status_words(status).message);
    report_once(context->device->checker, text.message);
}

void checker_transfer_refused(struct context *context, const struct copy_command *copy, bool has_source)
{
    if (!context->shadow)
        return;
    bool is_after_free =
        is_in_freed_memory(context, copy->to) || (has_source && is_in_freed_memory(context, copy->from));
    if (!checker_finding_is_new(context->device->checker, scramble(copy->row_bytes) + is_after_free))
        return;
    struct error text;
    error_write(&text, "a copy or a memset of %" PRIu64 " bytes to 0x%" PRIx64,
                copy->row_bytes * copy->rows * (copy->further_slices + 1), copy->to);
    if (has_source)
        error_append(&text, " from 0x%" PRIx64, copy->from);
    error_append(&text, is_after_free ? " is a use after free" : " is out of bounds, or into read-only memory");
    checker_report_error(context->device->checker, text.message);
}
