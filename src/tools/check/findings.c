/* Reports, each made once. */
#include "exec/cluster.h"
#include "exec/explain.h"
#include "ptx/parse/body.h"
#include "tools/check/state.h"

#include <inttypes.h>

enum { MOST_FINDINGS = 1000, MOST_LEAKS_LISTED = 5 };

struct checker *checker_create(const struct device *device)
{
    struct checker *checker = calloc(1, sizeof *checker);
    if (checker)
        checker->device = device;
    return checker;
}

void checker_destroy(struct checker *checker)
{
    if (checker)
        free(checker->reported.items);
    free(checker);
}

void checker_count_error(struct checker *checker)
{
    checker->totals.errors++;
}

struct check_totals checker_totals(const struct checker *checker)
{
    return checker->totals;
}

uint64_t digest_text(uint64_t digest, const char *text)
{
    for (; text && *text; text++)
        digest = scramble(digest + (uint8_t)*text);
    return digest;
}

static uint64_t digest_line(uint64_t digest, const char *file, uint32_t line)
{
    return scramble(digest_text(digest, file) + line);
}

uint64_t digest_task(const struct task *task)
{
    return scramble(scramble(task->kernel) + task->kind + 1);
}

bool checker_finding_is_new(struct checker *checker, uint64_t digest)
{
    if (checker->reported.count == MOST_FINDINGS)
        return false;
    FOR_EACH_ITEM(earlier, &checker->reported)
        if (*earlier == digest)
            return false;
    if (LIST_APPEND(&checker->reported, digest) && checker->reported.count == MOST_FINDINGS)
        system_report(checker->device->system, "the next finding is the last of %d that --check reports",
                      MOST_FINDINGS);
    return true;
}

void checker_report_error(struct checker *checker, const char *message)
{
    system_report(checker->device->system, "error: %s", message);
    checker_count_error(checker);
}

void checker_report_warning(struct checker *checker, const char *message)
{
    system_report(checker->device->system, "warning: %s", message);
    checker->totals.warnings++;
}

/* Unrolling, inlining and templates make many operations of one line. */
uint64_t digest_place(const struct op *op)
{
    const struct source_place *place = op->source;
    if (!place || !place->own.file)
        return digest_line(0, op->unit->name, op->ptx_line);
    return digest_line(digest_line(0, place->own.file, place->own.line), place->inlined_at.file,
                       place->inlined_at.line);
}

/* After its step, a warp may be in another frame. */
static const struct op *call_of_step(const struct visit *visit, unsigned depth)
{
    return visit->lanes & visit->warp->active ? enclosing_call(visit, lowest_bit(visit->lanes), depth) : NULL;
}

bool finding_is_new(const struct visit *visit, enum finding kind, const struct op *op, const struct op *other)
{
    struct checked_op *traits = &visit->grid->ops[op_index(visit, op)];
    struct checker *checker = visit->grid->checker;
    if (traits->reported & bit_at(kind) || checker->reported.count == MOST_FINDINGS)
        return false;
    uint64_t digest = digest_place(op) + (other ? digest_place(other) : 0) + kind;
    unsigned depth = 0;
    for (; op == visit->op && !other && depth < MOST_CALLS && call_of_step(visit, depth); depth++)
        digest += digest_place(call_of_step(visit, depth));
    traits->reported |= other || depth ? 0 : bit_at(kind);
    return checker_finding_is_new(checker, digest);
}

static void append_calls(const struct visit *visit, struct error *text)
{
    for (unsigned depth = 0; depth < MOST_CALLS && call_of_step(visit, depth); depth++) {
        error_append(text, ", called from");
        op_append_place(call_of_step(visit, depth), text);
    }
}

void report_finding(const struct visit *visit, uint32_t thread, const struct op *op, const char *format, ...)
{
    struct error text;
    cta_explain_thread(visit->warp->cta, thread, &text);
    va_list arguments;
    va_start(arguments, format);
    error_append_list(&text, format, arguments);
    va_end(arguments);
    op_append_place(op, &text);
    if (op == visit->op)
        append_calls(visit, &text);
    checker_report_error(visit->grid->checker, text.message);
}

const char *access_noun(const struct op *op)
{
    if (op->timing == TIMING_TEXTURE)
        return "texture fetch";
    return op->timing == TIMING_ASYNC_TENSOR ? "wgmma" : op_access_verb(op);
}

void describe_access(const struct op *op, enum space space, uint64_t address, struct error *text)
{
    if (op->is_irregular || op->timing == TIMING_BULK_COPY || op->timing == TIMING_ASYNC_TENSOR)
        error_write(text, "%s", access_noun(op));
    else
        error_write(text, "%u-byte %s", op_access_bytes(op), op_access_verb(op));
    error_append(text, " at 0x%" PRIx64 "%s", space_window(space) ? shared_offset((uint32_t)address) : address,
                 space == SPACE_SHARED  ? " of shared memory"
                 : space == SPACE_LOCAL ? " of local memory"
                                        : "");
}

const struct op *op_of_task(const struct context *context, const struct task *task, struct stamp stamp)
{
    const struct loaded_kernel *kernel = kernel_find(context, task->kernel);
    return kernel && stamp_op(stamp) < kernel->kernel->ops.count ? &kernel->kernel->ops.items[stamp_op(stamp)] : NULL;
}

