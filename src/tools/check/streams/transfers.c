#include "tools/check/streams/transfers.h"

#include "exec/explain.h"
#include "tools/check/common/operations.h"
#include "tools/check/shadow/objects.h"
#include "tools/check/shadow/shadow.h"
#include "tools/check/streams/lifetimes.h"

#include <inttypes.h>
#include <stdlib.h>

/* The most bytes of a transfer that the host may be taken to poll. */
enum { MOST_FLAG_BYTES = 16 };

/* The source or the target of a transfer, being checked. */
struct side {
    struct checked_process *process;
    const struct checked_work *work;
    bool writes;
    uint64_t start, pitch, slice_pitch;
    bool has_raced; /* one finding is enough for it */

    /* The row that is being checked. */
    uint64_t row_start;
    const uint8_t *overwritten; /* what it held before it was written, or null */
};

static uint64_t row_count(const struct copy_command *copy)
{
    return copy->rows * (copy->further_slices + 1);
}

/* Whether a transfer's target is small, and lies where the host can poll it. */
static bool may_set_flag(const struct checked_process *process, const struct copy_command *copy)
{
    if (row_count(copy) > 1 || copy->row_bytes > MOST_FLAG_BYTES)
        return false;
    struct object target;
    return find_object_at(process, copy->to, &target) && target.is_host_visible;
}

/* What a transfer overwrites. Writing the bytes that are there already is no race, and sets no flag. */

/* The rows of a transfer's target, one after another, for the caller to free. Null if they cannot be had. */
static uint8_t *save_target(const struct checked_process *process, const struct copy_command *copy)
{
    uint8_t *saved = is_programs_memory(process, copy->to) ? malloc(row_count(copy) * copy->row_bytes) : NULL;
    for (uint64_t row = 0; saved && row < row_count(copy); row++) {
        uint64_t start = copy->to + row / copy->rows * copy->to_slice_pitch + row % copy->rows * copy->to_pitch;
        const uint8_t *view = memory_view(&process->context->memory, start, copy->row_bytes);
        if (!view) {
            free(saved);
            return NULL;
        }
        memcpy(saved + row * copy->row_bytes, view, copy->row_bytes);
    }
    return saved;
}

void transfer_check_before(struct checked_process *process, const struct stream *stream)
{
    struct checked_work *work = timeline_first_work(process, stream);
    const struct copy_command *copy = &stream->first->copy;
    if (work && (task_table_has_concurrent(process->tasks, &work->clock) || may_set_flag(process, copy)))
        work->overwritten = save_target(process, copy);
}

/* Whether the side has written these bytes of its row with what they held already. */
static bool has_left_unchanged(const struct side *side, uint64_t address, uint64_t bytes)
{
    if (!side->overwritten)
        return false;
    const uint8_t *view = memory_locate(&side->process->context->memory, address, bytes);
    return view && memcmp(view, side->overwritten + (address - side->row_start), bytes) == 0;
}

/* Messages */

/* Begins a message with words such as "a copy in stream 2: its write to 0x10". */
static void describe_side(const struct side *side, uint64_t address, struct error *text)
{
    text->message[0] = '\0';
    task_append_name(side->process, &side->work->task, text);
    error_append(text, ": its %s 0x%" PRIx64, side->writes ? "write to" : "read of", address);
}

/* `op` is the kernel's operation, if the other task is a kernel that is still loaded. */
static void report_side_race(struct side *side, uint64_t address, const struct task *other, const struct op *op)
{
    uint64_t digest = scramble(digest_task(&side->work->task) + side->writes) + digest_task(other);
    side->has_raced = true;
    if (!finding_is_new(side->process->findings, digest + (op ? digest_place(op) : 0)))
        return;
    struct error text;
    describe_side(side, address, &text);
    error_append(&text, " races with ");
    if (op)
        error_append(&text, "the %s by ", access_noun(op));
    task_append_name(side->process, other, &text);
    if (op)
        op_append_place(op, &text);
    report_error(side->process->findings, text.message);
}

/* Races with kernels */

