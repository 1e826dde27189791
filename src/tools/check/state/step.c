#include "tools/check/state/step.h"

#include "exec/explain.h"
#include "tools/check/common/operations.h"

void step_fail_for_memory(const struct checked_step *step)
{
    warp_fault(step->warp, step->op, 0, FAULT_HOST_MEMORY, "the host has no memory for --check");
}

/* Calls */

uint32_t callers_frame(uint32_t frame, const struct op *call)
{
    const struct call_site *site = call->detail;
    return frame - site->caller->frame_slots;
}

const struct op *enclosing_call(const struct checked_step *step, unsigned lane, unsigned depth)
{
    uint32_t frame = step->warp->frame;
    for (unsigned level = 0; frame; level++) {
        const struct op *call = &step->warp->code[linkage_value(step->warp, frame, SLOT_RETURN, lane) - 1];
        if (level == depth)
            return call;
        frame = callers_frame(frame, call);
    }
    return NULL;
}

/* A call that the step is in, or null. Once it has been performed, its warp may be running other lanes elsewhere. */
static const struct op *call_of_step(const struct checked_step *step, unsigned depth)
{
    if (depth >= MOST_CALLS || !(step->lanes & step->warp->active))
        return NULL;
    return enclosing_call(step, lowest_bit(step->lanes), depth);
}

void step_append_calls(const struct checked_step *step, struct error *text)
{
    for (unsigned depth = 0; call_of_step(step, depth); depth++) {
        error_append(text, ", called from");
        op_append_place(call_of_step(step, depth), text);
    }
}

/* Findings */

bool step_finding_is_new(const struct checked_step *step, enum finding_kind kind, const struct op *op,
                         const struct op *other)
{
    struct op_info *info = &step->grid->ops[op_index(step, op)];
    struct findings *findings = step->grid->process->findings;
    if (info->reported_kinds & bit_at(kind) || findings_are_full(findings))
        return false;
    uint64_t digest = digest_place(op) + kind;
    if (other)
        return finding_is_new(findings, digest + digest_place(other));
    /* A function's finding comes once for each place that calls it. */
    unsigned depth = 0;
    for (; op == step->op && call_of_step(step, depth); depth++)
        digest += digest_place(call_of_step(step, depth));
    if (depth == 0)
        info->reported_kinds |= (uint8_t)bit_at(kind);
    return finding_is_new(findings, digest);
}

void step_report(const struct checked_step *step, uint32_t thread, const struct op *op, const char *format, ...)
{
    struct error text;
    cta_explain_thread(step->warp->cta, thread, &text);
    va_list arguments;
    va_start(arguments, format);
    error_append_list(&text, format, arguments);
    va_end(arguments);
    op_append_place(op, &text);
    if (op == step->op)
        step_append_calls(step, &text);
    report_error(step->grid->process->findings, text.message);
}
