/* A capture is a series of entries: a launch as it begins, and later its effects. The order of the calls here is the
 * format. A change needs a new version, and must go on loading the old. */
#include "tools/capture/capture.h"

#include "base/formats/archive.h"
#include "base/host/file.h"
#include "base/list.h"
#include "device/archive.h"
#include "device/memory/archive.h"
#include "device/memory/registered/registrations.h"
#include "device/memory/touched.h"
#include "device/modules/kernels.h"
#include "device/queues/work.h"
#include "device/services/output.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>

#define KIND "capture"
enum entry { ENTRY_END, ENTRY_LAUNCH, ENTRY_EFFECTS };

struct effects {
    uint64_t warp_instructions, thread_instructions, memory_digest;
};

/* A launch whose effects are still to be written or compared. */
struct pending {
    uint64_t number;
    LIST(struct stretch) allocations; /* that it began with */
    struct effects effects;
    bool has_run;
};

struct capture {
    struct hooks hooks; /* of one that is being written */
    struct archive *archive;
    LIST(struct pending) pending;

    const struct selection *selection;
    struct draft draft;
    struct error failure; /* why the draft was given up, if it was */
    struct capture_outcome outcome;

    FILE *stream;
    char *parameters;
    uint64_t matches;
};

void capture_destroy(struct capture *capture)
{
    if (!capture)
        return;
    struct error ignored;
    if (capture->archive)
        archive_close(capture->archive, &ignored);
    draft_discard(&capture->draft);
    if (capture->stream)
        fclose(capture->stream);
    FOR_EACH_ITEM(pending, &capture->pending)
        free(pending->allocations.items);
    free(capture->pending.items);
    free(capture->parameters);
    free(capture);
}

/* A list of allocations that is being made. */
struct listing {
    struct pending *pending;
    bool has_room;
};

/* Kernels have worked on its stand-in. The rest of those pages is other data, which the program may change freely. */
static void list_registration(void *listener, struct registration *registration)
{
    struct listing *listing = listener;
    struct stretch own = {registration->cache_address + (registration->start - registration->first_page_address),
                          registration->bytes};
    listing->has_room &= LIST_APPEND(&listing->pending->allocations, own);
}

static void add_pending(struct capture *capture, const struct memory *memory, uint64_t number)
{
    /* Format 1 left pinned memory out of the digest, and had no registrations. */
    uint32_t kinds =
        MEMORY_DEVICE | MEMORY_MANAGED | MEMORY_RESERVED | (capture->archive->format >= 2 ? MEMORY_PINNED : 0);
    struct pending pending = {number};
    struct listing listing = {.pending = &pending, .has_room = true};
    const struct range *firsts[] = {memory->device_ranges.first, memory->host_ranges.first};
    for (size_t i = 0; i < COUNT_OF(firsts); i++)
        for (const struct range *range = firsts[i]; range; range = range->after)
            if (range->in_use && range->kind & kinds)
                listing.has_room &=
                    LIST_APPEND(&pending.allocations, (struct stretch){range->start, range->requested_bytes});
    registrations_visit(memory->registrations, list_registration, &listing);
    bool has_room = listing.has_room && LIST_APPEND(&capture->pending, pending);
    if (!has_room)
        free(pending.allocations.items);
    archive_require(capture->archive, has_room);
}

static struct pending *find_pending(const struct capture *capture, uint64_t number)
{
    FOR_EACH_ITEM(pending, &capture->pending)
        if (pending->number == number)
            return pending;
    return NULL;
}

static void drop_pending(struct capture *capture, struct pending *pending)
{
    free(pending->allocations.items);
    LIST_REMOVE(&capture->pending, pending);
}

/* Adds to the digest of an allocation. Zeros add nothing, so untouched memory need not be shown. It goes by aligned
 * words, so that it does not matter where pieces start. */
static void digest_piece(void *digest, struct stretch piece, uint8_t *host)
{
    uint64_t sum = 0;
    for (uint64_t done = 0, bytes = 0; done < piece.bytes; done += bytes) {
        uint64_t word = 0;
        bytes = MIN(sizeof word - (piece.start + done) % sizeof word, piece.bytes - done);
        memcpy(&word, host + done, bytes);
        sum += word ? scramble(scramble(piece.start + done) + word) : 0;
    }
    *(uint64_t *)digest += sum;
}

static void measure_effects(struct pending *pending, const struct context *context, const struct kernel_record *record)
{
    pending->effects = (struct effects){record->counters.warp_instructions, record->counters.thread_instructions};
    pending->has_run = true;
    FOR_EACH_ITEM(stretch, &pending->allocations)
        memory_visit_touched(&context->memory, *stretch, digest_piece, &pending->effects.memory_digest);
}

static void archive_effects(struct archive *archive, struct effects *effects)
{
    ARCHIVE(archive, effects->warp_instructions);
    ARCHIVE(archive, effects->thread_instructions);
    ARCHIVE(archive, effects->memory_digest);
}