/* Compares the side's access to some bytes of a word, which start at `address`, with a kernel's. */
static void compare_with_record(struct side *side, uint64_t address, uint32_t bytes, struct access_record record)
{
    if (side->has_raced || !(record_bytes(record) & bytes))
        return;
    const struct task *task = find_concurrent_task(side->process, side->work, record.serial);
    if (!task)
        return;
    const struct op *op = task_find_op(side->process, task, record);
    if (op && op->opcode == OP_store && has_left_unchanged(side, address, count_bits(bytes)))
        return;
    if (!op || !op_may_carry_flag(op))
        report_side_race(side, address, task, op);
    else if (!side->writes)
        timeline_note_flag_copied(side->process);
}

static void compare_with_kernels(struct side *side, const struct shadow_page *page, uint64_t address, uint32_t bytes)
{
    uint32_t start = address % PAGE_BYTES, end = MIN(start + bytes, page->end_of_records);
    for (uint32_t word = start / WORD_BYTES; word * WORD_BYTES < end && !side->has_raced; word++) {
        const struct word_history *history = &page->histories[word];
        uint64_t at = address - start + MAX(start, word * WORD_BYTES);
        uint32_t reached = bytes_of_word(word, start, end);
        compare_with_record(side, at, reached, history->write);
        for (size_t byte = 0; byte < WORD_BYTES && record_has_older_writes(history->write); byte++)
            compare_with_record(side, at, reached, page->older_writes[word].writes[byte]);
        for (size_t i = 0; i < COUNT_OF(history->reads) && side->writes; i++)
            compare_with_record(side, at, reached, history->reads[i]);
    }
}

/* Races with other transfers */

/* Whether the side has left unchanged all that a logged transfer has written among these bytes of a page. */
static bool agrees_with(const struct side *side, const struct logged_transfer *entry, uint64_t address, uint32_t bytes)
{
    uint32_t offset = address % PAGE_BYTES;
    for (uint32_t row = 0; row < entry->rows; row++) {
        uint32_t row_offset = entry->offset + row * entry->pitch;
        uint32_t start = MAX(offset, row_offset), end = MIN(offset + bytes, row_offset + entry->row_bytes);
        if (start < end && !has_left_unchanged(side, address - offset + start, end - start))
            return false;
    }
    return true;
}

static bool races_with(const struct side *side, const struct logged_transfer *entry, uint64_t address, uint32_t bytes)
{
    if (!logged_transfer_is_concurrent(entry, side->work) || !(side->writes || entry->writes))
        return false;
    if (!logged_transfer_overlaps(entry, address % PAGE_BYTES, bytes))
        return false;
    return !entry->writes || !agrees_with(side, entry, address, bytes);
}

static void compare_with_transfers(struct side *side, const struct transfer_log *log, uint64_t address, uint32_t bytes)
{
    uint32_t offset = address % PAGE_BYTES;
    for (uint32_t i = log->count; i-- > 0 && !side->has_raced;) {
        const struct logged_transfer *entry = &log->entries[i];
        if (entry->serial < side->work->first_concurrent)
            return;
        if (!races_with(side, entry, address, bytes))
            continue;
        const struct task *task = task_table_find(side->process->tasks, entry->serial);
        if (task)
            report_side_race(side, address - offset + MAX(offset, entry->offset), task, NULL);
    }
}

/* Logging */

/* Makes `row` a further row of an entry, if it is of the same transfer and evenly spaced. Returns whether it has. */
static bool extend_entry(struct logged_transfer *entry, struct logged_transfer row)
{
    bool is_alike = entry->serial == row.serial && entry->writes == row.writes && entry->row_bytes == row.row_bytes;
    if (!is_alike || row.offset < logged_transfer_end(entry))
        return false;
    if (entry->rows == 1)
        entry->pitch = row.offset - entry->offset;
    if (row.offset != entry->offset + entry->rows * entry->pitch)
        return false;
    entry->rows++;
    return true;
}

/* Whether all that would race with an earlier entry would race with the work's row too. */
static bool is_superseded(const struct logged_transfer *earlier, struct logged_transfer row,
                          const struct checked_work *work)
{
    bool is_covered = earlier->offset >= row.offset && logged_transfer_end(earlier) <= logged_transfer_end(&row);
    return is_covered && !logged_transfer_is_concurrent(earlier, work) && (row.writes || !earlier->writes);
}

