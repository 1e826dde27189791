#include "tools/verify/verify.h"

#include "base/list.h"
#include "device/modules/kernels.h"
#include "device/queues/stream.h"
#include "engines/native/code/properties.h"
#include "exec/explain.h"
#include "tools/verify/tolerance.h"

#include <inttypes.h>

/* The hook data of a kernel is null until the user has been told that it differs. */
struct verifier {
    struct hooks hooks;
    struct offload *offload;
    const struct kernel_launch *launch; /* the one that is being verified, or null */
    bool trial_has_faulted;
    LIST(struct stretch) allocations; /* that the launch began with; the real GPU never had the later ones */
};

static struct verifier *verifier_of(struct hooks *hooks)
{
    return CONTAINER_OF(hooks, struct verifier, hooks);
}

/* Comparing memory */

/* The search for the lowest address at which the two runs of a launch differ. */
struct comparison {
    const struct verifier *verifier;
    const struct address_space *space;
    struct tolerance tolerance;

    uint64_t address;          /* of the lowest difference so far, or NEVER */
    struct stretch allocation; /* that holds it */
    uint64_t on_gpu, on_cpu;   /* the aligned eight bytes around it */
};

/* Compares the parts of one page that lie in allocations. */
static void compare_page(void *closure, uint64_t page, const uint8_t *on_gpu)
{
    struct comparison *comparison = closure;
    const uint8_t *on_cpu = address_translate(comparison->space, page);
    FOR_EACH_ITEM(allocation, &comparison->verifier->allocations) {
        uint64_t start = MAX(allocation->start, page);
        uint64_t end = MIN(allocation->start + allocation->bytes, page + PAGE_BYTES);
        if (start >= end || start >= comparison->address)
            continue;
        uint64_t skipped = start - page;
        size_t equal_bytes =
            find_intolerable_difference(&comparison->tolerance, on_cpu + skipped, on_gpu + skipped, end - start);
        if (equal_bytes == end - start)
            continue;
        comparison->address = start + equal_bytes;
        comparison->allocation = *allocation;
        uint64_t word_offset = (comparison->address - page) / sizeof(uint64_t) * sizeof(uint64_t);
        memcpy(&comparison->on_gpu, on_gpu + word_offset, sizeof(uint64_t));
        memcpy(&comparison->on_cpu, on_cpu + word_offset, sizeof(uint64_t));
    }
}

/* Reporting */

/* Whether a difference is best shown as a double, and not as four bytes. */
static bool shows_doubles(const struct tolerance *tolerance)
{
    return tolerance->uses[FORMAT_F64] && !tolerance->uses[FORMAT_F32];
}

/* Appends one side's value, from the eight bytes around the difference, in hexadecimal and as a number. */
static void append_value(const struct comparison *comparison, uint64_t eight_bytes, struct error *text)
{
    if (shows_doubles(&comparison->tolerance)) {
        double value = 0;
        memcpy(&value, &eight_bytes, sizeof value);
        error_append(text, "0x%016" PRIx64 " (%.17g)", eight_bytes, value);
        return;
    }
    bool is_high_half = comparison->address & sizeof(uint32_t);
    uint32_t bits = (uint32_t)(is_high_half ? eight_bytes >> 32 : eight_bytes);
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    if (comparison->tolerance.uses[FORMAT_F32])
        error_append(text, "0x%08" PRIx32 " (%.9g)", bits, (double)value);
    else
        error_append(text, "0x%08" PRIx32 " (%" PRId32 ")", bits, (int32_t)bits);
}

/* Says where a kernel's two runs differ, how, and what may explain it. */
static void describe_difference(const struct comparison *comparison, const struct kernel *kernel, struct error *text)
{
    uint64_t value_bytes = shows_doubles(&comparison->tolerance) ? sizeof(double) : sizeof(float);
    uint64_t address = comparison->address - comparison->address % value_bytes;
    const struct stretch *allocation = &comparison->allocation;
    error_write(text, "differs at 0x%" PRIx64 ", byte %" PRIu64 " of the %" PRIu64 " at 0x%" PRIx64 ": the GPU has ",
                address, address - allocation->start, allocation->bytes, allocation->start);
    append_value(comparison, comparison->on_gpu, text);
    error_append(text, " and the CPU has ");
    append_value(comparison, comparison->on_cpu, text);
    if (kernel_reads_clock(kernel) || kernel_reads_sm_numbers(kernel))
        error_append(text, "; it reads a clock, or the number of an SM");
    else if (comparison->tolerance.uses_atomic_results)
        error_append(text, "; its results may depend on the order of its atomics");
}

