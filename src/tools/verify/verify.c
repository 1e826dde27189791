/* Compares what a kernel has left on the card with what it has left on the CPU, whose memory the run goes on with. */
#include "engines/native/native.h"
#include "engines/native/program.h"
#include "engines/native/twin.h"
#include "exec/explain.h"
#include "tools/verify/tolerance.h"

#include <inttypes.h>

/* What is allocated later is on the host alone. */
bool verification_begin(struct context *context, const struct work *work)
{
    struct verification *verification = &context->device->verification;
    const struct range *firsts[] = {context->memory.device_ranges.first, context->memory.host_ranges.first};
    bool has_room = true;
    verification->work = work;
    verification->allocations.count = 0;
    for (size_t i = 0; i < COUNT_OF(firsts); i++)
        for (const struct range *range = firsts[i]; range; range = range->after)
            if (range->in_use && !(range->kind & MEMORY_STAGING))
                has_room &=
                    LIST_APPEND(&verification->allocations, (struct stretch){range->start, range->requested_bytes});
    return has_room;
}

struct comparison {
    const struct context *context;
    struct tolerance tolerance;
    uint64_t address; /* of the lowest difference, or NEVER */
    struct stretch within;
    uint64_t on_card, on_cpu; /* its aligned eight bytes */
};

static void compare_page(void *listener, uint64_t page, const uint8_t *on_card)
{
    struct comparison *comparison = listener;
    const uint8_t *on_cpu = address_translate(&comparison->context->memory.space, page);
    FOR_EACH_ITEM(allocation, &comparison->context->device->verification.allocations) {
        uint64_t start = MAX(allocation->start, page),
                 end = MIN(allocation->start + allocation->bytes, page + PAGE_BYTES);
        if (start >= end || start >= comparison->address)
            continue;
        uint64_t address = start + first_inexcusable(&comparison->tolerance, on_cpu + (start - page),
                                                     on_card + (start - page), end - start);
        if (address == end)
            continue;
        comparison->address = address;
        comparison->within = *allocation;
        memcpy(&comparison->on_card, on_card + (address - page) / 8 * 8, 8);
        memcpy(&comparison->on_cpu, on_cpu + (address - page) / 8 * 8, 8);
    }
}

static void append_value(const struct comparison *comparison, uint64_t bytes, uint64_t eight, struct error *text)
{
    union {
        uint64_t bits;
        float single;
        double twice;
    } value = {bytes == 8 ? eight : (uint32_t)(eight >> 8 * (comparison->address & 4))};
    error_append(text, "0x%0*" PRIx64, (int)(2 * bytes), value.bits);
    if (bytes == 8 || comparison->tolerance.uses[FORMAT_SINGLE])
        error_append(text, " (%.*g)", bytes == 8 ? 17 : 9, bytes == 8 ? value.twice : (double)value.single);
    else
        error_append(text, " (%" PRId32 ")", (int32_t)value.bits);
}

static void describe(const struct comparison *comparison, const struct card_program *program, struct error *text)
{
    const struct tolerance *tolerance = &comparison->tolerance;
    uint64_t bytes = tolerance->uses[FORMAT_DOUBLE] && !tolerance->uses[FORMAT_SINGLE] ? 8 : 4;
    uint64_t address = comparison->address - comparison->address % bytes;
    error_write(text, "differs at 0x%" PRIx64 ", byte %" PRIu64 " of the %" PRIu64 " at 0x%" PRIx64 ": the GPU has ",
                address, address - comparison->within.start, comparison->within.bytes, comparison->within.start);
    append_value(comparison, bytes, comparison->on_card, text);
    error_append(text, " and the CPU has ");
    append_value(comparison, bytes, comparison->on_cpu, text);
    if (program->reads_clock || program->reads_sm_numbers)
        error_append(text, "; it reads a clock, or the number of an SM");
    else if (tolerance->has_ordered_atomics)
        error_append(text, "; its results may depend on the order of its atomics");
}

/* A kernel that fails on the CPU has been reported for that. */
void verification_end(struct context *context, const struct work *work)
{
    struct device *device = context->device;
    struct kernel_record *record = work->launch.record;
    struct card_program *program = work->launch.kernel->on_card;
    struct comparison comparison = {context, tolerance_of(work->launch.kernel->kernel), NEVER};
    struct error text;
    device->verification.work = NULL;
    if (!record->completed)
        return;
    twin_show_differences(context->memory.twin, compare_page, &comparison);
    bool has_failed = device->verification.has_failed_on_card || device->options.card->is_lost;
    record->verdict = has_failed || comparison.address != NEVER ? VERIFIED_DIFFERENT : VERIFIED_SAME;
    if (record->verdict == VERIFIED_SAME || (program->was_reported && !has_failed))
        return;
    program->was_reported = true;
    if (has_failed)
        error_write(&text, "fails on the GPU alone: %s", device->options.card->failure.message);
    else
        describe(&comparison, program, &text);
    char name[256];
    kernel_display_name(text_of(record->name), name, sizeof name);
    device_report(device, "error: kernel %s, launch %" PRIu64 ", %s", name, work->launch.number, text.message);
}