static void archive_extent(struct archive *archive, struct extent *extent)
{
    ARCHIVE(archive, extent->x);
    ARCHIVE(archive, extent->y);
    ARCHIVE(archive, extent->z);
}

struct stored_launch {
    uint32_t module, function;
    bool was_timed_before;
    struct launch_command shape;
    struct text parameters;
};

static void archive_launch(struct archive *archive, struct context *context, struct stored_launch *launch)
{
    ARCHIVE(archive, context->image_capability);
    context_archive_for_kernels(archive, context);
    ARCHIVE(archive, launch->module);
    ARCHIVE(archive, launch->function);
    ARCHIVE(archive, launch->was_timed_before);
    archive_extent(archive, &launch->shape.grid);
    archive_extent(archive, &launch->shape.block);
    archive_extent(archive, &launch->shape.cluster);
    ARCHIVE(archive, launch->shape.dynamic_shared_bytes);
    ARCHIVE(archive, launch->shape.dynamic_shared_limit);
    ARCHIVE(archive, launch->shape.carve_out_percent);
    ARCHIVE(archive, launch->shape.is_cooperative);
    launch->parameters.start = archive_block(archive, launch->parameters.start, &launch->parameters.length);
}

/* Writing */

/* Ends the archive. A draft that is not whole goes at once, so that a full disk has room for the statistics. */
static bool close_archive(struct capture *capture)
{
    bool is_whole = archive_close(capture->archive, &capture->failure);
    capture->archive = NULL;
    if (!is_whole) {
        error_prepend(&capture->failure, "%s: ", capture->draft.path);
        draft_discard(&capture->draft);
    }
    return is_whole;
}

uint64_t capture_launch_count(const struct capture *capture)
{
    return capture ? capture->outcome.launches : 0;
}

static struct capture *capture_of(struct hooks *hooks)
{
    return CONTAINER_OF(hooks, struct capture, hooks);
}

/* A launch that is to be captured has the capture as its hook data. */
static void launch_queued(struct hooks *hooks, struct kernel_launch *launch)
{
    struct capture *capture = capture_of(hooks);
    uint64_t matched = launch->program_number ? selection_matches(capture->selection, launch) : 0;
    if (!matched)
        return;
    capture->outcome.matched_selectors |= matched;
    launch->hook_data[hooks->index] = capture;
    launch->needs_executor = "it is captured";
}

static void launch_starting(struct hooks *hooks, struct kernel_launch *starting)
{
    struct capture *capture = starting->hook_data[hooks->index];
    struct context *context = starting->context;
    if (!capture || context->status != STATUS_OK)
        return;
    const struct loaded_kernel *kernel = starting->kernel;
    struct stored_launch launch = {.module = kernel->module->handle,
                                   .function = (uint32_t)kernel->kernel->function->index,
                                   .was_timed_before = kernel->profile != NULL,
                                   .shape = starting->shape,
                                   .parameters = launch_parameters(starting)};
    struct extent cluster = kernel->description->required_cluster, *grid = &launch.shape.grid;
    if (kernel->description->grid_counts_clusters)
        *grid = (struct extent){grid->x / cluster.x, grid->y / cluster.y, grid->z / cluster.z};
    capture->outcome.launches++;
    if (!capture->archive)
        return;
    registered_cache_fill(&context->memory);
    archive_number(capture->archive, ENTRY_LAUNCH);
    archive_number(capture->archive, starting->program_number);
    archive_launch(capture->archive, context, &launch);
    add_pending(capture, &context->memory, starting->program_number);
    if (capture->archive->has_failed)
        close_archive(capture);
}

static void launch_concluded(struct hooks *hooks, struct kernel_launch *launch)
{
    struct capture *capture = capture_of(hooks);
    struct pending *pending = find_pending(capture, launch->program_number);
    if (pending && capture->archive && launch->record->completed) {
        measure_effects(pending, launch->context, launch->record);
        archive_number(capture->archive, ENTRY_EFFECTS);
        archive_number(capture->archive, pending->number);
        archive_effects(capture->archive, &pending->effects);
    }
    if (pending)
        drop_pending(capture, pending);
}

static void destroy(struct hooks *hooks)
{
    capture_destroy(capture_of(hooks));
}

struct capture *capture_attach(struct system *system, const struct selection *selection, const char *folder,
                               struct error *error)
{
    error_write(error, "out of memory");
    struct capture *capture = calloc(1, sizeof *capture);
    if (!capture)
        return NULL;
    capture->hooks = (struct hooks){.launch_queued = launch_queued,
                                    .launch_starting = launch_starting,
                                    .launch_concluded = launch_concluded,
                                    .destroy = destroy};
    capture->selection = selection;
    system_add_hooks(system, &capture->hooks);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" CAPTURE_FILE, folder);
    if (!draft_open(&capture->draft, path, error))
        return NULL;
    archive_write_heading(capture->draft.stream, KIND, ARCHIVE_FORMAT);
    capture->archive = archive_open(capture->draft.stream, false);
    return capture->archive ? capture : NULL;
}