static void describe_step(const struct visit *visit, enum space space, uint64_t address, struct error *text)
{
    describe_access(visit->op, space, address, text);
    op_append_place(visit->op, text);
    append_calls(visit, text);
}

static void report_race_with_launch(const struct visit *visit, unsigned lane, uint64_t address, struct stamp other)
{
    const struct context *context = visit->grid->context;
    const struct task *task = timeline_find_task(context->shadow->timeline, other.cta);
    if (!task || visit->traits->raced_task == task->first_serial || !is_programs_memory(context, address))
        return;
    visit->traits->raced_task = task->first_serial;
    const struct op *others_op = op_of_task(context, task, other);
    if (!finding_is_new(visit, FINDING_RACE, visit->op, others_op ?: visit->op))
        return;
    struct error text;
    describe_step(visit, SPACE_GLOBAL, address, &text);
    error_append(&text, " in ");
    stream_append_name(visit->grid->work->task.stream, &text);
    error_append(&text, " races with the %s by ", others_op ? access_noun(others_op) : "access");
    task_append_name(context, task, &text);
    report_finding(visit, thread_of(visit, lane), others_op ?: visit->op, "%s", text.message);
}

/* `access` describes what a thread has done, and `other` is of the same launch. */
static void report_race_within_launch(const struct visit *visit, uint32_t own_thread, const char *access,
                                      struct stamp other)
{
    const struct launch *launch = visit->grid->launch;
    const struct op *others_op = &visit->warp->code[stamp_op(other)];
    struct extent cta = extent_position(launch->grid, other.cta - visit->grid->first_serial);
    struct extent thread = extent_position(launch->block, stamp_thread(other));
    report_finding(visit, own_thread, others_op, "%s %s the %s by CTA (%u,%u,%u), thread (%u,%u,%u)", access,
                   other.time == IN_FLIGHT ? "comes before any wait for" : "races with", access_noun(others_op), cta.x,
                   cta.y, cta.z, thread.x, thread.y, thread.z);
}

/* True once for each pair of places in the source. `other` is of the same launch. */
static bool race_is_new(const struct visit *visit, const struct op *op, struct stamp other)
{
    struct checked_op *traits = &visit->grid->ops[op_index(visit, op)];
    if (traits->raced_with == stamp_op(other) + 1U)
        return false;
    traits->raced_with = stamp_op(other) + 1U;
    return finding_is_new(visit, FINDING_RACE, op, &visit->warp->code[stamp_op(other)]);
}

void report_race(const struct visit *visit, unsigned lane, enum space space, uint64_t address, struct stamp other)
{
    if (!is_of_launch(visit, other)) {
        report_race_with_launch(visit, lane, address, other);
        return;
    }
    if (!race_is_new(visit, visit->op, other))
        return;
    struct error text;
    describe_step(visit, space, address, &text);
    report_race_within_launch(visit, thread_of(visit, lane), text.message, other);
}

void report_contest(const struct visit *visit, uint32_t offset, struct stamp latest, struct stamp rival)
{
    const struct op *store = &visit->warp->code[stamp_op(latest)];
    if (!race_is_new(visit, store, rival))
        return;
    struct error text;
    describe_access(store, SPACE_SHARED, offset, &text);
    op_append_place(store, &text);
    report_race_within_launch(visit, stamp_thread(latest), text.message, rival);
}

void warn_of_unawaited_store(const struct visit *visit, struct stamp store)
{
    const struct op *op = &visit->warp->code[stamp_op(store)];
    if (!finding_is_new(visit, FINDING_EXIT, op, NULL))
        return;
    struct error text;
    cta_explain_thread(visit->warp->cta, stamp_thread(store), &text);
    error_append(&text, "exits before any wait for its bulk copy from shared memory");
    op_append_place(op, &text);
    checker_report_warning(visit->grid->checker, text.message);
}

static void report_leaks_of(struct checker *checker, const struct ranges *ranges, uint32_t kinds, const char *what)
{
    struct error list = {""};
    uint64_t count = 0, bytes = 0;
    for (const struct range *range = ranges->first; range; range = range->after) {
        if (!range->in_use || range->is_freed || range->kind & ~kinds)
            continue;
        bytes += range->requested_bytes;
        if (count++ < MOST_LEAKS_LISTED)
            error_append(&list, "%s%" PRIu64 " at 0x%" PRIx64, count > 1 ? ", " : "", range->requested_bytes,
                         range->start);
    }
    if (!count)
        return;
    struct error text;
    error_write(&text, "%" PRIu64 " bytes of %s leaked, in %" PRIu64 " allocation%s: %s%s", bytes, what, count,
                count > 1 ? "s" : "", list.message, count > MOST_LEAKS_LISTED ? ", ..." : "");
    checker_report_warning(checker, text.message);
}

void checker_report_leaks(struct checker *checker, const struct context *context)
{
    report_leaks_of(checker, &context->memory.device_ranges, MEMORY_DEVICE, "device memory");
    report_leaks_of(checker, &context->memory.host_ranges, MEMORY_PINNED | MEMORY_MANAGED, "pinned or managed memory");
    report_leaks_of(checker, heap_blocks(context), 0, "the kernels' heap");
}
