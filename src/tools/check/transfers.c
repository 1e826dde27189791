/* Races with copies and fills. A transfer leaves no stamps, which would take nine times its size. Each page keeps a
 * list of the latest transfers' pieces instead, with which kernels and other transfers compare themselves. */
#include "exec/explain.h"
#include "ptx/isa/form.h"
#include "tools/check/state.h"

#include <inttypes.h>

/* From the start of a piece's first row to the end of its last. */
static uint32_t piece_end(const struct transfer_piece *piece)
{
    return piece->offset + (piece->rows - 1) * piece->pitch + piece->row_bytes;
}

static bool piece_overlaps(const struct transfer_piece *piece, uint32_t offset, uint32_t bytes)
{
    if (offset >= piece_end(piece) || offset + bytes <= piece->offset)
        return false;
    if (offset <= piece->offset || piece->rows == 1)
        return true;
    uint32_t in_row = (offset - piece->offset) % piece->pitch;
    return in_row < piece->row_bytes || in_row + bytes > piece->pitch;
}

static bool is_rival_piece(const struct transfer_piece *piece, const struct ordered_work *work)
{
    return piece->serial > work->clock.known[piece->strand];
}

void transfers_forget(struct shadow_page *page, uint32_t offset, uint32_t bytes)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < page->piece_count; i++)
        if (!piece_overlaps(&page->pieces[i], offset, bytes))
            page->pieces[kept++] = page->pieces[i];
    page->piece_count = kept;
}

/* A kernel's accesses */

static void report_race_with_piece(const struct visit *visit, const struct touch *touch,
                                   const struct transfer_piece *piece)
{
    const struct context *context = visit->grid->context;
    const struct task *task = timeline_find_task(context->shadow->timeline, piece->serial);
    if (!task || !finding_is_new(visit, FINDING_TRANSFER_RACE, visit->op, NULL))
        return;
    struct error text;
    describe_access(visit->op, SPACE_GLOBAL, touch->address, &text);
    error_append(&text, " in ");
    stream_append_name(visit->grid->work->task.stream, &text);
    error_append(&text, " races with ");
    task_append_name(context, task, &text);
    report_finding(visit, thread_of(visit, touch->lane), visit->op, "%s, which %s there", text.message,
                   piece->writes ? "writes" : "reads");
}

void check_against_transfers(const struct visit *visit, const struct touch *touch, const struct shadow_page *page,
                             struct spot *spot)
{
    struct ordered_work *work = visit->grid->work;
    for (uint32_t i = page->piece_count; i-- > 0 && page->pieces[i].serial >= work->first_rival;) {
        const struct transfer_piece *piece = &page->pieces[i];
        if (!is_rival_piece(piece, work) || !(touch->writes || piece->writes))
            continue;
        if (piece_end(piece) <= spot->offset)
            spot->least = MAX(spot->least, piece_end(piece));
        else
            spot->end = MIN(spot->end, MAX(piece->offset, spot->offset));
        if (!piece_overlaps(piece, spot->offset, (uint32_t)touch->bytes))
            continue;
        bool stores_too = piece->writes && visit->op->form->native == NATIVE_STORE && !touch->flights;
        if (stores_too && stores_what_is_there(visit, touch->lane, spot->memory))
            continue;
        if (!op_is_signal(visit->op))
            report_race_with_piece(visit, touch, piece);
        else if (touch->reads)
            timeline_note_flag_read(visit->grid->context->shadow->timeline, work);
    }
}

/* A transfer's own */

/* One side of a transfer, being checked. */
struct side {
    struct context *context;
    const struct ordered_work *work;
    bool writes;
    bool has_raced; /* one finding is enough for it */

    /* The row that is being checked. */
    uint64_t row_start;
    const uint8_t *overwritten; /* what it held before it was written, or null */
};

/* The most bytes of a transfer that the host may be taken to poll. */
enum { MOST_FLAG_BYTES = 16 };

static uint64_t row_count(const struct copy_command *copy)
{
    return copy->rows * (copy->further_slices + 1);
}

bool transfer_may_set_flag(const struct context *context, const struct copy_command *copy)
{
    struct object target;
    return row_count(copy) == 1 && copy->row_bytes <= MOST_FLAG_BYTES && find_object_at(context, copy->to, &target) &&
           target.is_seen_by_host;
}

uint8_t *transfer_save_target(const struct context *context, const struct copy_command *copy)
{
    uint8_t *saved = is_programs_memory(context, copy->to) ? malloc(row_count(copy) * copy->row_bytes) : NULL;
    for (uint64_t row = 0; saved && row < row_count(copy); row++) {
        uint64_t start = copy->to + row / copy->rows * copy->to_slice_pitch + row % copy->rows * copy->to_pitch;
        const uint8_t *place = memory_locate(&context->memory, start, copy->row_bytes);
        if (!place) {
            free(saved);
            return NULL;
        }
        memcpy(saved + row * copy->row_bytes, place, copy->row_bytes);
    }
    return saved;
}