static void report(const struct kernel_launch *launch, const struct error *text)
{
    char name[256];
    kernel_display_name(text_of(launch->record->name), name, sizeof name);
    system_report(launch->context->system, "error: kernel %s, launch %" PRIu64 ", %s", name, launch->number,
                  text->message);
}

/* Gives a launch that has run on both sides its verdict. Only a kernel's first difference is reported. */
static void judge(struct verifier *verifier, struct kernel_launch *launch)
{
    const struct kernel *kernel = launch->kernel->kernel;
    struct comparison comparison = {.verifier = verifier,
                                    .space = &launch->context->memory.space,
                                    .tolerance = tolerance_of(kernel),
                                    .address = NEVER};
    offload_visit_trial_pages(verifier->offload, launch, compare_page, &comparison);
    const struct real_gpu *gpu = verifier->offload->gpu;
    bool has_failed = verifier->trial_has_faulted || gpu->is_lost;
    if (!has_failed && comparison.address == NEVER) {
        launch->record->verdict = VERIFIED_SAME;
        return;
    }
    launch->record->verdict = VERIFIED_DIFFERENT;
    void **was_reported = &launch->kernel->hook_data[verifier->hooks.index];
    if (*was_reported && !has_failed)
        return;
    *was_reported = verifier;
    struct error text;
    if (has_failed)
        error_write(&text, "fails on the GPU alone: %s", gpu->failure.message);
    else
        describe_difference(&comparison, kernel, &text);
    report(launch, &text);
}

/* The hooks */

/* After its trial, a launch is left to the engine that it would have had without the verifier. */
static struct engine *choose_engine(struct hooks *hooks, struct kernel_launch *launch)
{
    struct verifier *verifier = verifier_of(hooks);
    if (launch == verifier->launch)
        return NULL;
    return offload_choose_engine(verifier->offload, launch);
}

/* Adds the program's allocations from one allocator to those that will be compared. False when out of memory. */
static bool list_allocations(struct verifier *verifier, const struct ranges *allocator)
{
    for (const struct range *piece = allocator->first; piece; piece = piece->after) {
        if (!piece->in_use || piece->is_freed || piece->kind & MEMORY_STAGING)
            continue;
        bool is_listed = LIST_APPEND(&verifier->allocations,
                                     (struct stretch){.start = piece->start, .bytes = piece->requested_bytes});
        if (!is_listed)
            return false;
    }
    return true;
}

static void launch_starting(struct hooks *hooks, struct kernel_launch *launch)
{
    struct verifier *verifier = verifier_of(hooks);
    if (launch->context->device->engine != verifier->offload->engine)
        return;
    verifier->launch = launch;
    launch->is_trial = true;
    const struct memory *memory = &launch->context->memory;
    verifier->allocations.count = 0;
    bool are_listed =
        list_allocations(verifier, &memory->device_ranges) && list_allocations(verifier, &memory->host_ranges);
    if (!are_listed)
        context_fail(launch->context, STATUS_OUT_OF_MEMORY);
}

static void grid_ended(struct hooks *hooks, struct kernel_launch *launch)
{
    if (launch->is_trial)
        verifier_of(hooks)->trial_has_faulted = launch->grid->fault;
}

/* A kernel that fails on the CPU has been reported for that, and gets no verdict. */
static void launch_concluded(struct hooks *hooks, struct kernel_launch *launch)
{
    struct verifier *verifier = verifier_of(hooks);
    if (launch != verifier->launch)
        return;
    verifier->launch = NULL;
    if (launch->record->completed)
        judge(verifier, launch);
}

/* A launch that is being verified must find the same memory on both sides, so other work that touches memory waits. */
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
    struct verifier *verifier = calloc(1, sizeof *verifier);
    if (!verifier)
        return false;
    verifier->hooks = (struct hooks){.choose_engine = choose_engine,
                                     .launch_starting = launch_starting,
                                     .grid_ended = grid_ended,
                                     .launch_concluded = launch_concluded,
                                     .work_must_wait = work_must_wait,
                                     .destroy = destroy};
    verifier->offload = offload;
    system_add_hooks(system, &verifier->hooks);
    return true;
}
