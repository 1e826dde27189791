/* Compares what a kernel has left on the card with what it has left on the CPU, whose memory the run goes on with. */
#include "tools/verify/verify.h"

#include "base/list.h"
#include "device/queues/stream.h"
#include "engines/native/program.h"
#include "engines/native/twin.h"
#include "exec/explain.h"
#include "tools/verify/tolerance.h"

#include <inttypes.h>

struct verifier {
    struct hooks hooks;
    struct offload *offload;
    const struct kernel_launch *launch; /* the one that is being verified, or null */
    bool has_failed_on_card;
    LIST(struct stretch) allocations; /* that it began with; what is allocated later is on the host alone */
};

static struct verifier *verifier_of(struct hooks *hooks)
{
    return CONTAINER_OF(hooks, struct verifier, hooks);
}

/* Returns false when out of memory. */
static bool list_allocations(struct verifier *verifier, const struct memory *memory)
{
    const struct range *firsts[] = {memory->device_ranges.first, memory->host_ranges.first};
    bool has_room = true;
    verifier->allocations.count = 0;
    for (size_t i = 0; i < COUNT_OF(firsts); i++)
        for (const struct range *range = firsts[i]; range; range = range->after)
            if (range->in_use && !(range->kind & MEMORY_STAGING))
                has_room &= LIST_APPEND(&verifier->allocations, (struct stretch){range->start, range->requested_bytes});
    return has_room;
}

struct comparison {
    const struct verifier *verifier;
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
    FOR_EACH_ITEM(allocation, &comparison->verifier->allocations) {
        uint64_t start = MAX(allocation->start, page),
                 end = MIN(allocation->start + allocation->bytes, page + PAGE_BYTES);
        if (start >= end || start >= comparison->address)
            continue;
        uint64_t address = start + find_intolerable_difference(&comparison->tolerance, on_cpu + (start - page),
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
    if (bytes == 8 || comparison->tolerance.uses[FORMAT_F32])
        error_append(text, " (%.*g)", bytes == 8 ? 17 : 9, bytes == 8 ? value.twice : (double)value.single);
    else
        error_append(text, " (%" PRId32 ")", (int32_t)value.bits);
}

static void describe(const struct comparison *comparison, const struct card_program *program, struct error *text)
{
    const struct tolerance *tolerance = &comparison->tolerance;
    uint64_t bytes = tolerance->uses[FORMAT_F64] && !tolerance->uses[FORMAT_F32] ? 8 : 4;
    uint64_t address = comparison->address - comparison->address % bytes;
    error_write(text, "differs at 0x%" PRIx64 ", byte %" PRIu64 " of the %" PRIu64 " at 0x%" PRIx64 ": the GPU has ",
                address, address - comparison->within.start, comparison->within.bytes, comparison->within.start);
    append_value(comparison, bytes, comparison->on_card, text);
    error_append(text, " and the CPU has ");
    append_value(comparison, bytes, comparison->on_cpu, text);
    if (program->reads_clock || program->reads_sm_numbers)
        error_append(text, "; it reads a clock, or the number of an SM");
    else if (tolerance->uses_atomic_results)
        error_append(text, "; its results may depend on the order of its atomics");
}

/* A kernel that fails on the CPU has been reported for that. */
static void launch_concluded(struct hooks *hooks, struct kernel_launch *launch)
{
    struct verifier *verifier = verifier_of(hooks);
    struct kernel_record *record = launch->record;
    if (launch != verifier->launch)
        return;
    verifier->launch = NULL;
    if (!record->completed)
        return;
    struct card *card = verifier->offload->card;
    struct card_program *program = card_program_of(verifier->offload, launch->kernel);
    struct comparison comparison = {.verifier = verifier,
                                    .context = launch->context,
                                    .tolerance = tolerance_of(launch->kernel->kernel),
                                    .address = NEVER};
    struct error text;
    twin_show_differences(twin_of(card, &launch->context->memory), compare_page, &comparison);
    bool has_failed = verifier->has_failed_on_card || card->is_lost;
    record->verdict = has_failed || comparison.address != NEVER ? VERIFIED_DIFFERENT : VERIFIED_SAME;
    if (record->verdict == VERIFIED_SAME || (program->was_reported && !has_failed))
        return;
    program->was_reported = true;
    if (has_failed)
        error_write(&text, "fails on the GPU alone: %s", card->failure.message);
    else
        describe(&comparison, program, &text);
    char name[256];
    kernel_display_name(text_of(record->name), name, sizeof name);
    system_report(launch->context->system, "error: kernel %s, launch %" PRIu64 ", %s", name, launch->number,
                  text.message);
}

/* After its trial, the launch is left to the engine that it would have had. */
static struct engine *choose_engine(struct hooks *hooks, struct kernel_launch *launch)
{
    struct verifier *verifier = verifier_of(hooks);
    return launch == verifier->launch ? NULL : offload_choose_engine(verifier->offload, launch);
}

static void launch_starting(struct hooks *hooks, struct kernel_launch *launch)
{
    struct verifier *verifier = verifier_of(hooks);
    if (launch->context->device->engine != verifier->offload->engine)
        return;
    verifier->launch = launch;
    launch->is_trial = true;
    if (!list_allocations(verifier, &launch->context->memory))
        context_fail(launch->context, STATUS_OUT_OF_MEMORY);
}

static void grid_ended(struct hooks *hooks, struct kernel_launch *launch)
{
    if (launch->is_trial)
        verifier_of(hooks)->has_failed_on_card = launch->grid->fault;
}

/* A launch that is being verified must find the same memory on both sides. */
static bool work_must_wait(struct hooks *hooks, struct context *context, const struct stream *stream)
{
    (void)context;
    const struct kernel_launch *verified = verifier_of(hooks)->launch;
    const struct work *work = stream->first;
    if (!verified || work == work_of_launch(verified))
        return false;
    return work->kind == WORK_KERNEL || work->kind == WORK_COPY || work->kind == WORK_FILL || work->kind == WORK_FREE;
}

static void destroy(struct hooks *hooks)
{
    struct verifier *verifier = verifier_of(hooks);
    free(verifier->allocations.items);
    free(verifier);
}

bool verifier_attach(struct system *system, struct offload *offload)
{
    struct verifier *verifier = malloc(sizeof *verifier);
    if (!verifier)
        return false;
    *verifier = (struct verifier){.hooks = {.choose_engine = choose_engine,
                                            .launch_starting = launch_starting,
                                            .grid_ended = grid_ended,
                                            .launch_concluded = launch_concluded,
                                            .work_must_wait = work_must_wait,
                                            .destroy = destroy},
                                  .offload = offload};
    system_add_hooks(system, &verifier->hooks);
    return true;
}