/* Whether the side has written these bytes of its row with what they held already. */
static bool has_kept(const struct side *side, uint64_t address, uint64_t bytes)
{
    const uint8_t *place = side->overwritten ? memory_locate(&side->context->memory, address, bytes) : NULL;
    return place && memcmp(place, side->overwritten + (address - side->row_start), bytes) == 0;
}

static void begin_finding(const struct side *side, uint64_t address, struct error *text)
{
    *text = (struct error){""};
    task_append_name(side->context, &side->work->task, text);
    error_append(text, ": its %s 0x%" PRIx64, side->writes ? "write to" : "read of", address);
}

/* `op` is the kernel's instruction, if the other task is a kernel that is still loaded. */
static void report_race_of_side(struct side *side, uint64_t address, const struct task *other, const struct op *op)
{
    struct checker *checker = side->context->device->checker;
    uint64_t digest = scramble(digest_task(&side->work->task) + side->writes) + digest_task(other);
    side->has_raced = true;
    if (!checker_finding_is_new(checker, digest + (op ? digest_place(op) : 0)))
        return;
    struct error text;
    begin_finding(side, address, &text);
    error_append(&text, " races with ");
    if (op)
        error_append(&text, "the %s by ", access_noun(op));
    task_append_name(side->context, other, &text);
    if (op)
        op_append_place(op, &text);
    checker_report_error(checker, text.message);
}

static void compare_with_stamp(struct side *side, uint64_t address, uint32_t bytes_mask, struct stamp stamp)
{
    struct timeline *timeline = side->context->shadow->timeline;
    if (side->has_raced || !(stamp_bytes(stamp) & bytes_mask) || !timeline_is_rival(timeline, stamp.cta, side->work))
        return;
    const struct task *task = timeline_find_task(timeline, stamp.cta);
    const struct op *op = op_of_task(side->context, task, stamp);
    bool is_store = op && op->form->native == NATIVE_STORE;
    if (is_store && has_kept(side, address, (uint64_t)__builtin_popcount(bytes_mask)))
        return;
    if (!op || !op_is_signal(op))
        report_race_of_side(side, address, task, op);
    else if (!side->writes)
        timeline_note_flag_copied(timeline);
}

static void compare_with_kernels(struct side *side, const struct shadow_page *page, uint64_t address, uint32_t bytes)
{
    uint32_t start = address % PAGE_BYTES, end = MIN(start + bytes, page->end_of_stamps);
    for (uint32_t word = start / WORD_BYTES; word * WORD_BYTES < end && !side->has_raced; word++) {
        const struct cell *cell = &page->cells[word];
        uint64_t at = address - start + MAX(start, word * WORD_BYTES);
        uint32_t mask = bytes_of_word(word, start, end);
        compare_with_stamp(side, at, mask, cell->write);
        for (size_t byte = 0; byte < WORD_BYTES && stamp_displaces(cell->write); byte++)
            compare_with_stamp(side, at, mask, page->displaced[word].writes[byte]);
        for (size_t i = 0; i < COUNT_OF(cell->reads) && side->writes; i++)
            compare_with_stamp(side, at, mask, cell->reads[i]);
    }
}

/* Whether the side has left unchanged all that a piece has written among these bytes of a page. */
static bool agrees_with_piece(const struct side *side, const struct transfer_piece *piece, uint64_t address,
                              uint32_t bytes)
{
    uint32_t offset = address % PAGE_BYTES;
    for (uint32_t row = 0; row < piece->rows; row++) {
        uint32_t row_offset = piece->offset + row * piece->pitch;
        uint32_t start = MAX(offset, row_offset), end = MIN(offset + bytes, row_offset + piece->row_bytes);
        if (start < end && !has_kept(side, address - offset + start, end - start))
            return false;
    }
    return true;
}

static void compare_with_transfers(struct side *side, const struct shadow_page *page, uint64_t address, uint32_t bytes)
{
    uint32_t offset = address % PAGE_BYTES;
    for (uint32_t i = page->piece_count; i-- > 0 && page->pieces[i].serial >= side->work->first_rival;) {
        const struct transfer_piece *piece = &page->pieces[i];
        if (side->has_raced || !is_rival_piece(piece, side->work) || !(side->writes || piece->writes) ||
            !piece_overlaps(piece, offset, bytes))
            continue;
        if (piece->writes && agrees_with_piece(side, piece, address, bytes))
            continue;
        const struct task *task = timeline_find_task(side->context->shadow->timeline, piece->serial);
        if (task)
            report_race_of_side(side, address - offset + MAX(offset, piece->offset), task, NULL);
    }
}