/* A full log loses its oldest entry. */
static void log_row(struct transfer_log *log, struct logged_transfer row, const struct checked_work *work)
{
    if (log->count && extend_entry(&log->entries[log->count - 1], row))
        return;
    uint32_t kept = 0;
    for (uint32_t i = log->count == TRANSFER_LOG_ENTRIES ? 1 : 0; i < log->count; i++)
        if (!is_superseded(&log->entries[i], row, work))
            log->entries[kept++] = log->entries[i];
    log->entries[kept] = row;
    log->count = kept + 1;
}

/* A whole transfer */

static void check_row(struct side *side, uint64_t row_bytes)
{
    const struct checked_work *work = side->work;
    uint64_t end = side->row_start + row_bytes;
    for (uint64_t at = side->row_start, bytes = 0; at < end; at += bytes) {
        bytes = MIN(end - at, PAGE_BYTES - at % PAGE_BYTES);
        struct shadow_page *page = shadow_page_at(side->process->shadow, at);
        if (!page)
            return;
        if (page->highest_serial >= work->first_concurrent)
            compare_with_kernels(side, page, at, (uint32_t)bytes);
        if (work->first_concurrent < work->task.first_serial)
            compare_with_transfers(side, &page->transfers, at, (uint32_t)bytes);
        struct logged_transfer row = {.offset = at % PAGE_BYTES,
                                      .row_bytes = (uint32_t)bytes,
                                      .rows = 1,
                                      .serial = work->task.first_serial,
                                      .chain = work->task.chain,
                                      .writes = side->writes};
        log_row(&page->transfers, row, work);
    }
}

static void check_lifetime(const struct side *side)
{
    struct error problem, text;
    if (lifetime_allows_use(side->process, side->work, side->start, &problem))
        return;
    if (!finding_is_new(side->process->findings, digest_task(&side->work->task) - FINDING_LIFETIME))
        return;
    describe_side(side, side->start, &text);
    error_append(&text, " %s", problem.message);
    report_error(side->process->findings, text.message);
}

static void check_side(struct side side, const struct copy_command *copy)
{
    if (!is_programs_memory(side.process, side.start))
        return;
    check_lifetime(&side);
    for (uint64_t slice = 0; slice <= copy->further_slices; slice++)
        for (uint64_t row = 0; row < copy->rows; row++) {
            side.row_start = side.start + slice * side.slice_pitch + row * side.pitch;
            check_row(&side, copy->row_bytes);
            if (side.overwritten)
                side.overwritten += copy->row_bytes;
        }
}

/* A program may fetch more than its kernels have filled, but seldom a whole allocation that nothing has written. */
static void check_source_is_written(const struct side *side, const struct copy_command *copy)
{
    const struct checked_process *process = side->process;
    struct object source, target;
    bool stays_on_device = find_object_at(process, copy->to, &target) && target.starts_uninitialised;
    if (stays_on_device || !find_object_at(process, copy->from, &source))
        return;
    if (!source.starts_uninitialised || copy->row_bytes < source.bytes)
        return;
    if (shadow_has_any_initialised(process->shadow, (struct stretch){.start = copy->from, .bytes = copy->row_bytes}))
        return;
    if (!finding_is_new(process->findings, scramble(source.bytes) + FINDING_UNINITIALISED))
        return;
    struct error text;
    describe_side(side, copy->from, &text);
    error_append(&text, " takes a %" PRIu64 "-byte allocation that nothing has written", source.bytes);
    report_warning(process->findings, text.message);
}

void transfer_check_after(struct checked_process *process, const struct stream *stream)
{
    const struct checked_work *work = timeline_first_work(process, stream);
    if (!work)
        return;
    timeline_transfer_performed(process, stream);
    const struct copy_command *copy = &stream->first->copy;
    if (stream->first->kind == WORK_COPY && !stream->first->payload_bytes) {
        struct side source = {.process = process,
                              .work = work,
                              .start = copy->from,
                              .pitch = copy->from_pitch,
                              .slice_pitch = copy->from_slice_pitch};
        check_source_is_written(&source, copy);
        check_side(source, copy);
    }
    struct side target = {.process = process,
                          .work = work,
                          .writes = true,
                          .start = copy->to,
                          .pitch = copy->to_pitch,
                          .slice_pitch = copy->to_slice_pitch,
                          .row_start = copy->to,
                          .overwritten = work->overwritten};
    check_side(target, copy);
    /* The host can only poll for a change. */
    if (may_set_flag(process, copy) && !has_left_unchanged(&target, copy->to, copy->row_bytes))
        timeline_note_flag_for_host(process, work);
}