bool capture_finish(struct capture *capture, struct capture_outcome *outcome, struct error *error)
{
    *outcome = capture->outcome;
    if (capture->archive)
        archive_number(capture->archive, ENTRY_END);
    if (capture->archive && close_archive(capture))
        return draft_keep(&capture->draft, error);
    *error = capture->failure;
    return false;
}

/* Reading */

static bool begin_reading(struct capture *capture, struct error *error)
{
    rewind(capture->stream);
    unsigned format = archive_read_heading(capture->stream, KIND, ARCHIVE_FORMAT, error);
    if (!format)
        return false;
    if (!(capture->archive = archive_open(capture->stream, true)))
        return error_set(error, "out of memory");
    capture->archive->format = format;
    return true;
}

struct capture *replay_open(const char *path, struct error *error)
{
    struct capture *capture = calloc(1, sizeof *capture);
    bool is_whole = (capture && (capture->stream = fopen(path, "re"))) ? begin_reading(capture, error)
                                                                       : error_set(error, "%s", strerror(errno));
    if (is_whole) {
        archive_skip_rest(capture->archive);
        is_whole = archive_close(capture->archive, error);
        capture->archive = NULL;
    }
    if (is_whole && begin_reading(capture, error))
        return capture;
    capture_destroy(capture);
    return NULL;
}

static void compare_effects(struct capture *capture, const struct system *system)
{
    uint64_t number = archive_number(capture->archive, 0);
    struct effects original = {0};
    archive_effects(capture->archive, &original);
    struct pending *pending = find_pending(capture, number);
    if (!pending)
        return;
    bool counts_differ = original.warp_instructions != pending->effects.warp_instructions ||
                         original.thread_instructions != pending->effects.thread_instructions;
    bool memory_differs = original.memory_digest != pending->effects.memory_digest;
    if (pending->has_run && (counts_differ || memory_differs))
        system_report(system, "launch %" PRIu64 " differs from its original in %s", number,
                      !counts_differ   ? "the memory that it left"
                      : memory_differs ? "its instruction counts and the memory that it left"
                                       : "its instruction counts");
    capture->matches += pending->has_run && !counts_differ && !memory_differs;
    drop_pending(capture, pending);
}

static bool prepare_kernel(struct archive *archive, struct context *context, const struct stored_launch *stored,
                           struct command *command)
{
    struct system *system = context->system;
    struct loaded_module *module = module_find_loaded(context, stored->module);
    struct loaded_kernel *kernel = NULL;
    archive_require(archive, module != NULL);
    if (!module || !archive_require(archive, stored->function < module->module.functions.count &&
                                                 module->module.functions.items[stored->function]->is_kernel &&
                                                 stored->parameters.length <= MAX_PAYLOAD_BYTES))
        return false;
    if (kernel_need(context, module, module->module.functions.items[stored->function], &kernel) != STATUS_OK)
        return archive_fail(archive, "its kernel cannot run on this GPU");
    if (stored->was_timed_before && system->is_repeatable)
        kernel->profile = results_add_profile(&system->results, kernel->kernel);
    *command = (struct command){COMMAND_LAUNCH, .payload_bytes = (uint32_t)stored->parameters.length,
                                .handle = kernel->description->handle, .launch = stored->shape};
    return true;
}

static void load_launch(struct capture *capture, struct context *context, struct replayed_launch *launch)
{
    struct archive *archive = capture->archive;
    struct stored_launch stored = {0};
    context->has_no_program = true;
    archive_require(archive, (launch->number = archive_number(archive, 0)) != 0);
    archive_launch(archive, context, &stored);
    free(capture->parameters);
    launch->parameters = capture->parameters = (char *)stored.parameters.start;
    if (!prepare_kernel(archive, context, &stored, &launch->command))
        return;
    memory_claim_loaded_frames(&context->memory);
    output_discard(context);
    add_pending(capture, &context->memory, launch->number);
}

bool replay_next(struct capture *capture, struct context *context, struct replayed_launch *launch, struct error *error)
{
    uint64_t entry = 0;
    while ((entry = archive_number(capture->archive, 0)) == ENTRY_EFFECTS)
        compare_effects(capture, context->system);
    launch->number = 0;
    if (entry != ENTRY_END && archive_require(capture->archive, entry == ENTRY_LAUNCH))
        load_launch(capture, context, launch);
    if (capture->archive->has_failed)
        *error = capture->archive->error;
    return !capture->archive->has_failed;
}

void replay_conclude(struct capture *capture, struct context *context)
{
    const struct results *results = &context->system->results;
    for (size_t i = results->records.count; i-- > 0 && context->status == STATUS_OK;)
        if (!results->records.items[i]->parent) {
            measure_effects(&capture->pending.items[capture->pending.count - 1], context, results->records.items[i]);
            return;
        }
}

uint64_t replay_matches(const struct capture *capture)
{
    return capture->matches;
}