/* Makes `row` a further row of the piece, if it is of the same transfer and evenly spaced. */
static bool extend_piece(struct transfer_piece *piece, struct transfer_piece row)
{
    if (piece->serial != row.serial || piece->writes != row.writes || piece->row_bytes != row.row_bytes ||
        row.offset < piece_end(piece))
        return false;
    if (piece->rows == 1)
        piece->pitch = row.offset - piece->offset;
    if (row.offset != piece->offset + piece->rows * piece->pitch)
        return false;
    piece->rows++;
    return true;
}

/* Whether all that would race with the earlier piece would race with the row too. */
static bool is_superseded(const struct transfer_piece *earlier, struct transfer_piece row,
                          const struct ordered_work *work)
{
    return !is_rival_piece(earlier, work) && (row.writes || !earlier->writes) && earlier->offset >= row.offset &&
           piece_end(earlier) <= piece_end(&row);
}

static void add_row(struct shadow_page *page, struct transfer_piece row, const struct ordered_work *work)
{
    if (page->piece_count && extend_piece(&page->pieces[page->piece_count - 1], row))
        return;
    uint32_t kept = 0;
    for (uint32_t i = page->piece_count == PAGE_PIECES; i < page->piece_count; i++)
        if (!is_superseded(&page->pieces[i], row, work))
            page->pieces[kept++] = page->pieces[i];
    page->pieces[kept] = row;
    page->piece_count = kept + 1;
}

static void check_row(struct side *side, uint64_t row_bytes)
{
    const struct ordered_work *work = side->work;
    for (uint64_t at = side->row_start, end = at + row_bytes, bytes = 0; at < end; at += bytes) {
        bytes = MIN(end - at, PAGE_BYTES - at % PAGE_BYTES);
        struct shadow_page *page = shadow_of_page(side->context->shadow, at);
        if (!page)
            return;
        if (page->latest_stamp >= work->first_rival)
            compare_with_kernels(side, page, at, (uint32_t)bytes);
        if (work->first_rival < work->task.first_serial)
            compare_with_transfers(side, page, at, (uint32_t)bytes);
        struct transfer_piece row = {.offset = at % PAGE_BYTES,
                                     .row_bytes = (uint32_t)bytes,
                                     .rows = 1,
                                     .serial = work->task.first_serial,
                                     .strand = work->task.strand,
                                     .writes = side->writes};
        add_row(page, row, work);
    }
}

static void check_side(struct side side, const struct copy_command *copy, uint64_t start, uint64_t pitch,
                       uint64_t slice_pitch)
{
    if (!is_programs_memory(side.context, start))
        return;
    struct error problem;
    if (!lifetime_allows_use(side.context, side.work, start, &problem) &&
        checker_finding_is_new(side.context->device->checker, digest_task(&side.work->task) - FINDING_LIFETIME)) {
        struct error text;
        begin_finding(&side, start, &text);
        error_append(&text, " %s", problem.message);
        checker_report_error(side.context->device->checker, text.message);
    }
    for (uint64_t slice = 0; slice <= copy->further_slices; slice++)
        for (uint64_t row = 0; row < copy->rows; row++) {
            side.row_start = start + slice * slice_pitch + row * pitch;
            check_row(&side, copy->row_bytes);
            if (side.overwritten)
                side.overwritten += copy->row_bytes;
        }
}

/* A program may fetch more than its kernels have filled, but seldom a whole allocation that nothing has written. */
static void check_source_is_written(const struct side *side, const struct copy_command *copy)
{
    const struct context *context = side->context;
    struct object source, target;
    bool stays_on_device = find_object_at(context, copy->to, &target) && target.starts_undefined;
    if (stays_on_device || !find_object_at(context, copy->from, &source) || !source.starts_undefined ||
        copy->row_bytes < source.bytes || shadow_has_any_written(context->shadow, copy->from, copy->row_bytes) ||
        !checker_finding_is_new(context->device->checker, scramble(source.bytes) + FINDING_UNDEFINED))
        return;
    struct error text;
    begin_finding(side, copy->from, &text);
    error_append(&text, " takes a %" PRIu64 "-byte allocation that nothing has written", source.bytes);
    checker_report_warning(context->device->checker, text.message);
}

void check_transfer(struct context *context, const struct ordered_work *ordered, const struct work *work)
{
    const struct copy_command *copy = &work->copy;
    struct side source = {.context = context, .work = ordered};
    struct side target = {.context = context,
                          .work = ordered,
                          .writes = true,
                          .row_start = copy->to,
                          .overwritten = ordered->overwritten};
    if (work->kind == WORK_COPY && !work->payload_bytes) {
        check_source_is_written(&source, copy);
        check_side(source, copy, copy->from, copy->from_pitch, copy->from_slice_pitch);
    }
    check_side(target, copy, copy->to, copy->to_pitch, copy->to_slice_pitch);
    /* The host can only poll for a change. */
    if (transfer_may_set_flag(context, copy) && !has_kept(&target, copy->to, copy->row_bytes))
        timeline_note_flag_for_host(context->shadow->timeline, ordered);
}
